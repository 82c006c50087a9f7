"""Placement tests: the adaptive one, and the classical test by frequency bands that it is measured against."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from ..errors import RequestError
from ..logs.schema import DEFAULT_FORMAT
from .case import Case

BAND = 1_000
CLOSE_ENOUGH = 1.25**2  # high / low, for an interval of about a quarter either way
MOST_QUESTIONS = 40


def next_question(case: Case, candidates: pl.DataFrame | None, answered: int) -> dict[str, Any]:
    """The item, of a word not yet met, whose answer is expected to say most about the learner's level."""
    posterior, formats = case.posterior, case.diagnoser.vocabulary.formats
    # Any other format would confound the level with a skill.
    plain = np.flatnonzero(~posterior.skills.by_format[:, 1:].any(axis=1))
    if candidates is None:
        words, fixed = np.arange(posterior.n_answered), np.full(posterior.n_answered, -1)
    else:
        if unknown := set(candidates["format"]) - {*formats, DEFAULT_FORMAT}:
            raise RequestError(f"`candidates.format` is {min(unknown)!r}. The model knows {', '.join(formats)}.")
        ids = {DEFAULT_FORMAT: -1} | {name: i for i, name in enumerate(formats)}
        words, fixed = case.asked, np.array([ids[name] for name in candidates["format"]])
    word = np.r_[words[fixed >= 0], np.repeat(words[fixed < 0], len(plain))]
    format_ = np.r_[fixed[fixed >= 0], np.tile(plain, (fixed < 0).sum())]
    fresh = ~np.isin(word, posterior.learners.history.word)
    word, format_, size = word[fresh], format_[fresh], case.sizes()[0]
    if not len(word):
        return {"word": None, "format": None, "vocabulary_size": size, "stop": True}
    best = posterior.information(0, word, format_).argmax()
    stop = answered >= MOST_QUESTIONS or size["high"] <= CLOSE_ENOUGH * size["low"]
    return {"word": case.words[word[best]], "format": formats[format_[best]], "vocabulary_size": size, "stop": stop}


@dataclass(frozen=True)
class BandTest:
    """Nation and Beglar's Vocabulary Size Test: sample each band of 1,000 words, and scale up the share correct."""

    words: list[str]
    weights: np.ndarray  # how many words of its band each question stands for

    @classmethod
    def draw(cls, headwords: Sequence[str], per_band: int = 5, seed: int = 0) -> Self:
        """`headwords` are in rank order, up to the test's ceiling."""
        rng, words, weights = np.random.default_rng(seed), [], []
        for start in range(0, len(headwords), BAND):
            band = headwords[start : start + BAND]
            drawn = rng.choice(len(band), min(per_band, len(band)), replace=False)
            words += [band[i] for i in drawn]
            weights += [len(band) / len(drawn)] * len(drawn)
        return cls(words, np.array(weights))

    def size(self, correct: Sequence[int] | np.ndarray, guess: float = 0.0) -> float:
        """With `guess`, the chance of guessing an unknown word, it is the test's guess-corrected form."""
        return max(float(self.weights @ (np.asarray(correct) - guess)) / (1 - guess), 0.0)
