"""The words that a class misses more than other learners of the same level do."""

import numpy as np
from scipy.special import expit, logit, rel_entr

from ..fitting.diagnoser import model_of
from ..requests.replies import WordToTeach
from .glossary import Glossary
from .group import Group

MOST_WORDS = 15
FEWEST_MISSING, SHARE_MISSING = 3, 0.1  # of the pupils: three, or one and a tenth of the others
LEAST_EVIDENCE = 2.0  # a log likelihood ratio, as of two standard errors
REPEAT_CORRELATION = 0.4  # of a learner's answers to one word


def words_to_teach(group: Group, glossary: Glossary, ids: np.ndarray) -> list[WordToTeach]:
    """The surest first. `ids` are the model's for the group's learners."""
    met, size = group.snapshot.met, len(group.words)
    weight = met.is_studied / (1 + REPEAT_CORRELATION * (met.answers - 1))  # so a pupil counts for 2.5 answers at most

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(met.word, values, size)

    count = total(weight * met.answers) + 1e-9
    observed, expected = (total(weight * right) / count for right in (met.correct, group.snapshot.expected_correct()))
    others = glossary.word_totals - model_of(group.diagnoser).word_totals(ids)
    shift, variance = _ease_elsewhere(group, *others)
    expected = expit(logit(expected.clip(1e-3, 1 - 1e-3)) + shift)
    count = 1 / (1 / count + variance * expected * (1 - expected))
    evidence = count * (rel_entr(observed, expected) + rel_entr(np.maximum(1 - observed, 0), 1 - expected))

    answers, right = total(met.is_studied * met.answers), total(met.is_studied * met.correct)
    met_by, missed_by, still_by = (
        total(met.is_studied & each).astype(int)
        for each in (True, met.correct < met.answers, met.missed_in.any(axis=1))
    )
    is_worse = (observed < expected) & (right * others[0] <= others[1] * answers)  # the plain counts must agree
    is_shared = missed_by >= min(FEWEST_MISSING, 1 + (len(ids) - 1) * SHARE_MISSING)
    is_listed = is_worse & (evidence > LEAST_EVIDENCE) & is_shared & ~glossary.barred(group.words)
    return [
        WordToTeach(
            word=group.words[word],
            missed_by=int(missed_by[word]),
            met_by=int(met_by[word]),
            still_missed_by=int(still_by[word]),
            share_correct=round(float(right[word] / answers[word]), 3),
            others_share_correct=round(float(others[1, word] / others[0, word]), 3) if others[0, word] else None,
        )
        for word in np.argsort(-evidence * is_listed, kind="stable")[: min(is_listed.sum(), MOST_WORDS)]
    ]


def _ease_elsewhere(
    group: Group, answers: np.ndarray, right: np.ndarray, expected: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """How much easier each word is than the model has it, without the class's own answers; and that figure's variance.

    Where the class is all that has met a word, this is what the word's features predict.
    """
    model, chance = model_of(group.diagnoser), (expected + 0.5) / (answers + 1)
    words, prior = model.words(), model.summary()["new_word_sd"] ** -2
    variance = 1 / ((1 - REPEAT_CORRELATION) * answers * chance * (1 - chance) + prior)
    pull = (1 - REPEAT_CORRELATION) * (right - expected) + prior * (words.difficulty - words.expected)
    return variance * pull, variance
