"""A simulated cohort over real words: a log of any size, and the truth behind it."""

import gzip
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import IO, cast

import numpy as np
import polars as pl
from polars.io.plugins import register_io_source

from ..errors import VpdmError
from ..logs.schema import SCHEMA
from ..storage import replacing
from .newcomers import Newcomers, learner_ids, truth_table
from .sessions import Course, SimulatedAnswers, simulate_sessions
from .world import FORMATS, SimulatedLearners, SimulatedWords, draw_strength

START = datetime(2024, 1, 1, tzinfo=UTC)
FEWEST_ANSWERS = 50
_ROWS_AT_ONCE = 250_000
# Each part of the simulation has its own random stream, so the words of a seed are the same at any size.
_WORDS, _COURSE, _LEARNERS, _STUDY, _NEWCOMERS, _UNMET = range(6)


class Cohort:
    """The answers are not kept: each pass draws the same ones again, a group of learners at a time."""

    def __init__(self, course: Course, seed: int) -> None:
        self._course, self._seed = course, seed
        self._ids = learner_ids("sim", len(course.answers))
        self._gains: np.ndarray | None = None
        self.words = [course.words.lemmas[word] for word in course.taught]

    def log(self) -> pl.DataFrame:
        return pl.concat(self._frames())

    def write(self, path: Path) -> None:
        """Write the log as CSV, gzipped CSV or Parquet, by the name's ending."""
        name = path.name.lower()
        if not name.endswith((".csv", ".csv.gz", ".parquet")):
            raise VpdmError(f"A simulated log cannot be written as {path.suffix!r}. Use .csv, .csv.gz or .parquet.")
        with replacing(path) as draft:
            if name.endswith(".parquet"):
                register_io_source(lambda *_: self._frames(), schema=SCHEMA).sink_parquet(draft)
                return
            with draft.open("wb") as file:
                if name.endswith(".csv"):
                    self._write_csv(file)
                    return
                # With no name or time in its header, the same log is the same bytes.
                with gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0) as packed:
                    self._write_csv(cast(IO[bytes], packed))

    @cached_property
    def truth(self) -> pl.DataFrame:
        """Each learner's contrasts, and the number of ranked words recognised at the end of the log.

        A word that the learner met counts by its state; any other by its chance of being known.
        """
        gains = np.concatenate([part.gain for part in self._sessions()]) if self._gains is None else self._gains
        return truth_table(self._ids, self.sizes_on(self._course.days) + gains, self._course.learners)

    def sizes_on(self, day: float) -> np.ndarray:
        """How many words each learner is expected to know without the app, this many days after the start."""
        course = self._course
        return course.words.expected_sizes(course.learners.ability + course.rise[:, None] * (day / course.days - 0.5))

    def knowledge(self, words: Sequence[str]) -> np.ndarray:
        """(learners, words): whether each learner knows each of these ranked words at the end of the log."""
        course, places = self._course, {word: at for at, word in enumerate(self._course.words.lemmas)}
        margin = course.learners.ability[:, course.words.topic] - course.words.difficulty + course.rise[:, None] / 2
        known = draw_strength(margin, _rng(self._seed, _UNMET)) > 0
        for learner, word, state in (part.states for part in self._sessions()):
            known[learner, word] = state
        return known[:, [places[word] for word in words]]

    def newcomers(self, count: int, seed: int = 0) -> Newcomers:
        """Further learners from the same population, for whom the words are as hard as for the cohort."""
        return Newcomers(self._course.words, count, _rng(self._seed, _NEWCOMERS, seed))

    def _sessions(self) -> Iterator[SimulatedAnswers]:
        block = (np.cumsum(self._course.answers) - self._course.answers) // _ROWS_AT_ONCE
        gains = []
        for part, group in enumerate(np.split(np.arange(len(block)), np.flatnonzero(np.diff(block)) + 1)):
            answers = simulate_sessions(self._course, group, _rng(self._seed, _STUDY, part))
            gains.append(answers.gain)
            yield answers
        self._gains = np.concatenate(gains)

    def _frames(self) -> Iterator[pl.DataFrame]:
        lemmas, formats = pl.Series(self._course.words.lemmas), pl.Series(FORMATS)
        for part in self._sessions():
            yield pl.DataFrame(
                {
                    "learner": self._ids.gather(part.learner),
                    "word": lemmas.gather(part.word),
                    "format": formats.gather(part.format),
                    "correct": part.correct.astype(np.int8),
                    "timestamp": pl.Series((part.second + int(START.timestamp())) * 10**6).cast(SCHEMA["timestamp"]),
                }
            )

    def _write_csv(self, file: IO[bytes]) -> None:
        for part, frame in enumerate(self._frames()):
            # Polars formats a time without a zone several times faster.
            frame = frame.with_columns(pl.col("timestamp").dt.replace_time_zone(None))
            file.write(frame.write_csv(include_header=part == 0, datetime_format="%Y-%m-%dT%H:%M:%SZ").encode())


def simulate(
    *,
    learners: int,
    words: int,
    answers: int,
    seed: int = 0,
    days: int = 90,
    language: str = "en",
    growth: float | Sequence[float] = 1,
) -> Cohort:
    """A cohort that gives `answers` answers in all, over `days` days.

    Vocabularies change by about the factor `growth` over that time. Learners take several factors in turn.
    """
    for name, value in {"learners": learners, "words": words, "days": days}.items():
        if value < 1:
            raise VpdmError(f"`{name}` is {value}. A simulation needs at least 1.")
    if answers < learners:
        raise VpdmError(f"`answers` is the total, and {answers:,} is less than one for each of {learners:,} learners.")
    if seed < 0:
        raise VpdmError(f"`seed` is {seed}. Use 0 or more.")
    if not np.size(growth) or not all(0.01 <= factor <= 100 for factor in np.ravel(growth)):
        raise VpdmError(f"`growth` is {growth}. Use factors from 0.01 to 100, such as 4 or 0.25.")
    ranked = SimulatedWords.draw(language, _rng(seed, _WORDS))
    if words > len(ranked.lemmas):
        raise VpdmError(f"The simulator has {len(ranked.lemmas):,} words, not {words:,}. Ask for fewer.")
    weight = (np.arange(len(ranked.lemmas)) + 500.0) ** -0.9
    taught = np.sort(_rng(seed, _COURSE).choice(len(weight), words, replace=False, p=weight / weight.sum()))

    rng, mean = _rng(seed, _LEARNERS), answers // learners
    people, activity = SimulatedLearners.draw(learners, rng), rng.lognormal(0, 0.7, learners)
    least = max(FEWEST_ANSWERS, mean // 4) if mean >= FEWEST_ANSWERS else (mean + 1) // 2
    counts = least + rng.multinomial(answers - least * learners, activity / activity.sum())
    return Cohort(Course(people, ranked, taught, counts, np.resize(np.log(growth), learners), days), seed)


def _rng(seed: int, stream: int, part: int = 0) -> np.random.Generator:
    return np.random.default_rng([seed, stream, part])
