"""From admitted logs to the rows that models see."""

from dataclasses import asdict
from pathlib import Path
from typing import NotRequired, TypedDict, cast

import polars as pl

from ...dataset.filter import filter_responses
from ...dataset.strays import stray_spans
from ...dataset.vocabulary import Vocabulary
from ...errors import VpdmError
from ...logs.limits import MAX_FORMATS, too_many_formats
from ...logs.merge import MergeSummary, merge_logs
from ...logs.schema import schema_with
from ...messages import counted, listed
from ...storage import scan_parquet
from ..code import DATASET, Code
from ..inbox import LogFile, parsed_folder, parsed_rows
from ..run import Run
from ..step import Check, Context, Finding, step
from ..store import Store
from .screening import held_back, screened_logs


class Responses(TypedDict):
    rows: int
    counted_once: int
    excluded: int
    excluded_unknown: list[int]  # places in the sorted setting, whose ids are not stored
    stray_rows: int
    strays: str
    share_correct: float | None
    invalid_rows: int
    canonical_schema: bool
    test_rows: NotRequired[int]
    also_in_test_logs: NotRequired[int]


def _is_canonical(facts: Responses, _: Run) -> Finding:
    text = f"Types {'match' if facts['canonical_schema'] else 'differ'}; {facts['invalid_rows']} invalid rows."
    return Finding(facts["canonical_schema"] and not facts["invalid_rows"], text)


def _both_outcomes(facts: Responses, _: Run) -> Finding:
    share = facts["share_correct"]
    if share is None:
        return Finding(False, "No answer is left to train on. Check `exclude_learners` and `test_logs` in vpdm.toml.")
    if 0 < share < 1:
        return Finding(True, f"{share:.1%} of answers are correct.")
    remedy = "Export wrong and right answers alike, or name the outcome under [columns] in vpdm.toml."
    return Finding(False, f"Every answer is {'correct' if share else 'wrong'}, so there is nothing to learn. {remedy}")


def _no_stray_times(facts: Responses, _: Run) -> Finding:
    return Finding(not facts["stray_rows"], facts["strays"] or "No time lies far from the others.")


def _excluded_known(facts: Responses, run: Run) -> Finding:
    ids = [repr(sorted(run.settings.exclude_learners)[at]) for at in facts["excluded_unknown"]]
    text = (
        f"{listed(ids)} in `exclude_learners` matches nobody in the logs. Ids are text: 007 is not 7, nor Ann ann. "
        "Correct it in vpdm.toml, or take it out."
    )
    return Finding(not ids, text if ids else "Every id in `exclude_learners` is in the logs.")


def _rows_of_logs(context: Context) -> list[list[str]]:
    """A file that is renamed, refused or held back changes nothing here."""
    logs = context[screened_logs].facts
    return [sorted(file["digest"] for file in files.values()) for files in (logs["admitted"], logs["test_files"])]


@step(
    "logs",
    inputs=(screened_logs,),
    key=_rows_of_logs,
    settings=("exclude_learners", "set_aside.stray_times"),
    code=DATASET + Code("logs/", "pipeline/inbox.py", "pipeline/steps/screening.py"),
    checks=(
        Check("no_stray_times", "Answers dated far from all others are set aside.", _no_stray_times),
        Check("excluded_known", "Each id in `exclude_learners` is a learner's.", _excluded_known),
        Check("canonical_schema", "The canonical columns and types, with no gaps.", _is_canonical, "blocking"),
        Check("both_outcomes", "There are right and wrong answers.", _both_outcomes, "blocking"),
    ),
)
def responses(context: Context) -> Responses:
    """One canonical log, with overlapping exports counted once and excluded learners removed."""
    logs = context[screened_logs].facts
    path, test = context.folder / "responses.parquet", context.folder / "test.parquet"
    if not logs["admitted"]:
        causes = [*logs["refused"].values(), *held_back(context.home, logs["held"])]
        none = f"There are no logs to train on. Run `vpdm run LOG`, or put files in {context.home.logs}."
        none += " The [[sources]] of vpdm.toml have brought no rows." * context.home.sources.exists()
        raise VpdmError("\n\n".join(causes) or none)
    counts = asdict(_merge(context, logs["admitted"], path))
    counts["excluded_unknown"] = _not_in_logs(context, [*logs["admitted"].values(), *logs["test_files"].values()])
    counts["stray_rows"], counts["strays"] = _drop_strays(context, path)
    counts["rows"] -= counts["stray_rows"]
    if logs["test_files"]:
        counts["test_rows"] = _merge(context, logs["test_files"], test).rows
        if not counts["test_rows"]:
            raise VpdmError("No answer is left in `test_logs`. Name other files, or remove the setting.")
        counts["also_in_test_logs"] = _drop_test_rows(path, test)
        counts["rows"] -= counts["also_in_test_logs"]
    log = scan_parquet(path)
    missing = pl.any_horizontal(pl.col("learner", "word", "format", "correct").is_null())
    invalid = (missing | ~pl.col("correct").is_between(0, 1)).sum()
    found = log.select(share_correct=pl.col("correct").mean(), invalid_rows=invalid).collect(engine="streaming")
    schema = log.collect_schema()
    return cast(Responses, counts | found.row(0, named=True) | {"canonical_schema": schema == schema_with(schema)})


def _merge(context: Context, files: dict[str, LogFile], out: Path) -> MergeSummary:
    parsed = [parsed_folder(context.home, file) for file in files.values()]
    return merge_logs(parsed, out, sorted(context.settings.exclude_learners))


def _not_in_logs(context: Context, files: list[LogFile]) -> list[int]:
    ids, found = sorted(context.settings.exclude_learners), set[str]()
    for file in files if ids else ():
        rows = parsed_rows(context.home, file)
        found.update(rows.select("learner").filter(pl.col("learner").is_in(ids)).unique().collect()["learner"])
    return [at for at, learner in enumerate(ids) if learner not in found]


def _drop_strays(context: Context, path: Path) -> tuple[int, str]:
    """How many there were, and what to say of them."""
    log = scan_parquet(path)
    if not (spans := stray_spans(log) if context.settings.set_aside.stray_times else []):
        return 0, ""
    is_stray = pl.any_horizontal(pl.col("timestamp").dt.date().is_between(*span) for span in spans).fill_null(False)
    strays = log.filter(is_stray).select("timestamp", "learner").sort("timestamp", "learner").collect()
    _keep(log.filter(~is_stray), path)
    time, learner = strays.row(-1)
    text = (
        f"{counted(len(strays), 'answer')} dated far from all others went unused, such as one by {learner} on "
        f"{time.date()}. If the dates are true, set `stray_times = false` under [set_aside] in vpdm.toml."
    )
    _alert_once(context, "strays", text)
    return len(strays), text


def _keep(rows: pl.LazyFrame, path: Path) -> None:
    rows.sink_parquet(rest := path.with_name("rest.parquet"))
    rest.replace(path)


def _alert_once(context: Context, fact: str, text: str) -> None:
    """Of what the step has not said before, under this `fact`."""
    if not (last := Store(context.home).latest(context.step.name)) or last.facts.get(fact) != text:
        context.alert("answers_set_aside", text)


def _drop_test_rows(path: Path, test: Path) -> int:
    """Remove the answers that a timestamp shows to be in `test_logs` too, and say how many."""
    keys = ["learner", "word", "format", "timestamp"]
    log, held_out = scan_parquet(path), scan_parquet(test).select(keys).drop_nulls()
    shared: int = log.join(held_out, on=keys, how="semi").select(pl.len()).collect(engine="streaming").item()
    if shared:
        _keep(log.join(held_out, on=keys, how="anti"), path)
    return shared


class Filtered(TypedDict, total=False):
    """The counts, or else the `problem` that leaves nobody."""

    learners: int
    learners_kept: int
    rows: int
    rows_kept: int
    random_learners: dict[str, int]
    random: str
    problem: str


def _learners_left(facts: Filtered, _: Run) -> Finding:
    if "problem" in facts:
        return Finding(False, facts["problem"])
    return Finding(True, f"{facts['learners_kept']:,} of {facts['learners']:,} learners have enough answers.")


def _none_random(facts: Filtered, _: Run) -> Finding:
    return Finding(not facts.get("random"), facts.get("random") or "No busy learner answers at random.")


@step(
    "dataset",
    inputs=(responses,),
    settings=("min_responses", "set_aside.random_learners"),
    code=DATASET,
    checks=(
        Check("learners_left", "Somebody is left after the filter.", _learners_left, "blocking"),
        Check("no_random_learners", "Busy learners who answer at random are not trained on.", _none_random),
    ),
)
def filtered_responses(context: Context) -> Filtered:
    """The answers of learners with at least `min_responses`. The others are diagnosed, not trained on."""
    log, settings = context[responses].folder / "responses.parquet", context.settings
    try:
        found = filter_responses(log, context.folder, settings.min_responses, not settings.set_aside.random_learners)
    except VpdmError as error:
        return Filtered(learners_kept=0, problem=str(error))
    facts = cast(Filtered, asdict(found))
    if found.random_learners:
        facts["random"] = (
            f"The answers of {listed([*found.random_learners])} are many, and do not follow the words' difficulty, so "
            "they fit no model. For a bot, add the id to `exclude_learners` in vpdm.toml; for a real learner, set "
            "`random_learners = false` under [set_aside]."
        )
        _alert_once(context, "random", facts["random"])
    return facts


class VocabularyFacts(TypedDict):
    words: int
    formats: list[str]


@step("dataset", inputs=(filtered_responses,), code=DATASET + Code("logs/limits.py"))
def vocabulary(context: Context) -> VocabularyFacts:
    """The words and formats. More answers to the same words leave it as it is."""
    names = Vocabulary.of(scan_parquet(context[filtered_responses].folder / "kept.parquet"))
    if len(names.formats) > MAX_FORMATS:
        raise VpdmError(too_many_formats(names.formats))
    names.save(context.folder)
    return VocabularyFacts(words=len(names.words), formats=names.formats)
