"""Whether a table is wide, and which of its columns are words."""

import polars as pl

from ..cells import are_absent, parse_words, spellings
from ..grid import Grid
from ..mapping import Mapping, Warn
from ..names import UNDIRECTED, named, plain
from ..options import Rules
from ..remedies import MOST_GRADES
from ..schema import ROLES

# With fewer columns of outcomes than this, a table could be a long log with a few flags.
SURELY_WIDE = 10
BATCH_CELLS = 2_000_000
OUTCOME_HEADERS = {name for role in ("correct", "wrong") for tier in ROLES[role] for name in tier}


def word_columns(grid: Grid, rules: Rules) -> list[str]:
    """The columns that hold outcomes, whatever they are called: `time`, `score` and `word` are words too.

    One that is empty in the sample is among them, since later rows may fill it.
    """
    columns, options = rules.columns, rules.options
    spoken_for = [header for _, header in columns if header and header != columns.word]
    taken = {name for header in (*spoken_for, *options.not_words, *options.where) for name in named(grid, header)}
    first = grid.sample["0"]
    is_id = any(plain(grid.header[0]) in tier for tier in ROLES["learner"])
    if is_id and first.null_count() == 0 and first.n_unique() == len(first):
        taken.add("0")
    words = parse_words(pl.Series(grid.header))
    free = [name for name, word in zip(grid.names, words, strict=True) if word and name not in taken]
    others = _without_outcomes(grid, free, rules) if free else set()
    return [name for name in free if name not in others]


def _without_outcomes(grid: Grid, names: list[str], rules: Rules) -> set[str]:
    """Columns of grades that no setting explains count as outcomes, so that their cells count as lost."""
    cells = grid.sample.head(BATCH_CELLS // len(grid.header)).select(names).unpivot()
    cells = cells.filter(~are_absent(cells["value"])).group_by("variable", "value").len()
    cells = cells.with_columns(value=spellings(cells["value"]), read=rules.read_outcomes(cells["value"]))
    read, count = pl.col("read"), pl.col("len").cast(pl.Int64)
    cells = cells.with_columns(has_both=((read == 0).any() & (read == 1).any()).over("variable"))
    cells = cells.with_columns(is_code=read.is_null() & (pl.n_unique("value").over("variable") <= MOST_GRADES))
    cells = cells.with_columns(
        shared=pl.col("is_code") & (pl.col("variable").filter("is_code").n_unique().over("value") > 1),
        among_outcomes=pl.col("variable").filter("is_code", "has_both").n_unique().over("value") > 1,
    )
    good, bad = pl.col("good"), pl.col("bad")
    table = cells.group_by("variable").agg(
        good=count.filter(read.is_not_null()).sum(),
        bad=count.filter(read.is_null()).sum(),
        shared=pl.col("shared").any(),
        graded=(read.is_not_null() | pl.col("among_outcomes")).all(),
        spoilt=(pl.col("has_both") & (read.is_not_null() | ~pl.col("value").str.contains(r"^-?\d"))).all(),
        truths=pl.col("value").is_in(["true", "false", "yes", "no"]).all(),
    )
    # Other numbers among 0 and 1 suggest a count, such as of siblings. Text among them suggests lost cells.
    table = table.with_columns(is_word=(bad < good) & ((bad <= 1) | (bad <= 0.1 * good) | pl.col("spoilt")))
    coded = table.filter("shared", ~pl.col("is_word")).height
    has_outcome_header = any(plain(header) in (*OUTCOME_HEADERS, *UNDIRECTED) for header in grid.header)
    if not has_outcome_header or coded + table["is_word"].sum() >= SURELY_WIDE:
        is_graded = coded > table["is_word"].sum()
        table = table.with_columns(pl.col("is_word") | pl.col("graded") | (pl.col("shared") & is_graded))
    # A few columns of true and false among many of 1 and 0 are flags.
    flags = pl.col("truths") & (4 * pl.col("truths").sum() <= pl.col("is_word").sum())
    return set(table.filter(~pl.col("is_word") | flags)["variable"])


def others_than(words: list[str], grid: Grid, rules: Rules, warn: Warn = lambda _: None) -> Mapping:
    return Mapping(grid, rules, warn, sorted(set(grid.names) - set(words), key=int))


def could_be_wide(grid: Grid, rules: Rules) -> bool:
    """Whether `layout = "wide"` would give a sound read of a table that `is_wide` has doubts of."""
    words = word_columns(grid, rules)
    others = others_than(words, grid, rules)
    answered = [others.header(name) for name in words if len(others.values(name))]
    ids = _learner_columns(others)
    return (
        rules.options.layout is None
        and len(answered) > 1
        and not all(plain(header) in OUTCOME_HEADERS for header in answered)
        and len(ids) == 1
        and not others.repeats(ids[0])
        and not others.candidates("word")
    )


def _learner_columns(others: Mapping) -> list[str]:
    header = others.columns.learner
    return (named(others.grid, header) if header else []) or others.candidates("learner")


def is_wide(grid: Grid, rules: Rules) -> bool:
    columns, layout = rules.columns, rules.options.layout
    if layout == "long":
        return False
    words = word_columns(grid, rules)
    others = others_than(words, grid, rules)
    if (columns.word and set(named(grid, columns.word)) - set(words)) or others.candidates("word"):
        return False
    if layout == "wide":
        return True
    # With no header, the first row of outcomes has been taken for one.
    answered = [name for name in words if grid.sample[name].count()]
    if len(answered) < 2 or not rules.read_outcomes(pl.Series([*map(others.header, answered)])).has_nulls():
        return False
    flags = Mapping(grid, rules, others.warn, words)
    outcome = any(flags.candidates(role) for role in ("correct", "wrong"))
    ids = _learner_columns(others)
    known = {*ids, *others.candidates("format"), *others.candidates("timestamp"), *others.from_path}
    unknown = [name for name in others.among if name not in known and others.header(name)]
    if len(answered) >= SURELY_WIDE:
        return not (outcome and unknown and any(map(others.repeats, ids)))
    # The few words of a short long log can all be such as `right` and `no`.
    if outcome and flags.candidates("word", lambda name: flags.values(name).str.contains(r"^\D").any()):
        return False
    # An unknown column may hold the words of a long log, and is likelier to if it is text or learners repeat.
    texts = [name for name in unknown if 2 * others.values(name).str.contains(r"^\D").sum() > len(grid.sample)]
    if ids and any(map(others.repeats, ids)):
        return not (outcome or unknown)
    return not (outcome and texts) and (bool(ids) or len(texts) < 2 or not any(map(others.repeats, texts)))
