"""What Dagster has no public interface for: a literal path to its settings, its SQLite engines, and its web server."""

import glob
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import sqlalchemy as sa
from dagster._core.instance import config
from dagster._core.storage.event_log.sqlite import sqlite_event_log
from dagster._core.storage.runs.sqlite import sqlite_run_storage
from dagster_shared.yaml_utils import load_yaml_from_globs

CHECKPOINT_SECONDS = 0.3


def read_settings_by_literal_path() -> None:
    """Dagster takes the path of dagster.yaml for a pattern, and so goes without it where that has square brackets."""
    config.load_yaml_from_globs = lambda path: load_yaml_from_globs(glob.escape(path))  # type: ignore[assignment, misc]


@contextmanager
def reusing_sqlite_engines() -> Iterator[None]:
    """Dagster makes an engine for each query, and so compiles its SQL and checkpoints its database anew each time.

    The UI follows a run by the changes to its log's main file, so that is checkpointed a few times a second.
    """
    engines, is_over = dict[str, sa.Engine](), threading.Event()

    def engine(url: str, **options: Any) -> sa.Engine:
        if url not in engines:
            made = sa.create_engine(url, **options | {"poolclass": sa.QueuePool})
            sa.event.listen(made, "connect", lambda connection, _: connection.execute("PRAGMA synchronous = NORMAL"))
            made.dispose = lambda close=True: None  # type: ignore[method-assign]
            engines[url] = made
        return engines[url]

    def checkpoint() -> None:
        while not is_over.wait(CHECKPOINT_SECONDS):
            for url in [url for url in [*engines] if not url.endswith(("/index.db", "/runs.db"))]:
                with suppress(sa.exc.DatabaseError), engines[url].connect() as connection:
                    connection.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)")

    sqlite_event_log.create_engine = sqlite_run_storage.create_engine = engine  # type: ignore[assignment]
    (checkpoints := threading.Thread(target=checkpoint, daemon=True)).start()
    try:
        yield
    finally:
        is_over.set()
        checkpoints.join()
        sqlite_event_log.create_engine = sqlite_run_storage.create_engine = sa.create_engine
        for each in engines.values():
            sa.Engine.dispose(each)


def run_dev(arguments: Sequence[str], webserver: Sequence[str]) -> None:
    """`dagster dev`, with `python -m WEBSERVER...` in place of `python -m dagster_webserver`."""
    from dagster._cli import dev

    start = dev.open_ipc_subprocess

    def start_ours(parts: Sequence[str], **options: Any) -> Any:
        return start([*parts[:2], *webserver, *parts[3:]] if parts[2] == "dagster_webserver" else parts, **options)

    dev.open_ipc_subprocess = start_ours
    dev.dev_command(arguments)


def run_webserver(arguments: Sequence[str], wrap: Callable[[Any], Any]) -> None:
    """`dagster-webserver`, with its ASGI application inside `wrap`."""
    from dagster_webserver import cli

    create = cli.create_app_from_workspace_process_context
    cli.create_app_from_workspace_process_context = lambda *given, **named: wrap(create(*given, **named))
    cli.cli(arguments, auto_envvar_prefix="DAGSTER_WEBSERVER")
