"""Names in a fixed order, whose positions are the ids."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import polars as pl

from ..storage import read_json, write_json


def distinct(log: pl.LazyFrame, column: str) -> list[str]:
    return log.select(pl.col(column).unique()).collect(engine="streaming").to_series().sort().to_list()


@dataclass(frozen=True)
class Vocabulary:
    """The words and formats of a log. More answers to the same words leave it unchanged."""

    words: list[str]
    formats: list[str]

    @classmethod
    def of(cls, log: pl.LazyFrame) -> Self:
        return cls(distinct(log, "word"), distinct(log, "format"))

    def save(self, folder: Path) -> None:
        write_json(folder / "vocabulary.json", asdict(self))

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(**read_json(folder / "vocabulary.json"))
