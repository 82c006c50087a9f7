"""The evidence that the gate decides on: a challenger's and the champion's probabilities for the same answers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from ..dataset.split import Dataset, Part
from ..fitting.fitted import Fitted
from ..models import catalog
from .evidence import Evidence, among
from .losses import Excuses, Losses, losses
from .sizes import size_ratio

PREDICTOR, DIAGNOSER = "predictor", "diagnoser"
MIN_ROWS, MIN_LEARNERS = 30, 5
MOST_COUNTED = 100_000


@dataclass(frozen=True)
class Challenger:
    """By role: the evaluation fit's probabilities for the test rows of `scored`, and the final fit."""

    learners: Sequence[str]
    scored: Dataset
    chances: Mapping[str, np.ndarray]
    finals: Mapping[str, Fitted]
    evidence: Evidence
    diagnoser_failed: bool = False
    repeats: int | None = None  # a version that was made from the same logs and settings, and rolled back
    displaced: int = 0  # answers of the logs that were set aside for their dates, or replaced by an edit


@dataclass(frozen=True)
class Incumbent:
    """The champion: its predictor's evaluation fit, its final fits by role, and the answers behind it."""

    fitted: Fitted
    finals: Mapping[str, Fitted]
    evidence: Evidence


@dataclass(frozen=True)
class Pair:
    """Two fits' probabilities for the same answers. `model` names the new one."""

    model: str
    learner: np.ndarray
    correct: np.ndarray
    old: np.ndarray
    new: np.ndarray


@dataclass(frozen=True)
class Contest:
    """A pair is left out where it would have too few rows."""

    losses: Losses = field(default_factory=Losses)
    lacks_diagnoser: bool = False
    trusted: Mapping[str, Pair] = field(default_factory=dict)  # by role: evaluation fits, on test rows of both
    unseen: Pair | None = None  # the predictors' evaluation fits, on test rows that neither trained on
    served: Pair | None = None  # final fits, on the trusted rows
    served_role: str = PREDICTOR
    size_ratio: float | None = None
    changed: float = 0.0  # the share of all answers that only one of the two has
    repeats: int | None = None


@dataclass(frozen=True)
class Trial:
    own: Mapping[str, Pair]  # by role: the challenger's evaluation fit, and its final fit
    contest: Contest | None = None


def try_out(challenger: Challenger, incumbent: Incumbent | None, excuses: Excuses) -> Trial:
    rows, chances = challenger.scored.log(Part.TEST), challenger.chances
    own = {role: _pair(final, rows, chances[role], _chance(final, rows)) for role, final in _distinct(challenger)}
    if incumbent is None:
        return Trial(own)

    champion, finals = incumbent.evidence, challenger.finals
    identities = challenger.scored.identities(Part.TEST)
    fewest = min(MIN_LEARNERS, rows["learner"].n_unique())

    def suffice(chosen: np.ndarray) -> bool:
        return chosen.sum() >= MIN_ROWS and rows["learner"].filter(chosen).n_unique() >= fewest

    trusted, unseen, served = dict[str, Pair](), None, None
    served_role = DIAGNOSER if DIAGNOSER in finals and DIAGNOSER in incumbent.finals else PREDICTOR
    old, new = incumbent.finals[served_role], finals[served_role]
    theirs = champion.chances_of(identities)
    if PREDICTOR in theirs and suffice(both := np.isfinite(theirs[PREDICTOR])):
        some = rows.filter(both)
        for role in filter(theirs.__contains__, finals):
            trusted[role] = _pair(finals[role], some, theirs[role][both], chances[role][both])
        served = _pair(new, some, _chance(old, some), own.get(served_role, own[PREDICTOR]).new[both])
    if suffice(fresh := ~among(identities, champion.trained_on)):
        # The challenger's probabilities heed what was asked before each row, so the champion is shown that too.
        asked = challenger.scored.log(Part.VALIDATION)
        shown = pl.concat([each.cast({pl.Enum: pl.String}) for each in (rows, asked)], how="diagonal")
        old_chance = _chance(incumbent.fitted, shown)[: len(rows)]
        unseen = _pair(finals[PREDICTOR], rows.filter(fresh), old_chance[fresh], chances[PREDICTOR][fresh])
    contest = Contest(
        losses(
            champion, incumbent.fitted.learners, challenger.evidence, challenger.learners, challenger.displaced, excuses
        ),
        challenger.diagnoser_failed and DIAGNOSER in incumbent.finals,
        trusted,
        unseen,
        served,
        served_role,
        size_ratio(old, new) if old.name == new.name == catalog.DIAGNOSER else None,
        _changed(champion, challenger.evidence),
        challenger.repeats,
    )
    return Trial(own, contest)


def _changed(champion: Evidence, challenger: Evidence) -> float:
    ours, theirs = (sum(map(len, each.parts)) for each in (challenger, champion))
    sample = np.concatenate([part[:: ours // MOST_COUNTED + 1] for part in challenger.parts])
    shared = ours * float(champion.has(sample).mean())
    return 1 - shared / (ours + theirs - shared)


def _distinct(challenger: Challenger) -> Iterator[tuple[str, Fitted]]:
    """A predictor that is its own diagnoser is tried once."""
    finals = challenger.finals
    return ((role, final) for role, final in finals.items() if role == PREDICTOR or final is not finals[PREDICTOR])


def _chance(fitted: Fitted, rows: pl.DataFrame) -> np.ndarray:
    return fitted.forecast(fitted.encode(rows))


def _pair(fitted: Fitted, rows: pl.DataFrame, old: np.ndarray, new: np.ndarray) -> Pair:
    learner = rows["learner"].to_physical().to_numpy().astype(np.int32)
    return Pair(fitted.name, learner, rows["correct"].to_numpy(), old, new)
