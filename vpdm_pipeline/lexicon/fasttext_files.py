"""fastText's two formats: the text `.vec` and the binary model."""

import codecs
import gzip
import math
import mmap
import os
import re
import struct
import zlib
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from ..errors import VpdmError

_LONGEST_LINE = 1 << 20
_MAGIC = 793712314


def read_bin(path: Path, words: Sequence[str]) -> np.ndarray:
    """A model composes a vector for any word from its n-grams, unless it has the word with a capital."""
    import fasttext

    if not _is_whole(path):
        raise VpdmError(f"{path} is cut off, or is no fastText model. Download it again, or use the .vec file.")
    try:
        model = fasttext.load_model(str(path))
    except (ValueError, RuntimeError, MemoryError) as error:
        raise VpdmError(
            f"{path} could not be loaded as a fastText model ({error}). Download it again, or use the .vec file."
        ) from None

    def spelling(word: str) -> str:
        return next((each for each in (word, word.capitalize(), word.upper()) if model.get_word_id(each) >= 0), word)

    matrix = np.zeros((len(words), model.get_dimension()), dtype=np.float32)
    for row, word in zip(matrix, words, strict=True):
        row += sum(model.get_word_vector(spelling(part)) for part in word.split())
    return matrix


def _is_whole(path: Path) -> bool:
    """Whether the file is as long as its own tables say. fastText takes a short one without a word, or hangs on it."""
    if not path.stat().st_size:
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:

        def read(form: str) -> tuple[int, ...]:
            return struct.unpack(f"<{form}", content.read(struct.calcsize(f"<{form}")))

        def skip(size: int) -> None:
            content.seek(size, os.SEEK_CUR)

        try:
            magic, *_, entries, _, _, _, pruned = read("14id3i2q")
            if magic != _MAGIC:
                return False
            for _ in range(entries):  # a word and a zero, its count and its kind
                if (end := content.find(b"\0")) < 0:
                    return False
                content.seek(end + 10)
            skip(8 * max(pruned, 0))
            quantised = 1
            for _ in ("input", "output"):
                if not (quantised := read("?")[0] and quantised):
                    skip(4 * math.prod(read("2q")))
                    continue
                has_norms, rows, _, code_bytes = read("?2qi")
                for size in (code_bytes, rows)[: 1 + has_norms]:
                    skip(size)
                    skip(4 * 256 * read("4i")[0])
        except (struct.error, ValueError, OverflowError):
            return False
    return True


def read_vec(path: Path, words: Sequence[str]) -> np.ndarray:
    """Go through the file once, parse only the lines of `words`, and stop as soon as all are found.

    A log's words are in lower case and the file's are not, so a word that it has only with a
    capital, such as a German noun, is found too. A phrase is the sum of its words.
    """
    parts = [re.findall(r"[^\s-]+", word) for word in words]
    missing = {part for word in parts for part in word} | {word for word in words if " " not in word}
    wanted = {spelling.encode(): word for word in sorted(missing) for spelling in (word.capitalize(), word.upper())}
    wanted |= {word.encode(): word for word in missing}
    found: dict[str, np.ndarray] = {}
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            dimension, lines = _after_header(path, iter(partial(file.readline, _LONGEST_LINE), b""))
            for number, line in lines:
                spelling = line[: line.find(b" ")]
                # The lower-case spelling wins; until it turns up, the first of the others stands in.
                if (word := wanted.get(spelling)) in missing and (word not in found or spelling == word.encode()):
                    found[word] = _parse(path, number, line, dimension)
                    if spelling == word.encode():
                        missing.remove(word)
                if not missing:
                    break
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise VpdmError(f"{path} is not a whole gzip file ({error}). Download it again.") from None
    matrix = np.zeros((len(words), dimension), dtype=np.float32)
    for row, word, its_parts in zip(matrix, words, parts, strict=True):
        if word in found:
            row += found[word]
        elif all(part in found for part in its_parts):
            row += sum(found[part] for part in its_parts)
    return matrix


def _after_header(path: Path, lines: Iterator[bytes]) -> tuple[int, Iterator[tuple[int, bytes]]]:
    first = next(lines, b"").removeprefix(codecs.BOM_UTF8)
    if header := re.fullmatch(rb"\s*\d+\s+([1-9]\d{0,3})\s*", first):
        return int(header[1]), enumerate(lines, start=2)
    dimension = max(1, len(first.split()) - 1)
    _parse(path, 1, first, dimension)
    return dimension, enumerate(chain([first], lines), start=1)


def _parse(path: Path, number: int, line: bytes, dimension: int) -> np.ndarray:
    try:
        vector = np.array(line.split()[1:], dtype=np.float32)
        if len(vector) == dimension and np.isfinite(vector).all():
            return vector
    except ValueError:
        pass
    raise VpdmError(
        f"{path}, line {number}, is not a word and its numbers with spaces between, in UTF-8, as in a fastText "
        ".vec file. Download the file again, or set `vectors` to another."
    )
