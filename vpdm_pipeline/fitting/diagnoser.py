"""A fitted `lexical_irt`, which can take in learners and answers without being trained again."""

from collections.abc import Collection
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from ..dataset.encoding import decode
from ..lexicon.catalogue import Catalogue
from ..lexicon.glosses import Glosses
from ..logs.schema import SCHEMA
from ..models.lexical_irt import LexicalIrt
from .fitted import Fitted

if TYPE_CHECKING:
    from ..lexicon.ranks import Ranks


def model_of(diagnoser: Fitted) -> LexicalIrt:
    assert isinstance(diagnoser.model, LexicalIrt)
    return diagnoser.model


def ranks_of(fitted: Fitted) -> "Ranks":
    assert fitted.lexicon is not None
    return fitted.lexicon.ranks


def glosses_of(fitted: Fitted) -> Glosses:
    assert fitted.lexicon is not None
    return fitted.lexicon.glosses or Glosses.of(fitted.vocabulary.words, fitted.lexicon.ranks)


def with_glosses(diagnoser: Fitted) -> Fitted:
    assert diagnoser.lexicon is not None
    glosses = Glosses.of(diagnoser.vocabulary.words, diagnoser.lexicon.ranks)
    return replace(diagnoser, lexicon=replace(diagnoser.lexicon, glosses=glosses))


def catalogue_of(fitted: Fitted) -> Catalogue:
    return fitted.lexicon.meanings.catalogue if fitted.lexicon and fitted.lexicon.meanings else Catalogue()


def size_unit(fitted: Fitted) -> str:
    design = fitted.model.design if isinstance(fitted.model, LexicalIrt) else None
    if design and (design.is_course or design.is_list):
        return "words" if design.is_course else "listed words"
    return ranks_of(fitted).unit


def answers_of(diagnoser: Fitted, learners: Collection[str]) -> pl.DataFrame:
    """Those that it stores, as a canonical log. Their own log may be gone, or be read otherwise by now."""
    rows = model_of(diagnoser).answers(np.flatnonzero([name in learners for name in diagnoser.learners]))
    return decode(rows, diagnoser.learners, diagnoser.vocabulary).cast(SCHEMA)


def admit(diagnoser: Fitted, log: pl.DataFrame) -> Fitted:
    """The diagnoser with the new learners of a log, and any new words of theirs, after its own."""
    log = log.filter(~pl.col("learner").is_in(diagnoser.learners)).sort("learner", "word")
    learners = diagnoser.learners + diagnoser.ids(log["learner"])[1]
    words = diagnoser.vocabulary.words + diagnoser.ids(log["word"])[1]
    model_of(diagnoser).admit(diagnoser.encode(log), len(learners))
    return replace(diagnoser, learners=learners, vocabulary=replace(diagnoser.vocabulary, words=words))


def with_catalogue(diagnoser: Fitted) -> Fitted:
    """The diagnoser with those words of its catalogue that nobody has answered, after its own."""
    new = diagnoser.ids(catalogue_of(diagnoser).entries["word"])[1]
    if features := diagnoser.describe(new):
        model_of(diagnoser).add_words(features)
    vocabulary = replace(diagnoser.vocabulary, words=diagnoser.vocabulary.words + new)
    return replace(diagnoser, vocabulary=vocabulary, unanswered=len(new))
