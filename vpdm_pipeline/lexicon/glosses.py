"""What the dictionaries say of a model's words. They take seconds to open, so a model keeps this."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ..storage import read_json, write_json
from .language import language_of
from .ranks import Ranks
from .teachable import is_ordinary, is_unfit

FILE = "glosses.json"


@dataclass(frozen=True)
class Glosses:
    lemmas: list[str]
    teachable: list[bool]
    are_real_words: bool  # logs may give ids in their place, of which no dictionary can judge

    @classmethod
    def of(cls, words: list[str], ranks: Ranks, are_real_words: bool | None = None) -> Self:
        language = language_of(ranks.language)
        if are_real_words is None:
            sample = words[:: len(words) // 500 + 1]
            are_real_words = 2 * sum(is_ordinary(word, language) for word in sample) > len(sample)
        return cls(
            [language.stem(language.fold(headword)) for headword in ranks.lookup(words)["headword"]],
            [not is_unfit(word, language) and (not are_real_words or is_ordinary(word, language)) for word in words],
            are_real_words,
        )

    def save(self, folder: Path) -> None:
        write_json(folder / FILE, vars(self))

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        return cls(**read_json(folder / FILE)) if (folder / FILE).exists() else None
