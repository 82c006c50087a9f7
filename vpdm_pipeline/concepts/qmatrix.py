"""The sparse Q-matrix. It needs only numpy and scipy, so that models can import it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import numpy as np
from scipy import sparse

from ..storage import read_arrays, read_json, write_arrays, write_json


@dataclass(frozen=True)
class QMatrix:
    """The concepts of an item, which follow either from its word or from its format.

    `matrix` has a row for each word (or format) of the vocabulary, in its order, and a column
    for each concept. Every row has at least one concept.
    """

    axis: Literal["word", "format"]
    concepts: list[str]
    matrix: sparse.csr_array

    def save(self, folder: Path) -> None:
        write_json(folder / "q.json", {"axis": self.axis, "concepts": self.concepts})
        matrix = self.matrix.sorted_indices()
        write_arrays(folder / "q.safetensors", {"indptr": matrix.indptr, "indices": matrix.indices})

    @classmethod
    def load(cls, folder: Path) -> Self:
        about, arrays = read_json(folder / "q.json"), read_arrays(folder / "q.safetensors")
        ones = np.ones(len(arrays["indices"]), dtype=np.float32)
        shape = (len(arrays["indptr"]) - 1, len(about["concepts"]))
        return cls(
            about["axis"], about["concepts"], sparse.csr_array((ones, arrays["indices"], arrays["indptr"]), shape)
        )
