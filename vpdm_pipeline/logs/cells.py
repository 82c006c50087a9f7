"""Cells as learners, words, formats and outcomes. Each function gives null where it cannot read a cell."""

import unicodedata
from collections.abc import Callable, Mapping

import polars as pl

from ..cleaning import clean_words, folded

DEFAULT_FORMAT = "default"
TIME = pl.Datetime("us", "UTC")

# A verdict says which way round it is; a truth value needs its column's name for that.
VERDICTS = {
    **dict.fromkeys(
        ["correct", "right", "pass", "passed", "success", "known", "○", "◯", "〇", "✓", "✔", "正解", "正"], 1
    ),
    **dict.fromkeys(["wrong", "incorrect", "fail", "failed", "failure", "unknown", "×", "✕", "✗", "不正解", "誤"], 0),
}
TRUTHS = {
    **dict.fromkeys(["1", "true", "t", "yes", "y", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar"], 1),
    **dict.fromkeys(["0", "false", "f", "no", "n", "falsch", "faux", "falso", "onwaar"], 0),
}
ABSENT = ["", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "<na>", "\\n", "-", "–", "—", "."]

# What is left of a cell after a spreadsheet, a database or a wrong encoding has lost its value.
LOST = r"(?i)^(#(name\?|n/a|ref!|value!|num!|div/0!|null!)|\\n|\d(?:[.,]\d+)?e\+\d+)$|[\x00\x{fffd}]"
_POINTS = r"^([0-9]+(?:[.,][0-9]+)?) / ([0-9]+(?:[.,][0-9]+)?)$"


def format_key(name: str) -> str:
    """Formats that differ only in case or width are one."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


def as_text(values: pl.Series) -> pl.Series:
    """Typed values as a person would write them: 7.0 is "7"."""
    if values.dtype == pl.String:
        return values
    if values.dtype.is_nested() or values.dtype in (pl.Duration, pl.Object):
        return pl.Series(values.name, [None] * len(values), pl.String)
    if values.dtype == pl.Binary:
        return pl.Series(values.name, [None if cell is None else _from_bytes(cell) for cell in values], pl.String)
    if values.dtype.is_float():
        return values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return values.cast(pl.String)


def parse_outcomes(values: pl.Series, *, wrong: bool = False, own: Mapping[str, int | None] | None = None) -> pl.Series:
    """1 for a right answer and 0 for a wrong one. With `wrong`, a true cell marks a mistake. `own` meanings win."""
    meanings = VERDICTS | {text: value ^ wrong for text, value in TRUTHS.items()} | dict(own or {})
    values = as_text(values).fill_null("") if "" in meanings else values
    return _on_distinct(
        values, lambda cell: _spelling(cell).replace_strict(meanings, default=None, return_dtype=pl.Int8)
    )


def spellings(values: pl.Series) -> pl.Series:
    """The form in which cells are compared with settings: `Typo ` is `typo`, and `2.0` is `2`."""
    return _on_distinct(values, _spelling).cast(pl.String)


def parse_tallies(values: pl.Series) -> pl.Series:
    """Counts of answers."""
    return spellings(values).cast(pl.UInt32, strict=False).cast(pl.Int64)


def are_absent(values: pl.Series) -> pl.Series:
    """Where an outcome or a time is not given. Never asked of ids and words, among which `null` is as good as any."""
    return as_text(values).str.strip_chars().str.to_lowercase().is_in(ABSENT).fill_null(True)


def parse_learners(values: pl.Series, *, floats: bool = False) -> pl.Series:
    """With `floats`, whole-number ids have been through a float column, and 7.0 is 7."""
    return _on_distinct(values, lambda cell: _sound(_bare(cell).str.strip_suffix(".0") if floats else _bare(cell)))


def parse_words(values: pl.Series, language: str = "") -> pl.Series:
    def clean(words: pl.Series) -> pl.Series:
        return clean_words(words, language).to_frame().select(_sound(pl.first())).to_series()

    return _on_distinct(values, lambda cell: _bare(cell).map_batches(clean, pl.String))


def parse_formats(values: pl.Series) -> pl.Series:
    return _on_distinct(values, lambda cell: _bare(cell).replace("", DEFAULT_FORMAT)).fill_null(DEFAULT_FORMAT)


def parse_names(values: pl.Series) -> pl.Series:
    return _on_distinct(values, lambda cell: _sound(_bare(cell)))


def parse_durations(values: pl.Series) -> pl.Series:
    """Numbers in any one unit, or seconds where the type says what the unit is."""
    if values.dtype == pl.Duration:
        return (values.dt.total_microseconds() / 1e6).cast(pl.Float32)
    text = as_text(values)
    numbers = text.cast(pl.Float32, strict=False)
    if numbers.null_count() > text.null_count():
        numbers = text.str.normalize("NFKC").str.strip_chars().str.replace(",", ".").cast(pl.Float32, strict=False)
    return numbers.set(~(numbers.is_finite() & (numbers >= 0)).fill_null(False), None)


def _on_distinct(values: pl.Series, rule: Callable[[pl.Expr], pl.Expr]) -> pl.Series:
    """A log has millions of rows and few distinct values, most of them already as they should be."""
    values = as_text(values)
    old = values.unique().drop_nulls()
    new = old.to_frame("cell").select(rule(pl.col("cell"))).to_series()
    if old.is_empty():
        return new.extend_constant(None, len(values))
    if new.dtype != pl.Boolean and new.cast(pl.String).equals(old):
        return values.cast(new.dtype)
    return values.replace_strict(old, new, default=None)


def _bare(cell: pl.Expr) -> pl.Expr:
    """Without padding, or the ="007" and '+1 that exporters write to keep text from a spreadsheet's guesses.

    An accent is the same whether it is stored with its letter or after it.
    """
    cell = cell.str.replace_all(r"^[\s\x{200b}]+|[\s\x{200b}]+$", "")
    return cell.str.replace(r'^="(.*)"$', "$1").str.replace(r"^'([-=+@])", "$1").str.normalize("NFC")


def _sound(cell: pl.Expr) -> pl.Expr:
    return pl.when((cell != "") & ~cell.str.contains(LOST)).then(cell)


def _spelling(cell: pl.Expr) -> pl.Expr:
    whole = folded(_bare(cell)).str.replace(r"^'?\+?(-?[0-9]+)(?:[.,]0*)?(?:e\+?0+)?$", "$1")
    # Forms give points out of a total, as in 1.00 / 1.
    points, total = (whole.str.extract(_POINTS, at).str.replace(",", ".").cast(pl.Float64) for at in (1, 2))
    share = pl.when(total > 0).then((points / total).cast(pl.String).str.strip_suffix(".0"))
    return pl.coalesce(share, whole.str.replace(r"^(-?[0-9]+)[.,]([0-9]*[1-9])0*$", "${1}.${2}"))


def _from_bytes(cell: bytes) -> str:
    try:
        return cell.decode()
    except UnicodeDecodeError:
        return cell.hex()
