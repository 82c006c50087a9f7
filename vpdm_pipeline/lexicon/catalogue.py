"""The course's own table of its words."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

import polars as pl

from ..errors import VpdmError
from ..logs.cells import are_absent, parse_names, parse_words
from ..logs.names import plain
from ..logs.tables import read_columns
from ..storage import scan_parquet

# The usual headers of each column.
HEADERS = {
    "word": "word headword lemma term entry vocab vocabulary 単語",
    "translation": "translation meaning gloss 意味",
    "pos": "pos partofspeech wordclass 品詞",
    "level": "level cefr cefrlevel hsk hsklevel jlpt",
    "unit": "unit lesson chapter",
}
ENTRY = pl.Schema(dict.fromkeys(HEADERS, pl.String()))
_NUMBERED = re.compile(r"(\D*)(\d{1,9}(?:[.-]\d{1,9})*)([a-z]?)")
_CEFR = re.compile(r"(pre.?)?[abc][0-2]\S{0,2}", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Catalogue:
    """`entries` has a row for each word, in the order of the course. Of a word's senses, the first one stands."""

    entries: pl.DataFrame = field(default_factory=ENTRY.to_frame)
    ignored: Sequence[str] = ()  # the headers of its file's other columns

    @classmethod
    def of(cls, table: pl.DataFrame, language: str) -> Self:
        """From any of its columns, as text."""
        entries = as_entries(table, language).filter(pl.col("word").str.contains(r"\w"))
        ignored = [header for header in table.columns if header not in ENTRY]
        places = {unit: at for at, unit in enumerate(in_order(entries["unit"]))}
        place = entries["unit"].replace_strict(places, default=len(places), return_dtype=pl.Int64)
        return cls(entries.sort(place, maintain_order=True).unique("word", keep="first", maintain_order=True), ignored)

    @classmethod
    def read(cls, path: Path, language: str) -> Self:
        if not (catalogue := cls.of(read_entries(path), language)):
            raise VpdmError(f"The catalogue {path} has no words. Fill it, or remove `catalogue` from vpdm.toml.")
        return catalogue

    def __len__(self) -> int:
        return len(self.entries)

    @cached_property
    def words(self) -> list[str]:
        return self.entries["word"].to_list()

    @cached_property
    def pairs(self) -> list[str]:
        """The words that have a translation and those translations, each text once."""
        return [
            *dict.fromkeys(text for pair in self.entries["word", "translation"].drop_nulls().rows() for text in pair)
        ]

    @cached_property
    def levels(self) -> list[str]:
        return in_order(self.entries["level"])

    @cached_property
    def units(self) -> list[str]:
        return self.entries["unit"].drop_nulls().unique(maintain_order=True).to_list()

    def look_up(self, words: Sequence[str]) -> pl.DataFrame:
        """A row for each word, which is empty where it has no entry."""
        return pl.Series("word", words, pl.String).to_frame().join(self.entries, "word", "left", maintain_order="left")

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.entries.write_parquet(folder / "catalogue.parquet")

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(scan_parquet(folder / "catalogue.parquet").collect())


def read_entries(path: Path) -> pl.DataFrame:
    """A file's columns. Those that a catalogue may have go under their own names."""
    table = read_columns(path, HEADERS["word"].split())
    headers = {plain(header): header for header in reversed(table.columns)}
    found = {name: [headers[each] for each in usual.split() if each in headers] for name, usual in HEADERS.items()}
    return table.rename({some[0]: name for name, some in found.items() if some and name not in table})


def as_entries(table: pl.DataFrame, language: str) -> pl.DataFrame:
    table = table.match_to_schema(ENTRY, missing_columns="insert", extra_columns="ignore")
    words = parse_words(table["word"], language), parse_words(table["translation"]), parse_words(table["pos"])
    return pl.DataFrame([*words, *(_labels(table[name]) for name in ("level", "unit"))], ENTRY)


def _labels(cells: pl.Series) -> pl.Series:
    """Those that differ only in case, or in how a whole number is written, are one."""
    cell, text = pl.first(), cells.set(are_absent(cells), None).str.normalize("NFKC")
    whole = text.cast(pl.Float64, strict=False).cast(pl.Int64, strict=False).cast(pl.String)
    names = parse_names(whole.zip_with(text.str.contains(r"(?i)^\d+\.0+$|^[\d.]+e\+\d+$"), text))
    return names.to_frame().select(cell.first().over(cell.str.to_lowercase())).to_series()


def in_order(labels: pl.Series) -> list[str]:
    """As they are numbered, or else as they first appear. A number inside a title, as in `Top 10 verbs`, is none."""
    names: list[str] = labels.drop_nulls().unique(maintain_order=True).to_list()
    if all(map(_CEFR.fullmatch, names)):
        return sorted(names, key=lambda name: (not name.lower().startswith("pre"), name.lower()))
    found = [_NUMBERED.match(name.lower()) for name in names]
    keys = [(*map(int, re.findall(r"\d+", each[2])), *map(ord, each[3])) for each in found if each]
    if len({*keys}) < len(names) or len(prefixes := {each[1].strip() for each in found if each}) > 1:
        return names
    counts_down = prefixes <= {"n", "jlpt n"}  # N5 is first
    return [name for _, name in sorted(zip(keys, names, strict=True), reverse=counts_down)]
