"""What every model takes and gives."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ..concepts.qmatrix import QMatrix
from .options import TrainingOptions

if TYPE_CHECKING:
    from .words import WordFeatures, WordInputs

NO_TIME = np.iinfo(np.int64).min
GENERAL = "(general)"  # the concept that stands for a learner's overall level; "general" itself is a word


@dataclass(frozen=True)
class Rows:
    """Answers or queries, as ids.

    A learner id of `n_learners` or more is a learner whom the model never saw, and likewise for
    words: word `n_words + j` is described by row `j` of `new_words`. Formats are always known.
    """

    learner: np.ndarray  # int32
    word: np.ndarray  # int32
    format: np.ndarray  # int16
    correct: np.ndarray  # int8; ignored in queries
    time: np.ndarray | None = None  # int64 Unix seconds, NO_TIME where a row has none
    new_words: "WordFeatures | None" = None
    # The optional columns that the log has. A number is float32, NaN where empty; text is a 64-bit hash, 0 where empty.
    extra: dict[str, np.ndarray] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.learner)

    def __getitem__(self, chosen: np.ndarray | slice) -> Self:
        return replace(
            self,
            learner=self.learner[chosen],
            word=self.word[chosen],
            format=self.format[chosen],
            correct=self.correct[chosen],
            time=None if self.time is None else self.time[chosen],
            extra={name: values[chosen] for name, values in self.extra.items()},
        )

    def followed_by(self, other: Self) -> Self:
        """`other` has no new words. A column that one lacks is empty there."""

        def column(rows: Rows, name: str, like: np.ndarray) -> np.ndarray:
            return rows.extra.get(name, np.full(len(rows), np.nan if like.dtype.kind == "f" else 0, like.dtype))

        names = ("learner", "word", "format", "correct")
        both: dict[str, Any] = {name: np.concatenate([getattr(self, name), getattr(other, name)]) for name in names}
        extra = {
            name: np.r_[column(self, name, like), column(other, name, like)]
            for name, like in (self.extra | other.extra).items()
        }
        if self.time is not None or other.time is not None:
            times = (np.full(len(rows), NO_TIME) if rows.time is None else rows.time for rows in (self, other))
            both["time"] = np.concatenate([*times])
        return replace(self, **both, extra=extra)


@dataclass(frozen=True)
class Inputs:
    """All that a model reads beside the answers."""

    n_learners: int
    n_words: int
    n_formats: int
    q: QMatrix | None = None
    words: "WordInputs | None" = None


@dataclass(frozen=True)
class Update:
    """From a fit's rows to tonight's: those that were `added`, and tonight's id for each of the fit's ids.

    That is -1 for a word or a format that has no answer left.
    """

    added: Rows
    learner: np.ndarray
    word: np.ndarray
    format: np.ndarray


@dataclass
class Curve:
    """The mean log loss after each pass over the data."""

    train: list[float] = field(default_factory=list)
    validation: list[float] = field(default_factory=list)
    converged: bool = True


class Monitor:
    """Is told of a fit while it runs. This one ignores what it is told."""

    def settled(self, **options: object) -> None:
        """The values that the model really trains with, where the options leave it a choice."""

    def scored(self, curve: Curve) -> None:
        """The curve so far, after each pass."""


SILENT = Monitor()


@dataclass(frozen=True)
class Proficiencies:
    """Proficiencies in (0, 1), in long form: one entry a learner and concept."""

    concepts: list[str]
    learner: np.ndarray
    concept: np.ndarray
    value: np.ndarray


@dataclass(frozen=True)
class State:
    """All that a model needs in order to predict again: `config` is JSON, `arrays` are numeric."""

    config: dict[str, Any]
    arrays: dict[str, np.ndarray]


class Model(ABC):
    """The constructor only stores. Results depend on the seed and the rows, not on the rows' order."""

    def __init__(self, options: TrainingOptions) -> None:
        self.options = options

    @abstractmethod
    def fit(self, inputs: Inputs, train: Rows, validation: Rows, monitor: Monitor = SILENT) -> Curve:
        """The evaluation fit. `validation`, which may be empty, only stops and tunes it."""

    @abstractmethod
    def refit(self, inputs: Inputs, rows: Rows) -> None:
        """The final fit: go on briefly from `fit`, in place, over all rows."""

    @abstractmethod
    def predict(self, rows: Rows) -> np.ndarray:
        """The chance of a right answer, float32, strictly between 0 and 1."""

    @abstractmethod
    def proficiencies(self) -> Proficiencies: ...

    @abstractmethod
    def state(self) -> State: ...

    @abstractmethod
    def restore(self, state: State) -> None:
        """Take up a state, on the CPU, wherever it was trained."""

    @abstractmethod
    def state_without(self, state: State, learners: np.ndarray) -> State:
        """This model's `state`, less all that it keeps of these learners. Later ids move up; no prediction changes."""

    def can_go_on(self, inputs: Inputs) -> bool:
        """Whether a restored state can take the next two. Both work in place, on the CPU."""
        return False

    def resume(self, inputs: Inputs, update: Update, train: Rows, validation: Rows, monitor: Monitor = SILENT) -> Curve:
        """A warm `fit`, after which `refit` may follow: it reads all of `train`."""
        raise NotImplementedError

    def absorb(self, inputs: Inputs, update: Update) -> None:
        """A warm fit that reads only the rows that were added. They have no new format."""
        raise NotImplementedError

    def forecast(self, rows: Rows) -> np.ndarray:
        """`predict` for answers that were all given. It reads no outcome, but may heed what was asked before."""
        return self.predict(rows)

    def replay(self, rows: Rows) -> np.ndarray | None:
        """Each answer's chance given those before it, for a model that takes in answers as they arrive."""
        return None

    def predict_swapped(self, rows: Rows, donor: np.ndarray) -> np.ndarray:
        """Predict with each row's proficiencies taken from the learner `donor[row]`."""
        return self.forecast(replace(rows, learner=donor))

    @property
    def reads_meaning(self) -> set[str]:
        """The blocks of a new word's meaning that it has a use for."""
        return set()

    def mastery(self, rows: Rows) -> np.ndarray | None:
        """The learner's proficiency in the concepts of each row's item, where the model has such a thing."""
        return None

    def item_parameters(self, items: Rows) -> dict[str, np.ndarray]:
        """Columns such as `difficulty` and `discrimination`, for the word and format of each row."""
        return {}

    def summary(self) -> dict[str, float]:
        """Figures particular to this fit, such as its log-likelihood or learnt prior widths."""
        return {}
