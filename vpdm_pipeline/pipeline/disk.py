"""A disk that fills up, and the drafts that a killed process leaves on it."""

import errno
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import Timeout

from .home import Home

_REMEDY = "Free some space and run again. The champion and every finished result are kept."
# Polars, safetensors, SQLite and MLflow each raise an error of their own, which keeps only the system's words.
# Dagster keeps only ours, and a failed step's draft is deleted, so there may be room again by then.
_SIGNS = ("No space left on device", "Disk quota exceeded", "database or disk is full", _REMEDY)
_NEARLY_NOTHING = 256 * 1024
DRAFTS = f".{'[0-9a-f]' * 32}.tmp*"
_LONGEST_FETCH = 3600


class DiskFullError(OSError):
    def __init__(self, home: Home) -> None:
        super().__init__(errno.ENOSPC, f"The disk of {home.root} is full. {_REMEDY}")


def is_full(home: Home, error: BaseException | None = None) -> bool:
    """Whether the disk has no room now, or had none when `error` was raised."""
    while error:
        if isinstance(error, DiskFullError) or any(sign in str(error) for sign in _SIGNS):
            return True
        error = error.__cause__ or error.__context__
    return home.root.exists() and shutil.disk_usage(home.root).free < _NEARLY_NOTHING


@contextmanager
def translate_disk_full(home: Home) -> Iterator[None]:
    """Name a full disk as the cause, so that it is never taken for a fault of a log or of a model."""
    try:
        yield
    except Exception as error:
        if is_full(home, error):
            raise DiskFullError(home) from error
        raise


def sweep(home: Home) -> None:
    """Delete what killed processes left half written. The caller holds the run lock, so only commands still write."""
    with ExitStack() as locks:
        for name in ("inbox", "parsed", "ledger", "dagster", "mlflow"):
            locks.enter_context(home.lock(name))
        folders = ["", "dagster/", "mlflow/", "reports/**/", "logs/**/", "sources/**/", "store/*/", "store/runs/*/"]
        folders += ["removed/**/", "originals/**/", "monitoring/**/"]  # where an erasure writes too
        for draft in [path for folder in folders for path in home.root.glob(folder + DRAFTS)]:
            draft.unlink(missing_ok=True)
    for draft in home.store.glob("*/draft"):
        with suppress(Timeout), home.lock(draft.parent.name).acquire(timeout=0):  # a cluster's worker may be at it
            shutil.rmtree(draft, ignore_errors=True)
    for fetched in home.root.glob(".fetched-*"):
        if _age(fetched) > _LONGEST_FETCH:
            shutil.rmtree(fetched, ignore_errors=True)


def _age(path: Path) -> float:
    try:
        return time.time() - path.stat().st_mtime
    except FileNotFoundError:
        return 0
