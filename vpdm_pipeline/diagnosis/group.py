"""The learners of one request, with their new answers folded in."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from ..dataset.encoding import extra_columns, seconds_of
from ..errors import RequestError
from ..fitting.diagnoser import model_of, size_unit
from ..fitting.fitted import Fitted
from ..logs.cells import DEFAULT_FORMAT
from ..models.lexical_irt import Design, Snapshot
from ..models.protocol import Rows
from ..requests.replies import VocabularySize
from ..requests.tables import NO_ANSWERS
from .support import caveat

NAMELESS = ""  # the id of a learner who was not named; no log has it


def learners_asked_about(named: list[str] | None, answers: pl.DataFrame | None) -> list[str]:
    if named is not None:
        return named
    in_answers = [] if answers is None else answers["learner"].to_list()
    return list(dict.fromkeys(filter(None, in_answers))) or [NAMELESS]


def attributed(answers: pl.DataFrame, learners: Sequence[str]) -> pl.DataFrame:
    """The answers of these learners. One that names nobody belongs to the only learner."""
    if answers["learner"].has_nulls():
        if len(learners) > 1:
            raise RequestError("`answers.learner` is missing. With several learners, each answer must say whose it is.")
        named = [name or (learners[0] if learners else NAMELESS) for name in answers["learner"].to_list()]
        answers = pl.DataFrame(answers.to_dict() | {"learner": pl.Series(named)})
    is_theirs = set(learners).issuperset(answers["learner"].to_list())
    return answers if is_theirs else answers.filter(answers["learner"].is_in(list(learners)))


def are_first(answers: pl.DataFrame) -> np.ndarray:
    """False for an answer that is given again under the same `event`. The copy with the earliest time counts."""
    is_first = np.ones(len(answers), dtype=bool)
    if "event" in answers:
        copies = answers.with_row_index().drop_nulls("event").sort("timestamp", "index", nulls_last=True)
        repeats = copies.filter(~pl.struct("event", "learner", "word", "format", "correct").is_first_distinct())
        is_first[repeats["index"].to_numpy()] = False
    return is_first


@dataclass(frozen=True)
class Group:
    """In `snapshot`, the learners are numbered in the order of `learners`, and the words in that of `words`."""

    diagnoser: Fitted
    learners: list[str]
    known: np.ndarray
    words: list[str]
    asked: np.ndarray  # the ids of the further words that the request is about
    snapshot: Snapshot
    design: Design
    n_sent: int  # how many different answers the request has of them
    unknown_formats: list[str]

    @classmethod
    def of(
        cls,
        diagnoser: Fitted,
        named: list[str] | None,
        answers: pl.DataFrame | None,
        words: Sequence[str] = (),
        at: int | None = None,
        by_form: bool = False,
    ) -> Self:
        """Of the learners that are `named`, or else of those in `answers`, or else of one new learner.

        `by_form`, new words are judged without their meaning, which is far quicker where they are thousands.
        """
        given = NO_ANSWERS if answers is None else answers
        learners = learners_asked_about(named, given)
        answers = attributed(given, learners)
        if len(given) and answers.is_empty():
            raise RequestError(
                f"`answers` has none of the learner asked about: its first is by {given['learner'][0]!r}. "
                "Check `learner`, or leave `answers` out."
            )
        answers = answers if (is_first := are_first(answers)).all() else answers.filter(is_first)
        ids = diagnoser.ids(pl.Series("learner", learners, pl.String))[0]
        word, new_words = diagnoser.ids(pl.Series("word", [*answers["word"].to_list(), *words], pl.String))
        described = diagnoser.describe(new_words, by_form=by_form)
        format_, new_formats = diagnoser.ids(answers["format"])
        place = {name: i for i, name in enumerate(learners)}
        learner = np.array([place[name] for name in answers["learner"].to_list()], dtype=np.int32)
        time, correct = seconds_of(answers["timestamp"]), answers["correct"].to_numpy()
        rows = Rows(learner, word[: len(answers)], format_, correct, time, extra=extra_columns(answers))
        return cls(
            diagnoser,
            learners,
            ids < len(diagnoser.learners),
            diagnoser.vocabulary.words + new_words,
            word[len(answers) :].astype(np.int64),
            model_of(diagnoser).snapshot(ids, rows, at, described),
            model_of(diagnoser).design,
            len(answers),
            [name for name in new_formats if name != DEFAULT_FORMAT],
        )

    def sizes(self) -> list[VocabularySize]:
        known, unit, ceiling = self.snapshot.knowledge, size_unit(self.diagnoser), self.design.ceiling
        columns = [np.rint(values).astype(int).tolist() for values in known.size]
        return [
            {"estimate": estimate, "low": low, "high": high, "unit": unit, "ceiling": ceiling, **caveat(support)}
            for estimate, low, high, support in zip(*columns, known.support.tolist(), strict=True)
        ]
