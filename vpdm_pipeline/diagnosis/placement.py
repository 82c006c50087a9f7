"""The adaptive placement test."""

from zlib import crc32

import numpy as np
import polars as pl

from ..errors import RequestError
from ..logs.cells import DEFAULT_FORMAT
from ..requests.replies import Question, VocabularySize
from .glossary import Glossary
from .group import Group

FEWEST_QUESTIONS, MOST_QUESTIONS = 15, 40
CLOSE_ENOUGH = 1.25**2  # high / low, for an interval of about a quarter either way
WIDEST = 0.2  # of the ceiling; near it, any interval has a small ratio
# On a course, the place is clear once a standard deviation either way gives places within this share of it, or once the
# level's standard deviation is this small.
FEWEST_IN_A_COURSE, NEAR, SURE_LEVEL = 8, 0.05, 0.4
VARIETY = 0.5  # an item's worth is multiplied by a random factor, up to the exponential of this


def next_question(group: Group, glossary: Glossary, candidates: pl.DataFrame | None) -> Question:
    """An item, of a word not yet met, whose answer is expected to narrow the size about as much as any."""
    size, answered, (word, format_) = group.sizes()[0], group.n_sent, _items(group, glossary, candidates)
    if not len(word):
        return {"word": None, "format": None, "vocabulary_size": size, "stop": True}
    # The draw depends on who is asked and on their answers so far, and on nothing else.
    met, name = group.snapshot.met, group.learners[0].encode(errors="replace")
    seed = [crc32(name), int(met.answers.sum()), int(met.word @ (met.answers + met.correct))]
    draw = np.random.default_rng(seed).random(len(group.words))[word]
    best = (group.snapshot.information(word, format_) * np.exp(VARIETY * draw)).argmax()
    return {
        "word": group.words[word[best]],
        "format": group.diagnoser.vocabulary.formats[format_[best]],
        "vocabulary_size": size,
        "stop": answered >= MOST_QUESTIONS or _is_clear(group, glossary, size),
    }


def _items(group: Group, glossary: Glossary, candidates: pl.DataFrame | None) -> tuple[np.ndarray, np.ndarray]:
    """The words and formats to choose among. Candidates that are not teachable wait until no others are left."""
    formats = group.diagnoser.vocabulary.formats
    if candidates is None:
        words, fixed = glossary.offered, np.full(len(glossary.offered), -1)
    else:
        if unknown := set(candidates["format"]) - {*formats, DEFAULT_FORMAT}:
            raise RequestError(f"`candidates.format` is {min(unknown)!r}. The model knows {', '.join(formats)}.")
        ids = {DEFAULT_FORMAT: -1} | {name: i for i, name in enumerate(formats)}
        words, fixed = group.asked, np.array([ids[name] for name in candidates["format"]])
    fresh = ~np.isin(words, group.snapshot.met.word) & ~glossary.barred(group.words)[words]
    if (teachable := fresh & glossary.teachable(group.words)[words]).any():
        fresh = teachable
    # A size is of recognition, which any other format would confound with a skill. A course needs them all.
    plain, free = np.arange(len(formats)) if group.design.is_course else group.design.level_formats, fresh & (fixed < 0)
    word = np.r_[words[fresh & ~free], np.repeat(words[free], len(plain))]
    return word, np.r_[fixed[fresh & ~free], np.tile(plain, free.sum())]


def _is_clear(group: Group, glossary: Glossary, size: VocabularySize) -> bool:
    if group.design.is_course and (syllabus := glossary.syllabus) and group.n_sent >= FEWEST_IN_A_COURSE:
        earliest, latest = (syllabus.skipped(group, 0, sds) for sds in (-1, 1))
        if latest - earliest <= NEAR * len(syllabus.words):
            return True
    if group.n_sent < FEWEST_QUESTIONS:
        return False
    if group.design.is_course:
        return bool(group.snapshot.level_variance[0] <= SURE_LEVEL**2)
    return size["high"] <= min(CLOSE_ENOUGH * size["low"], size["low"] + WIDEST * size["ceiling"])
