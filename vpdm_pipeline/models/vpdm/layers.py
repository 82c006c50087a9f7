"""A layer with positive weights, and the product of its weights with each row's own concepts."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag

from ..incidence import Entries

LAYER_WIDTH = 0.1


class PositiveLayer(nn.Module):
    """Weights are exponentials, so no step of training can make one negative."""

    start: Tensor

    def __init__(self, n_in: int, n_out: int, typical_weight: float, bias_spread: float) -> None:
        super().__init__()
        self.register_buffer("start", torch.randn(2, n_out, 1) * torch.tensor([0.2, bias_spread])[:, None, None])
        self.start[0] += math.log(typical_weight)
        self.unit = nn.Parameter(torch.zeros(2, n_out, 1))  # what a unit's weights share, and its bias
        self.own = nn.Parameter(torch.zeros(n_out, n_in))

    def forward(self) -> tuple[Tensor, Tensor]:
        """The weights, [out, in], and the biases, [out, 1]."""
        shared, bias = self.start.add(self.unit, alpha=LAYER_WIDTH)
        return shared.add(self.own, alpha=LAYER_WIDTH).exp(), bias


def weighted_sum(weight: Tensor, x: Tensor, entries: Entries) -> Tensor:
    """Σ x × weight[concept] over each row's entries. `weight` is [concepts, units], and the result [rows, units]."""
    if x.is_cuda:
        return _bags(entries.concept, weight, entries.first, x)
    total: Tensor = _WeightedSum.apply(weight, x, entries)
    return total


def _bags(ids: Tensor, table: Tensor, first: Tensor | None, x: Tensor) -> Tensor:
    return embedding_bag(ids, table, first, mode="sum", per_sample_weights=x)


class _WeightedSum(torch.autograd.Function):
    """On a CPU, torch's own gradient of `embedding_bag` calls BLAS once an entry. Two products are quicker."""

    @staticmethod
    def forward(context: Any, weight: Tensor, x: Tensor, entries: Entries) -> Tensor:
        context.save_for_backward(weight, x)
        context.entries = entries
        return _bags(entries.concept, weight.detach(), entries.first, x.detach())

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None]:
        (weight, x), (concept, _, _, row) = context.saved_tensors, context.entries
        gradient, x = gradients[0].contiguous(), x.detach()
        of_x = (gradient.index_select(0, row) * weight.index_select(0, concept)) @ gradient.new_ones(weight.shape[1])
        order = concept.to(torch.int16 if len(weight) < 2**15 else torch.int32).argsort(stable=True)
        count = torch.bincount(concept, minlength=len(weight))
        return (
            _bags(row.index_select(0, order), gradient, count.cumsum(0) - count, x.index_select(0, order)),
            of_x,
            None,
        )
