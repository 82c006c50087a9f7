"""What a group of simulated learners is asked and when, and what they learn and forget by it."""

from dataclasses import dataclass

import numpy as np

from .world import FORMATS, SimulatedLearners, SimulatedWords, answer, chance_known, draw_strength

DAY = 86_400
ANSWERS_IN_A_SESSION = 20
SHARE_OF_NEW_WORDS = 0.45
# A word learnt in the app lasts this long on average, and longer with each further question on it.
FIRST_MEMORY = 6.0 * DAY
MEMORY_GROWTH = 2.0
LEARNT_STRENGTH = 0.5


@dataclass(frozen=True)
class Course:
    """Who studies what, how much and for how long."""

    learners: SimulatedLearners
    words: SimulatedWords
    taught: np.ndarray  # the words that are asked, as positions in `words`
    answers: np.ndarray  # (learners,): how many each gives
    rise: np.ndarray  # (learners,): the steady change of ability over all the days; halfway through it is as drawn
    days: int


@dataclass(frozen=True)
class SimulatedAnswers:
    """A group's answers, by learner and then by time."""

    learner: np.ndarray
    word: np.ndarray
    format: np.ndarray
    second: np.ndarray
    correct: np.ndarray
    # For each learner: the words met that are known at the end, less the number expected without practice.
    gain: np.ndarray
    # For each pair of a learner and a word that they met: those two, and whether it is known at the end.
    states: tuple[np.ndarray, np.ndarray, np.ndarray]


def simulate_sessions(course: Course, group: np.ndarray, rng: np.random.Generator) -> SimulatedAnswers:
    """Of the learners `group`."""
    learners, words, span = course.learners, course.words, course.days * DAY
    counts, rise = course.answers[group], course.rise[group]
    member = np.repeat(np.arange(len(group)), counts)
    first = np.cumsum(counts) - counts
    word = course.taught[_choose_words(member, first, len(course.taught), rng)]
    format_ = rng.integers(len(FORMATS), size=len(member))
    session, second = _schedule(member, first, span, rng)

    # Sorting by pair with the row in the low digits keeps each pair's questions in order of time.
    pair, rows = np.divmod(np.sort((member * len(words.lemmas) + word) * len(word) + np.arange(len(word))), len(word))
    starts = np.flatnonzero(np.diff(pair, prepend=-1))
    repeats = np.diff(starts, append=len(pair))
    owner = member[rows[starts]]
    margin = learners.margin(group[owner], words, word[rows[starts]])
    prior = draw_strength(margin, rng)
    remembered, known_until = _practise(second[rows], starts, repeats, learners.aptitude[group[owner]], rng)

    strength = np.empty(len(word), dtype=np.float32)
    before = np.repeat(prior, repeats) + (rise[member] * (second / span - 0.5))[rows].astype(np.float32)
    strength[rows] = np.where(remembered, np.maximum(before, LEARNT_STRENGTH), before)
    carelessness = rng.lognormal(-0.25, 0.7, session[-1] + 1).astype(np.float32)[session]
    learner = group[member]
    correct = answer(learners, words, (learner, word, format_), strength, carelessness, rng)
    risen = (rise[owner] / 2).astype(np.float32)
    known = (prior + risen > 0) | (known_until > span)
    gain = np.bincount(owner, known - chance_known(margin + risen))
    return SimulatedAnswers(learner, word, format_, second, correct, gain, (group[owner], word[rows[starts]], known))


def _choose_words(member: np.ndarray, first: np.ndarray, choices: int, rng: np.random.Generator) -> np.ndarray:
    """A question draws a word from the course, or reviews one drawn before, more often a recent one."""
    new = rng.random(len(member), dtype=np.float32) < SHARE_OF_NEW_WORDS
    new[first] = True
    latest = np.cumsum(new) - 1
    so_far = latest - latest[first][member] + 1
    back = (so_far * rng.random(len(member)) ** 2).astype(np.int64)
    return rng.integers(choices, size=latest[-1] + 1)[np.where(new, latest, latest - back)]


def _schedule(
    member: np.ndarray, first: np.ndarray, span: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Each answer's session and second. A learner's sessions fall at random over the span."""
    opens = rng.random(len(member), dtype=np.float32) < 1 / ANSWERS_IN_A_SESSION
    opens[first] = True
    step = rng.uniform(3, 15, len(member))
    step *= np.minimum(1, 0.5 * span / np.add.reduceat(step, first))[member]
    pause, paused = rng.standard_exponential(opens.sum()), member[opens]
    idle = span - np.add.reduceat(step, first)
    step[opens] += pause * (idle / (np.bincount(paused, pause) + rng.standard_exponential(len(first))))[paused]
    clock = np.cumsum(step)
    return np.cumsum(opens) - 1, (clock - (clock - step)[first][member]).astype(np.int64)


def _practise(
    second: np.ndarray, starts: np.ndarray, repeats: np.ndarray, aptitude: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Whether practice has left the word in memory at each question, and when each pair's memory ends.

    `second` is sorted by pair of learner and word. Each round takes the next question of every pair.
    """
    remembered = np.zeros(len(second), dtype=bool)
    known_until = np.full(len(starts), -1.0)
    pairs = np.arange(len(starts))
    for earlier in range(repeats.max()):
        pairs = pairs[repeats[pairs] > earlier]
        rows = starts[pairs] + earlier
        remembered[rows] = known_until[pairs] > second[rows]
        holds = remembered[rows] | (rng.random(len(pairs), dtype=np.float32) < aptitude[pairs])
        lasts = FIRST_MEMORY * MEMORY_GROWTH ** min(earlier, 10) * rng.standard_exponential(holds.sum())
        known_until[pairs[holds]] = np.maximum(known_until[pairs[holds]], second[rows[holds]] + lasts)
    return remembered, known_until
