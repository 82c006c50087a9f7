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


def canonical_word(word: pl.Expr) -> pl.Expr:
    return word.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s+", " ").str.strip_chars()
