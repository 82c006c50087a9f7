"""The frequency rank of any word, from the user's corpora or from wordfreq in their place."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from ..errors import VpdmError
from ..storage import read_arrays, read_json, write_arrays, write_json
from .joining import join
from .language import Language, language_of
from .stand_in import lemma_frequencies
from .word_lists import COCA, FORMS, LEMMAS, read_word_lists

STAND_IN = "wordfreq"
STAND_IN_HEADWORDS = 25_000

_LOOKUP = {"word": pl.String, "headword": pl.String, "rank": pl.Int64, "listed": pl.Boolean}


@dataclass(frozen=True, eq=False)
class Ranks:
    """`headwords` in rank order, and after them the lemmas that only wordfreq has (`beyond`).

    `members` leads from a member of a word family to its headword. `counts` has each corpus's
    count of every headword. `scale` has wordfreq's frequency of the lemmas at the last ranks,
    by which a word that is in neither list is placed.
    """

    language: str
    unit: str
    sources: list[str]
    printable: bool
    headwords: list[str] = field(repr=False)
    beyond: list[str] = field(repr=False)
    scale: np.ndarray = field(repr=False)
    members: dict[str, str] = field(default_factory=dict, repr=False)
    counts: dict[str, np.ndarray] = field(default_factory=dict, repr=False)

    def lookup(self, words: Sequence[str]) -> pl.DataFrame:
        """Each word's `headword`, its `rank` from 1, and whether the lists have it (`listed`)."""
        rows = [(word, *self._find(self._language.fold(word))) for word in words]
        return pl.DataFrame(rows, _LOOKUP, orient="row")

    def log_frequencies(self, words: Sequence[str]) -> dict[str, np.ndarray]:
        """Natural logs of occurrences per million: of the headword in each corpus, and of the form in wordfreq."""
        language = self._language
        forms = [language.fold(word) for word in words]
        logs = {}
        if self.counts:
            found = [self._find(form) for form in forms]
            rows = np.array([rank - 1 if listed else -1 for _, rank, listed in found], dtype=np.int64)
            logs = {corpus: table[rows] for corpus, table in self._log_counts.items()}
        return {**logs, STAND_IN: np.log(1e6 * np.array([language.frequency(form) for form in forms]))}

    @cached_property
    def _language(self) -> Language:
        return language_of(self.language)

    @cached_property
    def _log_counts(self) -> dict[str, np.ndarray]:
        """Each ends with the value for a word that the corpus lacks: half of the least count that it has."""
        return {
            corpus: np.log(np.maximum(np.append(counts, 0), counts[counts > 0].min() / 2) * 1e6 / counts.sum())
            for corpus, counts in self.counts.items()
        }

    @cached_property
    def _known(self) -> dict[str, tuple[str, int, bool]]:
        known, fold = dict[str, tuple[str, int, bool]](), self._language.fold
        for rank, word in enumerate(self.headwords + self.beyond, start=1):
            known.setdefault(fold(word), (word, rank, rank <= len(self.headwords)))
        return {fold(member): known[fold(head)] for member, head in self.members.items()} | known

    @cached_property
    def _rarities(self) -> list[float]:
        return list(map(float, -self.scale))

    def _find(self, form: str) -> tuple[str, int, bool]:
        language = self._language
        if found := self._known.get(form := language.bare(form)):
            return found
        for lemma in language.lemmas(form):
            if found := self._known.get(lemma):
                return found
        parts = language.parts(form)
        if parts and parts != [form]:
            # A phrase is as rare as its rarest word.
            found_parts = [self._find(part) for part in parts]
            headword = " ".join(headword for headword, _, _ in found_parts)
            return headword, max(rank for _, rank, _ in found_parts), all(listed for _, _, listed in found_parts)
        before = len(self.headwords) + len(self.beyond) - len(self.scale)
        return form, before + bisect_left(self._rarities, -language.frequency(form)) + 1, False

    def save(self, folder: Path) -> None:
        about = ("language", "unit", "sources", "printable", "headwords", "beyond", "members")
        write_json(folder / "ranks.json", {name: getattr(self, name) for name in about} | {"corpora": [*self.counts]})
        counts = np.array(list(self.counts.values()), dtype=np.float64).reshape(-1, len(self.headwords))
        write_arrays(folder / "ranks.safetensors", {"scale": self.scale, "counts": counts})

    @classmethod
    def load(cls, folder: Path) -> Self:
        about, arrays = read_json(folder / "ranks.json"), read_arrays(folder / "ranks.safetensors")
        counts = dict(zip(about.pop("corpora"), arrays["counts"], strict=True))
        return cls(**about, scale=arrays["scale"], counts=counts)


def build_ranks(files: Sequence[Path], language: str) -> Ranks:
    """Rank words by the lists in `files`, each a file or a folder of them; by wordfreq where there are none."""
    lists, fold = read_word_lists(files, language), language_of(language).fold
    if not lists:
        return _stand_in(language)
    joint = join(lists, language_of(language))
    listed = set(map(fold, [*joint.headwords, *joint.members]))
    beyond = {lemma: share for lemma, share in lemma_frequencies(language).items() if fold(lemma) not in listed}
    return Ranks(
        language,
        joint.unit,
        sources=sorted({each.source for each in lists}),
        printable=all(each.corpus != COCA for each in lists),
        headwords=joint.headwords,
        beyond=list(beyond),
        scale=np.array(list(beyond.values())),
        members=joint.members,
        counts=joint.counts,
    )


def _stand_in(language: str) -> Ranks:
    frequencies = lemma_frequencies(language)
    if not frequencies:
        raise VpdmError(
            f"wordfreq has no word list for the language {language!r}. Set `language` to a code such as 'en' or 'es', "
            "or put a frequency list (a word and a count on each line) in corpora/."
        )
    lemmas = list(frequencies)
    return Ranks(
        language,
        unit=LEMMAS if language_of(language).dictionary else FORMS,
        sources=[STAND_IN],
        printable=True,
        headwords=lemmas[:STAND_IN_HEADWORDS],
        beyond=lemmas[STAND_IN_HEADWORDS:],
        # The scale spans the headwords too, so that a name such as `monday` ranks where its frequency puts it.
        scale=np.array(list(frequencies.values())),
    )
