"""The formats of stored things: JSON and safetensors with a format version, written whole or not at all."""

import json
import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from .errors import VpdmError

if TYPE_CHECKING:
    import polars as pl

FORMAT_VERSION = 3  # only this one is read; migrations/ has the steps to it
STAMP = "format_version"


class UnreadableFileError(VpdmError, ValueError):
    """A stored file is damaged, or of an older format. A newer one raises a plain `VpdmError`, so is never replaced."""


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary name that becomes `path` once the block has ended well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp{''.join(path.suffixes[-2:])}")
    try:
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    with replacing(path) as draft:
        with suppress(FileNotFoundError):  # a file that holds a password stays private
            draft.touch(path.stat().st_mode & 0o666 | 0o600)
        text = json.dumps({STAMP: FORMAT_VERSION, **content}, ensure_ascii=False, indent=1)
        draft.write_text(text, encoding="utf-8")


def read_json(path: Path) -> dict[str, Any]:
    format_, content = read_stamped(path)
    _require_current(path, format_)
    return content


def read_stamped(path: Path) -> tuple[int, dict[str, Any]]:
    """A JSON file's format, and the rest of it."""
    try:
        content: dict[str, Any] = json.loads(path.read_text(encoding="utf-8"))
        return int(content.pop(STAMP)), content
    except (ValueError, KeyError, TypeError, AttributeError):
        raise UnreadableFileError(_damaged(path)) from None


@contextmanager
def reading_record(path: Path, if_deleted: str) -> Iterator[dict[str, Any]]:
    """For what no run can make again. A field that the block cannot take is an error, and never an empty record."""
    try:
        yield read_json(path)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        cause = str(error) if isinstance(error, UnreadableFileError) else _damaged(path)
        raise UnreadableFileError(f"{cause} If you delete it instead, {if_deleted}.") from None


def refuse_newer(path: Path, format_: int) -> None:
    if format_ > FORMAT_VERSION:
        raise VpdmError(f"{path} has format {format_}, and this vpdm reads up to {FORMAT_VERSION}. Upgrade vpdm.")


def _require_current(path: Path, format_: int) -> None:
    refuse_newer(path, format_)
    if format_ < FORMAT_VERSION:
        raise UnreadableFileError(
            f"{path} has the older format {format_}. Stop any older vpdm that uses the home, and delete the home's "
            "format.json to have it migrated again."
        )


def _damaged(path: Path) -> str:
    return f"{path} is damaged. Restore it from a backup."


def scan_parquet(path: Path) -> "pl.LazyFrame":
    """By its literal name: a home's path may hold `[` or `=`."""
    import polars as pl

    return pl.scan_parquet(path, glob=False, hive_partitioning=False)


def write_arrays(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    from safetensors.numpy import save_file

    with replacing(path) as draft:
        contiguous = {name: np.require(array, requirements="C") for name, array in arrays.items()}
        draft.touch()
        by_umask = draft.stat().st_mode
        save_file(contiguous, draft, metadata={STAMP: str(FORMAT_VERSION)})
        draft.chmod(by_umask)  # safetensors puts a private file of its own in the draft's place


def read_arrays(path: Path, mapped: bool = False) -> dict[str, np.ndarray]:
    """`mapped` ones are read only where they are used, so the file must not change while they are alive.

    safetensors checks the file. Its own reading for NumPy maps nothing, and copies at a third of the speed.
    """
    from safetensors import safe_open

    with safe_open(path, "numpy") as file:
        _require_current(path, int(file.metadata()[STAMP]))
        layout = [(name, (part := file.get_slice(name)).get_dtype(), part.get_shape()) for name in file.offset_keys()]
    content, arrays = np.asarray(np.memmap(path, mode="c")), {}
    start = 8 + int(content[:8].view("<u8")[0])
    for name, code, shape in layout:  # a code is such as F32, U8 or BOOL
        kind = np.dtype(bool if code == "BOOL" else f"<{code[0].lower()}{int(code[1:]) // 8}")
        array = np.ndarray(shape, kind, content, start)
        arrays[name], start = array if mapped else array.copy(), start + array.nbytes
    return arrays
