"""What advice and placement need to know of each word: its lemma, and whether it may be offered."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from ..fitting.diagnoser import catalogue_of, glosses_of, model_of, ranks_of
from ..fitting.fitted import Fitted
from ..lexicon.glosses import Glosses
from ..lexicon.language import language_of
from .syllabus import Syllabus

FEWEST_LEARNERS = 10  # who must have met a word; fewer in logs where that would rule out many


class Glossary:
    """Each part is worked out on first use. Lists of `words` begin with the model's vocabulary, as a group's do."""

    def __init__(self, diagnoser: Fitted, never_ask: Iterable[str]) -> None:
        self._diagnoser, self._words, self._ranks = diagnoser, diagnoser.vocabulary.words, ranks_of(diagnoser)
        self._language = language_of(self._ranks.language)
        self._never_ask = frozenset(map(self._language.fold, never_ask))

    def lemma(self, word: str) -> str:
        return self._lemmas.get(word) or self._glosses_of([word]).lemmas[0]

    def parts(self, entry: str) -> list[list[str]]:
        """Its words, without an article and with it."""
        folded = self._language.fold(entry)
        return [self._language.parts(each) for each in (self._language.bare(folded), folded)]

    def barred(self, words: list[str]) -> np.ndarray:
        """Whether `never_ask` has each word, or its lemma."""
        return np.r_[self._barred, self._find_barred(words[len(self._words) :])]

    def teachable(self, words: list[str]) -> np.ndarray:
        return np.r_[self._teachable, np.array(self._glosses_of(words[len(self._words) :]).teachable, bool)]

    @cached_property
    def spellings(self) -> dict[str, str]:
        """The words of the logs, by wordfreq's spelling."""
        return self._language.spellings(self._words)

    @cached_property
    def learners(self) -> np.ndarray:
        """How many have met each word of the vocabulary."""
        return model_of(self._diagnoser).learners_by_word()

    @cached_property
    def word_totals(self) -> np.ndarray:
        return model_of(self._diagnoser).word_totals()

    @cached_property
    def offered(self) -> np.ndarray:
        """The ids of the words that may be offered where a request names no candidates."""
        answered = self.learners[self._diagnoser.are_answered(np.arange(len(self._words)))]
        fewest = min(FEWEST_LEARNERS, max(np.median(answered) / 2, min(2, answered.max())))
        return np.flatnonzero(((self.learners >= fewest) | self._listed) & self._teachable & ~self._barred)

    @cached_property
    def syllabus(self) -> Syllabus | None:
        return Syllabus.of(self._diagnoser, self.offered)

    @cached_property
    def _listed(self) -> np.ndarray:
        """Whether the catalogue has each word."""
        listed = np.zeros(len(self._words), dtype=bool)
        listed[self._diagnoser.ids(catalogue_of(self._diagnoser).entries["word"])[0]] = True
        return listed

    @cached_property
    def _lemmas(self) -> dict[str, str]:
        return dict(zip(self._words, self._glosses.lemmas, strict=True))

    @cached_property
    def _barred(self) -> np.ndarray:
        return self._find_barred(self._words)

    @cached_property
    def _teachable(self) -> np.ndarray:
        return np.array(self._glosses.teachable, bool) | self._listed

    @cached_property
    def _glosses(self) -> Glosses:
        return glosses_of(self._diagnoser)

    def _glosses_of(self, new: list[str]) -> Glosses:
        return Glosses.of(new, self._ranks, self._glosses.are_real_words)

    def _find_barred(self, words: list[str]) -> np.ndarray:
        never, fold = self._never_ask, self._language.fold
        return np.array([bool(never) and not never.isdisjoint((fold(word), self.lemma(word))) for word in words], bool)
