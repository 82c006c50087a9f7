"""The night's models side by side."""

from typing import TypedDict

from ...dataset.scored import load_scored
from ...dataset.split import Dataset, Part
from ...errors import VpdmError
from ...evaluation.assessment import BASELINE, Assessment, assess_baseline
from ...evaluation.leaderboard import choose_challenger
from ...evaluation.leaderboard import leaderboard as ranked
from ...models.catalog import DIAGNOSER
from ..code import DATASET, Code
from ..step import Context, step
from .splitting import counts_of, split
from .training import TRAININGS


class Leaderboard(TypedDict):
    challenger: str
    diagnoser: str | None
    fingerprints: dict[str, str]  # of each model that was trained
    failed: dict[str, str]
    mlflow_page: str


@step(
    "results",
    inputs=(split,),
    optional=tuple(TRAININGS.values()),
    settings=("models",),
    code=DATASET + Code("evaluation/", "models/*.py", "pipeline/steps/splitting.py", "pipeline/steps/training.py"),
)
def leaderboard(context: Context) -> Leaderboard:
    """Every model on the test rows beside the item-mean baseline. The validation rows choose the challenger."""
    from ...registry.tracking import Tracking, dagster_tags

    models, data = {name: context[training] for name, training in TRAININGS.items()}, context[split]
    trained = {name: stored for name, stored in models.items() if stored.usable}
    failed = {name: stored.error for name, stored in models.items() if stored.error}
    if not trained:
        raise VpdmError("No model could be trained. " + " ".join(dict.fromkeys(failed.values())))

    losses = {name: stored.facts["validation_log_loss"] for name, stored in trained.items()}
    challenger = choose_challenger(losses, (scored := load_scored(data.folder)).count(Part.VALIDATION))
    baseline = assess_baseline(Dataset.load(data.folder), scored)
    baseline.save(context.folder)
    assessments = {name: Assessment.load(stored.folder) for name, stored in trained.items()} | {BASELINE: baseline}
    ranked(assessments, challenger).write_parquet(context.folder / "leaderboard.parquet")

    tracking = Tracking(context.home)
    tags = dagster_tags(context.home, context.run_id, "leaderboard") | {"data_fingerprint": data.digest}
    run = tracking.keyed_run(BASELINE, data.digest, tags)
    tracking.finish(run, {"model": BASELINE, "data_fingerprint": data.digest, **counts_of(data)}, baseline.figures)
    return Leaderboard(
        challenger=challenger,
        diagnoser=DIAGNOSER if DIAGNOSER in trained else None,
        fingerprints={name: stored.fingerprint for name, stored in trained.items()},
        failed=failed,
        mlflow_page=tracking.runs_page,
    )
