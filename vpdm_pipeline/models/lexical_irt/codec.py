"""A posterior as JSON and arrays, and back."""

from dataclasses import fields
from typing import Any

import numpy as np

from ..protocol import State
from .history import Clock, History
from .level.evidence import ItemEvidence
from .level.items import Formats, Items, Variances, Words
from .level.learners import Learners, Skills
from .level.new_words import HeldOut, Regression
from .level.regression import Scaling
from .level.size import Scale
from .memory.network import Memory
from .posterior import Posterior

Level = tuple[Items, Skills, Learners, Clock, Scale, int]  # the fields of a posterior before its memory


def to_state(posterior: Posterior, evidence: ItemEvidence | None) -> State:
    items, learners = posterior.items, posterior.learners
    history = {"start": learners.history.start, **learners.history.columns}
    # Ten bytes an answer, with up to 65,536 words and 256 formats.
    history["word"] = history["word"].astype(np.min_scalar_type(len(items.words)), copy=False)
    history["format"] = history["format"].astype(np.min_scalar_type(len(items.formats.ease)), copy=False)
    # Few answers are of a placement test, so only their places are stored.
    placement = np.flatnonzero(history.pop("placement"))
    parts: dict[str, dict[str, Any]] = {
        **{f"regression{at}": vars(each) for at, each in enumerate(items.regressions)},
        "held_out": items.held_out._asdict(),
        "words": items.words.columns(),
        "formats": vars(items.formats),
        "variances": vars(items.variances),
        "scaling": vars(items.scaling),
        "weights": items.weights,
        "skills": vars(posterior.skills),
        "learners": {"mean": learners.mean, "covariance": learners.covariance, "span": learners.span},
        "history": history,
        "clock": vars(posterior.clock),
        "scale": {field.name: getattr(posterior.scale, field.name) for field in fields(Scale)},
        "other": {"n_answered": posterior.n_answered, "placement": placement},
        "memory": (memory := posterior.memory.state()).config | memory.arrays,
        "evidence": vars(evidence) if evidence else {},
    }
    return _split({f"{part}.{name}": value for part, values in parts.items() for name, value in values.items()})


def from_state(state: State) -> Posterior:
    return Posterior(*level_of(state), Memory.restored(_split(_parts(state)["memory"])))


def evidence_of(state: State) -> ItemEvidence | None:
    return ItemEvidence(**parts["evidence"]) if "evidence" in (parts := _parts(state)) else None


def level_of(state: State) -> Level:
    parts = _parts(state)
    items = Items(
        Words(**parts["words"]),
        Formats(**parts["formats"]),
        Variances(**parts["variances"]),
        Scaling(**parts["scaling"]),
        parts["weights"],
        [Regression(**parts[name]) for name in sorted(parts) if name.startswith("regression")],
        HeldOut(**parts["held_out"]),
    )
    history = _history(parts)
    skills, learners = Skills(**parts["skills"]), Learners(**parts["learners"], history=history)
    return items, skills, learners, Clock(**parts["clock"]), Scale(**parts["scale"]), parts["other"]["n_answered"]


def without(state: State, learners: np.ndarray) -> State:
    arrays = state.arrays
    history = _history(_parts(state))
    history = history.take(np.delete(np.arange(history.n_learners), learners))
    traits = {key: np.delete(array, learners, axis=0) for key, array in arrays.items() if key.startswith("learners.")}
    placement = {"other.placement": np.flatnonzero(history.columns.pop("placement"))}
    columns = {f"history.{name}": array for name, array in (history.columns | {"start": history.start}).items()}
    return State(state.config, arrays | traits | columns | placement)


def _history(parts: dict[str, dict[str, Any]]) -> History:
    columns = dict(parts["history"], placement=np.zeros(len(parts["history"]["word"]), dtype=bool))
    columns["placement"][parts["other"]["placement"]] = True
    return History(columns.pop("start"), columns)


def _parts(state: State) -> dict[str, dict[str, Any]]:
    parts: dict[str, dict[str, Any]] = {}
    for key, value in (state.config | state.arrays).items():
        part, _, name = key.partition(".")
        parts.setdefault(part, {})[name] = value
    return parts


def _split(values: dict[str, Any]) -> State:
    arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
    return State({name: value for name, value in values.items() if name not in arrays}, arrays)
