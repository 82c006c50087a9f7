"""Digests of content, by which results are reused and damage is noticed."""

import hashlib
import json
from functools import cache
from pathlib import Path
from typing import Any

import xxhash

# What a folder gains after it is made: from Python, from MLflow's loader, and from registering a model.
_ADDED_LATER = {"__pycache__", "registered_model_meta", "version.json"}


def value_digest(value: Any) -> str:
    return xxhash.xxh3_128_hexdigest(json.dumps(value, sort_keys=True).encode())


def content_digest(path: Path) -> str:
    """Of a file's bytes, or of the names and bytes of all that a folder holds."""
    if path.is_dir():
        files = (file for file in path.rglob("*") if file.is_file() and _ADDED_LATER.isdisjoint(file.parts))
        return value_digest({file.relative_to(path).as_posix(): content_digest(file) for file in files})
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


@cache
def code_version() -> str:
    """Of the library's own source, so that no result outlives the code that made it."""
    return content_digest(Path(__file__).parents[1])[:12]
