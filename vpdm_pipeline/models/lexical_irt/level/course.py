"""Whether learners meet the words in one order, as in a course, and not as a sample of the language."""

import numpy as np

from ..earlier import latest_where
from ..history import History
from ..keys import pack, starts_run

MOST_ROWS = 400_000


def shared_order(history: History, timed: bool) -> float:
    """The share of the variance in a word's place that is the word's own, by a one-way analysis of variance.

    A place is how many words the learner had met by the middle of the session in which they first met it. So a test of
    one sitting has no order, however it is arranged. A log without times is one session, and shows an order only by
    the words that the learners with few answers lack.
    """
    word, place = _places(history.sample(MOST_ROWS), timed)
    counts = np.bincount(word)
    if len(word) < 2 * np.count_nonzero(counts) or not place.var():
        return 0.0
    within = place - (np.bincount(word, place) / np.maximum(counts, 1))[word]
    return float(1 - (within**2).sum() / (len(word) - np.count_nonzero(counts)) / place.var(ddof=1))


def usual_places(history: History, timed: bool, n_words: int) -> np.ndarray:
    """What orders the words as learners meet them: the median place, over the share of learners who get to the word.

    A word that a few met at once is no first word of the course. One that nobody has met comes last.
    """
    history = history.sample(MOST_ROWS)
    word, place = _places(history, timed)
    order, counts = np.lexsort([place, word]), np.bincount(word, minlength=n_words)
    middle = np.append(place[order], np.inf)[np.where(counts > 0, counts.cumsum() - (counts + 1) // 2, len(word))]
    return middle * counts.max(initial=1) / counts.clip(1)


def _places(history: History, timed: bool) -> tuple[np.ndarray, np.ndarray]:
    """The word and the place of each first meeting."""
    first = np.sort(np.unique(pack(history.learner, history.word), return_index=True)[1])
    learner, word = history.learner[first], history.word[first]
    session = history.opens_session().cumsum()[first] if timed else learner
    place = latest_where(starts_run(session)) - latest_where(starts_run(learner)) + np.bincount(session)[session] / 2
    return word, place
