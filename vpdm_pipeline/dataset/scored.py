"""The learners whose test rows are scored: all, or in a large log a sample that changes little overnight."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from .identity import name_hashes
from .split import TEST_SHARE, Dataset

MOST_TEST_ROWS = 200_000
_FOLDER = "scored"


def scored(dataset: Dataset) -> Dataset:
    """The ids stay those of the whole. It is the dataset itself where that is small."""
    own = of_some_learners(dataset, MOST_TEST_ROWS / TEST_SHARE)
    held_out = dataset.held_out and of_some_learners(dataset.held_out, MOST_TEST_ROWS)
    return own if held_out is dataset.held_out else replace(own, held_out=held_out)


def save_scored(dataset: Dataset, folder: Path) -> Dataset:
    """Beside the whole, which is in `folder`."""
    if (sample := scored(dataset)) is not dataset:
        sample.save(folder / _FOLDER)
    return sample


def load_scored(folder: Path) -> Dataset:
    return Dataset.load(folder / _FOLDER if (folder / _FOLDER).exists() else folder)


def of_some_learners(dataset: Dataset, rows: float) -> Dataset:
    """Whole ones, in the order of their names' hashes, until there are this many rows."""
    if len(dataset.rows) <= rows:
        return dataset
    sizes, order = dataset.sizes(), np.argsort(name_hashes(dataset.learners))
    is_chosen = np.zeros(len(sizes), dtype=bool)
    is_chosen[order[sizes[order].cumsum() - sizes[order] < rows]] = True
    return dataset.where(np.flatnonzero(np.repeat(is_chosen, sizes)))
