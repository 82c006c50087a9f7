"""The champion's probability for each answer as it arrived. No run can make these again, so they are never pruned.

monitoring/pending/<content>.parquet   those of a log that no champion has been seen to hold; they go if the log does
monitoring/days/<day>.parquet          the others
monitoring/settled/<content>           marks a log whose scores are among those
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime
from pathlib import Path

import polars as pl

from ..logs.schema import SCHEMA, groups_among
from ..messages import progress
from ..settings import Settings
from ..storage import replacing, scan_parquet
from .digests import content_digest, value_digest
from .home import Home

_ANSWER = SCHEMA.names()


class Scores:
    def __init__(self, home: Home) -> None:
        self._pending, self._days, self._settled = (home.monitoring / name for name in ("pending", "days", "settled"))

    def put(self, content: str, scores: pl.DataFrame, version: int, settings: Settings) -> None:
        """An answer without a time counts for today."""
        if scores.is_empty() or (self._settled / content).exists():
            return
        day = pl.col("timestamp").fill_null(datetime.now(UTC)).dt.convert_time_zone(settings.logs.timezone).dt.date()
        scores = scores.filter(~pl.col("learner").is_in(settings.exclude_learners))
        _write(
            scores.with_columns(day=day, version=pl.lit(version, pl.Int32), log=pl.lit(content[:8])), self._of(content)
        )

    def settle(self, trained_on: Collection[str]) -> None:
        for path in (path for path in self._waiting() if path.stem in trained_on):
            for (day,), new in _read(path).group_by("day"):
                file = self._days / f"{day}.parquet"
                _write(_merged(_read(file), new), file)
            self._settled.mkdir(exist_ok=True)
            (self._settled / path.stem).touch()
            path.unlink()

    def keep_among(self, content: str, logs: Sequence[pl.LazyFrame], match_undated: bool) -> None:
        """Of the pending scores of a log that has gone, only those whose answers these `logs` have again."""
        if (scores := _read(path := self._of(content))).is_empty():
            return
        again = pl.concat([pl.LazyFrame(schema=SCHEMA), *(log.select(_ANSWER) for log in logs)])
        rest = scores.lazy().join(again, _ANSWER, "semi", nulls_equal=match_undated, maintain_order="left")
        _write(rest.collect(), path)

    def drop_pending(self, but: Collection[str]) -> None:
        for path in (path for path in self._waiting() if path.stem not in but):
            path.unlink()

    def digests(self) -> dict[date, str]:
        """Of each day's scores, oldest first."""
        days = {date.fromisoformat(path.stem): [content_digest(path)] for path in self._days.glob("[!.]*.parquet")}
        for path, digest in ((path, content_digest(path)) for path in self._waiting()):
            for day in _read(path)["day"].unique():
                days.setdefault(day, []).append(digest)
        return {day: value_digest(sorted(days[day])) for day in sorted(days)}

    def of_days(self, days: Collection[date]) -> Iterator[tuple[date, pl.DataFrame]]:
        waiting = [_read(path).partition_by("day", as_dict=True) for path in self._waiting()]
        for day in days:
            scores = _read(self._days / f"{day}.parquet")
            for new in (parts[day,] for parts in waiting if (day,) in parts):
                scores = _merged(scores, new)
            if len(scores):
                yield day, scores

    def follow(self, old: str, new: str) -> None:
        """A log that an erasure has rewritten."""
        for before, after in ((self._of(old), self._of(new)), (self._settled / old, self._settled / new)):
            with suppress(FileNotFoundError):
                before.replace(after)

    def files(self) -> Iterator[pl.DataFrame]:
        return map(_read, self._paths())

    def erase(self, learners: Collection[str], redact: Callable[[str], str]) -> None:
        """`redact` is for the others' groups, as where a class goes by the id of its teacher."""
        for path in self._paths():
            rest = (scores := _read(path)).filter(~pl.col("learner").is_in([*learners]))
            for column in groups_among(rest.columns):
                names = {value: redact(value) for value in rest[column].drop_nulls().unique()}
                rest = rest.with_columns(pl.col(column).replace(names))
            if rest.is_empty():
                path.unlink()
            elif not rest.equals(scores):
                _write(rest, path)

    def _of(self, content: str) -> Path:
        return self._pending / f"{content}.parquet"

    def _waiting(self) -> list[Path]:
        return sorted(self._pending.glob("[!.]*.parquet"), key=lambda path: path.stat().st_mtime_ns)

    def _paths(self) -> list[Path]:
        return [*self._days.glob("[!.]*.parquet"), *self._waiting()]


def _merged(old: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    """As in the logs, like answers count as often as in the file that has most of them, and each time if undated.

    `old` has rows of the same log if a kill came between merging and deleting it.
    """
    if old.is_empty():
        return new
    old = old.filter(pl.col("log") != new["log"][0])
    if old["timestamp"].count() and new["timestamp"].count():
        copy = pl.int_range(pl.len()).over(_ANSWER)
        known = old.filter(pl.col("timestamp").is_between(new["timestamp"].min(), new["timestamp"].max()))
        if len(known):
            known = known.select(*_ANSWER, copy=copy)
            new = new.with_columns(copy=copy).join(known, known.columns, "anti", maintain_order="left").drop("copy")
    return pl.concat([old, new], how="diagonal")


def _read(path: Path) -> pl.DataFrame:
    try:
        return scan_parquet(path).collect()
    except FileNotFoundError:
        pass
    except pl.exceptions.PolarsError:
        progress.warning("warning: %s is damaged, so monitoring goes without it. Restore it, or delete it.", path)
    return pl.DataFrame(schema={"learner": pl.String, "day": pl.Date})


def _write(scores: pl.DataFrame, path: Path) -> None:
    with replacing(path) as draft:
        scores.write_parquet(draft)
