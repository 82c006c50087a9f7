"""Learners' proficiencies θ, and their way into the first layer: W (a (θ − b) ⊙ q), equation 5.

θ = σ(level + offset), where the level is the learner's and the offset is for one concept. b = σ(d + c), where d
is the item's and c the concept's. The caller's `a` is divided by the item's number of concepts, so that an item
with many is no steeper for it.
"""

import numpy as np
import torch
from torch import Tensor, nn

from ..concepts.qmatrix import QMatrix
from .bags import weighted_sum
from .batches import Batch
from .device import to_array, to_tensor
from .incidence import Entries, Incidence, q_row_of_items, with_spare
from .items import Sizes, columns
from .network import every_concept, strictly_inside
from .pairs import Pairs, observed_pairs
from .protocol import GENERAL, Proficiencies, Rows

FEW = 16
LEVEL_WIDTH = 0.55
OFFSET_WIDTH = 0.8
CONCEPT_WIDTH = 0.3


class Concepts(nn.Module):
    level: Tensor | None
    trust: Tensor  # scales the offsets once training is over

    def __init__(self, sizes: Sizes, names: list[str], n_columns: int, general: bool) -> None:
        super().__init__()
        self.sizes, self.names, self.n_columns = sizes, names, n_columns
        self.level = nn.Parameter(torch.zeros(sizes.learners + 1)) if general else None
        self.difficulty = nn.Parameter(torch.zeros(n_columns))
        self.register_buffer("trust", torch.ones(()))

    def level_of(self, learner: Tensor) -> Tensor:
        if self.level is None:
            return torch.zeros_like(learner, dtype=torch.float32)
        return LEVEL_WIDTH * self.level.index_select(0, learner)

    def scale(self) -> Tensor | float:
        return OFFSET_WIDTH if self.training else OFFSET_WIDTH * self.trust


class FewConcepts(Concepts):
    """Every learner has an offset for every concept, and many answers to fit it to.

    Offsets are taken from their mean over the items. Left free, the commonest concept's offset takes up
    general ability, and every strong learner then looks weak at the other concepts.
    """

    q: Tensor
    usage: Tensor

    def __init__(self, sizes: Sizes, q: QMatrix, general: bool) -> None:
        super().__init__(sizes, q.concepts, len(q.concepts), general)
        shares = q.matrix.astype(bool).toarray().astype(np.float32)
        shares /= shares.sum(axis=1, keepdims=True)
        by_item = np.vstack([shares, shares.mean(axis=0)])[q_row_of_items(q, sizes)]
        self.register_buffer("q", to_tensor(by_item.T), persistent=False)
        self.register_buffer("usage", self.q.mean(dim=1) * general)
        self.offsets = nn.Parameter(torch.zeros(len(q.concepts), sizes.learners + 1))

    def forward(self, batch: Batch, a: Tensor, d: Tensor, weight: Tensor) -> Tensor:
        """`weight` is [hidden, concepts], and the result [hidden, rows]."""
        return weight @ (a * (self._theta(batch.learner) - self._b(d)) * columns(self.q, batch.item))

    def mastery(self, batch: Batch) -> Tensor:
        return (self._theta(batch.learner) * columns(self.q, batch.item)).sum(0)

    def mean_difficulty(self, batch: Batch, d: Tensor) -> Tensor:
        return (self._b(d) * columns(self.q, batch.item)).sum(0)

    def proficiencies(self) -> Proficiencies:
        return every_concept(self.names, self._theta(torch.arange(self.sizes.learners, device=self.q.device)).T)

    def _theta(self, learner: Tensor) -> Tensor:
        offsets = columns(self.offsets, learner)
        return torch.sigmoid(self.level_of(learner) + self.scale() * (offsets - self.usage @ offsets))

    def _b(self, d: Tensor) -> Tensor:
        return torch.sigmoid(d + CONCEPT_WIDTH * self.difficulty[:, None])


class ManyConcepts(Concepts):
    """Offsets for the observed pairs alone, as plain parameters."""

    offsets: Tensor

    def __init__(self, sizes: Sizes, q: QMatrix, general: bool) -> None:
        super().__init__(sizes, q.concepts, len(q.concepts) + 1, general)
        self.q, self.by_word = with_spare(q), q.axis == "word"
        self.incidence = Incidence(self.q[q_row_of_items(q, sizes)])
        self.make_room(torch.zeros(0, dtype=torch.int64))

    def make_room(self, keys: Tensor) -> None:
        self.pairs = Pairs(keys.to(self.trust.device), self.sizes.learners, self.n_columns)
        self.keep(self.trust.new_zeros(len(keys) + 1))

    def keep(self, offsets: Tensor) -> None:
        self.offsets = nn.Parameter(offsets)

    def observe(self, rows: Rows) -> None:
        pairs, offsets = self.pairs, self.offsets.detach()
        self.make_room(self.pairs_in(rows))
        self.offsets.detach()[:-1] = offsets.index_select(0, pairs.find(self.pairs.keys))

    def pairs_in(self, rows: Rows) -> Tensor:
        return observed_pairs(rows.learner, rows.word if self.by_word else rows.format, self.sizes.learners, self.q)

    def locate(self, batch: Batch) -> None:
        entries = self.incidence(batch.item)
        batch.slots = self.pairs.slots(entries.spread(batch.learner), entries.concept)

    def forward(self, batch: Batch, a: Tensor, d: Tensor, weight: Tensor) -> Tensor:
        """`weight` is [hidden, concepts], and the result [hidden, rows]."""
        entries = self.entries(batch)
        x = entries.spread(a / entries.size) * (self._theta(batch, entries) - self._b(d, entries))
        if entries.first is None:
            return columns(weight, entries.concept) * x
        return weighted_sum(weight.T.contiguous(), x, entries).T

    def mastery(self, batch: Batch) -> Tensor:
        entries = self.entries(batch)
        return entries.total(self._theta(batch, entries)) / entries.size

    def mean_difficulty(self, batch: Batch, d: Tensor) -> Tensor:
        entries = self.entries(batch)
        return entries.total(self._b(d, entries)) / entries.size

    def proficiencies(self) -> Proficiencies:
        """The observed pairs, then each learner's level, which holds for every other concept."""
        n_pairs, n_levels = len(self.pairs), 0 if self.level is None else self.sizes.learners
        learner, concept = self.pairs.ids(room=n_levels)
        learner[n_pairs:], concept[n_pairs:] = np.arange(n_levels), len(self.names)
        logit = self.level_of(to_tensor(learner, self.trust.device))
        logit[:n_pairs].add_(self.offsets[:-1], alpha=float(self.scale()))
        names = [*self.names, GENERAL] if n_levels else self.names
        return Proficiencies(names, learner, concept, to_array(strictly_inside(logit.sigmoid_())))

    def entries(self, batch: Batch) -> Entries:
        assert batch.slots is not None
        entries: Entries = self.incidence(batch.item, len(batch.slots))
        return entries

    def offsets_at(self, slots: Tensor, entries: Entries) -> Tensor:
        return self.offsets.index_select(0, slots)

    def _theta(self, batch: Batch, entries: Entries) -> Tensor:
        assert batch.slots is not None
        return torch.sigmoid(
            entries.spread(self.level_of(batch.learner)) + self.scale() * self.offsets_at(batch.slots, entries)
        )

    def _b(self, d: Tensor, entries: Entries) -> Tensor:
        return torch.sigmoid(entries.spread(d) + (CONCEPT_WIDTH * self.difficulty).index_select(0, entries.concept))


class FilteredConcepts(ManyConcepts):
    """Offsets for the observed pairs alone, each the running posterior mean of a standard normal.

    A pair has one or two answers. A plain parameter would learn them by heart, and from the second epoch
    on the network would learn to read the label off it. So each epoch forgets the offsets and takes
    one Newton step for each answer, after predicting it. A row then only sees what other rows taught,
    which also lets the prior's width be learnt like any weight.
    """

    def __init__(self, sizes: Sizes, q: QMatrix, general: bool) -> None:
        super().__init__(sizes, q, general)
        self.log_width = nn.Parameter(torch.tensor(-0.4))

    def scale(self) -> Tensor:
        return super().scale() * self.log_width.exp()

    def keep(self, offsets: Tensor) -> None:
        self.register_buffer("offsets", offsets)
        self.precision = offsets.new_ones(0)

    def observe(self, rows: Rows) -> None:
        self.make_room(torch.zeros(0, dtype=torch.int64))  # frees the old pairs before the new are found
        self.make_room(self.pairs_in(rows))

    def forget(self) -> None:
        self.offsets.zero_()
        self.precision.resize_as_(self.offsets).fill_(1)

    def offsets_at(self, slots: Tensor, entries: Entries) -> Tensor:
        offsets = super().offsets_at(slots, entries)
        if self.training:
            self.in_use = offsets.requires_grad_(), slots, entries
        return offsets

    def learn(self, batch: Batch, chance: Tensor) -> None:
        offsets, slots, entries = self.in_use
        gradient = offsets.grad
        assert gradient is not None
        # The gradient is (chance − correct) × slope, and the Fisher information chance (1 − chance) × slope².
        information = entries.spread(chance * (1 - chance) / (chance - batch.correct) ** 2) * gradient**2
        slots = slots.long()
        self.precision.scatter_add_(0, slots, information)
        self.offsets.scatter_add_(0, slots, -gradient / self.precision.index_select(0, slots))
