"""The store. What was made from answers is deleted, and the next run makes it again; but see parents.py."""

import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import polars as pl

from ..logs.schema import SCHEMA
from ..models.catalog import MODELS
from ..pipeline.digests import value_digest
from ..pipeline.home import Home
from ..pipeline.inbox import Inbox, LogFile, last_admitted, parsed_folder, parsed_rows
from ..pipeline.store import Store
from ..storage import read_json, scan_parquet, write_json
from .mentions import Mentions
from .parents import keep_parents
from .rewriting import Rewrite

_WITHOUT_ANSWERS = ("frequency_ranks",)
# The next run asks these what it has said and trained on before.
_CONSULTED = ("raw_logs", "screened_logs", "responses", "filtered_responses", "report")


def stored_answers(home: Home, learners: set[str]) -> pl.DataFrame:
    """Theirs in every parsed log, also one that lies outside the home or is gone."""
    tables = [SCHEMA.to_frame()]
    for rows in home.store.glob("parsed/*/content/rows.parquet"):
        with suppress(pl.exceptions.PolarsError, OSError):
            tables.append(scan_parquet(rows).filter(_among(learners)).select(SCHEMA.names()).collect())
    return pl.concat(tables)


def others_in(home: Home, file: LogFile, learners: set[str]) -> pl.LazyFrame:
    return parsed_rows(home, file).filter(~_among(learners))


def clear_store(home: Home, learners: set[str], rewrites: Mapping[str, Rewrite], mentions: Mentions) -> None:
    """`rewrites` are by content."""
    store, inbox, admitted = Store(home), Inbox(home, home.settings()), {}
    present = set(inbox.readings().values())
    for name, file in last_admitted(home).items():
        if done := rewrites.get(file["content"]):
            if not done.draft:
                continue
            name = (home.root / done.name).relative_to(home.logs).as_posix() if done.path == home.logs / name else name
            file = file | {"content": done.new_content, "reading": inbox.reading(done.draft, done.new_content)}
        if not done and file["reading"] in present:
            admitted[name] = file
        elif (rest := _answers_alone(home, file, learners))["rows_kept"]:
            admitted[name] = rest
    shutil.rmtree(home.store / "runs", ignore_errors=True)
    for asset in _CONSULTED:
        if (last := store.latest(asset)) is None:
            (home.store / asset / "latest.json").unlink(missing_ok=True)
            continue
        facts = last.facts | ({"admitted": admitted} if "admitted" in last.facts else {})
        store.record(replace(last, facts=mentions.in_value(facts)), "erasure")
    spared = {file["fingerprint"] for file in admitted.values()} | keep_parents(store, learners)
    for folder in home.store.glob("*/"):
        if folder.name in ("split", *MODELS):
            for pointer in (path for path in folder.iterdir() if path.is_file()):
                pointer.unlink()
        if folder.name in ("parsed", "split", *MODELS, *_CONSULTED):
            for entry in (entry for entry in folder.glob("*/") if entry.name not in spared):
                shutil.rmtree(entry)
        elif folder.name not in (*_WITHOUT_ANSWERS, "erasure"):
            shutil.rmtree(folder)


def _answers_alone(home: Home, file: LogFile, learners: set[str]) -> LogFile:
    """A parsed log with the others' answers, and without its rows that were set aside or its warnings."""
    store, others = Store(home), others_in(home, file, learners)

    def build(folder: Path) -> dict[str, Any]:
        old = parsed_folder(home, file)
        shutil.copytree(old, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("rows.*", "set_aside.*"))
        others.sink_parquet(folder / "rows.parquet", compression="lz4")
        kept, timed = others.select(pl.len(), pl.count("timestamp")).collect().row(0)
        counts = {"rows_read": kept, "rows_kept": kept, "rows_set_aside": 0, "warnings": []}
        write_json(folder / "log.json", read_json(old / "log.json") | counts | {"rows_timed": timed})
        return counts

    stored = store.obtain("parsed", value_digest([file["fingerprint"]]), build)
    return cast(LogFile, {**file, **stored.facts, "fingerprint": stored.fingerprint, "digest": stored.digest})


def _among(learners: set[str]) -> pl.Expr:
    return pl.col("learner").is_in([*learners])
