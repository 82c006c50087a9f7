"""Tonight's dataset as last night's with rows added, which is what a warm fit needs it to be."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from ..models.protocol import Rows
from ..models.renumbering import keeps_ids, new_ids
from ..storage import read_arrays, write_arrays
from .encoding import as_arrays, as_rows
from .identity import mix
from .split import Dataset, Part

_NEW = len(Part)  # in place of the part that a row was in


class NotGrownError(Exception):
    """Its message says how else the dataset has changed."""


@dataclass(frozen=True)
class Added:
    """The rows that are new to the evaluation fit, which were mostly validation rows, and those new to the final."""

    to_train: Rows
    to_all: Rows

    @classmethod
    def nothing(cls) -> Self:
        rows = Rows(np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(0, np.int16), np.zeros(0, np.int8))
        return cls(rows, rows)

    def save(self, folder: Path) -> None:
        for name, rows in vars(self).items():
            write_arrays(folder / f"added_{name}.safetensors", as_arrays(rows))

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(*(as_rows(read_arrays(folder / f"added_{name}.safetensors")) for name in ("to_train", "to_all")))


def grown(tonight: Dataset, parent: Dataset) -> tuple[Dataset, Added]:
    """A row may move from test to validation to training, and never back, so no fit is tested on what it has seen."""
    if tonight.method != parent.method or (tonight.held_out is None) != (parent.held_out is None):
        raise NotGrownError("The rows are split in another way.")
    if as_arrays(tonight.rows).keys() != as_arrays(parent.rows).keys():
        raise NotGrownError("The logs have other columns.")
    before = np.full(len(tonight.rows), _NEW, dtype=np.int8)
    before[is_old := _are_in(tonight, parent)] = parent.part
    part = np.minimum(tonight.part, before)
    to_train, to_all = np.flatnonzero((part == Part.TRAIN) & (before != Part.TRAIN)), np.flatnonzero(~is_old)
    return replace(tonight, part=part), Added(tonight.rows[to_train], tonight.rows[to_all])


def _are_in(tonight: Dataset, parent: Dataset) -> np.ndarray:
    """Which rows the parent has. Both are sorted by their names, so these are in its order.

    Most learners' old rows are simply their first ones. Only the others' are searched for.
    """
    lost = NotGrownError("Answers were removed or changed.")
    ids = {
        "learner": new_ids(parent.learners, tonight.learners),
        "word": new_ids(parent.vocabulary.words, tonight.vocabulary.words),
        "format": new_ids(parent.vocabulary.formats, tonight.vocabulary.formats),
    }
    sizes, old_sizes = tonight.sizes(), np.zeros(len(tonight.learners), dtype=np.int64)
    old_sizes[ids["learner"]] = parent.sizes()
    if (ids["learner"] < 0).any() or (old_sizes > sizes).any():
        raise lost
    ours, theirs = as_arrays(tonight.rows), as_arrays(parent.rows)
    for name in (name for name in ids if not keeps_ids(ids[name])):
        theirs[name] = ids[name].astype(theirs[name].dtype)[theirs[name]]
    is_old = np.repeat(
        np.resize([True, False], 2 * len(sizes)), np.column_stack([old_sizes, sizes - old_sizes]).ravel()
    )
    is_odd = np.zeros(len(sizes), dtype=bool)
    for name in ours.keys() - {"learner"}:
        is_odd[theirs["learner"][_bits(ours[name])[is_old] != _bits(theirs[name])]] = True
    if is_odd.any():
        here, there = np.repeat(is_odd, sizes), np.repeat(is_odd, old_sizes)
        is_old[here] = np.isin(_keys(ours, here), _keys(theirs, there), assume_unique=True)
        if np.count_nonzero(is_old) != len(parent.rows):
            raise lost
    return is_old


def _keys(columns: dict[str, np.ndarray], chosen: np.ndarray) -> np.ndarray:
    """One for each row. Like rows lie together, and are told apart by counting them."""
    keys = np.zeros(np.count_nonzero(chosen), dtype=np.uint64)
    for name in sorted(columns):
        keys = mix(keys ^ _bits(columns[name][chosen]))
    position = np.arange(len(keys), dtype=np.uint64)
    return keys + position - np.maximum.accumulate(position * (keys != np.roll(keys, 1)))


def _bits(values: np.ndarray) -> np.ndarray:
    """In which NaN equals itself."""
    return values.view(f"u{values.itemsize}")
