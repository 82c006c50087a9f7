"""What `group` says of a class: who is behind, who has stopped, and how it has grown."""

from datetime import UTC, datetime
from itertools import compress

import numpy as np
import polars as pl

from ..fitting.diagnoser import model_of
from ..fitting.fitted import Fitted
from ..models.lexical_irt import DAY
from ..models.protocol import NO_TIME
from ..requests.replies import ClassPoint, ClassState, Pupil
from .glossary import Glossary
from .group import Group
from .reteaching import words_to_teach
from .skills import FEWEST_ANSWERS

BEHIND = 0.25  # a standing under this, if it is surely under a half
GROWTH_DAYS = 28
STOPPED_DAYS, STOPPED_BREAKS = 7, 2  # idle for over this long, and for over this many of their own usual breaks
POINTS = 6


def class_report(diagnoser: Fitted, glossary: Glossary, learners: list[str], at: int | None) -> ClassState:
    """As of `at`, or of the end of the training data. Logs without times have no such time."""
    model, ids = model_of(diagnoser), diagnoser.ids(pl.Series("learner", learners, pl.String))[0]
    is_known, last = ids < len(diagnoser.learners), model.last_time()
    at, ids = last if at is None or last is None else at, ids[is_known]
    report = ClassState(
        as_of=None if at is None else _as_time(at),
        learners=[],
        words=[],
        over_time=[],
        unknown=[*compress(learners, ~is_known)],
    )
    if len(ids):
        group = Group.of(diagnoser, [*compress(learners, is_known)], None, at=at)
        report["learners"], report["over_time"] = _pupils(group, ids, at), _over_time(group, ids, at)
        report["words"] = words_to_teach(group, glossary, ids)
    return report


def _pupils(group: Group, ids: np.ndarray, at: int | None) -> list[Pupil]:
    """The highest standing first, and those who have none last. `ids` are the model's for the group's learners."""
    snapshot, model = group.snapshot, model_of(group.diagnoser)
    standing, (answers, right, typical) = snapshot.standing()
    is_measured, known = answers >= FEWEST_ANSWERS, snapshot.knowledge
    is_behind = is_measured & (standing[0] < BEHIND) & (standing[2] < 0.5) & (right < typical)
    before = None if at is None else model.snapshot(ids, at=at - GROWTH_DAYS * DAY).knowledge.words_known
    rows = []
    for i in np.argsort(-standing[0] * is_measured, kind="stable"):
        estimate, low, high = (round(float(value), 3) if is_measured[i] else None for value in standing[:, i])
        times = _times(group, ids[i : i + 1], at)
        rows.append(
            Pupil(
                learner=group.learners[i],
                standing=estimate,
                standing_low=low,
                standing_high=high,
                behind=bool(is_behind[i]),
                answers=int(answers[i]),
                correct=int(right[i]),
                typical_correct=round(float(typical[i])),
                words_met=int(known.words_met[i]),
                words_known=round(float(known.words_known[i])),
                growth=None if before is None else round(float(known.words_known[i])) - round(float(before[i])),
                last_answer=_as_time(int(times[-1])) if len(times) else None,
                stopped=at is not None and len(times) > 0 and _has_stopped(times, at),
            )
        )
    return rows


def _over_time(group: Group, ids: np.ndarray, at: int | None) -> list[ClassPoint]:
    """The mean pupil, at even steps from the end of the class's first day."""
    if at is None or not len(times := _times(group, ids, at)):
        return []
    steps = np.unique(np.linspace(0, (at - times.min()) // DAY, POINTS).round().astype(int))
    points = []
    for time in (at - DAY * steps[::-1]).tolist():
        known = (group.snapshot if time == at else model_of(group.diagnoser).snapshot(ids, at=time)).knowledge
        met, sure = (round(float(each.mean()), 1) for each in (known.words_met, known.words_known))
        points.append(ClassPoint(time=_as_time(time), words_met=met, words_known=sure))
    return points


def _as_time(seconds: int) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"


def _times(group: Group, ids: np.ndarray, at: int | None) -> np.ndarray:
    times = model_of(group.diagnoser).answers(ids).time
    return np.zeros(0, dtype=np.int64) if at is None or times is None else times[(times != NO_TIME) & (times <= at)]


def _has_stopped(times: np.ndarray, at: int) -> bool:
    breaks = np.diff(np.unique(times // DAY))
    return bool((at - times[-1]) / DAY > max(STOPPED_DAYS, STOPPED_BREAKS * np.median(breaks) if len(breaks) else 0))
