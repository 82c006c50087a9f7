"""Training, validation and test rows."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property, partial
from pathlib import Path
from typing import Literal, Self

import numpy as np
import polars as pl

from ..errors import VpdmError
from ..logs.cells import format_key
from ..models.protocol import NO_TIME, Rows
from ..models.threads import in_threads
from ..storage import read_arrays, read_json, write_arrays, write_json
from .encoding import as_arrays, as_rows, decode, encode, learner_blocks
from .identity import mix, name_hashes, row_identities
from .vocabulary import Vocabulary, distinct

TEST_SHARE = 0.2
VALIDATION_SHARE = 0.1
LEAST_SHARE = 0.02

Method = Literal["time", "random"]


class Part(IntEnum):
    TRAIN = 0
    VALIDATION = 1
    TEST = 2


@dataclass(frozen=True)
class Outline:
    """All that a warm fit needs of a dataset, but for the rows that were added."""

    learners: list[str]
    vocabulary: Vocabulary
    n_rows: int
    format_shares: list[float]
    last_time: int | None  # in Unix seconds

    def save(self, folder: Path) -> None:
        write_json(folder / "outline.json", vars(self) | {"vocabulary": vars(self.vocabulary)})

    @classmethod
    def load(cls, folder: Path) -> Self:
        about = read_json(folder / "outline.json")
        return cls(vocabulary=Vocabulary(**about.pop("vocabulary")), **about)


@dataclass(frozen=True)
class Dataset:
    """The filtered log as ids, each row in one part. `held_out` is `test_logs`, which no fit sees."""

    learners: list[str]
    vocabulary: Vocabulary
    rows: Rows
    part: np.ndarray
    method: Method
    held_out: "Dataset | None" = None

    def only(self, part: Part) -> Rows:
        return self.rows[self.part == part.value]

    def where(self, chosen: np.ndarray) -> Self:
        return replace(self, rows=self.rows[chosen], part=self.part[chosen])

    def sizes(self) -> np.ndarray:
        """How many rows each learner has."""
        return np.diff(np.searchsorted(self.rows.learner, np.arange(len(self.learners) + 1, dtype=np.int32)))

    def without(self, learners: Collection[str]) -> Self:
        """Later learners' ids move up."""
        stays = np.array([name not in learners for name in self.learners], dtype=bool)
        rest, ids = self.where(np.repeat(stays, self.sizes())), (stays.cumsum() - 1).astype(np.int32)
        names = [name for name in self.learners if name not in learners]
        rows, held_out = (
            replace(rest.rows, learner=ids[rest.rows.learner]),
            self.held_out and self.held_out.without(learners),
        )
        return replace(rest, learners=names, rows=rows, held_out=held_out)

    def log(self, part: Part) -> pl.DataFrame:
        """One part as a canonical log, whose text columns are enums."""
        if part == Part.TEST and self.held_out:
            return self.held_out.log(part)
        return decode(self.only(part), self.learners, self.vocabulary)

    def identities(self, *parts: Part, by_minute: bool = True) -> np.ndarray:
        """The identity of each row of these parts, in the order of `log`."""
        if parts == (Part.TEST,) and self.held_out:
            return self.held_out.identities(*parts, by_minute=by_minute)
        blocks = [*learner_blocks(self.rows.learner)]
        found = np.concatenate(
            [*in_threads(partial(self._identities, by_minute=by_minute), blocks), np.zeros(0, np.uint64)]
        )
        return found if len(parts) == len(Part) else found[np.isin(self.part, parts)]

    def count(self, part: Part) -> int:
        return (
            len(self.held_out.rows)
            if part == Part.TEST and self.held_out
            else int(np.count_nonzero(self.part == part.value))
        )

    @cached_property
    def outline(self) -> Outline:
        rows, formats = self.rows, range(len(self.vocabulary.formats))
        shares = [np.count_nonzero(rows.format == each) / len(rows) for each in formats]
        last = None if rows.time is None or rows.time.max() == NO_TIME else int(rows.time.max())
        return Outline(self.learners, self.vocabulary, len(rows), [*map(float, shares)], last)

    @cached_property
    def _hashes(self) -> tuple[np.ndarray, np.ndarray]:
        return name_hashes(self.learners), name_hashes(self.vocabulary.words)

    def _identities(self, block: slice, by_minute: bool) -> np.ndarray:
        # Which spelling of a format is the commonest may change from night to night.
        formats = name_hashes([format_key(name) if by_minute else name for name in self.vocabulary.formats])
        return row_identities(self.rows[block], *self._hashes, formats, by_minute)

    def save(self, folder: Path) -> None:
        write_json(folder / "dataset.json", {"learners": self.learners, "method": self.method})
        self.vocabulary.save(folder)
        write_arrays(folder / "rows.safetensors", {**as_arrays(self.rows), "part": self.part})
        if self.held_out:
            self.held_out.save(folder / "held_out")

    @classmethod
    def load(cls, folder: Path) -> Self:
        about, arrays = read_json(folder / "dataset.json"), read_arrays(folder / "rows.safetensors", mapped=True)
        part = arrays.pop("part")
        held_out = cls.load(folder / "held_out") if (folder / "held_out").exists() else None
        return cls(about["learners"], Vocabulary.load(folder), as_rows(arrays), part, about["method"], held_out)


def split(
    log: pl.LazyFrame,
    method: Method | None = None,
    seed: int = 0,
    test_log: pl.LazyFrame | None = None,
    vocabulary: Vocabulary | None = None,
) -> Dataset:
    """Split a canonical log. With no `method`, by time where the timestamps allow it."""
    whole = unsplit(log, vocabulary)
    held_out = None if test_log is None else unsplit(test_log)
    test_share = 0.0 if held_out else TEST_SHARE
    needed = {Part.TRAIN, Part.VALIDATION} if held_out else set(Part)
    timed = whole.rows.time is not None and (method == "time" or (whole.rows.time != NO_TIME).mean() >= 0.5)
    if method == "time" and not timed:
        raise VpdmError('split = "time" needs timestamps, and the logs have none. Set split = "random" in vpdm.toml.')
    attempts: list[Method] = [method] if method else ["time", "random"] if timed else ["random"]
    for attempt in attempts:
        cuts = [(1 - test_share) * (1 - VALIDATION_SHARE), 1 - test_share]
        part = _parts(whole, attempt, seed, cuts)
        # Where only a few learners came back, a split by time would rest every decision on them.
        fewest = 1 if attempt == attempts[-1] else LEAST_SHARE * len(part)
        if all(np.count_nonzero(part == wanted.value) >= fewest for wanted in needed):
            return Dataset(whole.learners, whole.vocabulary, whole.rows, part, attempt, held_out)
    remedy = (
        'Each learner needs answers at several times; or set split = "random".' if method == "time" else "Add logs."
    )
    raise VpdmError(f"{len(whole.rows):,} answers leave the training, validation or test set empty. {remedy}")


def unsplit(log: pl.LazyFrame, vocabulary: Vocabulary | None = None) -> Dataset:
    """All of it as test rows. `vocabulary` is the log's own, if that is at hand."""
    learners, vocabulary = distinct(log, "learner"), vocabulary or Vocabulary.of(log)
    rows = encode(log, learners, vocabulary)
    return Dataset(learners, vocabulary, rows, np.full(len(rows), Part.TEST, dtype=np.int8), "random")


def _parts(whole: Dataset, method: Method, seed: int, cuts: list[float]) -> np.ndarray:
    def of_block(block: slice) -> np.ndarray:
        if method == "time":
            position = _position_in_time(whole.rows[block])
        else:
            position = mix(whole._identities(block, by_minute=False) ^ mix(np.array([seed], dtype=np.uint64))) / 2.0**64
        return (position > cuts[0]).astype(np.int8) + (position > cuts[1])

    return np.concatenate([*in_threads(of_block, [*learner_blocks(whole.rows.learner)]), np.zeros(0, np.int8)])


def _position_in_time(rows: Rows) -> np.ndarray:
    """How far through the learner's answers the middle of each row's timestamp lies, from 0 to 1.

    Rows of one timestamp share a position, so no cut falls between them. A learner's first
    timestamp, and rows with none, are at 0: they are always trained on.
    """
    assert rows.time is not None
    new_learner = np.r_[True, rows.learner[1:] != rows.learner[:-1]]
    start, size = _runs(new_learner)
    moment_start, moment_size = _runs(new_learner | np.r_[True, rows.time[1:] != rows.time[:-1]])
    return np.where(moment_start == start, 0.0, (moment_start - start + moment_size / 2) / size)


def _runs(begins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    starts = np.flatnonzero(begins)
    sizes = np.diff(starts, append=len(begins))
    return np.repeat(starts, sizes), np.repeat(sizes, sizes)
