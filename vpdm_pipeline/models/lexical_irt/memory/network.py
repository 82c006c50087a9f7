"""A learner's strength in a word: the chance that they could answer for it, had they forgotten nothing.

    settled  = lasting + (max(lasting, slow) - lasting) * (1 + elapsed / slow_scale)^(-power)
    fresh    = settled + (max(settled, fast) - settled) / (1 + elapsed / fast_scale) - lasting
    strength = sigmoid(trust * base + the learner's recent form + lasting + fresh * max(1 - elapsed / FRESH, 0))
    known    = strength * recall

A network gives the three heights, the two scales and the trust from the word's traces. Recall is stability.py's, and
after FRESH nothing else depends on time, so the network can undo neither forgetting nor the growth of stability.
The maxima are smooth, so the strength never rises with time. Every path from a rising term to a height or a scale
has non-negative weights, so a wrong answer never leaves it higher than a right one.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, NamedTuple, Self

import numpy as np

from ...protocol import State
from ..config import DAY
from ..level.items import Items
from ..level.response import sigmoid
from .recall import FRESH, Recall
from .stability import Law
from .traces import NEUTRAL, RISING, Queries, Traces, question_keys

LASTING, SLOW, FAST, SLOW_SCALE, FAST_SCALE = range(5)

Array = Any  # of NumPy or of torch


class Backend(NamedTuple):
    """The network is trained in torch. Requests run it in NumPy, and so never wait for torch to be imported."""

    xp: Any  # the module, for what the two call by one name
    sigmoid: Callable[[Array], Array]
    softplus: Callable[[Array], Array]
    rows: Callable[[Array, Array], Array]  # of a table, by their ids


NUMPY = Backend(
    np,
    sigmoid,
    lambda values: np.maximum(values, 0) + np.log1p(np.exp(-np.abs(values))),
    lambda table, ids: table.take(ids, axis=0),
)


class Terms(NamedTuple):
    """Traces as the network reads them. `word` and `question` number the effects, and 0 has none."""

    met: Array
    elapsed: Array
    recall: Array
    rising: Array
    neutral: Array
    form: Array
    place: Array
    base: Array
    format: Array
    word: Array
    question: Array
    floor: Array
    slip: Array


class Strengths(NamedTuple):
    """Each query's strength, as a function of time."""

    softplus: Callable[[Array], Array]
    met: Array
    trust: Array
    offset: Array
    lasting: Array
    slow: Array  # this and the next are heights above `lasting`
    fast: Array
    slow_scale: Array
    fast_scale: Array
    power: Array

    def logit(self, base: Array, elapsed: Array) -> Array:
        settled = self.softplus(self.slow) * (1 + elapsed / self.slow_scale) ** -self.power
        fresh = settled + self.softplus(self.fast - settled) / (1 + elapsed / self.fast_scale)
        return self.trust * base + self.offset + self.met * (self.lasting + fresh * (1 - elapsed / FRESH).clip(min=0))


class MemoryNetwork:
    """One hidden layer, with a linear path beside it. training.py says what the weights are."""

    def __init__(self, weights: Mapping[str, Array], backend: Backend = NUMPY) -> None:
        self._weights, self._backend = SimpleNamespace(**weights), backend

    def strengths(self, terms: Terms) -> Strengths:
        w, (xp, sigmoid, softplus, rows) = self._weights, self._backend
        scaled = ((xp.concatenate([terms.rising, terms.neutral], axis=1) - w.centre) / w.spread).clip(-5, 5)
        rising, neutral = scaled[:, : len(RISING)], scaled[:, len(RISING) :]
        into_hidden = rising @ w.rising_in + neutral @ w.neutral_in + rows(w.format_in, terms.format)
        plain = neutral @ w.neutral_out + rows(w.format_out, terms.format) + w.bias_out
        heights = xp.tanh(into_hidden + w.bias_in) @ w.hidden_out + rising @ w.rising_out + plain[:, :5]
        lasting, slow, fast, slow_scale, fast_scale = (heights + w.start).T

        within, is_repeated = terms.place > 0, terms.neutral[:, NEUTRAL.index("same session")] > 0
        form = rows(w.form.reshape(6, -1), 3 * within + terms.met + is_repeated)  # new, reviewed or repeated
        offset = 4 * (terms.form * form).sum(axis=1)
        offset = offset + xp.stack([within, xp.log1p(terms.place) / 3, terms.place == 1], axis=1) @ w.place
        offset = offset + rows(w.question, terms.question) * (terms.question > 0)
        offset = offset + xp.where(terms.met, rows(w.word, terms.word) * (terms.word > 0), w.first_meeting[1])
        trust = xp.where(terms.met, w.most_trust * sigmoid(plain[:, 5]), 2 * sigmoid(w.first_meeting[0]))
        slow_scale, fast_scale, power = (
            xp.exp(slow_scale.clip(-5, 25)),
            xp.exp(fast_scale.clip(-5, 25)),
            0.7 * xp.exp(w.power),
        )
        return Strengths(softplus, terms.met, trust, offset, lasting, slow, fast, slow_scale, fast_scale, power)

    def slips(self, terms: Terms) -> Array:
        """A word that was met may be slipped on more or less often than a new one.

        Its floor stays the format's. One that was learnt here would rise, and keep every word from being forgotten.
        """
        xp, _, _, rows = self._backend
        return (terms.slip * xp.exp(rows(self._weights.slip, terms.format) * terms.met)).clip(1e-3, 0.35)

    def chance(self, terms: Terms) -> Array:
        strength = self._backend.sigmoid(self.strengths(terms).logit(terms.base, terms.elapsed))
        return terms.floor + (1 - terms.floor - self.slips(terms)) * strength * terms.recall


@dataclass
class Memory:
    """`words` and `questions` are the sorted keys of those that have an effect of their own."""

    law: Law
    weights: dict[str, np.ndarray]
    words: np.ndarray
    questions: np.ndarray
    columns: tuple[str, ...]  # the optional ones that it reads
    horizon: float  # the longest gap between meetings that the logs speak for, in seconds
    timed: bool
    usual_response_time: float

    def terms(self, queries: Queries, traces: Traces, stability: np.ndarray, items: Items) -> Terms:
        neutral = traces.neutral.copy()
        given = NEUTRAL.index("response time given")
        neutral[:, given + 1 :] -= self.usual_response_time * neutral[:, given, None]
        question = np.zeros_like(queries.word) if queries.question is None else queries.question
        recall = self.law.recall(traces.elapsed / DAY, stability)
        numbers = (traces.elapsed, recall, traces.rising, neutral, traces.form, traces.place, queries.base)
        ids = (
            queries.format,
            _numbers(self.words, queries.word),
            _numbers(self.questions, question_keys(queries.word, question)) * (question > 0),
        )
        return Terms(
            traces.met,
            *(np.array(values, dtype=np.float32, order="C") for values in numbers),
            *(values.astype(np.int64) for values in ids),
            *items.formats.shape[:2].astype(np.float32).take(queries.format, axis=1),
        )

    def recall(self, queries: Queries, items: Items) -> Recall:
        traces = Traces.of(queries, items, self.timed)
        trace, last_pass = traces.states(self.law)
        terms = self.terms(queries, traces, trace.stability, items)
        strengths, slip = (network := MemoryNetwork(self.weights)).strengths(terms), network.slips(terms)

        def strength(base: np.ndarray, elapsed: np.ndarray) -> np.ndarray:
            return sigmoid(strengths.logit(base, elapsed.astype(np.float64)))

        return Recall(traces.met, traces.elapsed, terms.floor, slip, self.law, trace, last_pass, strength)

    def state(self) -> State:
        config = {name: getattr(self, name) for name in ("horizon", "timed", "usual_response_time")}
        weights = {f"network.{name}": values for name, values in self.weights.items()}
        config |= {"columns": list(self.columns), "law": self.law._asdict()}
        return State(config, weights | {"words": self.words, "questions": self.questions})

    @classmethod
    def restored(cls, state: State) -> Self:
        weights = {name.removeprefix("network."): array for name, array in state.arrays.items()}
        words, questions = weights.pop("words"), weights.pop("questions")
        config: dict[str, Any] = state.config | {"columns": tuple(state.config["columns"])}
        return cls(Law(**config.pop("law")), weights, words, questions, **config)


def _numbers(keys: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """From 1, or 0 for what is not among the keys."""
    place = np.searchsorted(keys, wanted)
    return np.where(np.r_[keys, -1][place] == wanted, place + 1, 0)
