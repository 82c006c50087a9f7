"""From format 2, of commit ff78b0e. Later commits added to it under the same stamp, so a field may be there already."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import polars as pl

from ..cleaning import clean_words
from ..models.catalog import DIAGNOSER
from ..pipeline.home import Home
from ..pipeline.inbox import reading_digest
from ..pipeline.store import Facts
from ..storage import replacing, scan_parquet
from .files import arrays_of, editing
from .migration import Migration
from .refitting import refit, refit_memory


class FromFormat2(Migration):
    def home(self, home: Home) -> None:
        for receipt in home.sources.glob("*/hashes/[!.]*"):
            with suppress(pl.exceptions.PolarsError):  # a damaged file is left to its reader
                _add_keys(receipt)
        if (runs := home.root / "dagster" / "history" / "runs.db").exists():
            with suppress(sqlite3.DatabaseError):
                _hide_run_tags(runs)

    def result(self, pointer: Facts) -> None:
        for role in ("files", "admitted", "test_files") if pointer["asset"] in ("raw_logs", "screened_logs") else ():
            for file in pointer["facts"].get(role, {}).values():
                self.parsed_log(file)

    def parsed_log(self, summary: Facts) -> None:
        summary.update({"source": "", "batch": "", "rows_edited": 0, "edited_among": 0} | summary)

    def fit(self, folder: Path) -> None:
        """A `lexical_irt` from format 1 has no memory, or, if it was saved again, terms of practice in its place."""
        with editing(folder / "vocabulary.json") as vocabulary:
            vocabulary["words"] = _respelt(vocabulary["words"])
        with editing(folder / "model.json") as about:
            about.setdefault("unanswered", 0)
        if about["name"] != DIAGNOSER or "memory.law" in about["config"]:
            return
        if "memory.timed" not in about["config"] or "memory.blend" in arrays_of(folder / "model.safetensors"):
            refit(folder)
            return
        with editing(folder / "model.json") as about:
            for name in [name for name in about["config"] if name.startswith("widths.")]:
                renamed = name.replace("widths.", "variances.").replace("sitting", "session")
                about["config"][renamed] = about["config"].pop(name)
        refit_memory(folder)

    def bundle(self, folder: Path) -> None:
        with editing(folder / "settings.json") as settings:
            settings["never_ask"] = _respelt(settings["never_ask"])

    def gate(self, folder: Path, bundle: Path, home: Home) -> None:
        """It did not say by which settings its logs were read. They are taken to be the home's."""
        with editing(folder / "origin.json") as origin:
            for name in ("accepted", "data_settings", "model_settings"):
                origin.pop(name, None)
            origin.setdefault("reading", reading_digest(home.settings()))


def _respelt(words: list[str]) -> list[str]:
    """It kept markup and curly apostrophes. Of several spellings of a word, one takes the name that requests use."""
    taken, respelt = {"", *words}, []
    for word, clean in zip(words, clean_words(pl.Series(words, dtype=pl.String)), strict=True):
        respelt.append(word if clean in taken else clean)
        taken.add(clean)
    return respelt


def _add_keys(receipt: Path) -> None:
    """Empty ones. The next fetch settles the source's key, and fills them in."""
    if "key" not in (rows := scan_parquet(receipt)).collect_schema():
        with replacing(receipt) as draft:
            rows = rows.with_columns(key=pl.lit(None, pl.UInt64), is_edit=pl.lit(False))
            rows.collect().write_parquet(draft, metadata={"key": "", "among": "0"})


def _hide_run_tags(runs: Path) -> None:
    """By these, the next run knows one that was killed, and frees its slots."""
    with closing(sqlite3.connect(runs, timeout=60)) as database, database:
        database.execute("UPDATE run_tags SET key = '.dagster/' || key WHERE key LIKE '.vpdm/%'")
        database.execute("""UPDATE runs SET run_body = replace(run_body, '".vpdm/', '".dagster/.vpdm/')""")
