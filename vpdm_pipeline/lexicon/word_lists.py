"""Frequency lists in the layouts that people download: the BNC's, COCA's, Nation's, and any word with a count."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress, pairwise
from pathlib import Path

import polars as pl

from ..cleaning import clean_words
from ..errors import VpdmError
from ..logs.cells import parse_words
from ..logs.formats.workbook import read_sheets
from ..logs.source import Source, naming
from ..logs.tables import read_cells, read_text

BNC, COCA = "BNC", "COCA"
FAMILIES, LEMMAS, FORMS = "word families", "lemmas", "word forms"
# The Range files after the 25th hold placeholders, names, interjections and abbreviations.
LAST_BAND = 25

_NAMES = {
    "word": ("headword", "lemma", "word", "words", "wordform", "form", "token", "term"),
    "count": ("totalfrequency", "freq", "frequency", "count", "freqcount", "wordfreq", "counts", "occurrences", "n"),
    "rank": ("rank", "sortorder", "lemrank"),
    "pos": ("pos", "partofspeech", "wordclass"),
    "band": ("list", "band", "level"),
    "members": ("relatedforms",),
}
_OF_COUNTS = re.compile(r"(?!.*(rank|band|level|log|zipf)).*(freq|permillion|fpm|occurrences).*")
_NOT_COUNTS = re.compile(r".*(rank|band|level|size|length|order|index)|list|id|no|unit|lesson|chapter")
_RANGE_FILE = re.compile(r"basewrd(\d+)", re.IGNORECASE)
# What comes along in a download or is left by an editor. The last two are the Range program's.
_NO_LIST = re.compile(
    r"(\.|~\$|__macosx|readme|licen[cs]e).*|.*\.(md|pdf|docx?|exe|ini|db)|range\.txt|function\.txt", re.IGNORECASE
)
_NUMBER = re.compile(r"\d[\d.,'’\s]*([eE][-+]?\d+)?")
_MEANT_AS_COUNT = re.compile(r"\d$|^(nan|inf|n/?a|null|#.*[!?A])$", re.IGNORECASE)
_LAYOUT = "A frequency list has a word and its count on each line, or the layout of the BNC's, COCA's or Nation's list."

Row = tuple[int, list[str]]  # a line's number and its cells


@dataclass(frozen=True)
class WordList:
    """`counts` are `corpus`'s. A list of families also has each headword's band and each member's headword."""

    source: str
    corpus: str
    unit: str
    counts: dict[str, float]
    bands: dict[str, int] = field(default_factory=dict)
    members: dict[str, str] = field(default_factory=dict)


def read_word_lists(paths: Sequence[Path], language: str = "") -> list[WordList]:
    """The lists in files and folders, in an order that does not depend on that of `paths`."""
    files = sorted({file for path in paths for file in _files(path)}, key=lambda file: (file.name, file))
    return [
        _read_range(file) if _band(file) else _read_table(file, language) for file in files if _band(file) <= LAST_BAND
    ]


def _files(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise VpdmError(f"The frequency list {path} does not exist. Correct `corpora` in vpdm.toml.")
    entries = [entry for entry in path.iterdir() if not _NO_LIST.fullmatch(entry.name)]
    return [file for entry in entries for file in _files(entry)]


def _band(path: Path) -> int:
    return int(match[1]) if (match := _RANGE_FILE.match(path.name)) else 0


def _read_range(path: Path) -> WordList:
    """A headword with its family's count, then the family's other members, indented."""
    lines = [(number, line) for number, line in enumerate(read_text(path).split("\n"), start=1) if line.strip()]
    counts: dict[str, float] = {}
    members: dict[str, str] = {}
    head = None
    margin = min((len(line) - len(line.lstrip()) for _, line in lines), default=0)
    for (number, line), word in zip(lines, _canonical([line.split()[0] for _, line in lines]), strict=True):
        count = "".join(line.split()[1:]) or "0"
        if not count.isdecimal() or (head is None and line[margin].isspace()):
            raise VpdmError(
                f"{path}, line {number}, is {line.strip()[:60]!r}. A Range file has a headword and a count on a line, "
                "then the family's members, indented."
            )
        if head and line[margin].isspace():
            members.setdefault(word, head)
        else:
            head = word
            counts[head] = float(count)
    if not counts:
        raise VpdmError(f"{path} is empty. Download it again, or remove it.")
    return WordList("Nation", BNC, FAMILIES, counts, dict.fromkeys(counts, _band(path)), members)


def _read_table(path: Path, language: str) -> WordList:
    rows = _rows(path)
    columns, header, rows = _by_header(rows) or _by_content(path, rows)
    width = max(columns.values()) + 1
    rows = [
        (line, cells + [""] * (width - len(cells)))
        for line, cells in rows
        if cells != header and not _is_remark(cells, columns["count"])
    ]
    words = _canonical([cells[columns["word"]] for _, cells in rows], language)
    is_word = [*map(_is_word, words)]
    rows, words = [*compress(rows, is_word)], [*compress(words, is_word)]
    numbers = _numbers(path, [(line, cells[columns["count"]]) for line, cells in rows])
    if len(words) > 2 and words[-1] in ("total", "sum") and numbers[-1] == sum(numbers[:-1]):
        del rows[-1], words[-1], numbers[-1]
    counts: dict[str, float] = {}
    for word, number in zip(words, numbers, strict=True):
        counts[word] = counts.get(word, 0) + number  # a word has a row for each part of speech
    if "band" in columns and "members" in columns and counts:
        return _families(path, columns, rows, words, counts)
    if not any(counts.values()):
        raise VpdmError(f"{path} has no word with a count above 0. {_LAYOUT}")
    corpus = _corpus(path, columns, header)
    by_lemma = "pos" in columns or (header and _name(header[columns["word"]]) in ("lemma", "headword"))
    return WordList(corpus, corpus, LEMMAS if by_lemma else FORMS, counts)


def _families(
    path: Path, columns: dict[str, int], rows: list[Row], heads: list[str], counts: dict[str, float]
) -> WordList:
    bands: dict[str, int] = {}
    members: dict[str, str] = {}
    related = _canonical([cells[columns["members"]] for _, cells in rows])
    for (line, cells), head, forms in zip(rows, heads, related, strict=True):
        if not (band := re.match(r"\d+", cells[columns["band"]])):
            raise VpdmError(f"{path}, line {line}, has the band {cells[columns['band']]!r}. Write it like 1k.")
        bands.setdefault(head, int(band[0]))
        for member in re.findall(r"[^\s,;()]+", re.sub(r"\([^)]*\)", "", forms)):
            members.setdefault(member, head)
    return WordList("Nation", BNC, FAMILIES, counts, bands, members)


def _corpus(path: Path, columns: dict[str, int], header: list[str]) -> str:
    if {"rank", "pos"} <= columns.keys():
        if columns["rank"] < columns["count"] < columns["word"] < columns["pos"]:
            return BNC
        return COCA
    # COCA's lists of word forms have no part of speech, but they have its genres.
    named = re.findall("[a-z]+", path.name.lower())
    if "coca" in named or {"tvm", "spok"} <= set(map(_name, header)):
        return COCA
    return BNC if "bnc" in named else path.name


def _rows(path: Path) -> list[Row]:
    """A list is split on spaces unless most of its lines have another separator."""
    if path.suffix.lower() in (".xlsx", ".xls"):
        # COCA's workbook has its lemmas before larger sheets of word forms.
        with naming(path):
            sheets = read_sheets(Source(path)).values()
        for sheet in sheets:
            rows = [(line, [(cell or "").strip() for cell in cells]) for line, *cells in sheet.iter_rows()]
            if _by_header(rows):
                return rows
    else:
        lines = [(number, line.strip()) for number, line in enumerate(read_text(path).split("\n"), 1) if line.strip()]
        sample = [re.sub(r"(?<=\d),(?=\d)", "", line) for _, line in lines[:200]]
        if sum(bool(re.search("[,;\t|]", line)) for line in sample) <= len(sample) / 2:
            rows = [(number, line.split()) for number, line in lines]
            if rows and Counter(len(cells) for _, cells in rows).most_common(1)[0][0] == 2:
                return [(number, _phrase_and_count(cells)) for number, cells in rows]
            return rows
    return [(line, list(cells)) for line, *cells in read_cells(path).fill_null("").iter_rows()]


def _phrase_and_count(cells: list[str]) -> list[str]:
    if len(cells) <= 2:
        return cells
    return [" ".join(cells[:-1]), cells[-1]] if _NUMBER.fullmatch(cells[-1]) else [cells[0], " ".join(cells[1:])]


def _by_header(rows: list[Row]) -> tuple[dict[str, int], list[str], list[Row]] | None:
    for top, (_, cells) in enumerate(rows[:50]):
        names = [_name(cell) for cell in cells]
        found = {role: [names.index(name) for name in usual if name in names] for role, usual in _NAMES.items()}
        found["count"] = found["count"] or [at for at, name in enumerate(names) if _OF_COUNTS.fullmatch(name)]
        if found["word"] and found["count"] and not any(map(_NUMBER.fullmatch, cells)):
            return {role: places[0] for role, places in found.items() if places}, cells, rows[top + 1 :]
    return None


def _by_content(path: Path, rows: list[Row]) -> tuple[dict[str, int], list[str], list[Row]]:
    """Tell the layout by which cells are numbers (9) and which are text (a)."""
    shapes = ["".join("9" if _NUMBER.fullmatch(cell) else "a" for cell in cells if cell) for _, cells in rows[:200]]
    shape = Counter(shapes).most_common(1)[0][0] if shapes else ""
    roles = {
        "a9": ("word", "count"),
        "9a": ("count", "word"),
        "9a9": ("rank", "word", "count"),
        "99aa": ("rank", "count", "word", "pos"),
        "9aa9": ("rank", "word", "pos", "count"),
    }.get(shape[:4])
    if roles is None:
        raise VpdmError(f"{path} has no column of words with a column of counts. {_LAYOUT}")
    top = next(at for at, (_, cells) in enumerate(rows) if shapes[at] == shape)
    columns = dict(zip(roles, [at for at, cell in enumerate(rows[top][1]) if cell], strict=False))
    while top and len(shapes[top - 1]) == len(shape) and _MEANT_AS_COUNT.search(_cell(rows[top - 1], columns["count"])):
        top -= 1  # not a header: the word is itself a number, or the count is faulty
    counts = [_cell(row, columns["count"]) for row in rows[top : top + 10]]
    if counts == [str(rank) for rank in range(1, max(len(counts), 3) + 1)]:
        raise VpdmError(f"{path} numbers its words 1, 2, 3: these are ranks, and counts are needed. {_LAYOUT}")
    _check_counts(path, columns, rows[top - 1][1] if top else [], rows[top : top + 200])
    return columns, [], rows[top:]


def _check_counts(path: Path, columns: dict[str, int], header: list[str], rows: list[Row]) -> None:
    """Numbers beside words may be anything. A header that says so, or ranks that they do not follow, give that away."""
    names = [_name(cell) for cell in header]
    words = [at for at, name in enumerate(names) if name in _NAMES["word"]]
    sound = not words or (
        columns["word"] in words and not _NOT_COUNTS.fullmatch(_name(_cell((0, header), columns["count"])))
    )
    if sound and "rank" in columns:
        cells = [
            (_cell(row, columns["rank"]), _cell(row, columns["count"]))
            for row in rows
            if _is_word(_cell(row, columns["word"]))
        ]
        counts = [count for _, count in sorted((int(a), int(b)) for a, b in cells if a.isdecimal() and b.isdecimal())]
        sound = 4 * sum(later > count for count, later in pairwise(counts)) <= len(counts)
    if not sound:
        raise VpdmError(f"{path} has no column of counts, so it does not say how common its words are. {_LAYOUT}")


def _is_word(entry: str) -> bool:
    """A corpus counts punctuation too."""
    return any(map(str.isalnum, entry)) and "\0" not in entry


def _cell(row: Row, column: int) -> str:
    return row[1][column] if column < len(row[1]) else ""


def _is_remark(cells: list[str], count: int) -> bool:
    return "".join(cells).startswith(("#", "*", "--")) and not (count < len(cells) and _NUMBER.fullmatch(cells[count]))


def _numbers(path: Path, cells: list[tuple[int, str]]) -> list[float]:
    """A column is read in one convention, 1,234.5 or 1.234,5. Where both fit it, counts are whole numbers."""
    texts = pl.Series([text for _, text in cells], dtype=pl.String).str.normalize("NFKC").str.replace_all(r"['’\s]", "")
    readings = []
    for group, point in (",.", ".,"):
        fits = texts.str.contains(rf"^(\d+|[1-9]\d{{0,2}}([{group}]\d{{3}})+)([{point}]\d+)?([eE][-+]?\d{{1,2}})?$")
        plain = texts.str.replace_all(group, "", literal=True).str.replace(point, ".", literal=True)
        readings.append(pl.select(pl.when(fits).then(plain.cast(pl.Float64, strict=False))).to_series())
    numbers = min(readings, key=lambda reading: (reading.null_count(), (reading % 1 > 0).any()))
    if numbers.has_nulls():
        line, text = cells[numbers.is_null().arg_true()[0]]
        raise VpdmError(f"{path}, line {line}, has {text[:60]!r} where a count should be. Correct or remove the line.")
    return numbers.to_list()


def _canonical(words: list[str], language: str = "") -> list[str]:
    return clean_words(pl.Series(words, dtype=pl.String), language).to_list()


def _name(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell.casefold())


def read_words(path: Path, language: str) -> tuple[str, ...]:
    """A file of words, one a line, perhaps under the header `word`."""
    cells = read_cells(path)
    words = as_words(cells["column_1"].to_list(), language) if cells.width > 1 else ()
    if not (words := words[words[:1] == ("word",) :]):
        raise VpdmError(f"{path} has no words. Put one on each line.")
    return words


def as_words(texts: Sequence[str], language: str) -> tuple[str, ...]:
    """Each once, spelt as the logs' words are."""
    return tuple(dict.fromkeys(parse_words(pl.Series(texts, dtype=pl.String), language).drop_nulls()))
