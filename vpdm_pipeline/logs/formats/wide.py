"""Tables with one row a learner and one column a word."""

import polars as pl
import xxhash

from ...errors import VpdmError
from ..cells import are_absent, as_text, parse_outcomes, parse_words
from ..grid import Grid
from ..mapping import Mapping, Warn, listed, named
from ..names import plain
from ..options import Columns, LogOptions
from ..reading import Batches, Reading, cut_short, shape_fault, without_fillers
from ..schema import CORRECT, ROLES, SCHEMA, SET_ASIDE
from .long import RowParser

# With fewer columns of outcomes than this, a table could be a long log with a few flags.
SURELY_WIDE = 10
BATCH_CELLS = 2_000_000
SUMMARY_ROWS = ["total", "totals", "sum", "mean", "average", "合計", "平均"]
TRAITS = ["gender", "sex", "male", "female", "native", "group", "consent", "treatment", "condition", "passed", "total"]


def word_columns(grid: Grid, columns: Columns, options: LogOptions) -> list[str]:
    """The columns that hold outcomes, whatever they are called: `time`, `score` and `word` are words too."""
    spoken_for = [header for _, header in columns if header and header != columns.word] + list(options.not_words)
    taken = {name for header in spoken_for for name in named(grid, header)}
    cells = grid.sample.head(BATCH_CELLS // len(grid.header)).unpivot()
    cells = cells.filter(~are_absent(cells["value"]))
    counts = cells.with_columns(read=parse_outcomes(cells["value"])).group_by("variable")
    tallies = counts.agg(good=pl.col("read").count(), bad=pl.col("read").null_count(), distinct=pl.n_unique("value"))
    good, bad = pl.col("good"), pl.col("bad")
    others = set(tallies.filter((bad >= good) | ((bad > 1) & (bad > 0.1 * good)))["variable"])
    ids = [name for tier in ROLES["learner"] for name in tier]
    first = grid.sample["0"]
    if plain(grid.header[0]) in ids and first.null_count() == 0 and first.n_unique() == len(first):
        others.add("0")
    words = parse_words(pl.Series(grid.header))
    return [
        name for name, word in zip(grid.names, words, strict=True) if word and name not in others and name not in taken
    ]


def is_wide(grid: Grid, columns: Columns, options: LogOptions) -> bool:
    if options.layout == "long":
        return False
    words = word_columns(grid, columns, options)
    others = Mapping(grid, columns, lambda _: None, sorted(set(grid.names) - set(words), key=int))
    if (columns.word and set(named(grid, columns.word)) - set(words)) or others.candidates("word"):
        return False
    if options.layout == "wide":
        return True
    # With no header, the first row of outcomes has been taken for one.
    answered = [name for name in words if grid.sample[name].count()]
    if len(answered) < 2 or parse_outcomes(pl.Series([others.header(name) for name in answered])).null_count() == 0:
        return False
    flags = Mapping(grid, columns, others.warn, words)
    outcome = any(flags.candidates(role) for role in ("correct", "wrong"))
    ids = (named(grid, columns.learner) if columns.learner else []) or others.candidates("learner")
    known = {*ids, *others.candidates("format"), *others.candidates("timestamp")}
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


def read_wide(grid: Grid, columns: Columns, options: LogOptions, warn: Warn) -> Reading:
    words = word_columns(grid, columns, options)
    if not words:
        raise VpdmError(f"no column holds only outcomes such as 1 and 0. The header is {listed(grid.header)}.")
    mapping = Mapping(grid, columns, warn, sorted(set(grid.names) - set(words), key=int))
    mapping.take_settings(["learner", "format", "timestamp"])
    if "learner" not in mapping.found:
        ids = mapping.candidates("learner")
        bare = [name for name in ids if mapping.among[name] == "id"]
        unnamed = not grid.header[0] and columns.learner is None and mapping.values("0").str.contains(r"\D").any()
        if bare or (unnamed and not ids):
            mapping.found["learner"] = bare[0] if bare else "0"
        elif ids:
            mapping.require("learner")
    mapping.allow_format()
    mapping.allow_timestamp()

    expected = {name for header in options.not_words for name in named(grid, header)} | set(mapping.found.values())
    if ignored := [
        mapping.header(name) or f"column {int(name) + 1}"
        for name in mapping.among
        if name not in expected and len(mapping.values(name))
    ]:
        warn(f"Ignored {listed(ignored)}: a word's column has a header, and only outcomes such as 1 and 0.")
    if traits := [mapping.header(name) for name in words if plain(mapping.header(name)) in TRAITS]:
        warn(f"Read {listed(traits)} as words. If they describe learners, list them in `not_words` under [logs].")
    digest = None if "learner" in mapping.found else _digest(grid)
    if digest:
        warn("No column holds a learner's id, so each row is a learner of its own, named after the table and the row.")
    headers = mapping.headers() | {"word": f"{len(words):,} columns: {listed([mapping.header(n) for n in words], 3)}"}
    return Reading("wide", headers, _batches(RowParser(mapping, options), words, digest), digest)


def _digest(grid: Grid) -> str:
    """Of every cell and nothing else, so that learners keep their names when the table is saved another way."""
    digest = xxhash.xxh3_128(",".join(filter(None, grid.header)).encode())
    for batch in grid.batches():
        rows = without_fillers(batch, grid).select(grid.text().str.strip_chars(",") + "\n")
        digest.update(rows.to_series().str.join("").item().encode())
    return digest.hexdigest()


def _batches(reader: RowParser, words: list[str], digest: str | None) -> Batches:
    grid, count = reader.grid, 0
    spelt = parse_words(pl.Series([grid.header[int(name)] for name in words]))
    needed = 1 + max(map(int, [*words, *reader.found.values()]))
    summary = pl.when(pl.col("learner").str.to_lowercase().is_in(SUMMARY_ROWS)).then(pl.lit("it sums up other rows"))
    fault = pl.coalesce(shape_fault(needed, grid), reader.fault(), summary)
    for whole in grid.batches():
        for batch in whole.iter_slices(max(1, BATCH_CELLS // len(grid.header))):
            rows = reader.convert(without_fillers(batch, grid))
            if len(cut := rows.filter("unended", pl.col("width") < len(grid.header))):
                raise cut_short(cut["line"][0])
            if digest:
                rows = rows.with_columns(
                    learner=f"{digest[:10]}-" + pl.int_range(count + 1, count + len(rows) + 1).cast(pl.String)
                )
            count += len(rows)
            rows = rows.with_columns(fault=fault)
            sound, unsound = rows.filter(pl.col("fault").is_null()), rows.filter(pl.col("fault").is_not_null())

            place = pl.int_range(0, len(sound) * len(words), eager=True)
            row, column = place // len(words), place % len(words)
            cells = pl.concat([as_text(sound[name]) for name in words], rechunk=True).gather(column * len(sound) + row)
            given = cells.is_not_null()
            answers = sound.select("line", "learner", "format", "timestamp")[row.filter(given)]
            answers = answers.with_columns(word=spelt.gather(column.filter(given)), cell=cells.filter(given))
            answers = answers.with_columns(correct=parse_outcomes(answers["cell"]))
            unread = answers.filter(pl.col("correct").is_null())
            aside = [
                unsound.select("line", reason="fault", text=pl.coalesce("text", grid.text())),
                unread.filter(~are_absent(unread["cell"])).select(
                    "line",
                    reason=pl.format(f'the outcome "{{}}" for "{{}}" {CORRECT.fault}', "cell", "word"),
                    text=pl.concat_str("learner", "word", "cell", separator=","),
                ),
            ]
            yield (
                answers.drop_nulls("correct").select(SCHEMA.names()),
                pl.concat(aside).cast(SET_ASIDE).sort("line", maintain_order=True),
            )
