"""Which words a learner is weakest in, and which are most worth studying."""

from collections.abc import Iterable, Iterator
from itertools import islice, pairwise

import numpy as np
import polars as pl

from ..requests.replies import Advice, WeakWord
from .glossary import Glossary
from .group import Group
from .plan import KNOWN, Plan

WEAKEST_WORDS = 10
COMMON_RANK = 3_000
# The groups of a study list, in order.
MISSED, DUE, NEW, UNTEACHABLE, SECURE = range(5)


def weakest_words(group: Group, glossary: Glossary) -> list[list[WeakWord]]:
    """For each learner, the words that they got wrong and do not yet know, the least likely first."""
    met = group.snapshot.cards
    met = met[met.correct < met.answers]
    found, weakest = group.snapshot.schedule(met, KNOWN), []
    for own in _rows_of_each(met.learner, len(group.learners)):
        own = own[found.missed[own] | (found.known[own] < KNOWN)]
        own = own[np.argsort(found.known[own], kind="stable")]
        weakest.append(
            [
                WeakWord(
                    word=group.words[met.word[i]],
                    chance=round(float(found.known[i]), 4),
                    answers=int(met.answers[i]),
                    correct=int(met.correct[i]),
                )
                for i in own[one_a_lemma((group.words[word] for word in met.word[own]), glossary, WEAKEST_WORDS)]
            ]
        )
    return weakest


def recommend(group: Group, glossary: Glossary, candidates: np.ndarray | None, count: int) -> list[list[Advice]]:
    """For each learner: the words last missed, the worst record first; then the others that are due; then new ones."""
    snapshot, allowed, teachable = group.snapshot, ~glossary.barred(group.words), glossary.teachable(group.words)
    if candidates is not None:
        allowed &= np.isin(np.arange(len(allowed)), candidates)
    pool = glossary.offered if candidates is None else np.flatnonzero(allowed)
    plan, lists = Plan.of(group, snapshot.cards[allowed[snapshot.cards.word]]), []
    met, missed, record = plan.met, plan.schedule.missed, plan.record()
    for learner, own in enumerate(_rows_of_each(met.learner, len(group.learners))):
        new = np.setdiff1d(pool, met.word[own], assume_unique=True)
        word, chance = np.r_[met.word[own], new], np.r_[plan.schedule.known[own], snapshot.chance_unmet(learner, new)]
        is_new = np.arange(len(word)) >= len(own)
        turn = _turn(group, glossary, learner, new, chance[is_new])
        kind = np.r_[
            np.select([missed[own], plan.is_due[own]], [MISSED, DUE], SECURE),
            np.select([_are_known_already(glossary, chance[is_new], turn), teachable[new]], [SECURE, NEW], UNTEACHABLE),
        ]
        by_record = np.r_[record[own] * missed[own], 0 * new]
        urgency = np.r_[_urgency(group, glossary, word[~is_new], chance[~is_new]), turn]
        order = np.lexsort([urgency, by_record, kind])
        advice = list[Advice]()
        order = order[np.isfinite(urgency[order]) | (candidates is not None)]
        for i in order[one_a_lemma((group.words[each] for each in word[order]), glossary, count)]:
            reason = why_new(group, glossary, word[i], chance[i]) if is_new[i] else plan.reason(own[i])
            advice.append({"word": group.words[word[i]], "chance": round(float(chance[i]), 4), "reason": reason})
        lists.append(advice)
    return lists


def new_words(group: Group, glossary: Glossary, met: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Those that the group's one learner has yet to learn, in order, with the chance of knowing each."""
    new = np.setdiff1d(glossary.offered, met, assume_unique=True)
    chance = group.snapshot.chance_unmet(0, new)
    order = np.argsort(turn := _turn(group, glossary, 0, new, chance), kind="stable")
    order = order[~_are_known_already(glossary, chance, turn)[order]]
    return new[order], chance[order]


def recommendation_table(group: Group, glossary: Glossary, count: int) -> pl.DataFrame:
    lists = zip(group.learners, recommend(group, glossary, None, count), strict=True)
    rows = [(name, place, *word.values()) for name, words in lists for place, word in enumerate(words, 1)]
    schema = {"learner": pl.String, "place": pl.Int64, "word": pl.String, "chance": pl.Float64, "reason": pl.String}
    return pl.DataFrame(rows, schema, orient="row")


def one_a_lemma(words: Iterable[str], glossary: Glossary, count: int) -> list[int]:
    """The places of the first words that differ in their lemmas."""
    seen = dict[str, int]()
    return list(islice((i for i, word in enumerate(words) if seen.setdefault(glossary.lemma(word), i) == i), count))


def _rows_of_each(learner: np.ndarray, n_learners: int) -> Iterator[np.ndarray]:
    return (np.arange(first, last) for first, last in pairwise(np.searchsorted(learner, np.arange(n_learners + 1))))


def _urgency(group: Group, glossary: Glossary, word: np.ndarray, chance: np.ndarray) -> np.ndarray:
    """The least comes first: the chance that a word is unknown, times the root of its frequency by Zipf's law.

    Without the root and the offset, `the`, though almost surely known, would outweigh the words that are not.
    In a course, all words count alike.
    """
    return (chance - 1) * (1 if glossary.syllabus else (np.exp(group.snapshot.log_rank[word]) + 500) ** -0.5)


def _turn(group: Group, glossary: Glossary, learner: int, new: np.ndarray, chance: np.ndarray) -> np.ndarray:
    """Likewise for new words. A course goes on from the learner's place: its hardest words would swamp a weak one."""
    return glossary.syllabus.turns(group, learner)[new] if glossary.syllabus else _urgency(group, glossary, new, chance)


def _are_known_already(glossary: Glossary, chance: np.ndarray, turn: np.ndarray) -> np.ndarray:
    """The words of a course are known because they are taught, so only a test shows that an unmet one is known."""
    return np.isinf(turn) if glossary.syllabus else chance >= KNOWN


def why_new(group: Group, glossary: Glossary, word: int, chance: float) -> str:
    if glossary.syllabus:
        return "a word of the course, not met yet" if word in glossary.syllabus.words else "not met yet"
    if chance >= KNOWN:
        return "not met yet, but probably known already"
    common = "a common word, " * bool(group.snapshot.log_rank[word] <= np.log(COMMON_RANK))
    return f"{common}not met yet, and {'probably' if chance < 0.5 else 'may be'} unknown at this level"
