"""One log in, canonical rows out."""

import logging
from collections.abc import Iterator
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from ..errors import VpdmError
from ..storage import replacing, write_json
from .layouts import read_answers, read_questions
from .options import Columns, LogOptions
from .schema import QUERY_FIELDS, SET_ASIDE, schema_with
from .source import Source, naming
from .summary import LogSummary
from .writing import write_batches


def parse_log(path: Path, folder: Path, *, columns: Columns, options: LogOptions, language: str) -> LogSummary:
    """Write rows.parquet, set_aside.parquet and log.json into `folder`, or refuse the file and write none of them."""
    with (
        naming(path),
        replacing(folder / "rows.parquet") as draft,
        TemporaryDirectory(dir=folder, prefix=".") as scratch,
    ):
        source = Source(path, options.encoding)
        tally = Tally(source, columns, options, language, Path(scratch))
        write_batches(tally.kept(), draft, tally.schema)
        with replacing(folder / "set_aside.parquet") as aside:
            name = path.name.encode(errors="replace").decode()
            tally.set_aside().select(pl.lit(name).alias("file"), pl.all()).sink_parquet(aside)
        write_json(folder / "log.json", asdict(tally.summary))
    return tally.summary


def read_log(path: Path, *, columns: Columns, options: LogOptions, language: str) -> pl.DataFrame:
    """The canonical rows of answers to diagnose: `learner` is null where no column has it, and there may be no rows.

    Warnings and rows set aside are logged, since the caller gets no table of them.
    """
    source = Source(path, options.encoding)
    with naming(path), TemporaryDirectory() as scratch:
        tally = Tally(source, columns, options, language, Path(scratch), personal=True)
        rows = pl.concat([tally.schema.to_frame(), *tally.kept()]).drop("event", strict=False)
        if tally.summary.rows_set_aside:
            source.warn(tally.faults())
    _log_warnings(source)
    return rows


def read_queries(path: Path, *, columns: Columns, options: LogOptions) -> pl.DataFrame:
    """The fields of a query, of every row, in order."""
    source, batches = Source(path, options.encoding), []
    with naming(path):
        for rows, aside in read_questions(source, columns, options).batches:
            for line, reason, _ in aside.head(1).iter_rows():
                raise VpdmError(f"line {line:,}: {reason}. Mend or remove that row.")
            batches.append(rows.select(name for name in QUERY_FIELDS if name in rows))
    _log_warnings(source)
    return pl.concat(batches, how="diagonal")


def _log_warnings(source: Source) -> None:
    for warning in source.warnings:
        logging.getLogger(__name__).warning("%s: %s", source.path, warning)


class Tally:
    """Counts a log's rows as they pass, keeps the bad ones in `scratch`, and at the end may refuse the file."""

    def __init__(
        self,
        source: Source,
        columns: Columns,
        options: LogOptions,
        language: str,
        scratch: Path,
        *,
        personal: bool = False,
    ) -> None:
        self.source, self.options, self.scratch, self.personal = source, options, scratch, personal
        self.state = _state(source.path)
        self.reading = read_answers(source, columns, options, language, personal=personal)
        self.summary = LogSummary(self.reading.layout, self.reading.columns, digest=self.reading.digest or "")
        self.schema = schema_with(self.reading.columns)
        if "event" in self.reading.columns:
            self.schema["event"] = pl.String()
        self.parts: list[Path] = []

    def kept(self) -> Iterator[pl.DataFrame]:
        summary = self.summary
        span: list[datetime] = []
        for rows, aside in self.reading.batches:
            summary.rows_kept += len(rows)
            summary.rows_set_aside += len(aside)
            summary.rows_timed += rows["timestamp"].count()
            span += filter(None, rows.select(first=pl.min("timestamp"), last=pl.max("timestamp")).row(0))
            if len(aside):
                self.parts.append(self.scratch / f"{len(self.parts)}.parquet")
                aside.write_parquet(self.parts[-1])
            yield rows.match_to_schema(self.schema, missing_columns="insert", extra_columns="ignore")
        summary.rows_read = summary.rows_kept + summary.rows_set_aside
        if span:
            summary.first_time, summary.last_time = min(span).isoformat(), max(span).isoformat()
        if 0 < summary.rows_timed < summary.rows_kept:
            self.source.warn(f"Only {summary.rows_timed:,} of the {summary.rows_kept:,} rows kept have a time.")
        summary.warnings = self.source.warnings
        self._judge()

    def set_aside(self) -> pl.LazyFrame:
        return (
            pl.scan_parquet(self.parts, glob=False, hive_partitioning=False)
            if self.parts
            else pl.LazyFrame(schema=SET_ASIDE)
        )

    def faults(self) -> str:
        examples = self.set_aside().head(3).collect().iter_rows()
        shown = " ".join(f"Line {line:,}: {reason}." for line, reason, _ in examples)
        return f"{self.summary.rows_set_aside:,} of {self.summary.rows_read:,} rows cannot be read. {shown}"

    def _judge(self) -> None:
        summary, limit = self.summary, self.options.max_bad_share
        if _state(self.source.path) != self.state:
            raise VpdmError("it changed while it was being read. Wait for the export to finish.")
        if not summary.rows_read and not self.personal:
            raise VpdmError("it holds no answers. Export it again, or remove it.")
        if summary.rows_set_aside > limit * summary.rows_read or summary.rows_set_aside == summary.rows_read > 0:
            faults = self.faults()
            remedy = "raise `max_bad_share` under [logs] in vpdm.toml to set them aside"
            if ': the time "' in faults:
                remedy = "set `timestamp = false` under [columns] in vpdm.toml to do without times"
            elif 2 * summary.rows_kept < summary.rows_read:
                remedy = "name the right columns under [columns] in vpdm.toml"
            raise VpdmError(f"{faults} The limit is {100 * limit:g}%. Mend the rows, or {remedy}.")


def _state(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns
