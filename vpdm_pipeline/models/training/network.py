"""What the training loop asks of a network."""

from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ..protocol import Proficiencies, Rows
from .batches import Batch

SMALLEST_CHANCE = 1e-6

Arrays = dict[str, np.ndarray]
# For each of a module's tensors, what its first axes run over: "learner", "word", "format", "concept", "pair" or None.
Axes = Mapping[str, tuple[str | None, ...]]


def log_loss(chance: Tensor, correct: Tensor) -> Tensor:
    """Summed over the rows."""
    return -(chance + (correct - 1)).abs().log().sum()


def strictly_inside(chance: Tensor) -> Tensor:
    return chance.clamp(SMALLEST_CHANCE, 1 - SMALLEST_CHANCE)


def every_concept(concepts: list[str], table: Tensor) -> Proficiencies:
    """A [learners, concepts] table in long form."""
    learner, concept = torch.meshgrid(*(torch.arange(n, dtype=torch.int32) for n in table.shape), indexing="ij")
    value = strictly_inside(table.detach().float()).cpu()
    return Proficiencies(concepts, learner.flatten().numpy(), concept.flatten().numpy(), value.flatten().numpy())


class PerPair(nn.Module):
    """The hooks of a part that keeps something for each observed pair of learner and concept. These keep nothing."""

    def observe(self, rows: Rows) -> None:
        """Make room for the rows that are about to be trained on."""

    def prepare_for(self, arrays: Arrays) -> None:
        """Make room for a stored state."""

    def drop(self, arrays: Arrays, learners: np.ndarray) -> None:
        """Take these learners' pairs out of a stored state."""

    def carry(self, arrays: Arrays, ids: Arrays, added: Rows) -> None:
        """Renumber the pairs of a stored state, and add those of these rows."""

    def information(self) -> dict[str, Tensor]:
        """What the rows have shown of tensors that are no parameters, by their names in the network."""
        return {}

    def resume(self, information: dict[str, Tensor]) -> None:
        """Take that up again."""

    def located(self, batch: Batch) -> Batch:
        """With what every pass over it will need, so that this is looked up once."""
        return batch

    def begin_epoch(self) -> None:
        pass

    def read_for(self, batch: Batch) -> list[Tensor]:
        """What a forward pass in training has read, and needs the gradient of."""
        return []

    def lesson(self, batch: Batch, chance: Tensor, gradients: Sequence[Tensor]) -> Callable[[], None]:
        """From those gradients. Nothing changes until the result is called."""
        return lambda: None


class Gradients(NamedTuple):
    of_weights: Sequence[Tensor]
    chance: Tensor
    learn_pairs: Callable[[], None]


class Network(nn.Module):
    """`forward` gives the chance of a right answer for each row of a batch.

    Every parameter is kept in units of its prior's width. One weight decay is then the prior of them
    all, and one learning rate suits them all.
    """

    axes: ClassVar[Axes] = {}
    dropout = 0.0

    def assess(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The chances, and the negative log-likelihood that training lowers."""
        chance = self(batch)
        return chance, log_loss(chance, batch.correct)

    def gradients(self, batch: Batch, weights: list[Tensor]) -> Gradients:
        """It changes nothing, so threads may call it at once for different batches."""
        chance, loss = self.assess(batch)
        found, chance = torch.autograd.grad(loss, [*weights, *self.per_pair.read_for(batch)]), chance.detach()
        return Gradients(found[: len(weights)], chance, self.per_pair.lesson(batch, chance, found[len(weights) :]))

    def all_axes(self) -> Axes:
        """With those of its parts."""
        return {
            f"{path}.{name}".lstrip("."): axes
            for path, module in self.named_modules()
            for name, axes in getattr(module, "axes", {}).items()
        }

    @property
    def per_pair(self) -> PerPair:
        return next((part for part in self.children() if isinstance(part, PerPair)), _NOTHING_PER_PAIR)


_NOTHING_PER_PAIR = PerPair()


def trainable(network: Network) -> dict[str, Tensor]:
    return {name: weight for name, weight in network.named_parameters() if weight.numel()}
