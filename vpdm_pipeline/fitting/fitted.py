"""A trained model together with the names behind its ids."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
import polars as pl

from ..dataset.encoding import extra_columns, seconds_of
from ..dataset.vocabulary import Vocabulary
from ..logs.cells import format_key
from ..models.catalog import build
from ..models.options import TrainingOptions
from ..models.protocol import Model, Rows, State
from ..models.words import WordFeatures
from ..storage import read_arrays, read_json, write_arrays, write_json

if TYPE_CHECKING:
    from ..lexicon.features import Lexicon


@dataclass
class Fitted:
    """`format_shares` weighs the known formats, whose mean stands for a format that the model never saw."""

    name: str
    model: Model
    learners: list[str]
    vocabulary: Vocabulary
    format_shares: list[float]
    lexicon: "Lexicon | None" = None
    last_time: int | None = None  # of the answers behind a final fit, in Unix seconds
    unanswered: int = 0  # how many words at the end of the vocabulary are the catalogue's alone

    @cached_property
    def _ids(self) -> dict[str, dict[str, int]]:
        names = {"learner": self.learners, "word": self.vocabulary.words, "format": self.vocabulary.formats}
        return {column: {name: i for i, name in enumerate(values)} for column, values in names.items()}

    def ids(self, column: pl.Series) -> tuple[np.ndarray, list[str]]:
        """The id of each name in a column, and the new names, whose ids follow the known ones."""
        known: Mapping[str, int] = self._ids[column.name]
        count = len(known)
        is_short = len(column) < 1_000  # for which Polars' own overhead is most of the cost
        names = column.to_list() if is_short else column.unique().cast(pl.String).to_list()
        if column.name == "format" and not all(name in known for name in names):
            usual = {format_key(name): i for name, i in known.items()}
            known = {name: usual[key] for name in set(names) if (key := format_key(name)) in usual} | dict(known)
        new = {name: count + i for i, name in enumerate(sorted({name for name in names if name not in known}))}
        ids = np.array([known[name] if name in known else new[name] for name in names], dtype=np.int32)
        return ids if is_short else ids[column.cast(pl.Enum(names)).to_physical().to_numpy()], list(new)

    def encode(self, log: pl.DataFrame) -> Rows:
        """Canonical rows or queries as ids. New formats have ids too, which no model takes."""
        word, new_words = self.ids(log["word"])
        return Rows(
            self.ids(log["learner"])[0],
            word,
            self.ids(log["format"])[0].astype(np.int16),
            log["correct"].to_numpy() if "correct" in log else np.zeros(len(log), dtype=np.int8),
            seconds_of(log["timestamp"]) if "timestamp" in log else None,
            self.describe(new_words),
            extra_columns(log),
        )

    def describe(
        self, words: list[str], entries: pl.DataFrame | None = None, by_form: bool = False
    ) -> WordFeatures | None:
        """New words, as far as the model reads them."""
        if not (self.lexicon and words):
            return None
        return self.lexicon.describe(words, () if by_form else self.model.reads_meaning, entries)

    def are_answered(self, word: np.ndarray) -> np.ndarray:
        return word < len(self.vocabulary.words) - self.unanswered

    def probability(self, rows: Rows) -> np.ndarray:
        """Of queries, each of which stands alone."""
        return self._in_any_format(self.model.predict, rows)

    def forecast(self, rows: Rows) -> np.ndarray:
        """Of a log whose outcomes are withheld."""
        return self._in_any_format(self.model.forecast, rows)

    def _in_any_format(self, predict: Callable[[Rows], np.ndarray], rows: Rows) -> np.ndarray:
        unknown = rows.format >= len(self.format_shares)
        if not unknown.any():
            return predict(rows)
        chance = np.zeros(len(rows), dtype=np.float32)
        if not unknown.all():
            chance[~unknown] = predict(rows[~unknown])
        stand_in = rows[unknown]
        for format_, share in enumerate(self.format_shares):
            stand_in.format[:] = format_
            chance[unknown] += share * predict(stand_in)
        return chance

    def without(self, learners: Collection[str]) -> Self:
        """To which these learners are strangers. What it says of any other learner is the same."""
        if self._ids["learner"].keys().isdisjoint(learners):
            return self
        gone, model = set(learners), build(self.name, self.model.options)
        ids = np.flatnonzero([name in gone for name in self.learners])
        model.restore(self.model.state_without(self.model.state(), ids))
        return replace(self, model=model, learners=[name for name in self.learners if name not in gone])

    def save(self, folder: Path) -> None:
        state = self.model.state()
        about = {
            "name": self.name,
            "options": asdict(self.model.options),
            "config": state.config,
            "last_time": self.last_time,
            "unanswered": self.unanswered,
        }
        write_json(folder / "model.json", {**about, "format_shares": self.format_shares, "learners": self.learners})
        write_arrays(folder / "model.safetensors", state.arrays)
        self.vocabulary.save(folder)
        if self.lexicon:
            self.lexicon.save(folder / "lexicon")

    @classmethod
    def load(cls, folder: Path, mapped: bool = False) -> Self:
        """One that is `mapped` is for use within a step, which has the store to itself."""
        about = read_json(folder / "model.json")
        options = about["options"] | {"hidden": tuple(about["options"]["hidden"]), "device": "cpu"}
        model = build(about["name"], TrainingOptions(**options))
        model.restore(State(about["config"], read_arrays(folder / "model.safetensors", mapped)))
        lexicon = None
        if (folder / "lexicon").exists():
            from ..lexicon.features import Lexicon

            lexicon = Lexicon.load(folder / "lexicon")
        names = about["learners"], Vocabulary.load(folder)
        return cls(
            about["name"], model, *names, about["format_shares"], lexicon, about["last_time"], about["unanswered"]
        )
