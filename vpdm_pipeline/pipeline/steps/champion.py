"""Register the night's challenger, and let the gate decide."""

import json
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

import polars as pl

from ...dataset.scored import load_scored
from ...dataset.split import Dataset
from ...errors import VpdmError
from ...evaluation.assessment import Assessment
from ...fitting.fitted import Fitted
from ...messages import listed, progress
from ...models.catalog import DIAGNOSER
from ...promotion.evidence import Evidence, Origin
from ...promotion.losses import Accepted, Excuses
from ...registry.version import Version
from ...registry.versions import Registry
from ...settings import Gate
from ...storage import read_json, scan_parquet
from ..code import ANY_MODEL, EVERY_STEP, JUDGING, READER, Code
from ..digests import value_digest
from ..home import Home
from ..inbox import READING_SETTINGS, Inbox, parsed_rows, reading_digest
from ..ledger import Ledger
from ..removed import removed_logs
from ..run import Run
from ..step import Check, Context, Finding, step
from ..store import Store
from .dataset import filtered_responses, responses
from .leaderboard import leaderboard
from .screening import screened_logs
from .splitting import split

if TYPE_CHECKING:
    from ...promotion.trial import Challenger, Incumbent

# A version carries the code that answers its requests, so a change to that calls for a new version.
SERVING_CODE = EVERY_STEP + ANY_MODEL + Code("diagnosis/", "requests/", "logs/times.py", "registry/served.py")


class Promotion(TypedDict):
    registered_model: str
    champion_version: int
    champion_model: str
    champion_since: str
    challenger_version: int
    challenger_model: str
    decision: str
    reason: str
    gate: dict[str, float]
    replaced_version: int | None
    new_logs: list[str]  # some of those that the champion was not trained on
    registered_now: bool
    mlflow_run_id: str
    mlflow_page: str  # of the version that the decision is about
    champion_page: str


def _refusal(home: Home, number: int, reason: str, new_logs: list[str]) -> str:
    promote = home.command("promote", str(number))
    text = f"Version {number} was refused. {reason} To serve it all the same, run `{promote}`."
    if new_logs:
        remove = home.command("logs", f"--remove={new_logs[-1]}")
        text += f" New since the champion: {listed(new_logs)}. If one of them is wrong, take it out as in `{remove}`."
    return text


def _promoted(facts: Promotion, run: Run) -> Finding:
    number = facts["challenger_version"]
    if facts["decision"] == "refused":
        return Finding(False, _refusal(run.home, number, facts["reason"], facts["new_logs"]))
    if facts["decision"] == "rolled back":
        return Finding(
            False, f"Version {number} was rolled back. `{run.home.command('promote', str(number))}` undoes that."
        )
    return Finding(True, f"Version {number} was promoted. {facts['reason']}")


def _age(since: str, limit: float) -> Finding:
    days = (datetime.now(UTC) - datetime.fromisoformat(since)) / timedelta(days=1)
    return Finding(days <= limit, f"The champion was trained {days:.1f} days ago; the limit is {limit:g}.")


def _fresh(facts: Promotion, run: Run) -> Finding:
    return _age(facts["champion_since"], run.settings.gate.max_champion_age_days)


@step(
    "results",
    inputs=(screened_logs, responses, filtered_responses, split, leaderboard),
    settings=(
        *(f"gate.{key}" for key in Gate.model_fields),
        "exclude_learners",
        "keep_versions",
        "never_ask",
        *READING_SETTINGS,
        "name",
    ),
    files=lambda home, settings: isinstance(settings.never_ask, str) and home.named_digest(settings.never_ask),
    code=SERVING_CODE + READER + JUDGING,
    always=True,  # a rollback, or a hand in MLflow, may have moved the alias
    transient=("registered_now",),
    checks=(
        Check("challenger_promoted", "The gate's decision, with its figures.", _promoted, tag="not_promoted"),
        Check("champion_fresh", "The champion is no older than `max_champion_age_days`.", _fresh),
    ),
)
def champion(context: Context) -> Promotion:
    """The challenger is registered in MLflow, and takes the alias `champion` unless the gate refuses it."""
    board, registry, settings = context[leaderboard].facts, Registry(context.home), context.settings
    fits = [board["fingerprints"][name] for name in (board["challenger"], board["diagnoser"]) if name]
    served_with = [sorted(context.home.never_ask(settings)), settings.logs.timezone]
    fingerprint = value_digest([fits, SERVING_CODE.version, *served_with])
    # A refused challenger is judged again when one of these changes.
    removed = sorted(path.name for path in context.home.removed.glob("*"))
    limits = [getattr(settings.gate, key) for key in Gate.model_fields]
    rules = [limits, sorted(settings.exclude_learners), DIAGNOSER in board["failed"], removed]
    tags = {"fingerprint": fingerprint, "rules": value_digest([rules, Ledger(context.home).accepted()])}
    with context.home.lock("registry"):
        registry.catch_up()
        judged = registry.already_judged(fingerprint, tags["rules"])
        challenger = judged or _register(context, registry, tags)
        registry.prune(settings.keep_versions)
        current = registry.champion()
    new_logs = json.loads(challenger.tags["new_logs"])
    if current is None:
        raise VpdmError(_refusal(context.home, challenger.number, challenger.reason, new_logs))
    if not judged and challenger.decision == "refused":
        context.alert("challenger_refused", _refusal(context.home, challenger.number, challenger.reason, new_logs))
    if not (age := _age(current.created, settings.gate.max_champion_age_days)).passed:
        context.alert("champion_stale", f"{age.text} `{context.home.command('logs')}` shows whether new logs get in.")
    return Promotion(
        registered_model=current.name,
        champion_version=current.number,
        champion_model=current.model,
        champion_since=current.created,
        challenger_version=challenger.number,
        challenger_model=challenger.model,
        decision=challenger.decision,
        reason=challenger.reason,
        gate=dict(sorted(challenger.figures.items())),
        replaced_version=challenger.replaced,
        new_logs=new_logs,
        registered_now=judged is None,
        mlflow_run_id=challenger.run_id,
        mlflow_page=challenger.page,
        champion_page=current.page,
    )


def _origin(context: Context) -> Origin:
    logs = context[screened_logs].facts["admitted"]
    files = {file["content"]: file["rows_kept"] for file in logs.values()}
    return Origin(files, sorted(logs), reading_digest(context.settings))


def _register(context: Context, registry: Registry, tags: dict[str, str]) -> Version:
    from ...diagnosis.bundle import Bundle, metrics_of
    from ...promotion.gate import decide
    from ...promotion.trial import try_out
    from ...registry.tracking import dagster_tags

    board, data, rules = context[leaderboard].facts, context[split], context.settings.gate
    name, dataset = board["challenger"], Dataset.load(data.folder)
    progress.info("Registering %s", name)
    current = registry.last_whole()
    if current != registry.champion():
        way = f"version {current.number} takes its place" if current else "tonight's version has none to face"
        progress.warning("warning: %s", text := f"The champion's files are damaged or gone, so {way}.")
        context.alert("champion_damaged", text)
        if current:
            registry.make_champion(current)
    incumbent = registry.incumbent(current) if current else None
    excuses = _excuses(context, current, incumbent) if current and incumbent else Excuses()
    tags |= {"settings": value_digest(context[leaderboard].made_with)}
    repeats = registry.rolled_back(tags["settings"], _origin(context).files)
    challenger = _challenger(context, dataset, name, repeats)
    decision = decide(try_out(challenger, incumbent, excuses), rules)
    # Validation rows can favour another kind of model by chance. That must not keep the new answers out.
    if not decision.promoted and current and current.model != name and current.model in board["fingerprints"]:
        runner_up = _challenger(context, dataset, current.model, repeats)
        if (second := decide(try_out(runner_up, incumbent, excuses), rules)).promoted:
            decision = replace(second, reason=f"{name} was best on validation, but did not pass. {second.reason}")
            name, challenger = current.model, runner_up
    old = incumbent.evidence.origin.files if incumbent else None
    admitted = context[screened_logs].facts["admitted"]
    new_logs = [log for log, file in admitted.items() if old and file["content"] not in old]
    folder, facts = _folder(context, name), read_json(_folder(context, name) / "facts.json")
    diagnoser = _folder(context, DIAGNOSER) / "final" if board["diagnoser"] and name != DIAGNOSER else None
    never_ask, settings = context.home.never_ask(context.settings), context.settings
    tags |= {"model": name, "data_fingerprint": data.digest, "training_run_id": facts["mlflow_run_id"]}
    tags |= {"start": facts["start"]}
    return registry.register(
        bundle=Bundle(
            folder / "final", diagnoser, never_ask, settings.language, metrics_of(facts), settings.logs.timezone
        ),
        evaluation_fit=folder / "evaluation",
        evidence=challenger.evidence,
        decision=decision,
        metrics={key: facts[key] for key in ("acc", "auc", "log_loss", "calibration_error", "validation_log_loss")},
        tags=tags | {"new_logs": json.dumps(new_logs[-10:])},
        run_tags=dagster_tags(context.home, context.run_id, "champion"),
    )


def _folder(context: Context, model: str) -> Path:
    return Store(context.home).content(model, context[leaderboard].facts["fingerprints"][model])


def _challenger(context: Context, dataset: Dataset, name: str, repeats: int | None) -> "Challenger":
    from ...promotion import trial

    board = context[leaderboard].facts
    roles = {trial.PREDICTOR: name} | ({trial.DIAGNOSER: DIAGNOSER} if board["diagnoser"] else {})
    finals = {model: Fitted.load(_folder(context, model) / "final", mapped=True) for model in set(roles.values())}
    chances = {role: Assessment.load(_folder(context, model)).chance for role, model in roles.items()}
    accepted, logs = Ledger(context.home).accepted(), context[screened_logs].facts["admitted"].values()
    edited = sum(file["rows_edited"] for file in logs if file["reading"] not in accepted)
    return trial.Challenger(
        dataset.learners,
        scored := load_scored(context[split].folder),
        chances,
        {role: finals[model] for role, model in roles.items()},
        Evidence.of(dataset, scored, chances, _origin(context)),
        diagnoser_failed=DIAGNOSER in board["failed"],
        repeats=repeats,
        displaced=context[responses].facts["stray_rows"] + edited,
    )


def _excuses(context: Context, version: Version, champion: "Incumbent") -> Excuses:
    from ...fitting.diagnoser import answers_of
    from ...promotion import trial

    home, admitted = context.home, context[screened_logs].facts["admitted"]
    excluded, accepted = context.settings.exclude_learners, Ledger(home).accepted()
    contents = champion.evidence.origin.files
    removed = removed_logs(home, contents, datetime.fromisoformat(version.created))
    tables = [context[filtered_responses].folder / "short.parquet", *context[responses].folder.glob("test.parquet")]
    for path in removed.values():
        with suppress(VpdmError):  # it may have been removed because it cannot be read
            tables.append(Inbox(home, context.settings).parse(path).folder / "rows.parquet")
    rows, is_excluded = [*map(scan_parquet, tables)], pl.col("learner").is_in(excluded)
    rows += [parsed_rows(home, file).filter(is_excluded) for file in admitted.values() if excluded]
    if excluded and (diagnoser := champion.finals.get(trial.DIAGNOSER)):  # the app may have deleted their rows
        rows.append(answers_of(diagnoser, set(excluded)).lazy())
    let_in = {name: file for name, file in admitted.items() if file["reading"] in accepted}
    logs = [Accepted(name, file["content"], parsed_rows(home, file)) for name, file in let_in.items()]
    return Excuses(rows, excluded, removed, [log for log in logs if log.content not in contents])
