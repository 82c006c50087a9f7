"""One log in, canonical rows out."""

from pathlib import Path

import polars as pl

from .options import Columns, LogOptions
from .schema import DEFAULT_FORMAT, SCHEMA, canonical_word
from .summary import LogSummary

__all__ = ["LogSummary", "parse_log", "read_log", "read_queries"]


def _read(path: Path) -> pl.DataFrame:
    frame = pl.read_parquet(path) if path.suffix == ".parquet" else pl.read_csv(path, infer_schema=False)
    time = pl.col("timestamp") if "timestamp" in frame else pl.lit(None)
    if frame.schema.get("timestamp") == pl.String:
        time = time.str.to_datetime(time_zone="UTC")
    frame = frame.with_columns(
        word=canonical_word(pl.col("word")),
        format=pl.col("format") if "format" in frame else pl.lit(DEFAULT_FORMAT),
        timestamp=time,
    )
    return frame.select(pl.col(name).cast(dtype) for name, dtype in SCHEMA.items() if name in frame)


def parse_log(path: Path, folder: Path, *, columns: Columns, options: LogOptions, language: str) -> LogSummary:
    rows = _read(path)
    folder.mkdir(parents=True, exist_ok=True)
    rows.write_parquet(folder / "rows.parquet")
    schema = pl.Schema({"file": pl.String(), "line": pl.Int64(), "reason": pl.String(), "text": pl.String()})
    pl.DataFrame(schema=schema).write_parquet(folder / "set_aside.parquet")
    return LogSummary("long", {name: name for name in SCHEMA}, len(rows), len(rows))


def read_log(path: Path, *, columns: Columns, options: LogOptions, language: str) -> pl.DataFrame:
    return _read(path)


def read_queries(path: Path, *, columns: Columns, options: LogOptions) -> pl.DataFrame:
    return _read(path).select("learner", "word", "format", "timestamp")
