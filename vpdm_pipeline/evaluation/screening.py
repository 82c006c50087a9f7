"""Checks of a new log against the old ones, before anything is trained on it."""

import math
import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from ..pipeline.ledger import Verdict
from .metrics import auc

if TYPE_CHECKING:
    from ..fitting.fitted import Fitted

MIN_ROWS = 50
MAX_ROWS = 200_000
SHARE_SHIFT_HOLDS = 0.25
SHARE_SHIFT_WARNS = 0.1
AUC_WARNS = 0.55
VOLUME_FACTOR = 10
RECENT = 7  # files
NEW_WORDS_WARN = 0.25


def profile(log: pl.LazyFrame) -> dict[str, Any]:
    summary = log.select(
        rows=pl.len(), right=pl.col("correct").cast(pl.Int64).sum(), latest=pl.col("timestamp").max().dt.epoch("us")
    )
    return summary.collect(engine="streaming").row(0, named=True)


def screen(name: str, log: pl.LazyFrame, earlier: Sequence[Verdict], champion: "Fitted | None") -> Verdict:
    """`earlier` are the verdicts so far, oldest first."""
    verdict = Verdict(name, "passed", profile(log))
    if champion is None:
        return verdict
    old = [v for v in earlier if v.status != "held" and v.profile["rows"]]
    usual = sum(v.profile["right"] for v in old) / sum(v.profile["rows"] for v in old) if old else None
    for scope, part in _parts(verdict, log, earlier):
        rows = part.select(pl.len()).collect().item()
        sample = part.gather_every(rows // MAX_ROWS + 1).collect(engine="streaming")
        if sample.height < MIN_ROWS and scope != "its answers":
            continue
        figures = _measure(sample, champion) | {"rows": rows, "usual_share_correct": usual}
        verdict.figures, verdict.warnings = figures, list(_warnings(figures, old))
        verdict.reasons = list(_reasons(scope, figures, sample)) if sample.height >= MIN_ROWS else []
        if verdict.reasons:
            verdict.status = "held"
            break
    return verdict


def _parts(new: Verdict, log: pl.LazyFrame, earlier: Sequence[Verdict]) -> Iterator[tuple[str, pl.LazyFrame]]:
    """The whole file, what an earlier export was held back for, and what is new: good rows must not hide a bad day."""
    yield "its answers", log
    let_in = [verdict for verdict in earlier if verdict.status != "held"]
    ends = [(f"the answers that {v.name} was held back for", v) for v in earlier if v.status == "held"][-RECENT:]
    for scope, end in [*ends, ("its new answers", new)]:
        grown = [v.profile["rows"] for v in let_in if Path(v.name).name == Path(end.name).name == Path(new.name).name]
        if grown and grown[-1] < end.profile["rows"]:
            yield scope, log.slice(grown[-1], end.profile["rows"] - grown[-1])
        latest = end.profile["latest"]
        if latest and (before := [time for v in let_in if (time := v.profile["latest"]) and time < latest]):
            yield scope, log.filter(pl.col("timestamp").dt.epoch("us").is_between(max(before), latest, closed="right"))


def _measure(sample: pl.DataFrame, champion: "Fitted") -> dict[str, Any]:
    rows = champion.encode(sample)
    chance = champion.probability(rows)
    area = auc(rows.correct, chance)
    return {
        "champion_auc": None if math.isnan(area) else area,
        "share_correct": float(rows.correct.mean()),
        "expected_share_correct": float(chance.mean()),
        "new_word_share": float((rows.word >= len(champion.vocabulary.words)).mean()),
        "new_formats": sorted(set(sample["format"].unique()) - set(champion.vocabulary.formats)),
    }


def _reasons(scope: str, figures: dict[str, Any], sample: pl.DataFrame) -> Iterator[str]:
    share, area = figures["share_correct"], figures["champion_auc"]
    if area is not None:
        right, wrong = share * sample.height, (1 - share) * sample.height
        noise = math.sqrt((sample.height + 1) / (12 * right * wrong))  # of an AUC, where scores tell nothing
        if area < 0.5 - max(3 * noise, 0.03):
            yield f"The champion's AUC on {scope} is {area:.2f}, worse than chance: the labels look inverted."
    # A harder lesson lowers the share too, but then the champion expects it to.
    references = [
        value for value in (figures["usual_share_correct"], figures["expected_share_correct"]) if value is not None
    ]
    if all(abs(share - reference) > SHARE_SHIFT_HOLDS for reference in references):
        yield f"{share:.0%} of {scope} are correct, where {references[0]:.0%} is usual."


def _warnings(figures: dict[str, Any], old: Sequence[Verdict]) -> Iterator[str]:
    if figures["new_formats"]:
        yield f"New formats: {', '.join(figures['new_formats'])}."
    if figures["new_word_share"] > NEW_WORDS_WARN:
        yield f"{figures['new_word_share']:.0%} of its answers are to new words."
    if len(old) >= 3:
        typical = statistics.median(verdict.profile["rows"] for verdict in old[-RECENT:])
        if not 1 / VOLUME_FACTOR <= figures["rows"] / typical <= VOLUME_FACTOR:
            yield f"It brings {figures['rows']:,} answers, where recent files had about {typical:,.0f}."
    if figures["rows"] < MIN_ROWS:
        return
    if figures["champion_auc"] is not None and figures["champion_auc"] < AUC_WARNS:
        yield f"The champion's AUC on it is only {figures['champion_auc']:.2f}."
    if (usual := figures["usual_share_correct"]) and abs(figures["share_correct"] - usual) > SHARE_SHIFT_WARNS:
        yield f"{figures['share_correct']:.0%} of its answers are correct, where {usual:.0%} is usual."
