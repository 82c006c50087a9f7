"""From the inbox to the logs that may be trained on."""

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from ..errors import VpdmError
from ..home.inbox import Inbox
from ..home.ledger import Ledger
from ..home.store import Facts, Stored
from ..storage import read_json
from .alerts import alert
from .run import Run

if TYPE_CHECKING:
    from ..diagnosis.fitted import Fitted


def raw_logs(run: Run) -> Stored:
    inbox = Inbox(run.home, run.settings)
    test = {os.path.relpath(path, run.home.root): inbox.parse(path) for path in inbox.test_files()}
    held_out = {stored.facts["digest"] for stored in test.values()}
    simulated = read_json(run.home.demo_marker)["content"] if run.home.demo_marker.exists() else None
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

    def listing(files: dict[str, Stored]) -> dict[str, Facts]:
        return {
            name: {**log.facts, "fingerprint": log.fingerprint, "digest": log.digest} for name, log in files.items()
        }

    facts: Facts = {"files": listing(parsed), "test_files": listing(test), "refused": refused}

    def build(folder: Path) -> Facts:
        logs = parsed | test
        tables = [
            pl.scan_parquet(log.folder / "set_aside.parquet", glob=False).with_columns(file=pl.lit(name))
            for name, log in logs.items()
        ]
        if tables:
            pl.concat(tables).sink_parquet(folder / "set_aside.parquet")
        return facts | {key: sum(log.facts[key] for log in logs.values()) for key in ("rows_read", "rows_set_aside")}

    stored = run.store.obtain("raw_logs", facts, build)
    if stored.facts["rows_set_aside"]:
        run.home.publish(stored.folder / "set_aside.parquet")
    else:
        (run.home.reports / "set_aside.parquet").unlink(missing_ok=True)
    fresh = [name for name, log in (parsed | test).items() if log.state == "built"]
    return replace(stored, facts=stored.facts | {"parsed_now": fresh})


def screened_logs(run: Run, raw_logs: Stored) -> Stored:
    ledger, files = Ledger(run.home), raw_logs.facts["files"]
    with run.home.lock("ledger"):
        verdicts = ledger.read()
        new = {name: file for name, file in files.items() if file["reading"] not in verdicts}
        if new:
            _screen(run, ledger, new)
            verdicts = ledger.read()
    verdict = {name: verdicts[file["reading"]] for name, file in files.items()}
    facts = {
        "admitted": {name: file for name, file in files.items() if verdict[name].status != "held"},
        "test_files": raw_logs.facts["test_files"],
        "refused": raw_logs.facts["refused"],
        "held": {name: " ".join(v.reasons) for name, v in verdict.items() if v.status == "held"},
    }
    stored = run.store.obtain("screened_logs", facts, lambda _: facts)
    screened = {name: verdict[name] for name in new}
    tonight = {
        "warnings": [
            f"{name}: {warning}" for name, v in screened.items() if v.status != "held" for warning in v.warnings
        ],
        "screened_now": {name: v.figures for name, v in screened.items() if v.figures},
    }
    return replace(stored, facts=stored.facts | tonight)


def _screen(run: Run, ledger: Ledger, new: dict[str, Facts]) -> None:
    from ..evaluation.screening import screen

    earlier = list(ledger.read().values())
    champion = _champion(run)
    for name, file in new.items():
        rows = pl.scan_parquet(run.store.content("parsed", file["fingerprint"]) / "rows.parquet", glob=False)
        verdict = screen(name, rows, earlier, champion)
        ledger.write(file["reading"], verdict)
        if verdict.status == "held":
            alert(run.home, run.settings, "log_held", f"{name} was held back. {' '.join(verdict.reasons)}")


def _champion(run: Run) -> "Fitted | None":
    from ..registry.versions import DamagedVersionError, Registry

    registry = Registry(run.home)
    try:
        return registry.load(version).predictor if (version := registry.champion()) else None
    except DamagedVersionError:
        return None
