"""The parameters that VPDM has for each concept, and how a batch gathers those of its own items.

With few concepts they are dense tables. With many, a learner has an offset only for the concepts that they have met.
"""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from ...concepts.qmatrix import QMatrix
from ..incidence import Entries, Incidence, q_row_of_items, with_spare
from ..items import Sizes, columns
from ..pairs import Pairs, observed_pairs, pairs_without, renumbered, united
from ..protocol import GENERAL, Proficiencies, Rows
from ..renumbering import inserted
from ..training.batches import Batch
from ..training.device import to_array, to_tensor
from ..training.network import Arrays, Axes, PerPair, every_concept, strictly_inside
from .layers import weighted_sum

FEW = 16
LEVEL_WIDTH = 0.55
OFFSET_WIDTH = 0.8
CONCEPT_WIDTH = 0.3
_KEYS, _OFFSETS = "network.concepts.pairs.keys", ("network.concepts.offsets", "information.concepts.offsets")


@dataclass(frozen=True)
class ItemConcepts:
    """The concepts of each row of a batch: the paper's k_c. Values "by concept" are in a layout of its choosing."""

    level: Tensor  # the learner's general level, by concept
    offset: Tensor  # the learner's offset from that level, by concept
    difficulty: Tensor  # the concept's own term of the difficulty

    @abstractmethod
    def for_each(self, by_row: Tensor) -> Tensor:
        """A row's value, for each of its concepts."""

    @abstractmethod
    def weigh(self, by_row: Tensor, by_concept: Tensor) -> Tensor:
        """Their product, over the row's number of concepts; zero for a concept that the row lacks."""

    @abstractmethod
    def mean(self, by_concept: Tensor) -> Tensor:
        """[rows]"""

    @abstractmethod
    def linear(self, weight: Tensor, by_concept: Tensor) -> Tensor:
        """[units, rows], from a `weight` of [units, all concepts]."""


def are_few(q: QMatrix) -> bool:
    return len(q.concepts) <= FEW


def concepts_for(sizes: Sizes, q: QMatrix, *, general_level: bool, filtered: bool) -> "ConceptParameters":
    kind = FewConcepts if are_few(q) else FilteredConcepts if filtered else ManyConcepts
    return kind(sizes, q, general_level)


class ConceptParameters(PerPair):
    axes: ClassVar[Axes] = {"level": ("learner",), "difficulty": ("concept",)}
    level: Tensor | None
    trust: Tensor  # scales the offsets once training is over

    def __init__(self, sizes: Sizes, names: list[str], n_columns: int, general: bool) -> None:
        super().__init__()
        self.sizes, self.names, self.n_columns = sizes, names, n_columns
        self.level = nn.Parameter(torch.zeros(sizes.learners + 1)) if general else None
        self.difficulty = nn.Parameter(torch.zeros(n_columns))
        self.register_buffer("trust", torch.ones(()))

    @abstractmethod
    def of(self, batch: Batch) -> ItemConcepts: ...

    @abstractmethod
    def proficiencies(self) -> Proficiencies: ...

    def level_of(self, learner: Tensor) -> Tensor:
        if self.level is None:
            return torch.zeros_like(learner, dtype=torch.float32)
        return LEVEL_WIDTH * self.level.index_select(0, learner)

    def scale(self) -> Tensor | float:
        return OFFSET_WIDTH if self.training else OFFSET_WIDTH * self.trust


class FewConcepts(ConceptParameters):
    """Every learner has an offset for every concept, and many answers to fit it to.

    Offsets are taken from their mean over the items. Left free, the commonest concept's offset takes up
    general ability, and every strong learner then looks weak at the other concepts.
    """

    axes: ClassVar = {**ConceptParameters.axes, "offsets": ("concept", "learner"), "usage": ("concept",)}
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

    def of(self, batch: Batch) -> ItemConcepts:
        level, offset = self.level_of(batch.learner), self.offsets_of(batch.learner)
        return _Dense(level, offset, CONCEPT_WIDTH * self.difficulty[:, None], columns(self.q, batch.item))

    def offsets_of(self, learner: Tensor) -> Tensor:
        offsets = columns(self.offsets, learner)
        return self.scale() * (offsets - self.usage @ offsets)

    def proficiencies(self) -> Proficiencies:
        everyone = torch.arange(self.sizes.learners, device=self.q.device)
        return every_concept(self.names, torch.sigmoid(self.level_of(everyone) + self.offsets_of(everyone)).T)


@dataclass(frozen=True)
class _Dense(ItemConcepts):
    """By concept is [all concepts, rows]."""

    q: Tensor

    def for_each(self, by_row: Tensor) -> Tensor:
        return by_row

    def weigh(self, by_row: Tensor, by_concept: Tensor) -> Tensor:
        return by_row * by_concept * self.q

    def mean(self, by_concept: Tensor) -> Tensor:
        return (by_concept * self.q).sum(0)

    def linear(self, weight: Tensor, by_concept: Tensor) -> Tensor:
        return weight @ by_concept


class ManyConcepts(ConceptParameters):
    """Offsets for the observed pairs alone, as plain parameters."""

    axes: ClassVar = {**ConceptParameters.axes, "offsets": ("pair",)}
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
        self.pairs.index()
        self.offsets.detach()[:-1] = offsets.index_select(0, pairs.find(self.pairs.keys))

    def pairs_in(self, rows: Rows) -> Tensor:
        return observed_pairs(rows.learner, rows.word if self.by_word else rows.format, self.sizes.learners, self.q)

    def located(self, batch: Batch) -> Batch:
        entries = self.incidence(batch.item)
        return replace(batch, slots=self.pairs.slots(entries.spread(batch.learner), entries.concept))

    def prepare_for(self, arrays: Arrays) -> None:
        self.make_room(to_tensor(arrays[_KEYS]))

    def drop(self, arrays: Arrays, learners: np.ndarray) -> None:
        arrays[_KEYS], gone = pairs_without(arrays[_KEYS], self.n_columns, learners)
        arrays.update({name: np.delete(arrays[name], gone) for name in _OFFSETS if name in arrays})

    def carry(self, arrays: Arrays, ids: Arrays, added: Rows) -> None:
        keys, slots = renumbered(arrays[_KEYS], ids["learner"], ids["concept"], self.n_columns)
        arrays[_KEYS], places = united(keys, to_array(self.pairs_in(added)))
        arrays.update({name: inserted(arrays[name][slots], np.r_[places, len(keys)], 0) for name in _OFFSETS})

    def of(self, batch: Batch) -> ItemConcepts:
        assert batch.slots is not None
        entries = self.incidence(batch.item, len(batch.slots))
        level, offset = self.level_of(batch.learner), self.scale() * self.offsets_at(batch, entries)
        difficulty = (CONCEPT_WIDTH * self.difficulty).index_select(0, entries.concept)
        return _Sparse(entries.spread(level), offset, difficulty, entries)

    def proficiencies(self) -> Proficiencies:
        """The observed pairs, then each learner's level, which holds for every other concept."""
        n_pairs, n_levels = len(self.pairs), 0 if self.level is None else self.sizes.learners
        learner, concept = self.pairs.ids(room=n_levels)
        learner[n_pairs:], concept[n_pairs:] = np.arange(n_levels), len(self.names)
        logit = self.level_of(to_tensor(learner, self.trust.device))
        logit[:n_pairs].add_(self.offsets[:-1], alpha=float(self.scale()))
        names = [*self.names, GENERAL] if n_levels else self.names
        return Proficiencies(names, learner, concept, to_array(strictly_inside(logit.sigmoid_())))

    def offsets_at(self, batch: Batch, entries: Entries) -> Tensor:
        assert batch.slots is not None
        return self.offsets.index_select(0, batch.slots)


@dataclass(frozen=True)
class _Sparse(ItemConcepts):
    """By concept is [entries]: each row's own concepts, end to end."""

    entries: Entries

    def for_each(self, by_row: Tensor) -> Tensor:
        return self.entries.spread(by_row)

    def weigh(self, by_row: Tensor, by_concept: Tensor) -> Tensor:
        return self.for_each(by_row / self.entries.size) * by_concept

    def mean(self, by_concept: Tensor) -> Tensor:
        return self.entries.total(by_concept) / self.entries.size

    def linear(self, weight: Tensor, by_concept: Tensor) -> Tensor:
        if self.entries.first is None:
            return columns(weight, self.entries.concept) * by_concept
        return weighted_sum(weight.T.contiguous(), by_concept, self.entries).T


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
        self._in_use: dict[int, tuple[Tensor, Entries]] = {}  # by batch

    def scale(self) -> Tensor:
        return super().scale() * self.log_width.exp()

    def keep(self, offsets: Tensor) -> None:
        self.register_buffer("offsets", offsets)
        self.precision = offsets.new_ones(0)

    def observe(self, rows: Rows) -> None:
        self.make_room(torch.zeros(0, dtype=torch.int64))  # frees the old pairs before the new are found
        self.make_room(self.pairs_in(rows))
        self.pairs.index()

    def information(self) -> dict[str, Tensor]:
        return {"concepts.offsets": self.precision - 1}

    def resume(self, information: dict[str, Tensor]) -> None:
        self.precision = information["concepts.offsets"] + 1

    def begin_epoch(self) -> None:
        self.offsets.zero_()
        self.precision.resize_as_(self.offsets).fill_(1)

    def offsets_at(self, batch: Batch, entries: Entries) -> Tensor:
        offsets = super().offsets_at(batch, entries)
        if self.training:
            self._in_use[id(batch)] = offsets.requires_grad_(), entries
        return offsets

    def read_for(self, batch: Batch) -> list[Tensor]:
        return [self._in_use[id(batch)][0]]

    def lesson(self, batch: Batch, chance: Tensor, gradients: Sequence[Tensor]) -> Callable[[], None]:
        assert batch.slots is not None
        (_, entries), (gradient,), slots = self._in_use.pop(id(batch)), gradients, batch.slots.long()
        # The gradient is (chance − correct) × slope, and the Fisher information chance (1 − chance) × slope².
        information = entries.spread(chance * (1 - chance) / (chance - batch.correct) ** 2) * gradient**2

        def learn() -> None:
            self.precision.scatter_add_(0, slots, information)
            self.offsets.scatter_add_(0, slots, -gradient / self.precision.index_select(0, slots))

        return learn
