"""Which files are logs, and which travel with one."""

import re
from pathlib import Path

from ..errors import VpdmError

CLUTTER = {"thumbs.db", "desktop.ini", "__macosx", "_success"}
PAPERWORK = re.compile(r"(readme|licen[cs]e|notice)(\.(md|txt|rst))?", re.IGNORECASE)


def log_files(path: Path) -> list[Path]:
    """The file itself, or every log below a folder. A file of an unknown kind is listed, to be refused by name."""
    if not path.exists():
        raise VpdmError(f"{path} does not exist. Give the path of a log, or of a folder of logs.")
    if not path.is_dir():
        return [] if _is_key_of_a_log(path) else [path]
    return sorted(
        file
        for file in path.rglob("*")
        if file.is_file() and not any(map(is_clutter, file.relative_to(path).parts)) and not _is_key_of_a_log(file)
    )


def companions(path: Path) -> list[Path]:
    """The key of a SLAM file: `x.dev.key` for `x.dev`, or `x.key` for `x.txt`, either of them gzipped or not."""
    if _is_key(path):
        return []
    name = path.name.removesuffix(".gz")
    stems = [name, name.removesuffix(".txt")]
    keys = (path.with_name(stem + ending) for stem in stems for ending in (".key", ".key.gz"))
    return [key for key in keys if key.is_file()][:1]


def _is_key(path: Path) -> bool:
    return path.name.endswith((".key", ".key.gz"))


def _is_key_of_a_log(path: Path) -> bool:
    stem = path.name.removesuffix(".gz").removesuffix(".key")
    return _is_key(path) and any((path.parent / (stem + ending)).is_file() for ending in ("", ".gz", ".txt", ".txt.gz"))


def is_clutter(name: str) -> bool:
    return name.startswith((".", "~$")) or name.lower() in CLUTTER or bool(PAPERWORK.fullmatch(name))
