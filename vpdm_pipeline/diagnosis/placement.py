"""The adaptive placement test."""

import numpy as np
import polars as pl

from ..errors import RequestError
from ..logs.cells import DEFAULT_FORMAT
from .group import Group
from .replies import Question

CLOSE_ENOUGH = 1.25**2  # high / low, for an interval of about a quarter either way
MOST_QUESTIONS = 40


def next_question(group: Group, candidates: pl.DataFrame | None, answered: int) -> Question:
    """The item, of a word not yet met, whose answer is expected to say most about the learner's level."""
    posterior, formats = group.posterior, group.diagnoser.vocabulary.formats
    # Any other format would confound the level with a skill.
    plain = np.flatnonzero(~posterior.skills.by_format[:, 1:].any(axis=1))
    if candidates is None:
        words, fixed = np.arange(posterior.n_answered), np.full(posterior.n_answered, -1)
    else:
        if unknown := set(candidates["format"]) - {*formats, DEFAULT_FORMAT}:
            raise RequestError(f"`candidates.format` is {min(unknown)!r}. The model knows {', '.join(formats)}.")
        ids = {DEFAULT_FORMAT: -1} | {name: i for i, name in enumerate(formats)}
        words, fixed = group.asked, np.array([ids[name] for name in candidates["format"]])
    word = np.r_[words[fixed >= 0], np.repeat(words[fixed < 0], len(plain))]
    format_ = np.r_[fixed[fixed >= 0], np.tile(plain, (fixed < 0).sum())]
    fresh = ~np.isin(word, posterior.learners.history.word)
    word, format_, size = word[fresh], format_[fresh], group.sizes()[0]
    if not len(word):
        return {"word": None, "format": None, "vocabulary_size": size, "stop": True}
    best = posterior.information(0, word, format_).argmax()
    stop = answered >= MOST_QUESTIONS or size["high"] <= CLOSE_ENOUGH * size["low"]
    return {"word": group.words[word[best]], "format": formats[format_[best]], "vocabulary_size": size, "stop": stop}
