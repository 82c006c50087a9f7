"""From the inbox to canonical rows."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import TypedDict, cast

import polars as pl

from ...erasure.logs import keep_out, without_forgotten
from ...errors import VpdmError
from ...storage import read_json, scan_parquet
from ..code import READER
from ..digests import cached_digest
from ..home import Home
from ..inbox import READING_SETTINGS, SET_ASIDE, Inbox, LogFile, ParsedLog
from ..run import Run
from ..step import Check, Context, Finding, step
from ..store import Store, Stored


class RawLogs(TypedDict):
    files: dict[str, LogFile]
    test_files: dict[str, LogFile]
    refused: dict[str, str]
    refused_content: dict[str, str]
    rows_read: int
    rows_set_aside: int
    parsed_now: list[str]


def _files_readable(facts: RawLogs, _: Run) -> Finding:
    left_out = [f"{name} is left out: {why}" for name, why in facts["refused"].items()]
    return Finding(not left_out, "\n\n".join(left_out) or f"All {len(facts['files'])} files were read.")


def _rows_kept(facts: RawLogs, run: Run) -> Finding:
    count = facts["rows_set_aside"]
    where = f" {run.home.reports / SET_ASIDE} has the file, line and reason of each."
    return Finding(not count, f"{count:,} of {facts['rows_read']:,} rows were set aside." + where * bool(count))


def _read_without_doubt(facts: RawLogs, _: Run) -> Finding:
    files = facts["files"] | facts["test_files"]
    warnings = [f"{name}: {warning}" for name in facts["parsed_now"] for warning in files[name]["warnings"]]
    return Finding(not warnings, " ".join(warnings) or "No new file left a doubt.")


def _publish_set_aside(home: Home, stored: Stored[RawLogs]) -> None:
    if stored.facts["rows_set_aside"]:
        home.publish(stored.folder / SET_ASIDE)
    else:
        (home.reports / SET_ASIDE).unlink(missing_ok=True)


@step(
    "logs",
    settings=(*READING_SETTINGS, "test_logs"),
    files=lambda home, settings: Inbox(home, settings).version(),
    code=READER,
    always=True,  # each parsed file has its own place in the store, and may be damaged there
    transient=("parsed_now",),
    publish=_publish_set_aside,
    checks=(
        Check(
            "files_readable",
            "Names each file that is refused, and so left out.",
            _files_readable,
            "error",
            tag="log_refused",
        ),
        Check("rows_kept", "Counts the bad rows that were set aside.", _rows_kept),
        Check("read_without_doubt", "Doubtful columns of new files.", _read_without_doubt),
    ),
)
def raw_logs(context: Context) -> RawLogs:
    """Each file of the inbox as canonical rows. A file is parsed once; bad rows are set aside with their reason."""
    home, inbox = context.home, Inbox(context.home, context.settings)
    keep_out(home, context.settings)
    outside = [path for path in inbox.test_files() if not path.resolve().is_relative_to(home.root)]
    with without_forgotten(home, context.settings, outside) as rests:
        files = {path: path for path in inbox.test_files() if path not in outside} | rests
        test = {os.path.relpath(path, home.root): inbox.parse(file) for path, file in files.items()}
    held_out = {stored.facts["digest"] for stored in test.values()}
    simulated = read_json(home.demo_marker)["content"] if home.demo_marker.exists() else None
    parsed, refused = {}, dict[str, str]()
    for name, path in _in_reading_order(inbox, refused):
        refused.pop(name, None)
        try:
            stored = inbox.parse(path)
        except (VpdmError, FileNotFoundError, PermissionError) as error:
            refused[name] = str(error)
            continue
        if simulated and stored.facts["content"] != simulated:
            refused[name] = "This home is a demo of simulated learners and takes no other logs. Use another home."
        elif stored.facts["digest"] not in held_out:  # of the text, so a gzipped copy matches too
            parsed[name] = stored

    parsed = dict(sorted(parsed.items(), key=lambda named: Path(named[0])))
    contents = {name: cached_digest(home.logs / name) for name in refused}
    told = last.facts["refused_content"] if (last := Store(home).latest("raw_logs")) else {}
    for name in (name for name in refused if told.get(name, "") != contents[name]):
        context.alert("log_refused", f"{name} is left out: {refused[name]}")

    logs = parsed | test
    if tables := [scan_parquet(log.folder / SET_ASIDE).with_columns(file=pl.lit(name)) for name, log in logs.items()]:
        pl.concat(tables).collect().rechunk().write_parquet(context.folder / SET_ASIDE)
    return RawLogs(
        files=_listing(parsed),
        test_files=_listing(test),
        refused=refused,
        refused_content=contents,
        rows_read=sum(log.facts["rows_read"] for log in logs.values()),
        rows_set_aside=sum(log.facts["rows_set_aside"] for log in logs.values()),
        parsed_now=[name for name, log in logs.items() if log.state == "built"],
    )


def _in_reading_order(inbox: Inbox, refused: Collection[str]) -> Iterator[tuple[str, Path]]:
    """Each file, and then those that were `refused` again, if the others have left new plans to read them by."""
    earlier, files = inbox.rules().earlier, inbox.files()
    yield from files.items()
    if inbox.rules().earlier != earlier:
        yield from [(name, files[name]) for name in refused]


def _listing(logs: dict[str, Stored[ParsedLog]]) -> dict[str, LogFile]:
    return {
        name: cast(LogFile, {**log.facts, "fingerprint": log.fingerprint, "digest": log.digest})
        for name, log in logs.items()
    }
