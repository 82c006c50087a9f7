"""What a word means, as numbers: its vector, its translation's, how alike the two are spelt, and its tags."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from ..errors import VpdmError
from ..messages import progress
from ..models.words import LIKENESS, PAIR, TAGS, VECTOR
from ..storage import read_json, write_json
from .catalogue import Catalogue
from .language import Language, language_of
from .vectors import ENCODERS, MULTILINGUAL, Vectors, word_vectors

MOST_TAGS = 30  # of each kind
MOST_TEXTS = 100_000  # that one request has encoded, and that are kept for later ones
FIRST_LANGUAGES = "ar bg cs da de el en es fa fi fr he hi hu id it ja ko nb nl pl pt ro ru sv tr uk vi zh"


@dataclass(eq=False)
class Meanings:
    """`encoder` made the words' vectors, and is empty where they came from a file. That is not kept with a model."""

    language: str
    catalogue: Catalogue = field(default_factory=Catalogue)
    encoder: str = ""
    first_language: str = ""  # that of the translations
    _known: dict[str, dict[str, np.ndarray]] = field(default_factory=lambda: {VECTOR: {}, PAIR: {}})
    _unavailable: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, language: str, catalogue: Catalogue, source: str) -> Self:
        translations = catalogue.entries["translation"].drop_nulls().to_list()
        return cls(language, catalogue, source if source in ENCODERS else "", _language_of(translations))

    def learn(self, kind: str, texts: Sequence[str], matrix: np.ndarray) -> None:
        """Vectors that were made beforehand: the words' own, or for a `PAIR`, multilingual ones of any text."""
        self._known[kind].update(zip(texts, matrix, strict=True))

    def blocks(self, entries: pl.DataFrame, wanted: Collection[str]) -> dict[str, np.ndarray]:
        """A row for each entry, of NaN where it lacks what a block needs. A block that all of them lack is left out."""
        words, translations = entries["word"].to_list(), entries["translation"].to_list()
        translated = np.flatnonzero([each is not None for each in translations])
        pairs, blocks = [(words[at], translations[at]) for at in translated], {}
        if TAGS in wanted and self._tags:
            blocks[TAGS] = np.column_stack([self._tag(entries[column], value) for column, value in self._tags])
        if LIKENESS in wanted and pairs:
            blocks[LIKENESS] = _spread([self._likeness(*pair) for pair in pairs], translated, len(words))
        if PAIR in wanted and pairs and len(both := self._vectors(PAIR, [text for pair in pairs for text in pair])):
            blocks[PAIR] = _spread(both.reshape(len(pairs), -1), translated, len(words))
        if VECTOR in wanted and len(own := self._vectors(VECTOR, words)):
            blocks[VECTOR] = own
        return blocks

    def save(self, folder: Path) -> None:
        self.catalogue.save(folder)
        write_json(folder / "meanings.json", {name: getattr(self, name) for name in _SAVED})

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(catalogue=Catalogue.load(folder), **read_json(folder / "meanings.json"))

    @cached_property
    def _tags(self) -> list[tuple[str, str | None]]:
        """The commonest values of each column, and None for a level's place among the levels."""
        tags: list[tuple[str, str | None]] = [("level", None)] * (len(self.catalogue.levels) > 1)
        for column in ("pos", "level"):
            counts = self.catalogue.entries[column].drop_nulls().value_counts().sort("count", column, descending=True)
            tags += [(column, value) for value in counts[column].head(MOST_TAGS * (len(counts) > 1))]
        return tags

    def _tag(self, cells: pl.Series, value: str | None) -> np.ndarray:
        if value is None:
            places = {level: at for at, level in enumerate(self.catalogue.levels)}
            return cells.replace_strict(places, default=None, return_dtype=pl.Float32).to_numpy()
        return (cells == value).cast(pl.Float32).to_numpy()

    def _likeness(self, word: str, translation: str) -> list[float]:
        """By the word of the translation that is most like it, and by how common each is in the first language."""
        first, bare = language_of(self.first_language), language_of(self.language).bare(word)
        ours, parts = _unaccented(bare), re.findall(r"\w+", _unaccented(translation))[:20] or [""]
        match = max((SequenceMatcher(None, ours, part) for part in parts), key=SequenceMatcher.ratio)
        ratio, start = match.ratio(), max(len([*takewhile(bool, map(str.__eq__, ours, part))]) for part in parts)
        alike = [ratio, ratio**2, max(ratio - 0.6, 0), ratio == 1, min(start, 6) / 6]
        alike += [length / max(len(ours), 1) for length in (start, match.find_longest_match().size)]
        written = [np.log(len(translation)), len(parts) > 1, "(" in translation, "," in translation]
        return [
            *(3 * each for each in alike),
            *written,
            _log_frequency(translation, first),
            _log_frequency(bare, first),
        ]

    def _vectors(self, kind: str, texts: Sequence[str]) -> np.ndarray:
        """Empty where none has one."""
        known, encoder = self._known[kind], self.encoder if kind == VECTOR else MULTILINGUAL
        found = {text: known[text] for text in texts if text in known}
        new = [*dict.fromkeys(text for text in texts if text not in found)]
        if 0 < len(new) <= MOST_TEXTS and encoder not in {"", *self._unavailable}:
            try:
                made = word_vectors(new, None, self.language) if kind == VECTOR else Vectors.multilingual(new)
                found.update(zip(new, made.matrix, strict=True))
                known.update(found if len(known) < MOST_TEXTS else {})
            except VpdmError as error:
                self._unavailable.add(encoder)
                progress.warning("warning: new words are judged by their form alone. %s", error)
        places = [at for at, text in enumerate(texts) if text in found and found[text].any()]
        return _spread([found[texts[at]] for at in places], places, len(texts)) if places else np.zeros(0)


_SAVED = ("language", "encoder", "first_language")


def _spread(
    rows: Sequence[Sequence[float] | np.ndarray] | np.ndarray, places: Sequence[int] | np.ndarray, n: int
) -> np.ndarray:
    block = np.full((n, len(rows[0])), np.nan, dtype=np.float32)
    block[places] = rows
    return block


def _unaccented(text: str) -> str:
    return "".join(letter for letter in unicodedata.normalize("NFKD", text[:100]) if not unicodedata.combining(letter))


def _log_frequency(text: str, language: Language) -> float:
    return float(np.log10(language.frequency(language.fold(text))))


def _language_of(translations: list[str]) -> str:
    """That whose common words cover the most of them."""
    from wordfreq import top_n_list

    words = {word for text in translations[:: len(translations) // 1_000 + 1] for word in re.findall(r"\w+", text)}
    covered = {
        code: len(words.intersection(top_n_list(code, 10_000, "small"))) for code in FIRST_LANGUAGES.split() if words
    }
    return max(covered, key=covered.__getitem__, default="")
