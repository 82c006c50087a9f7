"""Runs and erasures take turns on a home."""

from collections.abc import Iterator
from contextlib import contextmanager

from filelock import Timeout

from ..messages import progress
from .disk import sweep
from .home import Home


@contextmanager
def turn(home: Home) -> Iterator[None]:
    """Wait until nothing else works on the home, and clear up after whatever was killed."""
    lock = home.lock("run")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        progress.info("Waiting for another run on this home to end")
        lock.acquire()
    try:
        sweep(home)
        close_abandoned_trainings(home)
        yield
        close_abandoned_trainings(home)  # a worker may have died in this turn
    finally:
        lock.release()


def close_abandoned_trainings(home: Home) -> None:
    """End the MLflow runs of trainings that were killed, and so could not."""
    for owner in home.dead_owners("training"):
        from ..registry.tracking import Tracking

        Tracking(home).close_abandoned(owner)
        home.forget_owner(owner)
