"""The code and the libraries that decide a result, and the sets of them that several steps share.

tests/pipeline/test_declarations.py runs every step, and names whatever one uses and does not declare.
To declare too much costs little: a step that is redone and gives the same result redoes nothing after it.
"""

from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from pathlib import Path

from .digests import content_digest, value_digest

PACKAGE = Path(__file__).parents[1]


class Code:
    """`paths` are files, folders or patterns below `vpdm_pipeline`. `libraries` go by the names that pip knows."""

    def __init__(self, *paths: str, libraries: Iterable[str] = ()) -> None:
        self.paths, self.libraries = sorted(set(paths)), sorted(set(libraries))

    def __add__(self, other: "Code") -> "Code":
        return Code(*self.paths, *other.paths, libraries=self.libraries + other.libraries)

    def file_digests(self) -> dict[str, str]:
        return {name: digest for path in self.paths for name, digest in _digests_at(path).items()}

    def library_versions(self) -> dict[str, str]:
        return {name: _library_version(name) for name in self.libraries}

    @property
    def version(self) -> str:
        return value_digest([self.file_digests(), self.library_versions()])[:12]


EVERY_STEP = Code("storage.py", libraries=("numpy", "polars", "safetensors", "scipy"))
# Opens a small file of the user's, such as a word list.
TABLES = Code(
    *("logs/cells.py", "logs/grid.py", "logs/limits.py", "logs/source.py", "logs/tables.py"),
    *("cleaning.py", "logs/formats/delimited.py", "logs/formats/workbook.py"),
    libraries=("chardet", "fastexcel"),
)
READER = TABLES + Code("logs/", "pipeline/inbox.py", "pipeline/plans.py", libraries=("pyarrow", "pydantic"))
DATASET = Code("dataset/", "logs/cells.py", "logs/schema.py", "logs/writing.py", "models/protocol.py")
LEXICON = Code(
    "lexicon/",
    "cleaning.py",
    "logs/cells.py",
    libraries=("langcodes", "msgpack", "sentencepiece", "simplemma", "wordfreq"),
)
# What all models share, without the folder of any one.
FITTING = DATASET + Code("concepts/qmatrix.py", "fitting/", "models/*.py", "models/training/", libraries=("torch",))
ANY_MODEL = FITTING + LEXICON + Code("models/")
JUDGING = ANY_MODEL + Code("evaluation/", "promotion/", "logs/files.py", "pipeline/inbox.py", "pipeline/removed.py")


@cache
def package_version() -> str:
    """Of all of vpdm's source."""
    return content_digest(PACKAGE)[:12]


@cache
def _digests_at(path: str) -> dict[str, str]:
    """Read once, since a process goes on with the code that it has loaded."""
    found = PACKAGE.glob(f"{path}**/[!.]*" if path.endswith("/") else path)
    if not (files := [file for file in found if file.is_file() and file.parent.name != "__pycache__"]):
        raise FileNotFoundError(f"A step's `code` names {path}, which matches no file in {PACKAGE}.")
    return {file.relative_to(PACKAGE).as_posix(): content_digest(file) for file in files}


@cache
def _library_version(name: str) -> str:
    """Without the build, as in 2.13.0+cpu, in which a cluster's machines may differ."""
    return version(name).partition("+")[0]
