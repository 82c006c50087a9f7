"""Which files are logs, which travel with one, and what a log's path says of its rows."""

import re
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from ..errors import VpdmError

FILE_NAME = "the file's name"
CLUTTER = {"thumbs.db", "desktop.ini", "__macosx", "_success", "_metadata", "_common_metadata", "_temporary"}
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


def given_logs(path: Path, learner_from_file_name: bool | str) -> list[Path]:
    """Those of a file or folder that the user named, whose layout is checked as a whole."""
    if not (files := log_files(path)):
        raise VpdmError(f"{path} holds no logs. Name a log file, or a folder of them.")
    learners = {learner_in_name(file, learner_from_file_name) for file in files}
    if len(learners - {None}) == 1 and len({file.parent for file in files}) > 1 and not partition_folders(files[0]):
        raise VpdmError(
            f"By `learner_from_file_name`, all of {path} would be one learner's, {min(filter(None, learners))!r}. "
            "If each folder is a learner's, name the folders learner=ID, and remove that setting."
        )
    for file in files if path.is_dir() else ():
        folders = [folder for folder in file.relative_to(path).parts[:-1] if "=" in folder]
        if unread := [folder for folder in folders if folder not in partition_folders(file)]:
            raise VpdmError(
                f"The folder {unread[0]} would not be read as a column of {file.relative_to(path)}, since a plain "
                "folder lies between them. Name that one COLUMN=VALUE too."
            )
    return files


def companions(path: Path) -> list[Path]:
    """The key of a SLAM file: `x.dev.key` for `x.dev`, or `x.key` for `x.txt`, either of them gzipped or not."""
    if _is_key(path):
        return []
    name = path.name.removesuffix(".gz")
    stems = [name, name.removesuffix(".txt")]
    keys = (path.with_name(stem + ending) for stem in stems for ending in (".key", ".key.gz"))
    return [key for key in keys if key.is_file()][:1]


def partition_folders(path: Path) -> list[str]:
    """The folders named COLUMN=VALUE that lie straight above a file, outermost first."""
    parents = (parent.name for parent in path.absolute().parents)
    return [*takewhile(re.compile("[^=]+=").match, parents)][::-1]


def partition_columns(path: Path) -> dict[str, str]:
    pairs = (map(unquote, folder.split("=", 1)) for folder in partition_folders(path))
    return {name: "" if value == "__HIVE_DEFAULT_PARTITION__" else value for name, value in pairs}


def learner_in_name(path: Path, pattern: bool | str) -> str | None:
    """As `learner_from_file_name` has it: the name without its extension, or the pattern's group in that."""
    stem = Path(path.name.encode(errors="replace").decode().removesuffix(".gz")).stem
    if isinstance(pattern, bool):
        return stem if pattern else None
    return found[1] if (found := re.search(pattern, stem)) else None


def path_columns(path: Path, learner_from_file_name: bool | str) -> dict[str, str]:
    """What a file's path says of every row, by header."""
    learner = learner_in_name(path, learner_from_file_name)
    return partition_columns(path) | ({FILE_NAME: learner} if learner else {})


def _is_key(path: Path) -> bool:
    return path.name.endswith((".key", ".key.gz"))


def _is_key_of_a_log(path: Path) -> bool:
    stem = path.name.removesuffix(".gz").removesuffix(".key")
    return _is_key(path) and any((path.parent / (stem + ending)).is_file() for ending in ("", ".gz", ".txt", ".txt.gz"))


def is_clutter(name: str) -> bool:
    return (
        name.startswith((".", "~$", "_started_", "_committed_"))
        or name.lower() in CLUTTER
        or bool(PAPERWORK.fullmatch(name))
    )
