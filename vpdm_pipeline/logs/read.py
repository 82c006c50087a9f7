"""One log in, canonical rows out."""

import logging
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from datetime import datetime
from functools import reduce
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import polars as pl

from ..errors import VpdmError
from ..storage import replacing, write_json
from .batches import EDITED
from .cells import format_key
from .files import companions, path_columns
from .formats.duolingo import SLAM
from .infer import PlannedTable, Purpose, infer
from .limits import MAX_FORMATS, too_many_formats
from .mapping import Mapping
from .options import SKIP, Columns, LogOptions, Outcomes, Rules
from .parse import Batches, Parser
from .precedents import Precedents
from .remedies import unread_outcomes
from .schema import QUERY_FIELDS, SET_ASIDE, schema_with
from .selection import path_is_selected
from .source import Source, naming
from .sources.receipts import Receipt
from .summary import LogSummary
from .writing import write_batches

NO_OUTCOMES = Outcomes()
SPARED_ROWS = 50  # bad ones in a database's batch, which on a quiet night is too small for a share to mean much


class ReadLog(NamedTuple):
    summary: LogSummary
    tables: list[PlannedTable]

    def after(self, earlier: Precedents) -> Precedents:
        """Those that the next file is to follow."""
        return reduce(Precedents.plus, (table.lesson for table in self.tables), earlier)


def parse_log(
    path: Path,
    folder: Path,
    rules: Rules,
    receipt: Receipt | None = None,
    known_as: str | None = None,
) -> ReadLog:
    """Write rows.parquet, set_aside.parquet and log.json into `folder`, or refuse the file and write none of them.

    A database's batch comes with its `receipt`. Its rows then have a `key`, by which a later batch may replace them.
    A refusal names the path, or else what the log is `known_as` to the user.
    """
    with (
        naming(path, known_as),
        replacing(folder / "rows.parquet") as draft,
        TemporaryDirectory(dir=folder, prefix=".") as scratch,
    ):
        source = Source(path, rules.options.encoding)
        tally = Tally(source, rules, Path(scratch), "training", receipt)
        write_batches(tally.kept(), draft, tally.schema)
        if receipt:
            edited = receipt.rows().filter("is_edit").select("key")
            edited.write_parquet(folder / EDITED)
            tally.summary.source, tally.summary.batch = receipt.source, receipt.path.name
            tally.summary.rows_edited, tally.summary.edited_among = len(edited), receipt.among
        with replacing(folder / "set_aside.parquet") as aside:
            name = path.name.encode(errors="replace").decode()
            tally.set_aside().select(pl.lit(name).alias("file"), pl.all()).sink_parquet(aside)
        write_json(folder / "log.json", asdict(tally.summary))
    return ReadLog(tally.summary, tally.tables)


def read_log(
    path: Path, *, columns: Columns, options: LogOptions, language: str, outcomes: Outcomes = NO_OUTCOMES
) -> pl.DataFrame:
    """The canonical rows of answers to diagnose: `learner` is null where no column has it, and there may be no rows.

    Warnings and rows set aside are logged, since the caller gets no table of them.
    """
    source = Source(path, options.encoding)
    with naming(path), TemporaryDirectory() as scratch:
        tally = Tally(source, Rules(columns, options, outcomes, language), Path(scratch), "one person")
        rows = pl.concat([tally.schema.to_frame(), *tally.kept()])
        if tally.summary.rows_set_aside:
            source.warn(tally.faults())
    _log_warnings(source)
    return rows


def read_queries(path: Path, *, columns: Columns, options: LogOptions, language: str = "") -> pl.DataFrame:
    """The fields of a query, of every row, in order."""
    source, batches = Source(path, options.encoding), []
    with naming(path):
        source.digest()  # refuses a runaway gzip before any of it is held
        for table in infer(source, Rules(columns, options, NO_OUTCOMES, language), "queries"):
            assert table.plan
            for rows, aside in Parser(table.selection.grid, table.plan, source.warn).batches():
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
        self, source: Source, rules: Rules, scratch: Path, purpose: Purpose, receipt: Receipt | None = None
    ) -> None:
        self.source, self.rules, self.scratch, self.personal = source, rules, scratch, purpose == "one person"
        self.state, digest = _state(source.path), source.digest()
        self.spared = max(SPARED_ROWS, rules.options.max_bad_share * receipt.among) if receipt else 0
        from_path = path_columns(source.path, not self.personal and rules.options.learner_from_file_name)
        self.tables = infer(source, rules, purpose) if path_is_selected(from_path, rules.options.where) else []
        if not self.tables:
            source.warn("`where` under [logs] leaves out its folder.")
        self.plans = [table.plan for table in self.tables if table.plan]
        roles = {role: header for plan in reversed(self.plans) for role, header in plan.roles.items()}
        digest += "".join(
            Source(key).digest() for key in companions(source.path) for t in self.tables if t.grid.kind == SLAM
        )
        # Two files with the same text are two logs, if their paths give them other learners or formats.
        read_as = {plan.headers[name] for plan in self.plans for name in plan.columns.values()}
        used = [value for header, value in from_path.items() if header in read_as]
        digest = "/".join(["".join(plan.digest or "" for plan in self.plans) or digest, *used])
        self.summary = LogSummary(self.tables[0].description if self.tables else "not read", roles, digest=digest)
        self.schema = schema_with(roles)
        if "event" in roles:
            self.schema["event"] = pl.String()
        self.keys = receipt.keys(source.path) if receipt else None
        if receipt:
            self.schema["key"] = pl.UInt64()
        self.parts: list[Path] = []

    def kept(self) -> Iterator[pl.DataFrame]:
        summary = self.summary
        span: list[datetime] = []
        formats = Counter[str]()
        for rows, aside in self._batches():
            if skipped := int((rows["correct"] == SKIP).sum()):
                rows = rows.filter(pl.col("correct") != SKIP)
                summary.rows_skipped += skipped
            formats.update(dict(rows["format"].value_counts().rows()))
            if len({*map(format_key, formats)}) > MAX_FORMATS and not self.personal:
                raise VpdmError(too_many_formats(sorted(formats), summary.columns.get("format")))
            summary.rows_kept += len(rows)
            summary.rows_set_aside += len(aside)
            summary.rows_timed += rows["timestamp"].count()
            span += filter(None, rows.select(first=pl.min("timestamp"), last=pl.max("timestamp")).row(0))
            if len(aside):
                self.parts.append(self.scratch / f"{len(self.parts)}.parquet")
                aside.write_parquet(self.parts[-1])
            if self.keys is not None:
                rows = rows.with_columns(self.keys.gather(rows["line"] - 1))
            yield rows.match_to_schema(self.schema, missing_columns="insert", extra_columns="ignore")
        summary.rows_read = summary.rows_kept + summary.rows_set_aside
        if span:
            summary.first_time, summary.last_time = min(span).isoformat(), max(span).isoformat()
        if 0 < summary.rows_timed < summary.rows_kept:
            self.source.warn(f"Only {summary.rows_timed:,} of the {summary.rows_kept:,} rows kept have a time.")
        summary.formats = dict(sorted(formats.items()))
        summary.warnings = self.source.warnings
        self._judge()

    def _batches(self) -> Batches:
        for table in self.tables:
            if plan := table.plan:
                yield from (parser := Parser(table.selection.grid, plan, self.source.warn)).batches()
                self.summary.ignored += [
                    *plan.ignored,
                    *(word for at, word in plan.words.items() if at in parser.unanswered),
                ]
            self.summary.rows_unselected += table.selection.left_out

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
        summary, limit = self.summary, self.rules.options.max_bad_share
        if _state(self.source.path) != self.state:
            raise VpdmError("it changed while it was being read. Wait for the export to finish.")
        if not (summary.rows_read or summary.rows_skipped or self.personal or not self.plans):
            raise VpdmError("it holds no answers. Export it again, or remove it.")
        bad = summary.rows_set_aside
        if bad > self.spared and (bad > limit * summary.rows_read or bad == summary.rows_read):
            raise VpdmError(f"{self.faults()} The limit is {100 * limit:g}%. {self._remedy()}")

    def _remedy(self) -> str:
        about = pl.col("reason").str.extract(r"the (outcome|time|learner|word)( is empty)?", 0)
        commonest = self.set_aside().select(about.mode().sort().first()).collect().item()
        grid, plan = next((table.selection.grid, table.plan) for table in self.tables if table.plan)
        if commonest == "the outcome" and not plan.counts:
            mapping = Mapping(grid, self.rules)
            mapping.found = plan.columns
            not_words = "List any columns that are not words in `not_words` under [logs]. " * bool(plan.words)
            if remedy := (not_words + unread_outcomes(mapping, plan.outcome_columns)).strip():
                return remedy
        if commonest == "the outcome is empty" and not plan.counts:
            return 'If those are no answers, leave them out in vpdm.toml:\n\n[outcomes]\nskip = [""]'
        if commonest == "the time":
            return "Mend the rows, set `date_order`, or do without times in vpdm.toml:\n\n[columns]\ntimestamp = false"
        if 2 * self.summary.rows_kept < self.summary.rows_read:
            return "Mend the rows, or name the right columns under [columns] in vpdm.toml."
        share = math.ceil(100 * self.summary.rows_set_aside / self.summary.rows_read + 0.01) / 100
        return f"Mend the rows, or set them aside in vpdm.toml:\n\n[logs]\nmax_bad_share = {share}"


def _state(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns
