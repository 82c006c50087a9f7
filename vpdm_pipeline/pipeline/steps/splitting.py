"""The three sets of rows, and whether tonight's fits go on from those of the champion's night."""

from typing import Any, TypedDict

from ...dataset.growth import Added, NotGrownError, grown
from ...dataset.scored import save_scored
from ...dataset.split import Dataset, Part
from ...dataset.split import split as split_rows
from ...dataset.vocabulary import Vocabulary
from ...logs.writing import link_folder
from ...registry.versions import Registry
from ...storage import scan_parquet
from ..code import DATASET, Code
from ..lineage import night_of
from ..step import Context, step
from ..store import Store, Stored
from .dataset import filtered_responses, responses, vocabulary

MOST_GROWTH = 2  # of the answers, since the last cold fit


class Counts(TypedDict):
    method: str
    test_logs: bool
    learners: int
    train_rows: int
    validation_rows: int
    test_rows: int
    scored_rows: int  # of the test rows


class Split(Counts):
    warm: bool
    why_cold: str
    parent: str  # the `night` of the split that it goes on from
    added_rows: int
    rows_when_cold: int
    recipe: str


def counts_of(stored: Stored[Split]) -> dict[str, Any]:
    return {key: value for key, value in stored.facts.items() if key in Counts.__annotations__}


def _of_the_champion(context: Context) -> Stored[Split] | str:
    splits = [*Store(context.home).results("split")]
    if not splits or not (champion := (registry := Registry(context.home)).champion()):
        return "There is no earlier night."
    if (newest := registry.versions()[0]) != champion and newest.tags.get("promotion") != "pending":
        return "The newest version was refused or rolled back."
    parent = next((each for each in splits if night_of(each) == newest.tags.get("data_fingerprint")), None)
    if parent is None:
        return "The store no longer has the champion's night."
    return parent if parent.facts.get("recipe") == context.recipe() else "Settings or code have changed."


@step(
    "dataset",
    inputs=(responses, filtered_responses, vocabulary),
    settings=("split", "seed"),
    code=DATASET + Code("models/renumbering.py"),
    parent=_of_the_champion,
    transient=("why_cold",),
)
def split(context: Context) -> Split:
    """Training, validation and test rows: by each learner's time, or by a stable hash."""
    log, names = scan_parquet(context[filtered_responses].folder / "kept.parquet"), context[vocabulary].folder
    test = context[responses].folder / "test.parquet"
    held_out = scan_parquet(test) if test.exists() else None
    dataset = split_rows(log, context.settings.split, context.settings.seed, held_out, Vocabulary.load(names))
    parent, added, why_cold = context.parent, None, context.why_cold
    try:
        dataset, added = _grown(dataset, parent) if parent else (dataset, None)
    except NotGrownError as cause:
        why_cold = str(cause)
    if parent and added and not (len(added.to_all) or dataset.held_out or "erased_from" in parent.facts):
        return _unchanged(context, parent)

    dataset.save(context.folder)
    dataset.outline.save(context.folder)
    if added:
        added.save(context.folder)
    return Split(
        method=dataset.method,
        test_logs=test.exists(),
        learners=len(dataset.learners),
        train_rows=dataset.count(Part.TRAIN),
        validation_rows=dataset.count(Part.VALIDATION),
        test_rows=dataset.count(Part.TEST),
        scored_rows=save_scored(dataset, context.folder).count(Part.TEST),
        warm=added is not None,
        why_cold=why_cold,
        parent=night_of(parent) if parent and added else "",
        added_rows=len(added.to_all) if added else 0,
        rows_when_cold=parent.facts["rows_when_cold"] if parent and added else len(dataset.rows),
        recipe=context.recipe(),
    )


def _grown(dataset: Dataset, parent: Stored[Split]) -> tuple[Dataset, Added]:
    if len(dataset.rows) > MOST_GROWTH * parent.facts["rows_when_cold"]:
        raise NotGrownError("The answers have doubled since the last cold fit.")
    return grown(dataset, Dataset.load(parent.folder))


def _unchanged(context: Context, parent: Stored[Split]) -> Split:
    """The same content, so that the fits are reused. New answers may all be of learners who are not fitted to."""
    link_folder(parent.folder, context.folder)
    return Split(**parent.facts | {"why_cold": ""})
