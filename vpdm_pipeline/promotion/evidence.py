"""What a version remembers of the answers behind it. Later nights are judged against this, since it was trusted."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from ..dataset.split import Dataset, Part
from ..storage import read_arrays, read_json, write_arrays, write_json

ARRAYS, ORIGIN = "trained_on.safetensors", "origin.json"


@dataclass(frozen=True)
class Origin:
    """Where the answers came from."""

    files: dict[str, int]  # the answers in each log, by its content
    names: list[str]  # of those logs
    reading: str  # a digest of the settings by which they were read


@dataclass(frozen=True)
class Evidence:
    """Answers are sorted identities."""

    trained_on: np.ndarray  # what the evaluation fits were trained or stopped on
    tested_on: np.ndarray
    held_out: np.ndarray  # whether `tested_on` is `test_logs`, as one value
    chances: dict[str, np.ndarray]  # by role, of the evaluation fits for each test row; NaN where it was not scored
    origin: Origin

    @classmethod
    def of(cls, dataset: Dataset, scored: Dataset, chances: Mapping[str, np.ndarray], origin: Origin) -> Self:
        """`chances` are of the test rows of `scored`."""
        identities, is_tested = dataset.identities(*Part), dataset.part == Part.TEST.value
        trained_on = identities[~is_tested]
        tested_on = dataset.identities(Part.TEST) if dataset.held_out else identities[is_tested]
        trained_on.sort()
        tested_on.sort()
        places, by_role = np.searchsorted(tested_on, scored.identities(Part.TEST)), {}
        for role, chance in chances.items():
            by_role[role] = np.full(len(tested_on), np.nan, dtype=chance.dtype)
            by_role[role][places] = chance
        return cls(trained_on, tested_on, np.array([dataset.held_out is not None]), by_role, origin)

    def chances_of(self, identities: np.ndarray) -> dict[str, np.ndarray]:
        """By role. NaN for an answer that was not scored."""
        places = np.searchsorted(self.tested_on, identities).clip(max=len(self.tested_on) - 1)
        is_there = among(identities, self.tested_on)
        return {
            role: np.where(is_there, np.append(chance, np.nan)[places], np.nan) for role, chance in self.chances.items()
        }

    @property
    def parts(self) -> list[np.ndarray]:
        """The answers that the served fit was trained on."""
        return [self.trained_on] if self.held_out.any() else [self.trained_on, self.tested_on]

    def has(self, identities: np.ndarray) -> np.ndarray:
        return np.any([among(identities, part) for part in self.parts], axis=0).reshape(len(identities))

    def save(self, folder: Path) -> None:
        arrays = {"identities": self.trained_on, "tested_on": self.tested_on, "held_out": self.held_out}
        write_arrays(folder / ARRAYS, arrays | self.chances)
        write_json(folder / ORIGIN, vars(self.origin))

    @classmethod
    def load(cls, folder: Path) -> Self:
        arrays = read_arrays(folder / ARRAYS, mapped=True)
        trained_on, tested_on, held_out = (arrays.pop(name) for name in ("identities", "tested_on", "held_out"))
        return cls(trained_on, tested_on, held_out, arrays, Origin(**read_json(folder / ORIGIN)))


def among(identities: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    if not len(ordered):
        return np.zeros(len(identities), dtype=bool)
    order, found = np.argsort(identities), np.empty(len(identities), dtype=bool)  # a search in order is far quicker
    found[order] = ordered[np.searchsorted(ordered, identities[order]).clip(max=len(ordered) - 1)] == identities[order]
    return found
