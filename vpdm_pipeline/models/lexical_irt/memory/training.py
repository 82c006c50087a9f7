"""Training the memory's network, by Adam on its log posterior."""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy, softplus

from ...training.adam import Adam
from ...training.device import one_thread, repeatable, to_array
from ..config import DAY
from ..level.items import Items
from .examples import Examples
from .network import FAST, FAST_SCALE, LASTING, SLOW, SLOW_SCALE, Backend, Memory, MemoryNetwork, Terms
from .stability import Law
from .traces import N_FORM, NEUTRAL, OPTIONAL, RISING, question_keys

# The gradient of `table[ids]` takes several times as long.
TORCH = Backend(torch, torch.sigmoid, softplus, lambda table, ids: table.index_select(0, ids))
HIDDEN = 16
MONOTONE = ("rising_in", "hidden_out", "rising_out", "form")  # none of which may be negative
FEWEST_REPEATS = 300
LEAST_ERROR = 0.1  # the share of answers that are taken to be guesses, or slips, at the least
FEWEST_LEARNERS = 5  # with fewer, an effect of a word or a question would only learn their answers by heart
MOST_STEPS, LARGEST_BATCH, RATE = 600, 2048, 0.06
LEFT_OUT = 0.15  # of the rows are trained without an optional column, since a request may lack it
# Of the Gaussian prior on each weight that is learnt.
WIDTHS = {
    **dict.fromkeys(["bias_in", "bias_out"], 1.0),
    **dict.fromkeys(["rising_in", "neutral_in"], 0.6),
    **dict.fromkeys(["power", "slip", "hidden_out"], 0.5),
    **dict.fromkeys(["rising_out", "format_out", "form", "word", "question"], 0.3),
    **dict.fromkeys(["format_in", "neutral_out", "place"], 0.15),
    "first_meeting": 0.1,
}


def train_memory(
    examples: Examples,
    columns: tuple[str, ...],
    like: Memory | None = None,
    *,
    law: Law,
    items: Items,
    timed: bool,
    seed: int,
    device: torch.device,
) -> Memory:
    """With a memory that it should be `like`, it goes on from that one, for a third of the steps."""
    memory = _untrained(examples, law, columns, timed)
    with repeatable(seed, device), one_thread():
        weights = _first_weights(len(items.formats.ease), len(memory.words), len(memory.questions))
        terms = Terms(*map(torch.from_numpy, _terms(memory, examples, items)))
        for column in columns:
            _leave_out(terms, column, torch.rand(len(terms.met)) < LEFT_OUT)
        _start(weights, terms, examples.queries.history.n_learners)
        correct = torch.tensor(examples.correct, dtype=torch.float32, device=device)
        centres = {name: weights[name].clone().to(device) for name in ("rising_out", "form")}
        steps = min(100 + len(correct) // 50, MOST_STEPS)
        if like:  # whose effects of words and questions were numbered otherwise
            weights |= {name: torch.tensor(like.weights[name]) for name in weights.keys() - {"word", "question"}}
            steps //= 3
        weights = {name: values.to(device) for name, values in weights.items()}
        _descend(weights, centres, Terms(*(values.to(device) for values in terms)), correct, steps)
    return replace(memory, weights={name: to_array(values) for name, values in weights.items()})


def summed_loss(memory: Memory, examples: Examples, items: Items) -> float:
    chance = MemoryNetwork(memory.weights).chance(_terms(memory, examples, items))
    return float(-np.log(np.abs(1 - examples.correct - chance)).sum(dtype=np.float64))


def _descend(weights: dict[str, Tensor], centres: dict[str, Tensor], terms: Terms, correct: Tensor, steps: int) -> None:
    n, network = len(correct), MemoryNetwork(weights, TORCH)
    size = min(max(n // 8, 256), LARGEST_BATCH, n)
    order = torch.cat([torch.randperm(n) for _ in range(steps * size // n + 1)]).to(correct.device)
    means = [centres.get(name, torch.zeros_like(weights[name])) for name in WIDTHS]
    learnt, precisions = (
        [weights[name].requires_grad_() for name in WIDTHS],
        [1 / (n * sd**2) for sd in WIDTHS.values()],
    )
    optimiser = Adam(learnt, memory=0.99)
    for step, rows in enumerate(order.split(size)[:steps]):
        chance = network.chance(Terms(*(values.index_select(0, rows) for values in terms)))
        gradients = torch.autograd.grad(binary_cross_entropy(chance, correct[rows]), learnt)
        with torch.no_grad():
            pulls = torch._foreach_mul(torch._foreach_sub(learnt, means), precisions)
            optimiser.step(
                torch._foreach_add(pulls, gradients),
                RATE * min(1, (step + 1) / 20) * (1 + math.cos(math.pi * step / steps)) / 2,
            )
            for name in MONOTONE:
                weights[name].clamp_(min=0)


def _first_weights(n_formats: int, n_words: int, n_questions: int) -> dict[str, Tensor]:
    n_rising, n_neutral = len(RISING), len(NEUTRAL)
    return {
        # These four are set from the training rows.
        "centre": torch.zeros(n_rising + n_neutral),
        "spread": torch.ones(n_rising + n_neutral),
        "start": torch.zeros(5),
        "most_trust": torch.tensor(2.0),  # in the base, for a word that was met
        "rising_in": 0.15 * torch.rand(n_rising, HIDDEN) * (torch.rand(n_rising, HIDDEN) < 0.4),
        "neutral_in": 0.15 * torch.randn(n_neutral, HIDDEN),
        "format_in": torch.zeros(n_formats, HIDDEN),
        "bias_in": 0.5 * torch.randn(HIDDEN),
        "hidden_out": 0.01 * torch.rand(HIDDEN, 5),
        "rising_out": torch.zeros(n_rising, 5),
        "neutral_out": torch.zeros(n_neutral, 6),  # the last column is the trust in the base
        "format_out": torch.zeros(n_formats, 6),
        "bias_out": torch.zeros(6),
        "first_meeting": torch.zeros(2),  # the trust in the base, and an offset
        "form": torch.zeros(2, 3, N_FORM),  # by `place > 0`, and by whether the word is new, reviewed or repeated
        "place": torch.zeros(3),
        "power": torch.zeros(()),
        "slip": torch.zeros(n_formats),
        "word": torch.zeros(n_words + 1),
        "question": torch.zeros(n_questions + 1),
    }


def _untrained(examples: Examples, law: Law, columns: tuple[str, ...], timed: bool) -> Memory:
    queries, met = examples.queries, examples.traces.met
    words, questions = _shared(queries.word[met], queries.learner[met]), np.zeros(0, dtype=np.int64)
    if queries.question is not None and "question" in columns:
        questions = _shared(question_keys(queries.word, queries.question), queries.learner)
    taken = queries.history.columns.get("response_time", np.zeros(0))
    usual = float(np.median(taken[np.isfinite(taken)])) if np.isfinite(taken).any() else 0.0
    horizon = float(np.quantile(examples.traces.elapsed[met], 0.99)) if met.any() else 0.0
    return Memory(law, {}, words, questions, columns, horizon, timed, usual)


def _shared(key: np.ndarray, learner: np.ndarray) -> np.ndarray:
    keys, learners = np.unique(np.unique(key.astype(np.int64) << 32 | learner) >> 32, return_counts=True)
    return keys[learners >= FEWEST_LEARNERS]


def _terms(memory: Memory, examples: Examples, items: Items) -> Terms:
    trace, _ = examples.traces.states(memory.law)
    terms = memory.terms(examples.queries, examples.traces, trace.stability, items)
    for column in set(OPTIONAL) - set(memory.columns):
        _leave_out(terms, column, slice(None))
    return terms


def _leave_out(terms: Terms, column: str, rows: Tensor | slice) -> None:
    """As if these rows lacked an optional column."""
    for names, table in ((RISING, terms.rising), (NEUTRAL, terms.neutral)):
        for place in (place for place, name in enumerate(names) if name.startswith(column.replace("_", " "))):
            table[rows, place] = 0
    terms.question[rows] *= column != "question"


def _start(weights: dict[str, Tensor], terms: Terms, n_learners: int) -> None:
    """Where the logs have next to no repeats, this is the memory, and next to nothing fades.

    A word is then known or not, and the last answer moves the odds of that by Bayes' rule.
    """
    table, gaps = torch.cat([terms.rising, terms.neutral], dim=1)[terms.met], terms.elapsed[terms.met].numpy()
    floor, slip = (max(float(values.mean()), LEAST_ERROR) for values in (terms.floor, terms.slip))
    right, wrong = math.log((1 - slip) / floor), math.log(slip / (1 - floor))
    scales, fading, last, lasting = np.array([DAY, 300.0]), -3.0, (right - wrong) / 2, (right + wrong) / 2
    if len(table) >= FEWEST_REPEATS:
        weights["centre"], weights["spread"] = table.mean(dim=0), table.std(dim=0).clamp(min=0.3)
        scales, fading, last, lasting = np.quantile(gaps, [0.8, 0.15]).clip(1, DAY), -1.0, 0.0, 0.0
        if n_learners < FEWEST_LEARNERS:  # the base is then an echo of the very answers that the memory reads
            weights["most_trust"].zero_()
    weights["start"][[SLOW_SCALE, FAST_SCALE]] = torch.tensor(np.log(scales), dtype=torch.float32)
    weights["start"][[SLOW, FAST]], weights["start"][LASTING] = fading, lasting
    for name in ("right", "wrong", "recent"):
        weights["rising_out"][RISING.index(name), LASTING] = 0.15
    weights["rising_out"][RISING.index("last"), LASTING] = last
    weights["form"].fill_(0.03)
