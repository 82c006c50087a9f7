"""The pairs of learner and concept that were observed: what keeps memory from being learners times words."""

from typing import Self

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from .renumbering import inserted, keeps_ids
from .training.device import to_array, to_tensor

LEARNERS_AT_ONCE = 4096


def observed_pairs(learner: np.ndarray, q_row: np.ndarray, n_learners: int, q: sparse.csr_array) -> Tensor:
    """The sorted keys, learner × concepts + concept, of the pairs that these answers touch."""
    met = sparse.csr_array((np.ones(len(learner), dtype=bool), (learner, q_row)), shape=(n_learners, q.shape[0]))
    blocks = [(start, met[start : start + LEARNERS_AT_ONCE] @ q) for start in range(0, n_learners, LEARNERS_AT_ONCE)]
    keys, filled = np.empty(sum(block.nnz for _, block in blocks), dtype=np.int64), 0
    for start, block in blocks:
        part = keys[filled : filled + block.nnz]
        part[:] = np.repeat((start + np.arange(block.shape[0])) * q.shape[1], np.diff(block.indptr)) + block.indices
        part.sort()
        filled += block.nnz
    return to_tensor(keys)


def pairs_without(keys: np.ndarray, n_concepts: int, learners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The keys once these learners are gone and the later ids have moved up, and the slots that go."""
    learner = keys // n_concepts
    gone = np.flatnonzero(np.isin(learner, learners))
    return np.delete(keys - n_concepts * np.searchsorted(np.sort(learners), learner), gone), gone


def renumbered(
    keys: np.ndarray, learner: np.ndarray, concept: np.ndarray, n_concepts: int
) -> tuple[np.ndarray, np.ndarray | slice]:
    """The sorted keys under the new ids of learners and concepts, and the slot that each had."""
    if keeps_ids(concept) and len(concept) == n_concepts:
        sizes = np.diff(np.searchsorted(keys, np.arange(len(learner) + 1) * n_concepts))
        shift = (learner - np.arange(len(learner))) * n_concepts
        return (keys + np.repeat(shift, sizes) if shift.any() else keys), slice(len(keys))
    old_learner = keys // len(concept)
    concept = concept[keys - old_learner * len(concept)]
    keys = learner[old_learner] * n_concepts + concept
    slots = np.flatnonzero(concept >= 0)
    slots = slots[np.argsort(keys[slots], kind="stable")]  # which is quick, as they are all but in order
    return keys[slots], slots


def united(keys: np.ndarray, more: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Both sorted sets as one, and where `inserted` puts what the first lacks."""
    places = np.searchsorted(keys, more)
    lacking = keys[places.clip(max=len(keys) - 1)] != more if len(keys) else np.ones(len(more), dtype=bool)
    return inserted(keys, places[lacking], more[lacking]), places[lacking]


class Pairs(nn.Module):
    """Gives each observed pair a slot. All the others share the slot after the last."""

    keys: Tensor
    table: Tensor | None

    def __init__(self, keys: Tensor, n_learners: int, n_concepts: int) -> None:
        super().__init__()
        self.n_learners, self.n_concepts = n_learners, n_concepts
        self.register_buffer("keys", keys)
        self.register_buffer("table", None, persistent=False)

    def index(self) -> Self:
        """Before many searches. Where a direct table is small, it is many times quicker."""
        keys, n_cells = self.keys, (self.n_learners + 1) * self.n_concepts
        if self.table is None and n_cells <= 16 * len(keys):
            self.table = torch.full((n_cells,), len(keys), dtype=torch.int32, device=keys.device)
            self.table[keys] = torch.arange(len(keys), dtype=torch.int32, device=keys.device)
        return self

    def __len__(self) -> int:
        return len(self.keys)

    def slots(self, learner: Tensor, concept: Tensor) -> Tensor:
        return self.find(learner * self.n_concepts + concept)

    def find(self, keys: Tensor) -> Tensor:
        if self.table is not None:
            return self.table.index_select(0, keys)
        if not len(self):
            return torch.zeros_like(keys, dtype=torch.int32)
        slots = torch.searchsorted(self.keys, keys, out_int32=True).clamp_(max=len(self) - 1)
        return slots.masked_fill_(self.keys.index_select(0, slots) != keys, len(self))

    def ids(self, room: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """The learner and the concept of each slot, then `room` places for the caller to fill."""
        learner, concept = np.empty((2, len(self) + room), dtype=np.int32)
        np.divmod(
            to_array(self.keys), self.n_concepts, out=(learner[: len(self)], concept[: len(self)]), casting="unsafe"
        )
        return learner, concept
