"""`fit`: the pipeline's own steps on a data frame, in a scratch folder, with neither Dagster nor MLflow."""

import os
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from .diagnosis.bundle import Bundle, metrics_of
from .diagnosis.service import Vpdm
from .errors import VpdmError
from .messages import progress
from .models.catalog import DIAGNOSER
from .pipeline.execution import obtain, obtain_with_inputs
from .pipeline.graph import STEPS
from .pipeline.home import Home
from .pipeline.run import Run
from .pipeline.step import Context, Step
from .pipeline.steps.logs import raw_logs
from .pipeline.steps.screening import ScreenedLogs, screened_logs
from .pipeline.steps.training import TRAININGS, make_fits
from .pipeline.store import Stored
from .settings import Settings, given_settings

_PATHS = ("corpora", "vectors", "q_matrix", "size_words", "test_logs")


def fit(answers: Any, model: str = DIAGNOSER, **settings: Any) -> Vpdm:
    """Train `model` on a Polars or pandas frame, as a night would. The result's `metrics` are those of the test rows.

    `settings` are the keys of vpdm.toml, with a dict for a section; paths start at the working folder. `test_logs`
    may also be a frame. With `models=["lexical_irt"]`, another `model` can diagnose too.
    """
    with TemporaryDirectory(prefix="vpdm-") as scratch:
        home = Home(Path(scratch).resolve())
        home.create()
        _write(answers, "answers", home.logs / "answers.parquet")
        if hasattr(held_out := settings.get("test_logs"), "columns"):
            settings["test_logs"] = _write(held_out, "test_logs", home.root / "test_logs.parquet")
        try:
            return _fit(Run(home, _settings(model, settings), "fit"), model)
        except VpdmError as error:
            raise VpdmError(_for_a_program(str(error), home)) from None


def _fit(run: Run, model: str) -> Vpdm:
    made: dict[str, Stored[Any]] = {}
    logs = obtain_with_inputs(run, raw_logs, made)
    made[screened_logs.name] = obtain(run, replace(screened_logs, make=_unscreened), {raw_logs.name: logs})
    for name in {model, DIAGNOSER}.intersection(run.settings.models):
        training: Step[Any] = TRAININGS[name]
        if error := obtain_with_inputs(run, replace(training, make=make_fits), made).error:
            raise VpdmError(error)
    for name, stored in made.items():
        findings = (check.judge(stored.facts, run) for check in STEPS[name].checks if stored.usable)
        for warning in filter(None, [stored.error, *(found.text for found in findings if not found.passed)]):
            progress.warning("warning: %s", _for_a_program(warning, run.home))
    diagnoser = made[DIAGNOSER].folder / "final" if DIAGNOSER in made else None
    never_ask, metrics = run.home.never_ask(run.settings), metrics_of(made[model].facts["figures"])
    return Bundle(made[model].folder / "final", diagnoser, never_ask, run.settings.language, metrics).load()


def _unscreened(context: Context) -> ScreenedLogs:
    """There is no champion to screen against."""
    logs = context[raw_logs].facts
    return ScreenedLogs(
        admitted=logs["files"],
        test_files=logs["test_files"],
        refused=logs["refused"],
        held={},
        warnings=[],
        screened_now={},
    )


def _settings(model: str, given: dict[str, Any]) -> Settings:
    def absolute(path: Any) -> Any:
        if isinstance(path, list | tuple):
            return [absolute(each) for each in path]
        return str(Path(path).expanduser().absolute()) if isinstance(path, str | os.PathLike) else path

    paths = [*_PATHS, *["never_ask"] * isinstance(given.get("never_ask"), str | os.PathLike)]
    others = given_settings({"models": given.get("models", [model])}).models
    values = given | {key: absolute(given[key]) for key in paths if key in given}
    return given_settings(values | {"models": [model, *others], "webhook": None})


def _write(frame: Any, argument: str, path: Path) -> Path:
    if isinstance(frame, pl.LazyFrame):
        frame = frame.collect()
    if hasattr(frame, "iloc") and hasattr(frame, "columns"):
        frame = frame.reset_index([name for name in frame.index.names if name is not None and name not in frame])
        if len(twice := frame.columns[frame.columns.duplicated()]):
            raise VpdmError(f"`{argument}` has two columns named {twice[0]}. Drop one.")
        frame = pl.DataFrame({str(name): _from_pandas(cells) for name, cells in frame.items()})
    if not isinstance(frame, pl.DataFrame):
        raise VpdmError(f"`{argument}` must be a Polars or pandas frame, and is a {type(frame).__name__}.")
    frame.write_parquet(path)
    return path


def _from_pandas(cells: Any) -> pl.Series:
    """What is neither a number nor a time is taken as text, as in a file."""
    if hasattr(cells, "sparse"):
        cells = cells.sparse.to_dense()
    if getattr(cells.dtype, "tz", None):
        cells = cells.dt.tz_convert("UTC")
    return pl.Series(pl.from_pandas(cells if cells.dtype.kind in "biufmM" else cells.astype(object).astype("string")))


def _for_a_program(message: str, home: Home) -> str:
    """The steps speak of files and of vpdm.toml."""
    message = message.replace(f" {home.reports / 'set_aside.parquet'} has the file, line and reason of each.", "")
    for folder, name in ((home.logs, "answers"), (home.root, "test_logs")):
        message = message.replace(f"{folder}{os.sep}{name}.parquet", f"`{name}`").replace(
            f"{name}.parquet", f"`{name}`"
        )
    hint = "\n\n`fit` takes the settings of vpdm.toml as keywords, and a [section] as a dict."
    return message.replace(" Paths are relative to the home.", "") + hint * ("vpdm.toml" in message)
