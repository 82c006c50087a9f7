"""From the inbox to the logs that may be trained on."""

import os
from typing import TYPE_CHECKING, Any, TypedDict, cast

import polars as pl

from ...errors import VpdmError
from ...storage import read_json, scan_parquet
from ..home import Home
from ..inbox import PARSER, READING_SETTINGS, Inbox, ParsedLog
from ..ledger import Ledger
from ..run import Run
from ..step import Check, Context, Finding, step
from ..store import Store, Stored

if TYPE_CHECKING:
    from ...fitting.fitted import Fitted

SET_ASIDE = "set_aside.parquet"


class LogFile(ParsedLog):
    """Here `digest` is that of the parsed rows, which lie in the store under `fingerprint`."""

    fingerprint: str


class RawLogs(TypedDict):
    files: dict[str, LogFile]
    test_files: dict[str, LogFile]
    refused: dict[str, str]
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
    code=(PARSER,),
    always=True,  # each parsed file has its own place in the store, and may be damaged there
    transient=("parsed_now",),
    publish=_publish_set_aside,
    checks=(
        Check("files_readable", "Names each file that is refused, and so left out.", _files_readable, "error"),
        Check("rows_kept", "Counts the bad rows that were set aside.", _rows_kept),
        Check("read_without_doubt", "Doubtful columns of new files.", _read_without_doubt),
    ),
)
def raw_logs(context: Context) -> RawLogs:
    """Each file of the inbox as canonical rows. A file is parsed once; bad rows are set aside with their reason."""
    home, inbox = context.home, Inbox(context.home, context.settings)
    test = {os.path.relpath(path, home.root): inbox.parse(path) for path in inbox.test_files()}
    held_out = {stored.facts["digest"] for stored in test.values()}
    simulated = read_json(home.demo_marker)["content"] if home.demo_marker.exists() else None
    parsed, refused = {}, {}
    for name, path in inbox.files().items():
        try:
            stored = inbox.parse(path)
        except (VpdmError, FileNotFoundError, PermissionError) as error:
            refused[name] = str(error)
            continue
        if simulated and stored.facts["content"] != simulated:
            refused[name] = "This home is a demo of simulated learners and takes no other logs. Use another home."
        elif stored.facts["digest"] not in held_out:  # of the text, so a gzipped copy matches too
            parsed[name] = stored

    logs = parsed | test
    if tables := [scan_parquet(log.folder / SET_ASIDE).with_columns(file=pl.lit(name)) for name, log in logs.items()]:
        pl.concat(tables).collect().rechunk().write_parquet(context.folder / SET_ASIDE)
    return RawLogs(
        files=_listing(parsed),
        test_files=_listing(test),
        refused=refused,
        rows_read=sum(log.facts["rows_read"] for log in logs.values()),
        rows_set_aside=sum(log.facts["rows_set_aside"] for log in logs.values()),
        parsed_now=[name for name, log in logs.items() if log.state == "built"],
    )


def _listing(logs: dict[str, Stored[ParsedLog]]) -> dict[str, LogFile]:
    return {
        name: cast(LogFile, {**log.facts, "fingerprint": log.fingerprint, "digest": log.digest})
        for name, log in logs.items()
    }


class ScreenedLogs(TypedDict):
    admitted: dict[str, LogFile]
    test_files: dict[str, LogFile]
    refused: dict[str, str]
    held: dict[str, str]
    warnings: list[str]
    screened_now: dict[str, dict[str, Any]]


def held_back(home: Home, held: dict[str, str]) -> list[str]:
    """A message for each held file, with its remedies."""
    return [
        f"{name} is held back: {why} If the change is true, run `{home.command('logs', f'--accept={name}')}`; "
        f"if not, `{home.command('logs', f'--remove={name}')}`."
        for name, why in held.items()
    ]


def _none_held(facts: ScreenedLogs, run: Run) -> Finding:
    return Finding(not facts["held"], "\n\n".join(held_back(run.home, facts["held"])) or "No file is held back.")


def _like_earlier_logs(facts: ScreenedLogs, _: Run) -> Finding:
    return Finding(not facts["warnings"], " ".join(facts["warnings"]) or "Nothing stands out.")


@step(
    "logs",
    inputs=(raw_logs,),
    files=lambda home, _: Ledger(home).accepted(),
    always=True,  # the verdicts are in the ledger
    transient=("warnings", "screened_now"),
    checks=(
        Check("none_held_back", "The champion's AUC and the share correct on each new file.", _none_held, "error"),
        Check("like_earlier_logs", "Volume, new formats, new words, and smaller shifts.", _like_earlier_logs),
    ),
)
def screened_logs(context: Context) -> ScreenedLogs:
    """New files checked against the old ones and the champion. One that looks inverted is held back from training."""
    ledger, raw = Ledger(context.home), context[raw_logs].facts
    with context.home.lock("ledger"):
        verdicts = ledger.read()
        new = {name: file for name, file in raw["files"].items() if file["reading"] not in verdicts}
        if new:
            _screen(context, ledger, new)
            verdicts = ledger.read()
    verdict = {name: verdicts[file["reading"]] for name, file in raw["files"].items()}
    held = {name: " ".join(v.reasons) for name, v in verdict.items() if v.status == "held"}
    return ScreenedLogs(
        admitted={name: file for name, file in raw["files"].items() if name not in held},
        test_files=raw["test_files"],
        refused=raw["refused"],
        held=held,
        warnings=[f"{name}: {warning}" for name in new if name not in held for warning in verdict[name].warnings],
        screened_now={name: verdict[name].figures for name in new if verdict[name].figures},
    )


def _screen(context: Context, ledger: Ledger, new: dict[str, LogFile]) -> None:
    from ...evaluation.screening import screen

    earlier, champion = list(ledger.read().values()), _champion(context.home)
    for name, file in new.items():
        rows = scan_parquet(Store(context.home).content("parsed", file["fingerprint"]) / "rows.parquet")
        verdict = screen(name, rows, earlier, champion)
        ledger.write(file["reading"], verdict)
        if verdict.status == "held":
            context.alert("log_held", f"{name} was held back. {' '.join(verdict.reasons)}")


def _champion(home: Home) -> "Fitted | None":
    from ...registry.versions import DamagedVersionError, Registry

    registry = Registry(home)
    try:
        return registry.load(version).predictor if (version := registry.champion()) else None
    except DamagedVersionError:
        return None
