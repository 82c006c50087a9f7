"""Carrying out a plan: canonical rows, and rows set aside with their reasons."""

from collections.abc import Callable, Iterator

import polars as pl

from .cells import (
    DEFAULT_FORMAT,
    TIME,
    are_absent,
    as_text,
    parse_learners,
    parse_names,
    parse_outcomes,
    parse_tallies,
    parse_words,
)
from .grid import BATCH_CELLS, Grid
from .limits import MAX_ANSWERS_IN_A_ROW
from .names import without_fillers
from .options import SKIP
from .plan import ReadingPlan
from .schema import CORRECT, FORMAT, LEARNER, SCHEMA, SET_ASIDE, TIMESTAMP, WORD, Column, optional_among
from .source import cut_short
from .times import parse_times

# The kept rows, each with its `line`, and with those whose outcome is `SKIP`; and the rows set aside.
Batches = Iterator[tuple[pl.DataFrame, pl.DataFrame]]
SUMMARY_ROWS = ["total", "totals", "sum", "mean", "average", "overall average", "group average", "合計", "平均"]


def unnamed_learners(digest: str, before: int, count: int) -> pl.Expr:
    return f"{digest[:10]}-" + pl.int_range(before + 1, before + count + 1).cast(pl.String)


class Parser:
    """`grid` has only the rows that the plan chooses."""

    def __init__(self, grid: Grid, plan: ReadingPlan, warn: Callable[[str], None]) -> None:
        self._grid, self._plan, self._warn, self._warned = grid, plan, warn, set[str]()
        self._is_short = pl.col("width") < grid.width_for([*plan.columns.values(), *plan.words])
        self.unanswered = {*plan.words}  # the columns of a wide table that have had no outcome so far

    def batches(self) -> Batches:
        if self._plan.layout == "wide":
            return self._wide()
        return ((_each_answer(rows) if self._plan.counts else rows, aside) for rows, aside in self._long())

    def _long(self) -> Batches:
        grid = self._grid
        header = parse_words(pl.Series(grid.header), self._plan.language).drop_nulls().implode()
        for batch in grid.batches_ahead():
            rows = self._converted(batch)
            canonical = [*rows.columns[batch.width + 1 :], "line"]
            unread = [pl.col(name).is_null() for name in ("learner", "word", "correct") if name in canonical]
            skipped = pl.col("correct").eq_missing(SKIP) if "correct" in canonical else pl.lit(False)
            bad = pl.col("fault").is_not_null() | self._is_short | (pl.any_horizontal(*unread, "bad_time") & ~skipped)
            # A repeated header can pass for an answer, since `correct` is an outcome.
            doubtful = rows.select(bad | pl.col("word").is_in(header)).to_series().fill_null(True)
            if len(rows) and rows["unended"][-1]:
                self._check_last(rows, bool(rows.tail(1).select(bad).item()))
            if not doubtful.any():
                yield rows.select(canonical), pl.DataFrame(schema=SET_ASIDE)
                continue
            rows = rows.with_row_index("row")
            examined = without_fillers(rows.filter(doubtful), grid)
            sound = ~doubtful | rows["row"].is_in(examined.filter(~bad)["row"].implode())
            yield rows.select(canonical).filter(sound), self._set_aside(examined.filter(bad), self._fault())

    def _wide(self) -> Batches:
        grid, plan, count = self._grid, self._plan, 0
        names, words = pl.Series([*plan.words]), parse_words(pl.Series([*plan.words.values()]), plan.language)
        sums_up = pl.when(pl.col("learner").str.to_lowercase().is_in(SUMMARY_ROWS)).then(
            pl.lit("it sums up other rows")
        )
        for batch in (part for whole in grid.batches() for part in whole.iter_slices(BATCH_CELLS // whole.width + 1)):
            rows = self._converted(without_fillers(batch, grid))
            if len(cut := rows.filter("unended", pl.col("width") < len(grid.header))):
                raise cut_short(cut["line"][0])
            if plan.digest:
                rows = rows.with_columns(learner=unnamed_learners(plan.digest, count, len(rows)))
            count, rows = count + len(rows), rows.with_columns(fault=pl.coalesce(self._fault(), sums_up))
            sound = rows.filter(pl.col("fault").is_null())
            place = pl.int_range(0, len(sound) * len(names), eager=True)
            row, column = place // len(names), place % len(names)
            cells = pl.concat([as_text(sound[name]) for name in names], rechunk=True).gather(column * len(sound) + row)
            cells = cells.fill_null("") if "" in plan.outcomes else cells
            row, column, cells = (each.filter(cells.is_not_null()) for each in (row, column, cells))
            answers = sound.select("line", "learner", "format", "timestamp", *plan.groups)[row].with_columns(
                word=words.gather(column), cell=cells, correct=parse_outcomes(cells, own=plan.outcomes)
            )
            self.unanswered -= {*names.gather(column.filter(answers["correct"].is_not_null()).unique())}
            unread = answers.filter(pl.col("correct").is_null())
            unread = unread.filter(~are_absent(unread["cell"])).select(
                "line",
                reason=pl.format(f'the outcome "{{}}" for "{{}}" {CORRECT.fault}', "cell", "word"),
                text=pl.concat_str("learner", "word", "cell", separator=","),
            )
            aside = pl.concat([self._set_aside(rows.drop_nulls("fault"), pl.col("fault")), unread.cast(SET_ASIDE)])
            yield (
                answers.drop_nulls("correct").select(*SCHEMA, *plan.groups, "line"),
                aside.sort("line", maintain_order=True),
            )

    def _converted(self, batch: pl.DataFrame) -> pl.DataFrame:
        """The batch, then `bad_time`, and then a column for each role."""
        plan = self._plan
        cells = {role: batch[name] for role, name in plan.columns.items()}
        times, bad_time = self._times(cells) if "timestamp" in cells else (pl.lit(None, TIME), pl.lit(False))
        new: dict[str, pl.Series | pl.Expr] = {"bad_time": bad_time}
        if "learner" in cells:
            new["learner"] = parse_learners(cells["learner"], floats=plan.float_ids)
        if "word" in cells:
            new["word"] = parse_words(cells["word"], plan.language)
        new["format"] = FORMAT.parse(cells["format"]) if "format" in cells else pl.lit(DEFAULT_FORMAT)
        if "correct" in cells or "wrong" in cells:
            new |= _tallies(cells) if plan.counts else {"correct": self._outcomes(cells)}
        new["timestamp"] = times
        new |= {column.name: self._optional(column, cells[column.name]) for column in optional_among(cells)}
        new |= {group: parse_names(batch[name]) for group, name in plan.groups.items()}
        if "event" in cells:
            new["event"] = as_text(cells["event"]).str.strip_chars().replace("", None)
        return batch.with_columns(**new)

    def _outcomes(self, cells: dict[str, pl.Series]) -> pl.Series:
        roles = [role for role in ("correct", "wrong") if role in cells]
        first, *other = (parse_outcomes(cells[role], wrong=role == "wrong", own=self._plan.outcomes) for role in roles)
        return first.set((first != other[0]).fill_null(False), None) if other else first

    def _optional(self, column: Column, cells: pl.Series) -> pl.Series:
        """A cell that cannot be read costs only itself, since the answer is whole without it."""
        values = column.parse(cells).cast(column.dtype)
        unread = cells.filter(values.is_null() & ~are_absent(cells))
        if len(unread) and column.name not in self._warned:
            self._warned.add(column.name)
            self._warn(f'The {column.name} "{str(unread[0])[:60]}" {column.fault}. Such cells are read as empty.')
        return values

    def _times(self, cells: dict[str, pl.Series]) -> tuple[pl.Series, pl.Series | pl.Expr]:
        written = dates = cells["timestamp"]
        if "clock" in cells:
            clock = as_text(cells["clock"]).str.replace(r"^1899-12-3[01] ", "").fill_null("")
            written = as_text(dates).str.strip_chars().str.strip_suffix(" 00:00:00") + " " + clock
        times = parse_times(written, date_order=self._plan.date_order, timezone=self._plan.timezone)
        if times.null_count() == dates.null_count():
            return times, pl.lit(False)
        return times, times.is_null() & ~are_absent(dates)

    def _fault(self) -> pl.Expr:
        """Why a converted row is no answer, or null."""
        columns = self._plan.columns
        outcome = "is contradicted" if "correct" in columns and "wrong" in columns else CORRECT.fault
        if self._plan.counts:
            outcome = f"is not a count within a total of at most {MAX_ANSWERS_IN_A_ROW:,}"
        checks = {
            "learner": ("learner", pl.col("learner").is_null(), LEARNER.fault),
            "word": ("word", pl.col("word").is_null(), WORD.fault),
            "correct": ("outcome", pl.col("correct").is_null(), outcome),
            "wrong": ("outcome", pl.col("correct").is_null(), outcome),
            "timestamp": ("time", pl.col("bad_time"), TIMESTAMP.fault),
        }
        short = pl.format(f"it has {{}} cells, and the header has {len(self._grid.header)}", "width")
        faults = [pl.col("fault"), pl.when(self._is_short).then(short)]
        for role, (noun, failed, expected) in checks.items():
            if role in columns:
                cell = pl.col(columns[role]).cast(pl.String).str.strip_chars().fill_null("")
                shown = pl.lit(f'the {noun} "') + cell.str.head(60) + pl.lit(f'" {expected}')
                faults += [
                    pl.when(failed, cell != "").then(shown),
                    pl.when(failed).then(pl.lit(f"the {noun} is empty")),
                ]
        return pl.coalesce(faults)

    def _set_aside(self, rows: pl.DataFrame, reason: pl.Expr) -> pl.DataFrame:
        sheet = f"sheet {self._grid.sheet!r}: " if self._grid.sheet else ""
        return rows.select("line", reason=sheet + reason, text=pl.coalesce("text", self._grid.text())).cast(SET_ASIDE)

    def _check_last(self, rows: pl.DataFrame, bad: bool) -> None:
        """Refuse a file whose unended last line has fewer cells, or a shorter last cell, than its kind has."""
        last, name = rows.row(-1, named=True), self._grid.names[-1]
        if without_fillers(rows.tail(1), self._grid).is_empty():
            return
        lengths = rows[name].head(-1).str.len_bytes().drop_nulls()
        shorter = len(lengths) > 0 and (lengths > len((last[name] or "").encode())).all()
        # What is left of a time can still be a date.
        uniform = name == self._plan.columns.get("timestamp") and len(lengths) >= 10 and lengths.n_unique() == 1
        if (bad and last["width"] < len(self._grid.header)) or (shorter and (bad or (uniform and last[name]))):
            raise cut_short(last["line"])


def _tallies(cells: dict[str, pl.Series]) -> dict[str, pl.Series]:
    """From two of the three counts. `correct` is null where they make no sense, and otherwise a placeholder."""
    counts = {role: parse_tallies(cells[role]) for role in ("correct", "wrong", "total") if role in cells}
    total = counts["total"] if "total" in counts else counts["correct"] + counts["wrong"]
    right = counts["correct"] if "correct" in counts else total - counts["wrong"]
    sound = (right >= 0) & (right <= total) & (total <= MAX_ANSWERS_IN_A_ROW)
    return {"correct": sound.cast(pl.Int8).replace(0, None), "right": right, "total": total}


def _each_answer(rows: pl.DataFrame) -> pl.DataFrame:
    """Rows that count `right` answers of a `total`, as one row an answer."""
    answers = rows.with_columns(turn=pl.int_ranges(pl.col("total").clip(1))).explode("turn")
    correct = pl.when(pl.col("total") == 0).then(SKIP).otherwise(pl.col("turn") < pl.col("right"))
    return answers.with_columns(correct=correct.cast(pl.Int8)).drop("turn", "right", "total")
