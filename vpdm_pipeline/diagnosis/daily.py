"""What to ask a learner now, and how many reviews are coming."""

from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from ..errors import RequestError
from ..logs.cells import format_key
from ..requests.fields import MAX_DAYS
from ..requests.replies import Exercise
from .advice import new_words, one_a_lemma, why_new
from .glossary import Glossary
from .group import Group
from .plan import Plan

# The least chance of a right answer: for a format that was missed to be asked again, and for a harder one to be tried.
WORTH_A_RETRY, WITHIN_REACH = 0.5, 0.8


def session(
    group: Group,
    glossary: Glossary,
    zone: ZoneInfo,
    *,
    size: int,
    max_new: int | None,
    retention: float,
    formats: list[str] | None,
) -> list[Exercise]:
    """Missed words by their record, then reviews by what they would save, and then new words if nothing due is left."""
    allowed, plan = _format_ids(group, formats), _plan(group, glossary, retention)
    met, missed = plan.met, plan.schedule.missed
    due = np.flatnonzero(plan.is_due & ~_passed_today(plan, _midnight(_today(group, zone), zone)))
    due = due[np.lexsort([-plan.schedule.savings()[due], (plan.record() * missed)[due], ~missed[due]])]
    due = due[one_a_lemma((group.words[word] for word in met.word[due]), glossary, size)]
    new, unmet_chance = new_words(group, glossary, met.word) if len(due) < size else (due[:0], due[:0])
    words = np.r_[met.word[due], new]
    chosen = np.array(one_a_lemma((group.words[word] for word in words), glossary, size), dtype=np.int64)
    if max_new is not None:
        chosen = chosen[: np.count_nonzero(chosen < len(due)) + max_new]

    items = np.repeat(words[chosen], len(allowed)), np.tile(allowed, len(chosen))
    exercises = list[Exercise]()
    for place, chances in zip(chosen, group.snapshot.chance_right(*items).reshape(-1, len(allowed)), strict=True):
        if place < len(due):
            row = due[place]
            kind, reason = "relearn" if missed[row] else "review", plan.reason(row)
            best = _format_to_review(plan, row, allowed, chances)
        else:
            kind, reason = "new", why_new(group, glossary, words[place], unmet_chance[place - len(due)])
            best = (chances + np.isin(allowed, group.design.level_formats)).argmax()  # it is first recognised
        word, format_ = group.words[words[place]], group.diagnoser.vocabulary.formats[allowed[best]]
        chance = round(float(chances[best]), 4)
        exercises.append(Exercise(word=word, format=format_, kind=kind, chance=chance, reason=reason))
    return exercises


def workload(group: Group, glossary: Glossary, zone: ZoneInfo, days: int, retention: float) -> pl.DataFrame:
    """Of the words met so far. A model without times knows only the backlog."""
    if days > MAX_DAYS:
        raise RequestError(f"`days` is {days:,}, and the limit is {MAX_DAYS:,}.")
    plan, schema = _plan(group, glossary, retention), pl.Schema({"day": pl.Date(), "reviews": pl.Float64()})
    if not group.design.timed:
        return pl.DataFrame({"day": [None], "reviews": [float(plan.is_due.sum())]}, schema)
    dates = [_today(group, zone) + timedelta(days=day) for day in range(days + 1)]
    midnights = np.array([_midnight(each, zone) for each in dates])
    first_day = np.searchsorted(midnights[1:], plan.due, side="right")
    first_day = np.maximum(first_day, _passed_today(plan, midnights[0]))
    first_day[plan.met.is_fresh & ~plan.is_due] = days  # with no time, it never falls due
    reviews = plan.schedule.reviews_by_day(first_day, days)
    return pl.DataFrame({"day": dates[:-1], "reviews": reviews.round(1)}, schema)


def _plan(group: Group, glossary: Glossary, retention: float) -> Plan:
    met = group.snapshot.cards
    return Plan.of(group, met[~glossary.barred(group.words)[met.word]], retention)


def _today(group: Group, zone: ZoneInfo) -> date:
    return datetime.fromtimestamp(int(group.snapshot.now[0]), zone).date()


def _midnight(day: date, zone: ZoneInfo) -> int:
    return int(datetime.combine(day, time(), zone).timestamp())


def _passed_today(plan: Plan, midnight: int) -> np.ndarray:
    """Such a word may fall due within hours, but waits for another day."""
    return plan.met.is_dated & (plan.met.last_met >= midnight) & ~plan.schedule.missed


def _format_ids(group: Group, formats: list[str] | None) -> np.ndarray:
    known = group.diagnoser.vocabulary.formats
    if formats is None:
        return np.arange(len(known))
    ids = {format_key(name): i for i, name in enumerate(known)}
    if unknown := [name for name in formats if format_key(name) not in ids]:
        raise RequestError(f"`formats` has {unknown[0]!r}. The model knows {', '.join(known)}.")
    return np.unique([ids[format_key(name)] for name in formats])


def _format_to_review(plan: Plan, row: int, allowed: np.ndarray, chances: np.ndarray) -> np.intp:
    """A place in `allowed`. Recognising a word does not mend its spelling, so a miss is made good in its own format.

    While that is too hard, the word is asked in an easier one.
    """
    if (to_mend := plan.met.missed_in[row, allowed] & (chances >= WORTH_A_RETRY)).any():
        return np.where(to_mend, chances, 1).argmin()
    within_reach = (chances >= WITHIN_REACH) & ~plan.schedule.missed[row]
    return np.where(within_reach, chances, 1).argmin() if within_reach.any() else chances.argmax()
