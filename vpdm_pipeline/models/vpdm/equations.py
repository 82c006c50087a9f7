"""VPDM's equations 1 to 10 (Ma et al. 2023), in the paper's order and with its letters.

The paper multiplies by a row of the Q-matrix, which zeroes nearly every concept. Here `k` gathers the item's own
concepts instead (`concepts.py`). tests/models/test_equations.py holds the two to the same result.
"""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import dropout

from ...concepts.qmatrix import QMatrix
from ..items import ItemEffects, Sizes, columns, logit
from ..options import TrainingOptions
from ..training.batches import Batch
from ..training.network import Network, log_loss, strictly_inside
from .concepts import ItemConcepts, concepts_for
from .layers import PositiveLayer

# Logits: the starting value, and the prior widths of a format, a word and an item.
DISCRIMINATION = (0.0, 0.5, 0.3, 0.2)
DIFFICULTY = (0.0, 1.0, 0.7, 0.5)
ASYMPTOTE_WIDTHS = (1.0, 0.7, 0.5)
FIRST_GAIN, LAST_GAIN = 3.0, 12.0  # together they start the logit of p at about the logit of θ less that of b


@dataclass(frozen=True)
class Form:
    asymptotes: int  # 0 for none, 1 for g alone, 2 for g and s
    general_level: bool = True  # θ is the learner's level plus an offset, and not a free table
    literal: bool = False  # as the paper has it: g and s see the learner, and either may be the higher


class VpdmNetwork(Network):
    """Tensors are [rows], or [concepts of a row, rows] in the layout that `k` chooses."""

    axes: ClassVar = {"learners": (None, "learner"), "first.own": (None, "concept")}

    def forward(self, batch: Batch) -> Tensor:
        f_a, f_b, *f_asymptotes = self.item_networks(batch)
        k = self.concepts.of(batch)
        a, b, theta = self.discrimination(f_a), self.difficulty(f_b, k), self.proficiency(k)
        p = self.interaction(self.performance(a, b, theta, k), k)
        g, s = self.guess_and_slip(f_asymptotes, batch)
        return self.adjusted(p, g, s)

    def item_networks(self, batch: Batch) -> Tensor:
        """(1) i = w ⊕ f. Gives F_a(i), F_b(i), and the item's part of F_g and F_s, each linear in i."""
        return columns(self.items(), batch.item)

    def discrimination(self, f_a: Tensor) -> Tensor:
        """(2) a = σ(F_a(i))"""
        return torch.sigmoid(f_a)

    def difficulty(self, f_b: Tensor, k: ItemConcepts) -> Tensor:
        """(3) b = σ(F_b(i)), with one output a concept: the item's term plus the concept's."""
        return torch.sigmoid(k.for_each(f_b) + k.difficulty)

    def proficiency(self, k: ItemConcepts) -> Tensor:
        """(4) θ = l × A. The learner's row of A is σ(their general level + an offset for the concept)."""
        return torch.sigmoid(k.level + k.offset)

    def performance(self, a: Tensor, b: Tensor, theta: Tensor, k: ItemConcepts) -> Tensor:
        """(5) x = a (θ − b) ⊙ k_c, where k_c sums to one, so that an item with many concepts is no steeper."""
        return k.weigh(a, theta - b)

    def interaction(self, x: Tensor, k: ItemConcepts) -> Tensor:
        """(6) p = σ(F_i(x)), where F_i is three layers with positive weights."""
        weight, bias = self.first()
        return torch.sigmoid(self._upper_layers(k.linear(weight, x) + bias))

    def guess_and_slip(self, f_asymptotes: list[Tensor], batch: Batch) -> tuple[Tensor, Tensor]:
        """(7) g = σ(F_g(i ⊕ l)) and (8) s = σ(F_s(i ⊕ l)). `s` is the upper asymptote, or one less the slip."""
        if self.form.literal:
            own = columns(self.learners, batch.learner if batch.guesser is None else batch.guesser)
            f_asymptotes = [of_item + of_learner for of_item, of_learner in zip(f_asymptotes, own, strict=True)]
        zero = torch.zeros_like(batch.packed, dtype=torch.float32)
        g = torch.sigmoid(f_asymptotes[0]) if self.form.asymptotes > 0 else zero
        s = torch.sigmoid(f_asymptotes[1]) if self.form.asymptotes > 1 else zero + 1
        return (g, s) if self.form.literal else (g, g + (1 - g) * s)  # the default form keeps s above g

    def adjusted(self, p: Tensor, g: Tensor, s: Tensor) -> Tensor:
        """(9) y = g + (s − g) p"""
        return strictly_inside(g + (s - g) * p)

    def assess(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """(10) L = −Σ [correct · log y + (1 − correct) · log(1 − y)]. The paper leaves out the minus sign."""
        y = self(batch)
        return y, log_loss(y, batch.correct)

    def __init__(self, sizes: Sizes, q: QMatrix, form: Form, options: TrainingOptions, share_right: float) -> None:
        super().__init__()
        self.form, self.dropout = form, options.dropout
        self.concepts = concepts_for(sizes, q, general_level=form.general_level, filtered=not form.literal)
        wide, narrow = options.hidden
        self.first = PositiveLayer(self.concepts.n_columns, wide, FIRST_GAIN, 0.6)
        self.second = PositiveLayer(wide, narrow, 4 / wide, 0.2)
        self.third = PositiveLayer(narrow, 1, LAST_GAIN / narrow, 0.0)
        with torch.no_grad():  # an average learner on an average item starts at the overall share right
            self.third.start[1] += logit(share_right) - self.eval()._upper_layers(self.first()[1].clone())
        starts = [logit(0.15 * share_right), logit(1 - 0.15 * (1 - share_right))]
        if form.literal:  # like any freshly drawn networks, g and s start alike, and the seed decides which is above
            starts = (0.1 * torch.randn(2)).tolist()
            self.learners = nn.Parameter(torch.zeros(form.asymptotes, sizes.learners + 1))
        asymptotes = [(start, *ASYMPTOTE_WIDTHS) for start in starts[: form.asymptotes]]
        self.items = ItemEffects(sizes, DISCRIMINATION, DIFFICULTY, *asymptotes)

    def _upper_layers(self, hidden: Tensor) -> Tensor:
        """The second and third layers of F_i, on activations of [units, rows], which suits narrow layers."""
        for layer in self.second, self.third:
            weight, bias = layer()
            hidden = torch.addmm(bias, weight, dropout(hidden.sigmoid_() - 0.5, self.dropout, self.training))
        return hidden.squeeze(0)
