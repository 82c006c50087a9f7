"""The commands and their options. Each hands over at once to the module that does the work."""

import gc
import logging
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from .. import messages
from ..diagnosis.service import REQUESTS
from ..errors import VpdmError
from ..redaction import redact_logs
from .asking import HomeOption, ModelOption, OutOption, VersionOption, command_of
from .terminal import guard_streams

if TYPE_CHECKING:
    from ..pipeline.home import Home
    from ..settings import Settings

app = typer.Typer(
    help="From answer logs to a registered model of what each learner knows.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


class Table(StrEnum):
    leaderboard = "leaderboard"
    proficiency = "proficiency"
    sizes = "sizes"
    words = "words"
    items = "items"
    reviews = "reviews"
    recommendations = "recommendations"
    monitoring = "monitoring"


def _home(given: Path | None) -> "Home":
    from ..migrations.homes import open_home
    from ..pipeline.home import Home

    return open_home(Home.locate(given))


def _home_to_read(given: Path | None) -> "Home":
    from ..migrations.homes import open_to_read
    from ..pipeline.home import Home

    return open_to_read(Home.locate(given))


def _settings(given: Path | None, *outs: str | None) -> "Settings":
    """For a command that needs no home, but whose output may be the first file in one."""
    home = _home_to_read(given)
    if any(Path(out).expanduser().resolve().is_relative_to(home.root) for out in outs if out):
        home.make_root()
    return home.settings()


@app.command()
def demo(home: Annotated[Path, Option("--home", help="The folder for the demo.")] = Path("vpdm-demo")) -> None:
    """Simulate a small cohort and run everything on it."""
    from .demo import run_demo

    raise typer.Exit(run_demo(_home(home)))


@app.command()
def run(
    logs: Annotated[list[Path] | None, Argument(help="Log files, or folders of them, to copy into the inbox.")] = None,
    home: HomeOption = None,
    full: Annotated[bool, Option("--full", help="Fit every model from the seed, and not from last night's.")] = False,
) -> None:
    """Take in logs, and bring the models, the champion and the report up to date."""
    from .running import run_pipeline

    raise typer.Exit(run_pipeline(_home(home), logs or [], full))


@app.command()
def ui(
    home: HomeOption = None,
    port: Annotated[int | None, Option(help="Dagster's port, instead of the one under [ui].")] = None,
    mlflow_port: Annotated[int | None, Option(help="MLflow's port, instead of the one under [ui].")] = None,
) -> None:
    """Start the Dagster UI with its daemon, and the MLflow UI, on loopback."""
    from .ui import serve

    serve(_home(home), port, mlflow_port)


@app.command()
def serve(
    home: HomeOption = None,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    host: Annotated[str, Option(help="Any address but loopback needs a token.")] = "127.0.0.1",
    token: Annotated[str | None, Option(envvar="VPDM_TOKEN", help="That clients must send as a bearer.")] = None,
    poll: Annotated[float, Option(min=0.1, help="Seconds between looks for a new champion.")] = 5,
    version: VersionOption = None,
) -> None:
    """Answer requests over HTTP, from whichever version is the champion."""
    from ..pipeline.home import Home
    from .serving import serve_champion

    serve_champion(Home.locate(home), host, port, token, poll, version)


@app.command()
def cluster(
    home: HomeOption = None,
    workers: Annotated[int, Option(min=0, help="How many Celery workers.")] = 2,
    redis_port: Annotated[int | None, Option(min=1, max=65535, help="By default, a free one.")] = None,
    postgres_port: Annotated[int | None, Option(min=1, max=65535, help="By default, a free one.")] = None,
    mlflow_port: Annotated[int | None, Option(min=1, max=65535, help="Instead of the one under [ui].")] = None,
) -> None:
    """Start Redis, PostgreSQL, an MLflow server and workers on loopback, for this home to use."""
    from .cluster import serve_cluster

    serve_cluster(_home(home), workers, {"redis": redis_port, "postgres": postgres_port, "mlflow": mlflow_port})


@app.command()
def worker(
    home: HomeOption = None,
    queue: Annotated[list[str] | None, Option(help="`gpu` for trainings, `dagster` for the rest. Else both.")] = None,
    name: Annotated[str | None, Option(help="Its name in Dagster's log, before the host's.")] = None,
) -> None:
    """Work on the steps of a cluster's runs, one at a time."""
    from .cluster import run_worker

    run_worker(_home(home), name, queue)


@app.command()
def inspect(log: Path, home: HomeOption = None, out: OutOption = None) -> None:
    """Say how a log is read. --out writes its canonical rows."""
    from .inspecting import inspect_log

    inspect_log(log, _settings(home, out), out, _home(home))


for request in REQUESTS.values():
    app.command(request.name, help=request.summary)(command_of(request))


@app.command()
def export(
    table: Table,
    home: HomeOption = None,
    model: ModelOption = None,
    version: VersionOption = None,
    out: OutOption = None,
    at: Annotated[str | None, Option(help="The time to answer for, such as 2024-05-31T09:30Z.")] = None,
    retention: Annotated[float, Option(help="A word is due when its chance falls to this.")] = 0.9,
    count: Annotated[int | None, Option(min=1, help="The most words for a learner.")] = None,
) -> None:
    """Write a table of the last run. --at and --count are for reviews and recommendations, --retention for reviews."""
    from .tables import export_table

    export_table(_home_to_read(home), table.value, model, version, out, at, retention, count)


@app.command()
def study(
    seeds: Annotated[int, Option(min=1, help="How many times each model is fitted.")] = 3,
    neighbours: Annotated[
        int | None, Option(min=0, help="The most a word has in the sweep of alpha; 0 for no limit.")
    ] = None,
    home: HomeOption = None,
) -> None:
    """Run the VPDM paper's experiments on the home's data. A stopped study resumes."""
    from .study import run_study

    raise typer.Exit(run_study(_home(home), seeds, neighbours))


@app.command()
def simulate(
    out: Annotated[str, Option(help="The log, as .csv, .csv.gz or .parquet.")] = "simulated.csv",
    learners: Annotated[int, Option(min=1)] = 300,
    words: Annotated[int, Option(min=1)] = 600,
    answers: Annotated[int | None, Option(min=1, help="In all. By default, 200 a learner.")] = None,
    days: Annotated[int, Option(min=1)] = 30,
    seed: Annotated[int, Option(min=0)] = 0,
    growth: Annotated[
        list[float] | None, Option(help="The factor by which vocabularies change. Repeat it for groups.")
    ] = None,
    truth: Annotated[str | None, Option(help="The true sizes and skills. By default, beside the log.")] = None,
    home: HomeOption = None,
) -> None:
    """Write a simulated log of any size, with its ground truth."""
    from .demo import write_simulation

    size: dict[str, object] = {
        "learners": learners,
        "words": words,
        "answers": answers or 200 * learners,
        "days": days,
        "seed": seed,
    }
    write_simulation(out, truth, _settings(home, out, truth).language, size | {"growth": growth or 1})


@app.command()
def rollback(home: HomeOption = None) -> None:
    """Make the previous champion the champion."""
    from .upkeep import roll_back

    roll_back(_home(home))


@app.command()
def promote(version: Annotated[int, Argument(help="Its number in MLflow.")], home: HomeOption = None) -> None:
    """Make a version the champion, whatever the gate said."""
    from .upkeep import promote

    promote(_home(home), version)


@app.command()
def logs(
    accept: Annotated[list[str] | None, Option(metavar="NAME", help="Let in a file that a check held back.")] = None,
    remove: Annotated[
        list[str] | None, Option(metavar="NAME", help="Move a file out of the inbox, to removed/.")
    ] = None,
    home: HomeOption = None,
) -> None:
    """List the inbox, accept a file that was held back, or take one out."""
    from .upkeep import manage_logs

    manage_logs(_home(home), accept or [], remove or [])


@app.command()
def forget(
    learners: Annotated[list[str], Argument(metavar="LEARNER...", help="Their ids, as the logs have them.")],
    home: HomeOption = None,
) -> None:
    """Erase learners from the home and the registry for good, and keep later logs from bringing them back."""
    from .forgetting import forget_learners

    forget_learners(_home(home), learners)


def main() -> None:
    gc.set_threshold(50_000)  # the default collects all through the import of Dagster, MLflow and torch
    guard_streams()
    redact_logs()
    messages.progress.addHandler(logging.StreamHandler())
    messages.progress.setLevel(logging.INFO)
    messages.progress.propagate = False
    try:
        app()
    except VpdmError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        print(f"error: {error.strerror or error}" + (f": {error.filename}" if error.filename else ""), file=sys.stderr)
        sys.exit(
            2 if isinstance(error, FileNotFoundError | IsADirectoryError | NotADirectoryError | PermissionError) else 1
        )
    finally:
        gc.freeze()  # spares a last walk over every object at exit
