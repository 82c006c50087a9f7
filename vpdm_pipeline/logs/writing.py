"""Parquet files of answers, written without holding them in memory."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import polars as pl
from polars.io.plugins import register_io_source

from ..storage import replacing


def sink(rows: pl.LazyFrame, path: Path) -> None:
    with replacing(path) as draft:
        rows.sink_parquet(draft, compression="lz4")


def write_batches(batches: Iterator[pl.DataFrame], path: Path, schema: pl.Schema) -> None:
    """Polars encodes one batch while Python prepares the next."""
    failures: list[BaseException] = []

    def feed(*_: object) -> Iterator[pl.DataFrame]:
        try:
            yield from batches
        except BaseException as failure:  # Polars would wrap it in an error of its own.
            failures.append(failure)

    register_io_source(feed, schema=schema).sink_parquet(path, compression="lz4")
    if failures:
        raise failures[0]


def link(path: Path, copy: Path) -> None:
    """Stored files are replaced and never changed, so two names can share one."""
    with replacing(copy) as draft:
        try:
            os.link(path, draft)
        except OSError:
            shutil.copyfile(path, draft)


def link_folder(folder: Path, copy: Path) -> None:
    for file in (file for file in folder.rglob("*") if file.is_file()):
        link(file, copy / file.relative_to(folder))
