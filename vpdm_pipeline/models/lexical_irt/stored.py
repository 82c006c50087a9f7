"""A posterior as JSON and arrays, and back."""

from typing import Any

import numpy as np

from ..protocol import State
from .history import Clock, History
from .items import Formats, Items, Widths, Words
from .learners import Learners, Skills
from .offsets import Blend
from .posterior import Posterior
from .regression import Scaling
from .size import Scale

_ANSWERS = ("start", "word", "format", "correct", "time", "score", "information")
_SCALE = ("ease", "variance", "log_rank", "weight", "answered", "slope", "edge", "error", "floor_variance", "shape")


def to_state(posterior: Posterior) -> State:
    items, learners = posterior.items, posterior.learners
    history = {name: getattr(learners.history, name) for name in _ANSWERS}
    # Twelve bytes an answer, with up to 65,536 words and 256 formats.
    history["word"] = history["word"].astype(np.min_scalar_type(len(items.words)), copy=False)
    history["format"] = history["format"].astype(np.min_scalar_type(len(items.formats.ease)), copy=False)
    parts: dict[str, dict[str, Any]] = {
        "words": items.words.columns(),
        "formats": vars(items.formats),
        "widths": vars(items.widths),
        "scaling": vars(items.scaling),
        "weights": items.weights,
        "skills": vars(posterior.skills),
        "learners": {"mean": learners.mean, "covariance": learners.covariance},
        "history": history,
        "clock": vars(posterior.clock),
        "scale": {name: getattr(posterior.scale, name) for name in _SCALE},
        "other": {"blend": posterior.blend.values, "n_answered": posterior.n_answered},
    }
    flat = {f"{part}.{name}": value for part, values in parts.items() for name, value in values.items()}
    arrays = {name: value for name, value in flat.items() if isinstance(value, np.ndarray)}
    return State({name: value for name, value in flat.items() if name not in arrays}, arrays)


def from_state(state: State) -> Posterior:
    parts: dict[str, dict[str, Any]] = {}
    for key, value in (state.config | state.arrays).items():
        part, _, name = key.partition(".")
        parts.setdefault(part, {})[name] = value
    other = parts["other"]
    items = Items(
        Words(**parts["words"]),
        Formats(**parts["formats"]),
        Widths(**parts["widths"]),
        Scaling(**parts["scaling"]),
        parts["weights"],
    )
    return Posterior(
        items,
        Skills(**parts["skills"]),
        Learners(**parts["learners"], history=History(**parts["history"])),
        Clock(**parts["clock"]),
        Scale(**parts["scale"]),
        Blend(other["blend"]),
        other["n_answered"],
    )
