"""`fit`: the pipeline's own steps on a data frame, with neither Dagster nor MLflow."""

import os
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from .diagnosis.bundle import Bundle, metrics_of
from .diagnosis.service import Vpdm
from .errors import VpdmError
from .logs.files import given_logs
from .logs.precedents import Precedents
from .logs.read import parse_log
from .messages import progress
from .models.catalog import DIAGNOSER
from .pipeline.digests import value_digest
from .pipeline.home import Home
from .pipeline.inbox import Inbox, reading_digest
from .pipeline.plans import record_precedents
from .pipeline.run import Run
from .pipeline.runner import Runner
from .pipeline.step import Step
from .pipeline.steps.screening import screened_logs
from .pipeline.steps.training import TRAININGS, make_fits
from .pipeline.store import Facts, Stored
from .settings import Settings, given_settings

_PATHS = ("corpora", "vectors", "catalogue", "q_matrix", "size_words", "test_logs")


def fit(answers: Any, model: str = DIAGNOSER, **settings: Any) -> Vpdm:
    """Train `model` on a Polars or pandas frame, as a night would. The result's `metrics` are those of the test rows.

    `settings` are the keys of vpdm.toml, with a dict for a section; paths start at the working folder. `test_logs`
    and `catalogue` may also be frames. With `models=["lexical_irt"]`, another `model` can diagnose too.
    """
    held_out = settings.pop("test_logs") if hasattr(settings.get("test_logs"), "columns") else None
    with TemporaryDirectory(prefix="vpdm-") as folder:
        scratch = Path(folder).resolve()
        if hasattr(settings.get("catalogue"), "columns"):
            settings["catalogue"] = _write(settings["catalogue"], "catalogue", scratch)
        run = Run(Home(scratch), _settings(model, settings), "fit")
        logs = {"`answers`": _write(answers, "answers", scratch)}
        test_logs = {} if held_out is None else {"`test_logs`": _write(held_out, "test_logs", scratch)}
        try:
            return _train(Runner(run, _rows(run, logs, test_logs or _test_files(run))), model)
        except VpdmError as error:
            error.add_note("`fit` takes the settings of vpdm.toml as keywords, and a [section] as a dict.")
            raise


def _train(runner: Runner, model: str) -> Vpdm:
    run, finals = runner.run, {}
    for name in {model, DIAGNOSER}.intersection(run.settings.models):
        training: Step[Any] = TRAININGS[name]
        stored = runner.obtain(replace(training, make=make_fits))  # with no record in MLflow
        if stored.error:
            raise VpdmError(stored.error)
        finals[name] = stored.folder / "final"
    for warning in [*runner.warnings, *(stored.error for stored in runner.results.values() if stored.error)]:
        progress.warning("warning: %s", warning)
    never_ask, metrics = run.home.never_ask(run.settings), metrics_of(runner.results[model].facts["figures"])
    language, timezone = run.settings.language, run.settings.logs.timezone
    return Bundle(finals[model], finals.get(DIAGNOSER), never_ask, language, metrics, timezone).load()


def _rows(run: Run, logs: dict[str, Path], test_logs: dict[str, Path]) -> Stored[Any]:
    """The parsed logs, as the result of screening. There is no champion to screen them against."""
    admitted, test = ({name: _parse(run, name, path) for name, path in some.items()} for some in (logs, test_logs))
    if {log["text"] for log in admitted.values()} & {log["text"] for log in test.values()}:
        raise VpdmError("`test_logs` is the same as `answers`, which leaves nothing to train on. Give other rows.")
    return Stored(screened_logs.name, "built", {"admitted": admitted, "test_files": test})


def _parse(run: Run, name: str, path: Path) -> Facts:
    def build(folder: Path) -> Facts:
        log = (read := parse_log(path, folder, Inbox(run.home, run.settings).rules(), known_as=name)).summary
        record_precedents(run.home, reading_digest(run.settings), read.after(Precedents()))
        set_aside = [f"{log.rows_set_aside:,} of {log.rows_read:,} rows were set aside."] if log.rows_set_aside else []
        for warning in [*set_aside, *log.warnings]:
            progress.warning("warning: %s: %s", name, warning)
        return {"text": log.digest}

    stored = run.store.obtain("parsed", value_digest(name), build)
    return {**stored.facts, "fingerprint": stored.fingerprint, "digest": stored.digest}


def _test_files(run: Run) -> dict[str, Path]:
    named = (run.home.file("test_logs", name) for name in run.settings.test_logs)
    return {str(path): path for each in named for path in given_logs(each, run.settings.logs.learner_from_file_name)}


def _settings(model: str, given: dict[str, Any]) -> Settings:
    def absolute(path: Any) -> Any:
        if isinstance(path, list | tuple):
            return [absolute(each) for each in path]
        return str(Path(path).expanduser().absolute()) if isinstance(path, str | os.PathLike) else path

    paths = [*_PATHS, *["never_ask"] * isinstance(given.get("never_ask"), str | os.PathLike)]
    others = given_settings({"models": given.get("models", [model])}).models
    values = given | {key: absolute(given[key]) for key in paths if key in given}
    return given_settings(values | {"models": [model, *others], "webhook": None})


def _write(frame: Any, argument: str, folder: Path) -> Path:
    if isinstance(frame, pl.LazyFrame):
        frame = frame.collect()
    if hasattr(frame, "iloc") and hasattr(frame, "columns"):
        frame = frame.reset_index([name for name in frame.index.names if name is not None and name not in frame])
        if len(twice := frame.columns[frame.columns.duplicated()]):
            raise VpdmError(f"`{argument}` has two columns named {twice[0]}. Drop one.")
        frame = pl.DataFrame({str(name): _from_pandas(cells) for name, cells in frame.items()})
    if not isinstance(frame, pl.DataFrame):
        raise VpdmError(f"`{argument}` must be a Polars or pandas frame, and is a {type(frame).__name__}.")
    frame.write_parquet(path := folder / f"{argument}.parquet")
    return path


def _from_pandas(cells: Any) -> pl.Series:
    """What is neither a number nor a time is taken as text, as in a file."""
    if hasattr(cells, "sparse"):
        cells = cells.sparse.to_dense()
    if getattr(cells.dtype, "tz", None):
        cells = cells.dt.tz_convert("UTC")
    return pl.Series(pl.from_pandas(cells if cells.dtype.kind in "biufmM" else cells.astype(object).astype("string")))
