"""DINA (de la Torre 2009): a learner who has every concept of an item may slip, and any other may guess."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from ...concepts.qmatrix import QMatrix
from ..incidence import q_row_of_items, with_spare
from ..protocol import Inputs, Proficiencies, Rows, State
from ..renumbering import new_ids
from ..training.batches import Batch
from ..training.device import to_array, to_tensor
from .counts import count_answers
from .dina_inference import Independent, Patterns
from .em import Beliefs, EmModel

MOST_CONCEPTS, MOST_CELLS = 10, 2**26  # for which the learners-by-patterns table is worth building


def _are_few(q: QMatrix, n_learners: int) -> bool:
    return len(q.concepts) <= MOST_CONCEPTS and n_learners * 2 ** len(q.concepts) <= MOST_CELLS


class Dina(EmModel):
    def prior(self) -> Beliefs:
        assert self.q is not None
        self._prepare(few=_are_few(self.q, self.sizes.learners))
        return self.inference.prior()

    def can_go_on(self, inputs: Inputs) -> bool:
        """Patterns of other concepts say nothing of tonight's."""
        assert self.q is not None and inputs.q is not None
        few = _are_few(inputs.q, inputs.n_learners)
        is_alike = few == isinstance(self.inference, Patterns) and (not few or self.q.concepts == inputs.q.concepts)
        return super().can_go_on(inputs) and is_alike

    def carried(self, old_q: QMatrix | None, learner: np.ndarray) -> Beliefs:
        assert old_q is not None and self.q is not None
        self._prepare(few=isinstance(self.inference, Patterns))
        concept = np.r_[new_ids(old_q.concepts, self.q.concepts), len(self.q.concepts)]
        return self.inference.carried(self.learners, learner, concept)

    def merged(self, earlier: Beliefs) -> Beliefs:
        return self.inference.merged(earlier, self.learners)

    def _prepare(self, *, few: bool) -> None:
        assert self.q is not None
        matrix = with_spare(self.q)
        numbers: dict[bytes, int] = {}
        rows = np.split(matrix.indices, matrix.indptr[1:-1])
        requirement = np.array([numbers.setdefault(row.tobytes(), len(numbers)) for row in rows])
        requirements = matrix[np.unique(requirement, return_index=True)[1]]
        self.requirement = to_tensor(requirement[q_row_of_items(self.q, self.sizes)], self.device)
        self.inference = (Patterns if few else Independent)(requirements, self.sizes.learners, self.device)
        self.nodes = torch.tensor([-1.0, 1.0], device=self.device)

    def expectation(self, rows: Rows, earlier: Beliefs | None = None) -> Callable[[], tuple[Tensor, Tensor]]:
        counts = count_answers(rows.learner, self.sizes.learners, rows, self.sizes).tocoo()
        n_requirements = int(self.requirement.max()) + 1
        keys = counts.row.astype(np.int64) * n_requirements + to_array(self.requirement)[counts.col % self.sizes.items]
        cells, cell = to_tensor(keys, self.device).unique(return_inverse=True)
        column, count = to_tensor(counts.col, self.device).long(), to_tensor(counts.data, self.device)
        totals = count.new_zeros(2 * self.sizes.items).scatter_add_(0, column, count)
        infer = self.inference.inference(*np.divmod(to_array(cells), n_requirements), self.options.priors, earlier)

        def expect() -> tuple[Tensor, Tensor]:
            guessing, knowing = self.curves.log_chances(self.nodes).T
            ratios = (knowing - guessing).index_select(0, column).mul_(count)
            evidence = count.new_zeros(len(cells)).scatter_add_(0, cell, ratios)
            self.learners, met, gain = infer(self.learners, evidence)
            self.log_likelihood = (totals.double() @ guessing.double() + gain).item()
            by_masters = torch.zeros_like(totals).scatter_add_(0, column, met.index_select(0, cell).mul_(count))
            return torch.stack([(totals - by_masters).clamp(min=0), by_masters], dim=1), self.nodes

        return expect

    def chance(self, batch: Batch) -> Tensor:
        guess, upper = self.curves.logits(self.nodes)[batch.item].sigmoid().T
        return guess + (upper - guess) * self._met(batch)

    def _met(self, batch: Batch) -> Tensor:
        return self.inference.met(self.learners, batch.learner, self.requirement[batch.item])

    def learners_without(self, learners: np.ndarray) -> dict[str, np.ndarray]:
        return self.inference.without(self.learners, learners)

    def mastery(self, rows: Rows) -> np.ndarray:
        return self.for_each(rows, self._met)

    def proficiencies(self) -> Proficiencies:
        assert self.q is not None
        return self.inference.proficiencies(self.learners, self.q.concepts)

    def item_parameters(self, items: Rows) -> dict[str, np.ndarray]:
        guess, upper = to_array(self.curves.logits(self.nodes).sigmoid())[self.sizes.item_ids(items)].T
        return {"guess": guess, "slip": 1 - upper}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._prepare(few="shares" in self.learners)
