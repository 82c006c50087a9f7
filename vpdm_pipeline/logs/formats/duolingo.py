"""Duolingo's two public layouts: the SLAM shared task, and the half-life regression traces."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime

import polars as pl

from ...errors import VpdmError
from ..files import companions
from ..grid import Grid, Known, cell_names, framed, split_lines
from ..names import plain
from ..source import Source, cut_short, naming

SLAM, SLAM_START = "Duolingo SLAM", re.compile(rb"\s*(?:# ?prompt:.*\n)?# ?user:\S+ .*days:")
# SLAM counts each learner's days in the app and gives no dates.
SLAM_DAY_ZERO = datetime(2016, 1, 1, tzinfo=UTC)
SLAM_GROUPS = ["countries", "client", "session"]
SLAM_HEADER = ["user", "token", "format", "label", "days", "id", *SLAM_GROUPS]
SLAM_ROLES = ["learner", "word", "format", "wrong", "timestamp", "event"]
TRACES = {"learner": "userid", "correct": "sessioncorrect", "total": "sessionseen", "timestamp": "timestamp"}


def open_slam(source: Source) -> Grid:
    key = None
    for path in companions(source.path):
        with naming(path):
            key = _read_key(Source(path))
    known = Known(dict(zip(SLAM_ROLES, cell_names(len(SLAM_ROLES)), strict=True)), {}, {})
    return Grid(SLAM, SLAM_HEADER, lambda: _slam_batches(source, key), known=known)


def _read_key(source: Source) -> pl.DataFrame:
    lines = split_lines(source.whole(decoded=True))
    key = lines.str.extract_groups(r"^\s*(?<event>\S+)\s+(?<keyed>\S+)\s*$").struct.unnest().drop_nulls()
    key = key.unique()
    if key["event"].is_duplicated().any():
        raise VpdmError("it gives one token two labels. Copy the key again.")
    return key


def _slam_batches(source: Source, key: pl.DataFrame | None) -> Iterator[pl.DataFrame]:
    line, carried, labelled = 1, "", 0
    text = pl.col("text")
    for block in source.blocks():
        # The exercise in progress goes on from the block before; an empty line ends it.
        lines = pl.concat([pl.Series([carried]), split_lines(block)]).str.strip_chars().to_frame("text")
        lines = lines.with_row_index("line", line - 1).with_columns(
            exercise=pl.when(text.str.contains("^# ?user:") | (text == "")).then(text).forward_fill()
        )
        line, carried = line + len(lines) - 1, lines["exercise"][-1]
        tokens = lines.filter(text != "", ~text.str.starts_with("#"))
        tokens = tokens.with_columns(fields=text.str.extract_all(r"[^ \t]+")).with_columns(
            event=pl.col("fields").list.first(),
            label=pl.col("fields").list.get(6, null_on_oob=True),
            width=pl.col("fields").list.len(),
        )
        if key is not None:
            tokens = tokens.join(key, on="event", how="left", maintain_order="left")
            labelled += tokens["keyed"].count()
            tokens = tokens.with_columns(label=pl.coalesce("label", "keyed"))
        elif len(tokens) and (tokens["width"] == 6).all():
            raise VpdmError(f"this SLAM file has no labels. Put its key beside it, as {source.path.name}.key.")

        exercise, width = pl.col("exercise").str, pl.col("width")
        user, days = exercise.extract(r"user:(\S+)"), exercise.extract(r"\sdays:(\S+)").cast(pl.Float64, strict=False)
        since = pl.duration(milliseconds=(pl.when(days.abs() < 1e4).then(days) * 86400e3).round().cast(pl.Int64))
        token, format_ = pl.col("fields").list.get(1, null_on_oob=True), exercise.extract(r"\sformat:(\S+)")
        cells = [user, token, format_, pl.col("label"), pl.lit(SLAM_DAY_ZERO) + since, pl.col("event")]
        cells += [exercise.extract(rf"\s{name}:(\S+)") for name in SLAM_GROUPS]
        fault = pl.coalesce(
            pl.when(~width.is_in([6, 7])).then(pl.format("it has {} fields, and a token has 6 or 7", width)),
            pl.when(user.is_null() | since.is_null()).then(pl.lit("no line with `# user:` and `days:` is above it")),
            pl.when(pl.col("label").is_null()).then(pl.lit("it has no label, here or in the key")),
        )
        batch = framed(tokens.select(cell.alias(str(at)) for at, cell in enumerate(cells)), tokens["line"])
        batch = batch.with_columns(tokens.select("text", fault=fault))
        is_cut = line - 1 in batch.drop_nulls("fault")["line"] or lines["text"][-1].startswith("#")
        if is_cut and not block.endswith(b"\n"):
            raise cut_short(line - 1)
        yield batch
    if key is not None and labelled < len(key):
        source.warn(f"The key labels {len(key) - labelled:,} tokens that the file lacks. Is the file whole?")


def as_traces(grid: Grid, language: str) -> Grid | None:
    """None unless it has their columns."""
    names = {plain(header): name for name, header in grid.headers.items()}
    if not {*TRACES.values(), "lexemestring", "learninglanguage"} <= names.keys():
        return None
    # `surface/lemma<tags>`, where <*sf> stands for any form of the lemma.
    word = pl.col(names["lexemestring"]).cast(pl.String).str.replace(r"^\s*<\*sf>/", "").str.extract(r"^([^/<]+)")
    columns = {role: names[header] for role, header in TRACES.items()} | {"word": "/lexeme_string"}
    where: dict[str, tuple[str, ...]] = {names["learninglanguage"]: (re.split("[-_]", language.lower())[0],)}
    return grid.adding({"lexeme_string": word}, Known(columns, where, {}, "Duolingo half-life traces"))
