"""Words as numbers that predict their difficulty."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self
from zlib import crc32

import numpy as np
import polars as pl
from scipy import sparse

from ..models.words import MEANING, WordFeatures, WordInputs
from .glosses import Glosses
from .language import language_of
from .meanings import Meanings
from .ranks import STAND_IN, Ranks
from .subwords import Subwords

# Stored weights are indexed by these hashes, so changing either needs a new format version.
HASH_COLUMNS = 2**16
NGRAM_LENGTHS = (1, 2, 3, 4, 5)

LIST_SAMPLE = 2_500


@dataclass(frozen=True)
class Lexicon:
    ranks: Ranks
    subwords: Subwords | None = None
    meanings: Meanings | None = None
    glosses: Glosses | None = None  # of the vocabulary

    def describe(
        self, words: Sequence[str], blocks: Collection[str] = (), entries: pl.DataFrame | None = None
    ) -> WordFeatures:
        """By their form, and by these `blocks` of their meaning. `entries` stand in for those of the catalogue."""
        form = self._form(words)
        if not (blocks and self.meanings):
            return form
        entries = self.meanings.catalogue.look_up(words) if entries is None else entries
        return replace(form, meaning=self.meanings.blocks(entries, blocks))

    def _form(self, words: Sequence[str]) -> WordFeatures:
        found = self.ranks.lookup(words)
        fold, bare = (language := language_of(self.ranks.language)).fold, language.bare
        words = [bare(word) for word in words]
        headwords = [fold(headword) for headword in found["headword"]]
        frequencies = dict(self.ranks.log_frequencies(words))
        length = np.array([len(word) for word in words], dtype=np.float64)
        pieces = self.subwords.pieces(words) if self.subwords else [[] for _ in words]
        general = np.column_stack([frequencies.pop(STAND_IN), np.minimum(length, 20)])
        is_inflected = [fold(word) != headword for word, headword in zip(words, headwords, strict=True)]
        of_headword, is_listed = self.ranks.log_frequencies(headwords)[STAND_IN], found["listed"].to_numpy()
        counts = np.column_stack([*frequencies.values(), of_headword, is_listed, is_inflected, np.log1p(length)])
        log_rank = np.log(found["rank"].to_numpy().astype(np.float64))
        return WordFeatures(log_rank, general, counts, _hashed(map(_ngrams, words)), _hashed(pieces))

    def inputs(
        self, words: Sequence[str], vectors: np.ndarray | None, ceiling: int, size_words: Sequence[str] = ()
    ) -> WordInputs:
        fold = language_of(self.ranks.language).fold
        listed = list(dict.fromkeys(map(fold, size_words or [*self.ranks.headwords, *self.ranks.beyond][:ceiling])))
        spelt = language_of(self.ranks.language).spellings(words)
        in_list = {spelt[word] for word in listed if word in spelt}
        others = [word for word in listed if word not in spelt]
        edges = np.linspace(0, len(others), min(len(others), LIST_SAMPLE) + 1).round().astype(int)
        return WordInputs(
            features=self.describe(words, MEANING),
            vectors=vectors,
            counted=np.array([word in in_list for word in words], dtype=bool),
            others=self.describe([others[middle] for middle in (edges[:-1] + edges[1:]) // 2]),
            others_weight=np.diff(edges).astype(np.float64),
            ranks_from_wordfreq=self.ranks.sources == [STAND_IN],
            closed=bool(size_words),
        )

    def save(self, folder: Path) -> None:
        self.ranks.save(folder / "ranks")
        if self.subwords:
            self.subwords.save(folder / "subwords")
        if self.meanings:
            self.meanings.save(folder / "meanings")
        if self.glosses:
            self.glosses.save(folder)

    @classmethod
    def load(cls, folder: Path) -> Self:
        subwords = Subwords.load(folder / "subwords") if (folder / "subwords").exists() else None
        meanings = Meanings.load(folder / "meanings") if (folder / "meanings").exists() else None
        return cls(Ranks.load(folder / "ranks"), subwords, meanings, Glosses.load(folder))


def _ngrams(word: str) -> list[str]:
    marked = f"<{word}>"
    return [marked[i : i + n] for n in NGRAM_LENGTHS for i in range(len(marked) - n + 1)]


def _hashed(tokens: Iterable[Iterable[str]]) -> sparse.csr_array:
    """A row for each word, of length 1, with equal entries in its tokens' columns."""
    rows = [sorted({crc32(token.encode()) % HASH_COLUMNS for token in word}) for word in tokens]
    sizes = np.array([len(row) for row in rows], dtype=np.int64)
    columns = np.array([column for row in rows for column in row], dtype=np.int32)
    values = np.repeat(np.maximum(sizes, 1) ** -0.5, sizes)
    return sparse.csr_array((values, columns, np.r_[0, sizes.cumsum()]), shape=(len(rows), HASH_COLUMNS))
