"""The first layer over each row's own concepts: a sparse [rows, concepts] matrix times dense weights."""

import warnings
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from .incidence import Entries


def weighted_sum(weight: Tensor, x: Tensor, entries: Entries) -> Tensor:
    """Σ x × weight[concept] over each row's entries. `weight` is [concepts, units], and the result [rows, units]."""
    if x.is_cuda:
        return _bags(entries.concept, weight, entries.first, x)
    total: Tensor = _WeightedSum.apply(weight, x, entries)
    return total


def _bags(ids: Tensor, table: Tensor, first: Tensor | None, x: Tensor) -> Tensor:
    return embedding_bag(ids, table, first, mode="sum", per_sample_weights=x)


class _WeightedSum(torch.autograd.Function):
    """On a CPU, torch's own gradient of `embedding_bag` calls BLAS once an entry. Two sparse products are quicker."""

    @staticmethod
    def forward(context: Any, weight: Tensor, x: Tensor, entries: Entries) -> Tensor:
        context.save_for_backward(weight, x)
        context.entries = entries
        return _bags(entries.concept, weight.detach(), entries.first, x.detach())

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None]:
        (weight, x), (concept, _, first, row) = context.saved_tensors, context.entries
        gradient, x = gradients[0].contiguous(), x.detach()
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # that sparse tensors are in beta
            bounds = torch.cat([first, first.new_full((1,), len(x))])
            pattern = torch.sparse_csr_tensor(bounds, concept, x, (len(first), len(weight)), check_invariants=False)
            of_x = torch.sparse.sampled_addmm(pattern, gradient, weight.T, beta=0).values()
        order = concept.to(torch.int16 if len(weight) < 2**15 else torch.int32).argsort(stable=True)
        count = torch.bincount(concept, minlength=len(weight))
        return (
            _bags(row.index_select(0, order), gradient, count.cumsum(0) - count, x.index_select(0, order)),
            of_x,
            None,
        )
