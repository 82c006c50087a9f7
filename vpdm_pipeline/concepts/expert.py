"""An expert's Q-matrix: `word`, then one 0/1 column for each concept."""

import re
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from ..errors import VpdmError
from ..logs.schema import canonical_word
from ..logs.tables import read_cells
from .builders import q_from_names
from .qmatrix import QMatrix

_WORD_COLUMNS = ("word", "words", "item", "itemid", "token", "lemma", "headword")
_NEEDED = re.compile(r"1([.,]0+)?|true|yes|y|x|✓", re.IGNORECASE)
_NOT_NEEDED = re.compile(r"0([.,]0+)?|false|no|n|-|", re.IGNORECASE)
_LAYOUT = "A Q-matrix has a header with `word` and the concepts' names, then a row of 0s and 1s for each word."


def expert_q(path: Path, words: Sequence[str]) -> QMatrix:
    """The file's rows for `words`, in their order. A concept that none of them needs is left out."""
    if not path.is_file():
        raise VpdmError(f"`q_matrix` names {path}, which is not a file. Correct the path, or remove the setting.")
    concepts, needs = _read(path)
    if missing := [word for word in words if not needs.get(word)]:
        raise VpdmError(
            f"{path} gives no concept for {len(missing):,} of the log's words: {', '.join(map(repr, missing[:5]))}"
            f"{', ...' if len(missing) > 5 else ''}. Give each a row with at least one 1."
        )
    rows = [needs[word] for word in words]
    used = {concept for row in rows for concept in row}
    return q_from_names("word", [concept for concept in concepts if concept in used], rows)


def _read(path: Path) -> tuple[list[str], dict[str, list[str]]]:
    cells = read_cells(path)
    lines, grid = cells["line"].to_list(), cells.drop("line").fill_null("")
    top, word_column = _find_header(path, grid.rows())
    header, *rows = grid.rows()[top:]
    columns = {at: name for at, name in enumerate(header) if name and at != word_column}
    concepts = list(columns.values())
    if twice := [name for name in concepts if concepts.count(name) > 1]:
        raise VpdmError(f"{path} has two columns for the concept {twice[0]!r}. Rename or remove one.")
    needs: dict[str, list[str]] = {}
    words = grid.select(canonical_word(pl.nth(word_column))).to_series()[top + 1 :]
    for line, word, row in zip(lines[top + 1 :], words, rows, strict=True):
        if row == header or not word:
            continue
        if any(row[at] and not header[at] for at in range(word_column + 1, len(row))):
            raise VpdmError(f"{path}, line {line}, has a value in a column without a name. {_LAYOUT}")
        for at, name in columns.items():
            if not (_NEEDED.fullmatch(row[at]) or _NOT_NEEDED.fullmatch(row[at])):
                raise VpdmError(f"{path}, line {line}, has {row[at]!r} under {name!r}. {_LAYOUT}")
        needed = [name for at, name in columns.items() if _NEEDED.fullmatch(row[at])]
        if needs.setdefault(word, needed) != needed:
            raise VpdmError(f"{path}, line {line}, gives {word!r} other concepts than an earlier line. Keep one row.")
    return concepts, needs


def _find_header(path: Path, rows: list[tuple[str, ...]]) -> tuple[int, int]:
    """The header's row, below any title, and the column of words."""
    for top, row in enumerate(rows):
        names = [re.sub(r"[\W_]", "", cell.casefold()) for cell in row]
        if any(name and not _NEEDED.fullmatch(name) and name != "0" for name in names[1:]) and sum(map(bool, row)) > 1:
            for name in _WORD_COLUMNS:
                if name in names:
                    return top, names.index(name)
    raise VpdmError(f"{path} has no `word` column with concepts beside it. {_LAYOUT}")
