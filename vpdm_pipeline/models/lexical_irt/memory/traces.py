"""What a learner's earlier answers have left behind, as the numbers that the memory reads.

No term depends on the time of the query, beyond whether the session is over. A `rising` term can only rise
when an answer turns from wrong to right, and a `neutral` one reads no outcome.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..config import SESSION_GAP
from ..earlier import Earlier, fading_sum, latest_where, totals
from ..history import History
from ..level.items import Items
from .stability import LastPass, Law, Trace, Visits

RISING = (
    *("right", "wrong", "share", "first", "last", "last but one", "recent", "lately", "streak", "misses"),
    *("survived", "since lapse", "spaced right", "spaced wrong", "last spaced", "recent spaced"),
    *("format right", "format wrong", "format last", "question right", "question wrong", "question last"),
)
NEUTRAL = (
    *("answers", "sessions", "second meeting", "last gap", "age", "same session", "ease", "ease met in", "experience"),
    *("format answers", "question given", "question answers", "question last asked"),
    *("response time given", "response time last", "response time mean", "response time spaced"),
)
OPTIONAL = ("question", "response_time")
FORM_DECAYS, REVIEW_DECAYS = (0.6, 0.9, 0.98, 0.997), (0.93, 0.99)
# The learner's recent residuals at each speed, those of reviews after a break, and those of this session.
N_FORM = len(FORM_DECAYS) + len(REVIEW_DECAYS) + 1


@dataclass(frozen=True)
class Queries:
    """`history` has the answers of their learners. `base` is the logit of knowing the word without the app."""

    history: History
    learner: np.ndarray
    word: np.ndarray
    format: np.ndarray
    question: np.ndarray | None
    time: np.ndarray  # the answers before this tick count
    base: np.ndarray
    ease: np.ndarray
    new_session: bool = False  # whether to take each as the first of a session, whatever its time; `base` ignores it


@dataclass(frozen=True)
class Traces:
    """One row a query. The terms of a word that was not `met` are zero."""

    met: np.ndarray
    elapsed: np.ndarray  # seconds since it was last met
    rising: np.ndarray
    neutral: np.ndarray
    form: np.ndarray
    place: np.ndarray  # how many answers the session has had
    visits: Visits
    latest: np.ndarray  # for each word that was met, its latest answer, in the order of `visits`

    def states(self, law: Law) -> tuple[Trace, LastPass]:
        """They are all ones for a word that was not met."""
        found = np.ones((len(Trace._fields) + len(LastPass._fields), len(self.met)))
        found[:, self.met] = np.concatenate(self.visits.trace_after(self.latest, law))
        return Trace(*found[: len(Trace._fields)]), LastPass(*found[len(Trace._fields) :])

    @classmethod
    def of(cls, queries: Queries, items: Items, timed: bool) -> Self:
        history, n, format_ease = queries.history, len(queries.word), items.formats.ease
        first, last = history.start[queries.learner], history.before(queries.learner, queries.time)
        same_word = Earlier(history.word, queries.word, first, last)
        met, visits = same_word.count > 0, Visits.of(history, same_word.order, items, timed)
        rising, neutral = (np.zeros((len(names), n), dtype=np.float32) for names in (RISING, NEUTRAL))
        if not len(history):
            return cls(met, np.zeros(n), rising.T, neutral.T, np.zeros((n, N_FORM)), np.zeros(n), visits, last[:0])
        time, now = history.time.astype(np.int64) * timed, queries.time.astype(np.int64) * timed
        session = (last > first) & (now - time[last - 1] <= SESSION_GAP) & (not queries.new_session)
        opened = np.where(session, latest_where(history.opens_session())[last - 1], last) if timed else first

        latest = same_word.order[same_word.high - 1]
        terms = _word_terms(history, time, same_word, met, visits)
        terms |= {"ease met in": format_ease[history.format[latest[met]]], "experience": np.log1p(last - first)[met]}
        terms |= {"same session": (latest >= opened)[met], "ease": queries.ease[met]}
        terms |= _item_terms(queries, first[met], last[met], met, latest[met], len(format_ease))
        for names, table in ((RISING, rising), (NEUTRAL, neutral)):
            for row, name in enumerate(names):
                table[row, met] = terms.get(name, 0)

        residual, everything = history.residual, np.arange(len(history))
        reviews = np.sort(same_word.order[visits.opens & ~visits.begins])
        form = [_recent(history, residual, everything, first, last, decay) for decay in FORM_DECAYS]
        form += [_recent(history, residual, reviews, first, last, decay) for decay in REVIEW_DECAYS]
        form.append(totals(residual, opened, last) / (10 + last - opened))
        elapsed, place = (now - time[latest]) * met, last - opened
        return cls(met, elapsed, rising.T, neutral.T, np.column_stack(form), place, visits, same_word.high[met] - 1)


def _recent(
    history: History, values: np.ndarray, places: np.ndarray, first: np.ndarray, last: np.ndarray, decay: float
) -> np.ndarray:
    """A fading mean of the values at some `places`, over those within `first:last`."""
    if not len(places):
        return np.zeros(len(last))
    latest = (last if len(places) == len(values) else np.searchsorted(places, last)) - 1
    means = fading_sum(values[places], np.diff(history.learner[places], prepend=-1) > 0, decay)
    return means[latest] * ((latest >= 0) & (places[latest] >= first))


def _word_terms(
    history: History, time: np.ndarray, same_word: Earlier, met: np.ndarray, visits: Visits
) -> dict[str, np.ndarray]:
    """The answers are in order of word, learner and time, so those before a query are `low:high`."""
    order, low, high = same_word.order, same_word.low[met], same_word.high[met]
    right, time, count, last = history.correct[order].astype(bool), time[order], high - low, high - 1
    sign, begins, gap, spaced = 2.0 * right - 1, visits.begins, visits.gap, visits.opens
    rights, sessions, spaced_rights = (totals(values, low, high) for values in (right, spaced, spaced & right))
    lapse = np.maximum(latest_where(~right)[last], low - 1)
    run = (begins | ~right).cumsum() << 32
    last_spaced, nth_spaced = latest_where(spaced)[last], spaced.cumsum()[last] - 1
    terms = {
        "right": np.log1p(rights),
        "wrong": -np.log1p(count - rights),
        "share": (2 * rights - count) / (count + 1),
        "first": sign[low],
        "last": sign[last],
        "last but one": sign[last - 1] * (count > 1),
        "recent": fading_sum(sign, begins, 0.55)[last],
        "lately": fading_sum(sign, begins, 0.85)[last],
        "streak": np.log1p(last - lapse),
        "misses": -np.log1p(last - np.maximum(latest_where(right)[last], low - 1)),
        "survived": _log_time((np.maximum.accumulate(run | gap * right) - run)[last]),
        "since lapse": _log_time(time[last] - time[np.maximum(lapse, low)]),
        "spaced right": np.log1p(spaced_rights),
        "spaced wrong": -np.log1p(sessions - spaced_rights),
        "last spaced": sign[last_spaced],
        "recent spaced": fading_sum(sign[spaced], begins[spaced], 0.7)[nth_spaced],
        "answers": np.log(count),
        "sessions": np.log(sessions),
        "second meeting": count == 1,
        "last gap": _log_time(gap[last]),
        "age": _log_time(time[last] - time[low]),
    }
    if "response_time" in history.columns:
        taken = history.columns["response_time"][order].astype(np.float64)
        given, taken = np.isfinite(taken), np.nan_to_num(taken)
        terms |= {
            "response time given": given[last],
            "response time last": taken[last],
            "response time mean": given[last] * totals(taken, low, high) / np.maximum(totals(given, low, high), 1),
            "response time spaced": given[last] * np.where(given[last_spaced], taken[last_spaced], taken[last]),
        }
    return terms


def _item_terms(
    queries: Queries, first: np.ndarray, last: np.ndarray, met: np.ndarray, latest: np.ndarray, n_formats: int
) -> dict[str, np.ndarray]:
    """Of the earlier answers to the word in the same format, and to the same question."""
    history, word, terms = queries.history, queries.word[met].astype(np.int64), {}

    def add(name: str, groups: np.ndarray, group: np.ndarray, given: np.ndarray | bool) -> None:
        same = Earlier(groups, group, first, last)
        count, rights, place = same.count * given, same.total(history.correct) * given, same.order[same.high - 1]
        terms[f"{name} right"], terms[f"{name} wrong"] = np.log1p(rights), -np.log1p(count - rights)
        terms[f"{name} last"], terms[f"{name} answers"] = (
            (2 * history.correct[place] - 1) * (count > 0),
            np.log1p(count),
        )
        if name == "question":
            terms["question given"], terms["question last asked"] = given, (place == latest) & given

    if n_formats > 1:
        add(
            "format",
            history.word.astype(np.int64) * n_formats + history.format,
            word * n_formats + queries.format[met],
            True,
        )
    if queries.question is not None:
        asked = question_keys(history.word, history.columns["question"])
        add("question", asked, question_keys(word, queries.question[met]), queries.question[met] > 0)
    return terms


def question_keys(word: np.ndarray, question: np.ndarray) -> np.ndarray:
    """A 31-bit key. Two words may each have a question of the same name."""
    return (word.astype(np.int64) * 2_654_435_761 + question) % 2**31


def _log_time(seconds: np.ndarray) -> np.ndarray:
    return np.log1p(seconds / 30)
