"""Which words a learner is weakest in, and which are most worth studying."""

import numpy as np

from ..models.lexical_irt.history import DAY
from ..models.lexical_irt.knowledge import recognition
from .group import Group
from .replies import Advice, WeakWord

WEAKEST_WORDS = 10
KNOWN = 0.9  # a word this likely to be known is recommended only when no other is left
COMMON_RANK = 3_000


def weakest_words(group: Group) -> list[list[WeakWord]]:
    """For each learner, the words met that they are least likely to know; first those that they have got wrong."""
    weakest: list[list[WeakWord]] = [[] for _ in group.learners]
    for learners, history in group.posterior.learners.history.blocks():
        pairs, pair = np.unique(history.learner << 32 | history.word, return_inverse=True)
        learner, word = np.divmod(pairs, 2**32)
        answers, correct = np.bincount(pair), np.bincount(pair, history.correct).astype(int)
        chance = recognition(group.posterior, learner + learners.start, word, group.now[learner + learners.start])
        order = np.lexsort([chance, correct == answers, learner])
        for i in order[np.arange(len(order)) - np.searchsorted(learner, learner) < WEAKEST_WORDS]:
            entry = WeakWord(
                word=group.words[word[i]],
                chance=round(float(chance[i]), 4),
                answers=int(answers[i]),
                correct=int(correct[i]),
            )
            weakest[learners.start + learner[i]].append(entry)
    return weakest


def recommend(group: Group, words: np.ndarray, count: int) -> list[Advice]:
    """A word's worth is the chance that it is unknown, times the square root of how often it is used.

    By Zipf's law, use falls as one over the rank. Without the root and the offset, the last doubt
    about `the` would outweigh any word that the learner really lacks.
    """
    posterior, history = group.posterior, group.posterior.learners.history
    chance, rank = group.recognition(words), np.exp(posterior.items.words.log_rank[words])
    worth = (1 - chance) / np.sqrt(rank + 500)
    now, advice = int(group.now[0]), list[Advice]()
    for i in np.lexsort([-worth, chance >= KNOWN])[:count]:
        met = history.word == words[i]
        days = (now - int(history.time[met].max())) // DAY if met.any() and posterior.clock.timed else 0
        reason = _reason(chance[i], rank[i] <= COMMON_RANK, history.correct[met], days)
        advice.append({"word": group.words[words[i]], "chance": round(float(chance[i]), 4), "reason": reason})
    return advice


def _reason(chance: float, is_common: bool, outcomes: np.ndarray, days: int) -> str:
    ago = f", last met {days} day{'s' * (days > 1)} ago" if days else ""
    if missed := int((outcomes == 0).sum()):
        return f"missed in {missed} of {len(outcomes)} answer{'s' * (len(outcomes) > 1)}{ago}"
    if chance >= KNOWN:
        return f"probably known already; for review only{ago}"
    if len(outcomes):
        return f"answered correctly, but not yet secure{ago}"
    standing = "probably unknown" if chance < 0.5 else "may be unknown"
    return f"{'a common word, ' if is_common else ''}not met yet, and {standing} at this level"
