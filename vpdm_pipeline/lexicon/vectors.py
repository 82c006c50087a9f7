"""A vector for each word, from the user's fastText file or from a small encoder."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from ..errors import VpdmError
from ..storage import read_arrays, read_json, write_arrays, write_json
from .fasttext_files import read_bin, read_vec

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
ENCODERS = ENGLISH, MULTILINGUAL


@dataclass(frozen=True, eq=False)
class Vectors:
    """`matrix` has a row of length one for each word, and a row of zeros for a word without a vector."""

    matrix: np.ndarray
    source: str

    @classmethod
    def multilingual(cls, texts: Sequence[str]) -> Self:
        """In one space for all languages, so that a word can be compared with its translation."""
        from .encoder import encode

        return cls(_unit_rows(encode(texts, MULTILINGUAL)), MULTILINGUAL)

    def save(self, folder: Path) -> None:
        write_json(folder / "vectors.json", {"source": self.source})
        write_arrays(folder / "vectors.safetensors", {"matrix": self.matrix})

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(read_arrays(folder / "vectors.safetensors")["matrix"], read_json(folder / "vectors.json")["source"])


def word_vectors(words: Sequence[str], source: Path | None, language: str) -> Vectors:
    if source is None:
        from .encoder import embed

        matrix, name = embed(words, language)
        return Vectors(_unit_rows(matrix), name)
    if not source.is_file():
        raise VpdmError(f"`vectors` names {source}, which is not a file. Give a fastText .bin, .vec or .vec.gz.")
    if source.name.lower().endswith((".bin.gz", ".zip")):
        raise VpdmError(f"{source} is compressed. Unpack it, and set `vectors` to the .bin or .vec file in it.")
    is_model = source.suffix.lower() in (".bin", ".ftz")
    return Vectors(_unit_rows(read_bin(source, words) if is_model else read_vec(source, words)), source.name)


def _unit_rows(matrix: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(matrix, axis=1, keepdims=True)
    return (matrix / np.where(lengths > 0, lengths, 1)).astype(np.float32)
