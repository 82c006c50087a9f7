"""Digests of content, by which results are reused and damage is noticed."""

import hashlib
import json
from functools import lru_cache
from pathlib import Path
from typing import Any

import xxhash

from ..models.threads import in_threads

# What a folder gains after it is made: from Python, from MLflow's loader, and from registering a model.
_ADDED_LATER = {"__pycache__", "registered_model_meta", "version.json"}
_LARGE_FILE = 2**24  # bytes, from which a thread pays


def value_digest(value: Any) -> str:
    return xxhash.xxh3_128_hexdigest(json.dumps(value, sort_keys=True).encode())


def content_digest(path: Path) -> str:
    """Of a file's bytes, or of the names and bytes of all that a folder holds."""
    if path.is_dir():
        files = [file for file in path.rglob("*") if file.is_file() and _ADDED_LATER.isdisjoint(file.parts)]
        large = [file for file in files if file.stat().st_size > _LARGE_FILE]
        known = dict(zip(large, in_threads(content_digest, large), strict=True))
        return value_digest(
            {file.relative_to(path).as_posix(): known.get(file) or content_digest(file) for file in files}
        )
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


def cached_digest(path: Path) -> str:
    """Of a user's file or folder, which may be missing: the step that needs it says so.

    The sensor asks twice a minute, so a file is read again only when its size or change time moves.
    """
    try:
        if path.is_dir():
            return value_digest({child.name: cached_digest(child) for child in path.glob("[!.]*")})
        status = path.stat()
        return _file_digest(path, status.st_size, status.st_ctime_ns)
    except OSError:
        return "unreadable"


@lru_cache(maxsize=100_000)
def _file_digest(path: Path, size: int, changed: int) -> str:
    return content_digest(path)
