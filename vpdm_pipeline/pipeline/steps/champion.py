"""Register the night's challenger, and let the gate decide."""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

from ...messages import progress
from ...models.catalog import DIAGNOSER
from ...storage import read_json
from ..code import code_version
from ..digests import value_digest
from ..run import Run
from ..step import Check, Context, Finding, step
from ..store import Store
from .dataset import split
from .leaderboard import leaderboard

if TYPE_CHECKING:
    from ...dataset.split import Dataset
    from ...evaluation.gate import Decision
    from ...registry.versions import Registry, Version

# A version carries the code that answers its requests, so a change to that calls for a new version.
SERVING_CODE = ("diagnosis", "registry.served")


class Champion(TypedDict):
    champion_version: int
    champion_model: str
    champion_since: str
    challenger_version: int
    challenger_model: str
    decision: str
    reason: str
    gate: dict[str, float]
    replaced_version: int | None
    registered_now: bool
    mlflow_run_id: str
    mlflow_page: str  # of the version that the decision is about
    champion_page: str


def _promoted(facts: Champion, _: Run) -> Finding:
    text = f"Version {facts['challenger_version']} was {facts['decision']}."
    if facts["decision"] == "rolled back":
        return Finding(False, text)
    return Finding(facts["decision"] == "promoted", f"{text} {facts['reason']}")


def _fresh(facts: Champion, run: Run) -> Finding:
    days = (datetime.now(UTC) - datetime.fromisoformat(facts["champion_since"])) / timedelta(days=1)
    limit = run.settings.gate.max_champion_age_days
    return Finding(days <= limit, f"The champion was trained {days:.1f} days ago; the limit is {limit:g}.")


@step(
    "results",
    inputs=(split, leaderboard),
    settings=("gate.margin", "gate.min_agreement", "exclude_learners", "keep_versions"),
    code=("evaluation.gate", *SERVING_CODE),
    always=True,  # a rollback, or a hand in MLflow, may have moved the alias
    transient=("registered_now",),
    checks=(
        Check("challenger_promoted", "The gate's decision, with its figures.", _promoted),
        Check("champion_fresh", "The champion is no older than `max_champion_age_days`.", _fresh),
    ),
)
def champion(context: Context) -> Champion:
    """The challenger is registered in MLflow, and becomes `vpdm@champion` unless it is worse than the champion."""
    from ...registry.versions import Registry

    board, registry, settings = context[leaderboard].facts, Registry(context.home), context.settings
    fits = [board["fingerprints"][name] for name in (board["challenger"], board["diagnoser"]) if name]
    fingerprint = value_digest([fits, code_version(*SERVING_CODE)])
    excluded = sorted(settings.exclude_learners)
    rules = value_digest([settings.gate.margin, settings.gate.min_agreement, excluded, DIAGNOSER in board["failed"]])
    with context.home.lock("registry"):
        registry.finish_promotion()
        judged = registry.already_judged(fingerprint, rules)
        challenger = judged or _register(context, registry, {"fingerprint": fingerprint, "rules": rules})
        if settings.keep_versions:
            registry.prune(settings.keep_versions)
        current = registry.champion() or challenger
    return Champion(
        champion_version=current.number,
        champion_model=current.model,
        champion_since=current.created,
        challenger_version=challenger.number,
        challenger_model=challenger.model,
        decision=challenger.decision,
        reason=challenger.reason,
        gate=dict(sorted(challenger.figures.items())),
        replaced_version=challenger.replaced,
        registered_now=judged is None,
        mlflow_run_id=challenger.run_id,
        mlflow_page=challenger.page,
        champion_page=current.page,
    )


def _register(context: Context, registry: "Registry", tags: dict[str, str]) -> "Version":
    from ...dataset.split import Dataset
    from ...evaluation.gate import trained_on
    from ...registry.tracking import dagster_tags

    board, data, store = context[leaderboard].facts, context[split], Store(context.home)
    folders = {name: store.content(name, fingerprint) for name, fingerprint in board["fingerprints"].items()}
    name, dataset = board["challenger"], Dataset.load(data.folder)
    progress.info("Registering %s", name)
    decision = _judge(context, registry, dataset, folders[name])
    facts = read_json(folders[name] / "facts.json")
    version = registry.register(
        predictor=folders[name] / "final",
        diagnoser=folders[DIAGNOSER] / "final" if board["diagnoser"] and name != DIAGNOSER else None,
        evaluation_fit=folders[name] / "evaluation",
        trained_on=trained_on(dataset),
        decision=decision,
        metrics={key: facts[key] for key in ("acc", "auc", "log_loss", "calibration_error", "validation_log_loss")},
        tags=tags | {"model": name, "data_fingerprint": data.digest, "training_run_id": facts["mlflow_run_id"]},
        run_tags=dagster_tags(context.home, context.run_id, "champion"),
    )
    if not decision.promoted:
        context.alert("challenger_refused", f"Version {version.number} ({name}) was refused. {decision.reason}")
    return version


def _judge(context: Context, registry: "Registry", dataset: "Dataset", folder: Path) -> "Decision":
    from ...evaluation.assessment import Assessment
    from ...evaluation.gate import Decision, decide
    from ...fitting.fitted import Fitted
    from ...registry.versions import DamagedVersionError

    current = registry.champion()
    if current is None:
        return Decision(True, "It is the first version, and the first is always promoted.")
    try:
        incumbent = registry.incumbent(current)
    except DamagedVersionError:
        return Decision(True, f"The files of the old champion, version {current.number}, are damaged.")
    if current.diagnoses and DIAGNOSER in context[leaderboard].facts["failed"]:
        return Decision(False, f"{DIAGNOSER} failed tonight, so this version could not diagnose as the champion does.")
    chance, final = Assessment.load(folder).chance, Fitted.load(folder / "final")
    return decide(dataset, chance, final, incumbent, context.settings.gate, _must_go(context, registry, current))


def _must_go(context: Context, registry: "Registry", current: "Version") -> str | None:
    if excluded := set(context.settings.exclude_learners):
        served = registry.load(current)
        # The diagnoser also knows the learners under `min_responses`.
        if excluded & set((served.diagnoser or served.predictor).learners):
            return "The old champion knows a learner who is now excluded."
    return None
