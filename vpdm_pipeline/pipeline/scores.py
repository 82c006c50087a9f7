"""The champion's probability for each answer as it arrived. No run can make these again, so they are never pruned.

monitoring/pending/<reading>.parquet   those of a log that has just been screened, or is held back
monitoring/days/<day>.parquet          the others
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from datetime import date
from pathlib import Path

import polars as pl

from ..logs.schema import groups_among
from ..messages import progress
from ..promotion.verdict import Verdict
from ..settings import Settings
from ..storage import replacing, scan_parquet
from .digests import content_digest, value_digest
from .home import Home


class Scores:
    def __init__(self, home: Home) -> None:
        self._pending, self._days = home.monitoring / "pending", home.monitoring / "days"

    def put(self, reading: str, scores: pl.DataFrame, version: int, settings: Settings) -> None:
        if len(scores) and len(scores := scores.filter(~pl.col("learner").is_in(settings.exclude_learners))):
            day = pl.col("timestamp").dt.convert_time_zone(settings.logs.timezone).dt.date()
            _write(scores.with_columns(day=day, version=pl.lit(version, pl.Int32)), self._of(reading))

    def settle(self, verdicts: Mapping[str, Verdict], inbox: Collection[str]) -> None:
        """Those of a held log count only while it is in the inbox. Both arguments go by reading."""
        for path in sorted(self._pending.glob("[!.]*.parquet"), key=lambda path: path.stat().st_mtime_ns):
            is_let_in = path.stem in verdicts and verdicts[path.stem].status != "held"
            for (day,), new in _read(path).group_by("day") if is_let_in else ():
                file = self._days / f"{day}.parquet"
                _write(_merged(_read(file), new), file)
            if is_let_in or path.stem not in inbox:
                path.unlink()

    def digests(self) -> dict[date, str]:
        """Of each day's scores, oldest first."""
        days = {date.fromisoformat(path.stem): [content_digest(path)] for path in self._days.glob("[!.]*.parquet")}
        for path in self._held():
            for day in _read(path)["day"].unique():
                days.setdefault(day, []).append(content_digest(path))
        return {day: value_digest(days[day]) for day in sorted(days)}

    def of_day(self, day: date) -> pl.DataFrame:
        scores = _read(self._days / f"{day}.parquet")
        for path in self._held():
            scores = _merged(scores, _read(path).filter(day=day))
        return scores

    def follow(self, old: str, new: str) -> None:
        """A log that an erasure has rewritten."""
        with suppress(FileNotFoundError):
            self._of(old).replace(self._of(new))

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

    def _of(self, reading: str) -> Path:
        return self._pending / f"{reading}.parquet"

    def _held(self) -> list[Path]:
        return sorted(self._pending.glob("[!.]*.parquet"))

    def _paths(self) -> list[Path]:
        return [*self._days.glob("[!.]*.parquet"), *self._held()]


def _merged(old: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    """An answer that comes again keeps its first score, unless its outcome has been corrected."""
    if old.is_empty():
        return new
    both = pl.concat([old.with_columns(is_new=False), new.with_columns(is_new=True)], how="diagonal")
    answer, is_new = ["learner", "word", "format", pl.col("timestamp").dt.truncate("1m")], pl.col("is_new")
    sign = 2 * is_new.cast(pl.Int32) - 1
    differs = ((sign.sum() != 0) | ((sign * pl.col("correct")).sum() != 0)) & is_new.any()
    return both.filter(is_new == differs.over(answer)).drop("is_new")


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
