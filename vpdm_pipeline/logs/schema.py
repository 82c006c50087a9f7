"""The canonical log."""

import polars as pl

DEFAULT_FORMAT = "default"

SCHEMA = pl.Schema(
    {
        "learner": pl.String(),
        "word": pl.String(),
        "format": pl.String(),
        "correct": pl.Int8(),
        "timestamp": pl.Datetime("us", "UTC"),
    }
)
SET_ASIDE = pl.Schema({"line": pl.Int64(), "reason": pl.String(), "text": pl.String()})


def canonical_word(word: pl.Expr) -> pl.Expr:
    visible = word.str.replace_all(r"[\x{ad}\x{200b}\x{2060}\x{feff}]", "")
    return visible.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s+", " ").str.strip_chars()
