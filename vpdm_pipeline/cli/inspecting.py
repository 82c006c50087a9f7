"""`vpdm inspect`: how a log is read, without admitting it."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from ..errors import VpdmError
from ..logs.files import given_logs
from ..logs.infer import PlannedTable
from ..logs.merge import MergeSummary, merge_logs
from ..logs.names import listed
from ..logs.options import SKIP
from ..logs.read import parse_log
from ..logs.schema import GROUP, groups_among
from ..logs.summary import LogSummary
from ..messages import counted, printable
from ..pipeline.home import Home
from ..pipeline.inbox import Inbox
from ..settings import Settings, reading_rules
from ..storage import scan_parquet
from .output import check_destination, write_table

SHOWN_FAULTS = 10
SHOWN_FORMATS = 8
SHOWN_IGNORED = 50
SHOWN_NAMES = 5


def inspect_log(path: Path, settings: Settings, out: str | None, home: Home | None = None) -> None:
    """A refused file in a folder does not hide the others, but the command still fails and writes nothing."""
    check_destination(out)
    files = given_logs(path, settings.logs.learner_from_file_name) if path.is_dir() else [path]
    parsed, refusals, rules = [], [], Inbox(home, settings).rules() if home else reading_rules(settings)
    with TemporaryDirectory() as scratch:
        for index, file in enumerate(files):
            folder = Path(scratch) / str(index)
            try:
                log = parse_log(file, folder, rules)
            except VpdmError as refusal:
                refusals.append(str(refusal))
                continue
            parsed.append(folder)
            rules = replace(rules, earlier=log.after(rules.earlier))
            print(printable(file.as_posix().encode(errors="replace").decode()))
            for table in log.tables:
                _describe_plan(table)
            _describe_file(log.summary, scan_parquet(folder / "set_aside.parquet"))
        if parsed:
            merged = Path(scratch) / "merged.parquet"
            merge = merge_logs(parsed, merged, settings.exclude_learners)
            if len(files) > 1:
                print(f"Together, {len(parsed):,} of {len(files):,} files")
            _describe_answers(scan_parquet(merged), merge, settings.min_responses)
        if refusals:
            raise VpdmError("\n\n".join(refusals))
        if out:
            rows = scan_parquet(merged).collect()
            headers = {group: group.removeprefix(GROUP) for group in groups_among(rows.columns)}
            write_table(rows.rename({group: header for group, header in headers.items() if header not in rows}), out)


def _say(label: str, text: str) -> None:
    print(f"  {label:<15}{printable(text)}")


def _describe_plan(table: PlannedTable) -> None:
    _say("layout", table.description + (f", sheet {table.grid.sheet!r}" if table.grid.sheet else ""))
    if not (plan := table.plan):
        return
    for index, (role, header) in enumerate(plan.roles.items()):
        _say("" if index else "columns", f"{role} <- {header}")
    if plan.words:
        _say("", f"a word each <- {listed([plan.headers[name] for name in plan.words], SHOWN_NAMES)}")
    for meaning, label in ((1, "right"), (0, "wrong"), (SKIP, "no answer")):
        if cells := [cell for cell, read in plan.examples.items() if read == meaning]:
            _say(label, listed(cells))
    for name, values in plan.where.items():
        _say("where", f"{plan.headers[name]} is {listed(values)}")
    if plan.date_order:
        _say("date order", plan.date_order)


def _describe_file(summary: LogSummary, set_aside: pl.LazyFrame) -> None:
    if summary.ignored:
        _say("ignored", listed(summary.ignored, SHOWN_IGNORED))
    if summary.rows_unselected:
        _say("left out", f"{counted(summary.rows_unselected, 'row')} that `where` does not choose")
    if summary.rows_skipped:
        _say("left out", f"{counted(summary.rows_skipped, 'row')}, by `skip`")
    _say("rows", f"{summary.rows_read:,} read, {summary.rows_kept:,} kept, {summary.rows_set_aside:,} set aside")
    for line, reason in set_aside.select("line", "reason").head(SHOWN_FAULTS).collect().iter_rows():
        _say("set aside", f"line {line:,}: {reason}")
    if summary.rows_set_aside > SHOWN_FAULTS:
        _say("set aside", f"and {summary.rows_set_aside - SHOWN_FAULTS:,} more")
    for warning in summary.warnings:
        _say("warning", warning)


def _describe_answers(log: pl.LazyFrame, merge: MergeSummary, min_responses: int) -> None:
    if merge.counted_once:
        _say("counted once", f"{merge.counted_once:,} rows that another file holds too")
    if merge.excluded:
        _say("excluded", f"{merge.excluded:,} rows of `exclude_learners`")
    _say("answers", f"{merge.rows:,}")
    if not merge.rows:
        return
    totals = log.select(pl.n_unique("word"), pl.mean("correct"), first=pl.min("timestamp"), last=pl.max("timestamp"))
    words, correct, first, last = totals.collect().row(0)
    counts = log.group_by("learner").len().collect()["len"]
    formats = log.group_by("format").len().sort("len", "format", descending=[True, False]).collect()
    kept = counts.filter(counts >= min_responses)
    shown = ", ".join(f"{name} ({count:,})" for name, count in formats.head(SHOWN_FORMATS).iter_rows())
    some = log.head(10_000).collect()
    for column, count in (("learner", len(counts)), ("word", words)):
        _say(f"{column}s", f"{count:,}")
        _say("  such as", listed(some[column].unique(maintain_order=True).head(SHOWN_NAMES).to_list()))
    _say("formats", shown + (f" and {len(formats) - SHOWN_FORMATS:,} more" if len(formats) > SHOWN_FORMATS else ""))
    for group in groups_among(log.collect_schema()):
        values = log.group_by(group).len().drop_nulls().sort("len", group, descending=[True, False]).collect()[group]
        _say("group", f"{group.removeprefix(GROUP)}: {listed(values.to_list(), SHOWN_FORMATS)}")
    _say("share correct", f"{correct:.1%}")
    _say("time span", f"{first:%Y-%m-%d %H:%M:%S} to {last:%Y-%m-%d %H:%M:%S} UTC" if first else "no times")
    _say("after filter", f"{len(kept):,} learners with {min_responses:,} or more answers ({kept.sum():,} answers)")
    if kept.is_empty():
        _say("warning", "On its own this leaves nobody to train on. Lower `min_responses` in vpdm.toml, or add logs.")
