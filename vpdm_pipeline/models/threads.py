"""Sharing the cores among parts of one computation. NumPy and torch let go of the interpreter's lock as they work.

A result never depends on how many threads there are.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

MOST_THREADS = 4

A = TypeVar("A")
B = TypeVar("B")


def pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_THREADS))


def in_threads(work: Callable[[A], B], parts: Sequence[A]) -> Iterator[B]:
    """In order."""
    if len(parts) < 2:
        yield from map(work, parts)
        return
    with pool() as threads:
        yield from threads.map(work, parts)
