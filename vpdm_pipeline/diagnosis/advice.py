"""Which words a learner is weakest in, and which are most worth studying."""

from typing import Any

import numpy as np

from .case import Case

WEAKEST_WORDS = 10
KNOWN = 0.9  # a word this likely to be known is recommended only when no other is left
COMMON_RANK = 3_000
DAY = 86_400


def weakest_words(case: Case) -> list[list[dict[str, Any]]]:
    """For each learner, the words met that they are least likely to know; first those that they have got wrong."""
    weakest: list[list[dict[str, Any]]] = [[] for _ in case.learners]
    for learners, history in case.posterior.learners.history.blocks():
        pairs, pair = np.unique(history.learner << 32 | history.word, return_inverse=True)
        learner, word = np.divmod(pairs, 2**32)
        answers, correct = np.bincount(pair), np.bincount(pair, history.correct).astype(int)
        chance = case.posterior.recognition(learner + learners.start, word)
        order = np.lexsort([chance, correct == answers, learner])
        for i in order[np.arange(len(order)) - np.searchsorted(learner, learner) < WEAKEST_WORDS]:
            counts = {"answers": int(answers[i]), "correct": int(correct[i])}
            entry = {"word": case.words[word[i]], "chance": round(float(chance[i]), 4), **counts}
            weakest[learners.start + learner[i]].append(entry)
    return weakest


def recommend(case: Case, words: np.ndarray, count: int) -> list[dict[str, Any]]:
    """A word's worth is the chance that it is unknown, times the square root of how often it is used.

    By Zipf's law, use falls as one over the rank. Without the root and the offset, the last doubt
    about `the` would outweigh any word that the learner really lacks.
    """
    posterior, history = case.posterior, case.posterior.learners.history
    chance, rank = case.recognition(words), np.exp(posterior.items.words.log_rank[words])
    worth = (1 - chance) / np.sqrt(rank + 500)
    now, advice = int(posterior.now()[0]), []
    for i in np.lexsort([-worth, chance >= KNOWN])[:count]:
        met = history.word == words[i]
        days = (now - int(history.time[met].max())) // DAY if met.any() else 0
        reason = _reason(chance[i], rank[i] <= COMMON_RANK, history.correct[met], days)
        advice.append({"word": case.words[words[i]], "chance": round(float(chance[i]), 4), "reason": reason})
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
