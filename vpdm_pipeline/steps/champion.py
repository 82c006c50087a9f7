"""Register the night's challenger, and let the gate decide.

The registry is asked on every run, since a rollback or a hand in MLflow may have moved the alias.
"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ..home.digests import value_digest
from ..home.store import Stored
from ..models.catalog import DIAGNOSER
from .alerts import alert
from .run import Run, progress

if TYPE_CHECKING:
    from ..dataset.split import Dataset
    from ..evaluation.gate import Decision
    from ..registry.versions import Registry, Version


def champion(run: Run, split: Stored, leaderboard: Stored) -> Stored:
    from ..registry.versions import Registry

    board, registry = leaderboard.facts, Registry(run.home)
    names = [name for name in (board["challenger"], board["diagnoser"]) if name]
    fingerprint = value_digest([board["fingerprints"][name] for name in names])
    gate, excluded = run.settings.gate, sorted(run.settings.exclude_learners)
    rules = value_digest([gate.margin, gate.min_agreement, excluded, DIAGNOSER in board["failed"]])
    with run.home.lock("registry"):
        registry.finish_promotion()
        challenger = registry.already_judged(fingerprint, rules)
        is_new = challenger is None
        if challenger is None:
            challenger = _register(run, registry, split, leaderboard, {"fingerprint": fingerprint, "rules": rules})
        if run.settings.keep_versions:
            registry.prune(run.settings.keep_versions)
        reigning = registry.champion() or challenger
    facts = {
        "champion_version": reigning.number,
        "champion_model": reigning.model,
        "champion_since": reigning.created,
        "challenger_version": challenger.number,
        "challenger_model": challenger.model,
        "decision": challenger.decision,
        "reason": challenger.reason,
        "gate": challenger.figures,
        "replaced_version": challenger.replaced,
        "mlflow_run_id": challenger.run_id,
        "mlflow_url": registry.version_url(reigning),
    }
    return replace(run.store.obtain("champion", facts, lambda _: facts), state="built" if is_new else "reused")


def _register(run: Run, registry: "Registry", split: Stored, leaderboard: Stored, tags: dict[str, str]) -> "Version":
    from ..dataset.split import Dataset
    from ..evaluation.gate import trained_on
    from ..storage import read_json

    board = leaderboard.facts
    folders = {name: run.store.content(name, fingerprint) for name, fingerprint in board["fingerprints"].items()}
    name, dataset = board["challenger"], Dataset.load(split.folder)
    progress.info("Registering %s", name)
    decision = _judge(run, registry, dataset, folders[name], board["failed"])
    facts = read_json(folders[name] / "facts.json")
    version = registry.register(
        predictor=folders[name] / "final",
        diagnoser=folders[DIAGNOSER] / "final" if board["diagnoser"] and name != DIAGNOSER else None,
        evaluation_fit=folders[name] / "evaluation",
        trained_on=trained_on(dataset),
        decision=decision,
        metrics={key: facts[key] for key in ("acc", "auc", "log_loss", "calibration_error", "validation_log_loss")},
        tags=tags | {"model": name, "data_fingerprint": split.digest, "training_run_id": facts["mlflow_run_id"]},
        run_tags=run.dagster_tags("champion"),
    )
    if not decision.promoted:
        alert(
            run.home,
            run.settings,
            "challenger_refused",
            f"Version {version.number} ({name}) was refused. {decision.reason}",
        )
    return version


def _judge(run: Run, registry: "Registry", dataset: "Dataset", folder: Path, failed: dict[str, str]) -> "Decision":
    from ..diagnosis.fitted import Fitted
    from ..evaluation.assessment import Assessment
    from ..evaluation.gate import Decision, decide
    from ..registry.versions import DamagedVersionError

    reigning = registry.champion()
    if reigning is None:
        return Decision(True, "It is the first version, and the first is always promoted.")
    try:
        incumbent = registry.incumbent(reigning)
    except DamagedVersionError:
        return Decision(True, f"The files of the old champion, version {reigning.number}, are damaged.")
    if reigning.diagnoses and DIAGNOSER in failed:
        return Decision(False, f"{DIAGNOSER} failed tonight, so this version could not diagnose as the champion does.")
    chance, final = Assessment.load(folder).chance, Fitted.load(folder / "final")
    return decide(dataset, chance, final, incumbent, run.settings.gate, _must_go(run, registry, reigning))


def _must_go(run: Run, registry: "Registry", reigning: "Version") -> str | None:
    if excluded := set(run.settings.exclude_learners):
        served = registry.load(reigning)
        # The diagnoser also knows the learners under `min_responses`.
        if excluded & set((served.diagnoser or served.predictor).learners):
            return "The old champion knows a learner who is now excluded."
    return None
