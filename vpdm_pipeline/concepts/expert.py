"""An expert's Q-matrix: `word`, then one 0/1 column for each concept."""

import re
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from ..cleaning import clean_words
from ..errors import VpdmError
from ..logs.tables import read_cells
from .builders import q_from_names
from .qmatrix import QMatrix

_WORD_COLUMNS = ("word", "words", "item", "itemid", "token", "lemma", "headword")
_NEEDED = re.compile(r"1([.,]0+)?(e\+0+)?|true|yes|y|x|✓", re.IGNORECASE)
_NOT_NEEDED = re.compile(r"0([.,]0+)?(e\+0+)?|false|no|n|-|", re.IGNORECASE)
_LAYOUT = "A Q-matrix has a header with `word` and the concepts' names, then a row of 0s and 1s for each word."


def expert_q(path: Path, words: Sequence[str], language: str = "") -> QMatrix:
    """The file's rows for `words`, in their order. A concept that none of them needs is left out."""
    if not path.is_file():
        raise VpdmError(f"`q_matrix` names {path}, which is not a file. Correct the path, or remove the setting.")
    concepts, needs = _read(path, set(words), language)
    if missing := [word for word in words if not needs.get(word)]:
        raise VpdmError(
            f"{path} gives no concept for {len(missing):,} of the log's words: {', '.join(map(repr, missing[:5]))}"
            f"{', ...' if len(missing) > 5 else ''}. Give each a row with at least one 1."
        )
    rows = [needs[word] for word in words]
    used = {concept for row in rows for concept in row}
    return q_from_names("word", [concept for concept in concepts if concept in used], rows)


def _read(path: Path, wanted: set[str], language: str) -> tuple[list[str], dict[str, list[str]]]:
    cells = read_cells(path)
    lines, grid = cells["line"].to_list(), cells.drop("line").fill_null("")
    top, word_column = _find_header(path, grid.rows())
    header, body = grid.row(top), grid[top + 1 :]
    words = clean_words(body.to_series(word_column), language)
    numbered = zip(lines[top + 1 :], words, body.select(pl.all().str.normalize("NFKC")).rows(), strict=True)
    rows = [(line, word, row) for line, word, row in numbered if word in wanted and row != header]
    # A column with neither a 1 nor a 0 holds remarks, not a concept. An unnamed first column numbers the rows.
    columns = {
        at: name
        for at, name in enumerate(header)
        if at != word_column and (name or at) and any(_NEEDED.fullmatch(row[at]) or row[at] == "0" for *_, row in rows)
    }
    concepts = list(columns.values())
    if "" in concepts:
        raise VpdmError(f"{path} has a column of 0s and 1s without a name. {_LAYOUT}")
    if twice := [name for name in concepts if concepts.count(name) > 1]:
        raise VpdmError(f"{path} has two columns for the concept {twice[0]!r}. Rename or remove one.")
    needs: dict[str, list[str]] = {}
    for line, word, row in rows:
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
        for name in _WORD_COLUMNS:
            if name in names and sum(map(bool, row)) > 1 and "0" not in row:
                return top, names.index(name)
    raise VpdmError(f"{path} has no `word` column with concepts beside it. {_LAYOUT}")
