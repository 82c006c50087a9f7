"""Whether some answers' labels are flipped, by a Bayes factor in which the learner is the unit.

With `p` the champion's probability, a sound answer is right with probability `g + (1 - g) σ(logit p + c + u)`:
`c` is a shift that the learners share, `u` the learner's own, and `g` a floor from guessing. Flipping a share `f` of
the labels turns that into `f + (1 - 2f)` times it. All four are integrated out. A few learners of a sound log are
careless, and so have an `f` of their own, which bounds what any one of them can prove.
"""

from collections.abc import Mapping
from functools import cache

import numpy as np
from scipy import sparse
from scipy.special import expit, logit, logsumexp

LOG_BAYES_FACTOR = 10.0  # to reach; a night has some dozens of parts that are tested
MOST_LEARNERS = 1_000
MANY_ANSWERS = 20
LOGITS = np.linspace(-6, 6, 49)
SHIFTS = np.linspace(-5, 5, 31)
FLOORS = np.array([0, 0.25, 0.5])
SHARES = np.array([0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.7, 1])
# The known learners with each of SHARES, and the newcomers. One newcomer alone cannot reach LOG_BAYES_FACTOR, and
# about one real newcomer in a thousand looks inverted.
IN_A_SOUND_LOG = np.array([[0.88, 0.06, 0.03, 0.015, 0.01, 0.005, 1e-4, inverted] for inverted in (1e-5, 1e-3)])
# For answers that the champion can place, and for the rest: the standard deviation of `u`, and the most that `c` is.
OWN_SHIFT, MOST_COMMON_SHIFT = np.array([0.6, 1.2]), np.array([1.0, 3.0])

# Each is a share of labels flipped, and the share of learners whom that concerns.
Hypothesis = tuple[float, float]
INVERTED: list[Hypothesis] = [(0.7, 1), (1, 1), (1, 0.5), (1, 0.2)]
PARTLY: list[Hypothesis] = [(0.2, 1), (0.3, 1), (0.4, 1), (0.5, 1)]
# A model that is somewhat too sure of itself looks like a tenth flipped.
SOUND: list[Hypothesis] = [(0, 1), (0.1, 1)]


def flipped_share(
    learner: np.ndarray, is_known: np.ndarray, correct: np.ndarray, chance: np.ndarray, only_inverted: bool = False
) -> float | None:
    """The likeliest share of flipped labels, if the answers surely have some. `is_known` is of each row's learner.

    `only_inverted` is for probabilities that may tell nothing, as of new words: only going against them counts.
    """
    evidence = log_evidence(learner, is_known, correct, chance)
    sound, faulty = (SOUND + PARTLY, INVERTED) if only_inverted else (SOUND, PARTLY + INVERTED)
    best = max(faulty, key=evidence.__getitem__)
    return best[0] * best[1] if evidence[best] - max(evidence[each] for each in sound) > LOG_BAYES_FACTOR else None


def log_evidence(
    learner: np.ndarray, is_known: np.ndarray, correct: np.ndarray, chance: np.ndarray
) -> Mapping[Hypothesis, float]:
    _, first, unit = np.unique(learner, return_index=True, return_inverse=True)
    place = np.rint(np.interp(logit(chance.clip(1e-4, 1 - 1e-4)), LOGITS, np.arange(len(LOGITS)))).astype(np.intp)
    counts = sparse.csr_array((np.ones(len(unit)), (unit, 2 * place + correct)), (len(first), 2 * len(LOGITS)))
    answers, right = np.bincount(unit), np.bincount(unit, correct)
    # A newcomer's level may be anything, so many answers that are all alike say nothing of the labels.
    sample = np.flatnonzero(is_known[first] | (answers < MANY_ANSWERS) | ((right > 0) & (right < answers)))
    sample = sample[:: len(sample) // MOST_LEARNERS + 1]
    log_likelihood = counts[sample] @ _log_probabilities()
    likelihood = np.exp(log_likelihood - log_likelihood.max(axis=1, keepdims=True))
    likelihood = likelihood.reshape(len(sample), len(SHARES), len(FLOORS), len(SHIFTS)).mean(axis=2)
    hypotheses = SOUND + PARTLY + INVERTED
    total = np.zeros(len(hypotheses))
    for group, members in enumerate((is_known[first[sample]], ~is_known[first[sample]])):
        weights = np.array([_learners_by_share(*each, IN_A_SOUND_LOG[group]) for each in hypotheses])
        common = SHIFTS[np.abs(SHIFTS) <= MOST_COMMON_SHIFT[group] + 1e-9]
        own = np.exp(-0.5 * ((SHIFTS[:, None] - common) / OWN_SHIFT[group]) ** 2) + 1e-3  # some are far out
        by_learner = weights @ likelihood[members] @ (own / own.sum(axis=0))  # (learners, hypotheses, common)
        total += logsumexp(np.log(by_learner).sum(axis=0), axis=1)
    return dict(zip(hypotheses, total.tolist(), strict=True))


@cache
def _log_probabilities() -> np.ndarray:
    """Of a wrong and a right answer at each of LOGITS, by share, floor and shift."""
    share, floor = SHARES[:, None, None], FLOORS[:, None]
    right = share + (1 - 2 * share) * (floor + (1 - floor) * expit(LOGITS[:, None, None, None] + SHIFTS))
    return np.log(np.stack([1 - right, right], axis=1)).reshape(2 * len(LOGITS), -1)


def _learners_by_share(flipped: float, concerned: float, usual: np.ndarray) -> np.ndarray:
    """The share of learners with each of SHARES, once the log's fault is added to their own carelessness."""
    combined = SHARES + flipped - 2 * SHARES * flipped
    nearest = np.abs(combined[:, None] - SHARES).argmin(axis=1)
    concerned *= 0.99  # so that no learner is impossible
    return concerned * np.bincount(nearest, usual, len(SHARES)) + (1 - concerned) * usual
