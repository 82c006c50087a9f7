"""The priors and thresholds of the level and of vocabulary sizes. The memory's are in `memory/`.

A constant that only bounds time or memory, or ends an iteration, stands beside the code that it serves.
"""

from typing import NamedTuple

import numpy as np

DAY = 86_400
SESSION_GAP = 1_800  # seconds without an answer that end a session
TREND_DAYS = 100  # a trend is what the level gains in this many days, which puts it on the scale of the other traits
Z_90 = 1.645  # every interval is of 90%


class Prior(NamedTuple):
    """A Gaussian within bounds. Training moves the value by `longest_step` at most in one pass."""

    mean: float
    sd: float
    low: float = -np.inf
    high: float = np.inf
    longest_step: float = np.inf


# Of each format's response curve; level/response.py has the equation.
FLOOR_PRIOR = Prior(0.2, 0.12, 0.0, 0.6, 0.05)
SLIP_PRIOR = Prior(0.02, 0.04, 0.001, 0.35, 0.03)
STEEPNESS_PRIOR = Prior(1.0, 0.2, 0.3, 3.0, 0.1)
TAIL_PRIOR = Prior(0.01, 0.01, 0.0, 0.02, 0.005)  # with more room it trades against the steepness without end
REHEARSAL_PRIOR = Prior(0.0, 0.3, 0.0, 2.0, 0.1)
REHEARSAL_DAYS = 7  # after a gap this long, half of a word's rehearsal counts as recent
EASE_PRIOR = Prior(0.0, 2.0)
TREND_SD = 1.5  # of the prior on the mean trend. A vocabulary that triples in half a year has about that
DISCRIMINATION_RANGE = 0.5, 2.0  # of a word

# Variances in squared logits. Each is learnt from the logs, and starts here.
START_VARIANCE = {
    "level": 1.0,  # between learners, like the next two
    "contrast": 0.1,
    "trend": 0.05,
    "day": 0.001,  # of the level's step in a day
    "session": 0.1,
    "item": 0.05,  # of a word in one format, beyond the word and the format
}
# The same for the weights of each group of a word's features, and for what they leave unexplained.
FEATURE_VARIANCE = {"trend": 1.0, "counts": 0.02, "ngrams": 0.1, "subwords": 0.03, "vectors": 0.1, "residual": 0.3}
# Where a word's difficulty may bend as a function of its log rank, and of its standardised log frequency.
RANK_KNOTS = np.log([300, 1_000, 3_000, 10_000, 30_000])
FREQUENCY_KNOTS = np.array([-1.0, 0.0, 1.0])
VECTOR_DIMENSIONS = 96  # the principal components of word vectors that are kept

# In logits for each unit of log rank: how fast words get harder beyond the ranks that the logs cover.
USUAL_SLOPE, STEEPEST_SLOPE = 1.5, 4.0
FLAT_SLOPE = 0.5  # below it, the logs' words are known because they were taught, whatever their rank
MOST_EXTRAPOLATED = 0.25  # the share of a size that may lie beyond the logs' ranks, for the logs to support it
FLOOR_LEVERAGE = 12.0  # logits of level for each unit of floor, for a learner who knows nothing
# Where items have few answers, their ease takes up lucky guesses and the floor comes out too low. On simulated logs,
# that bias is about this many times the floor's posterior variance, and at most this much.
FLOOR_BIAS, MOST_FLOOR_BIAS = 40.0, 0.03
CURVE_ERROR = 0.07  # logits: no number of answers removes the uncertainty about the shape of the curve
SHARED_ORDER = 0.3  # the share of the variance in when a word is first met that a course's order explains
WIDEST_RATIO, WIDEST_SLACK = 4, 100  # a size is withheld where high > WIDEST_RATIO * low + WIDEST_SLACK
FEWEST_WORDS = 10  # with fewer met, a size is mostly the population's
