"""Checks of a new log against the old ones, before anything is trained on it."""

import math
import statistics
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from operator import itemgetter
from typing import Any

import numpy as np
import polars as pl

from ..evaluation.metrics import auc
from ..fitting.fitted import Fitted
from ..logs.cells import DEFAULT_FORMAT
from ..logs.schema import SCHEMA, groups_among
from ..monitoring.groups import group_name
from ..monitoring.scoring import scored
from .flips import flipped_share
from .new_answers import EarlierLogs, novelty, repeats_everything, zone_shift
from .trial import DIAGNOSER, PREDICTOR, Incumbent
from .verdict import Verdict

MIN_ROWS, MIN_ROWS_OF_PART = 50, 20
MAX_JUDGED, MAX_JUDGED_OF_ONE = 200_000, 2_000
MOST_DAYS, MOST_GROUPS = 60, 5
CHANGED_HOLDS = 0.02  # of the answers that the champion has too
ONE_OUTCOME_LEARNERS = 20  # a small class can have full marks
STANDARD_ERRORS = 4.0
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


def screen(
    name: str,
    log: pl.LazyFrame,
    earlier: Sequence[Verdict],
    champion: Incumbent,
    now: datetime,
    content: str = "",
    edited_among: int = 0,
    logs: EarlierLogs | None = None,
) -> tuple[Verdict, pl.DataFrame]:
    """Only the answers that the champion lacks are scored, so good old ones cannot hide a bad day.

    `earlier` are the verdicts so far, oldest first. `content` is the file's digest. A file of a database's edits is
    `edited_among` that many rows: its corrections are judged by their share of those, and are no new answers.
    The scores come with the verdict, for monitoring.
    """
    verdict, none = Verdict(name, "passed", profile(log) | ({"edits": True} if edited_among else {})), pl.DataFrame()
    if not (rows := verdict.profile["rows"]):
        return verdict, none
    old = [v for v in earlier if v.status != "held" and v.profile["rows"] and "edits" not in v.profile]
    predictor, evidence = champion.finals[PREDICTOR], champion.evidence
    found = novelty(log, rows, evidence, predictor.last_time, logs or EarlierLogs(), are_edits=bool(edited_among))
    changed, shared = found.changed, max(found.shared, edited_among)
    if changed >= 20 and changed > CHANGED_HOLDS * shared and 5 * shared > rows:
        verdict.reasons.append(
            f"It gives another outcome to {changed / shared:.0%} of {shared:,} answers that the champion has."
        )
    is_restated = content in evidence.origin.files  # as under a new `timezone`
    if not (is_restated or edited_among) and (minutes := zone_shift(found.rows, evidence)):
        is_restated = True
        verdict.reasons.append(
            f"Its answers are ones that the champion has, dated {abs(minutes) / 60:g} h "
            f"{'later' if minutes > 0 else 'earlier'}, and would count twice. Was it exported in another time zone?"
        )
    if not is_restated and repeats_everything(found, evidence):
        is_restated = True
        verdict.reasons.append(
            "It has all the answers of the earlier logs again. With no times or ids to match them by, they would "
            "count twice, so it has to take the place of those logs."
        )
    if found.new:
        scores = scored(found.rows, predictor, champion.finals.get(DIAGNOSER))
        new = _sample(scores)
        usual = sum(v.profile["right"] for v in old) / sum(v.profile["rows"] for v in old) if old else None
        verdict.figures = _measure(new) | {
            "new_word_share": float((~new["known_word"]).to_numpy().mean()),
            "new_formats": predictor.ids(new["format"])[1],
            "rows": found.new,
            "usual_share_correct": usual,
        }
        verdict.warnings = list(_warnings(verdict.figures, old))
        if len(new) >= MIN_ROWS and not verdict.reasons:
            verdict.reasons = [*_lost_columns(new, old, predictor, now)] or _faults(new, usual)
    verdict.status = "held" if verdict.reasons else "passed"
    return verdict, _unseen(scores, now) if found.new and not is_restated else none


def _sample(scores: pl.DataFrame) -> pl.DataFrame:
    """One that no learner fills."""
    place, size = pl.int_range(pl.len()).over("learner"), pl.len().over("learner")
    scores = scores.filter(place % (size // MAX_JUDGED_OF_ONE + 1) == 0)
    return scores.gather_every(len(scores) // MAX_JUDGED + 1).with_columns(pl.col("learner").rank("dense"))


def _unseen(scores: pl.DataFrame, now: datetime) -> pl.DataFrame:
    """Those that the champion holds in no form, unless they are dated after tomorrow."""
    is_ahead = (pl.col("timestamp") > now + timedelta(days=1)).fill_null(False)
    kept = *SCHEMA, "chance", "promised", "known_learner", "known_word", *groups_among(scores.columns)
    return scores.filter(~pl.col("is_seen"), ~pl.col("is_changed"), ~is_ahead).select(kept)


def _lost_columns(new: pl.DataFrame, old: Sequence[Verdict], champion: Fitted, now: datetime) -> Iterator[str]:
    renamed = "If a column was renamed, name it under [columns] in vpdm.toml."
    if old and not new["timestamp"].count() and all(verdict.profile["latest"] for verdict in old[-RECENT:]):
        yield f"It has no times, though the earlier logs have. {renamed}"
    if (new["format"].cast(pl.String) == DEFAULT_FORMAT).all() and DEFAULT_FORMAT not in champion.vocabulary.formats:
        yield f"It has no formats, though the earlier logs have. {renamed}"
    if 2 * (new["timestamp"] > now + timedelta(days=365)).sum() > len(new):
        yield f"Most of its new answers are dated over a year ahead, up to {new['timestamp'].max()!s:.10}."


def _faults(new: pl.DataFrame, usual: float | None) -> list[str]:
    """Of single formats, groups or days, whichever shows them most clearly. Where most are at fault, of the whole."""
    formats = new.partition_by("format", as_dict=True)
    days = new.drop_nulls("timestamp").with_columns(day=pl.col("timestamp").dt.date()).partition_by("day", as_dict=True)
    whole = _one_outcome(new) or _flips("its new answers", new) or _share_shift(new, usual)
    found = []
    for parts in (
        {f"its answers in the format {name}": formats[name,] for (name,) in sorted(formats)},
        *(_likeliest_misgraded(new, column) for column in groups_among(new.columns)),
        {f"its answers of {day}": days[day,] for (day,) in sorted(days)[-MOST_DAYS:]},
    ):
        tried = {scope: part for scope, part in parts.items() if MIN_ROWS_OF_PART <= len(part) < len(new)}
        faults = {fault: part for scope, part in tried.items() if (fault := _flips(scope, part))}
        if faults and (not whole or 2 * len(faults) <= len(tried)):
            found.append((max(part.select(_excess_loss()).item() for part in faults.values()), [*faults][:3]))
    return max(found, key=itemgetter(0))[1] if found else [whole] if whole else []


def _excess_loss() -> pl.Expr:
    """By how many standard deviations the log loss exceeds the expected."""
    chance = pl.col("chance").clip(1e-4, 1 - 1e-4)
    logit = (chance / (1 - chance)).log()
    return (logit * (chance - pl.col("correct"))).sum() / (1 + (logit**2 * chance * (1 - chance)).sum()).sqrt()


def _likeliest_misgraded(new: pl.DataFrame, column: str) -> dict[str, pl.DataFrame]:
    """A column may have thousands of values."""
    values = new.group_by(column).agg(excess=_excess_loss()).drop_nulls().sort("excess", column, descending=True)
    return {
        f"its answers with {group_name(column, value)}": new.filter(new[column] == value)
        for value in values[column].head(MOST_GROUPS)
    }


def _flips(scope: str, part: pl.DataFrame) -> str | None:
    columns = [part[name].to_numpy() for name in ("learner", "known_learner", "correct", "chance")]
    familiar = (part["known_word"] & part["known_format"]).to_numpy()
    share = flipped_share(*(column[familiar] for column in columns)) if familiar.any() else None
    if share is None and not familiar.all():
        learner, known, correct, chance = columns
        share = flipped_share(learner, np.zeros_like(known), correct, chance, only_inverted=True)
    if share is None:
        return None
    how = "the labels look inverted" if share > 0.5 else f"as if {share:.0%} of the labels were flipped"
    return f"The outcomes of {scope} do not follow the champion's probabilities: {how}."


def _one_outcome(new: pl.DataFrame) -> str | None:
    correct, chance = new["correct"].to_numpy(), new["chance"].to_numpy()
    if correct.min() == correct.max() and new["learner"].n_unique() >= ONE_OUTCOME_LEARNERS:
        return f"{correct[0]:.0%} of its new answers are correct, where the champion expects {chance.mean():.0%}."
    return None


def _share_shift(new: pl.DataFrame, usual: float | None) -> str | None:
    """Of known learners, each counted once. A harder lesson lowers the share too, but the champion expects that."""
    means = new.filter("known_learner").group_by("learner").agg(pl.col("correct", "chance").mean())
    if usual is None or means.is_empty():
        return None
    share, expected = means["correct"].to_numpy(), means["chance"].to_numpy()
    gap = min(abs(share.mean() - usual), abs((share - expected).mean()))
    error = math.hypot((share - expected).std() / math.sqrt(len(means)), 0.5 / math.sqrt(new["known_learner"].sum()))
    if gap > max(SHARE_SHIFT_HOLDS, STANDARD_ERRORS * error):
        return f"{share.mean():.0%} of its known learners' new answers are correct, where {usual:.0%} is usual."
    return None


def _measure(part: pl.DataFrame) -> dict[str, Any]:
    correct, chance = part["correct"].to_numpy(), part["chance"].to_numpy()
    area = auc(correct, chance)
    return {
        "champion_auc": None if math.isnan(area) else area,
        "share_correct": float(correct.mean()),
        "expected_share_correct": float(chance.mean()),
    }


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
