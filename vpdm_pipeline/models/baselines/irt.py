"""Two-parameter logistic IRT, by marginal likelihood (Bock and Aitkin's EM)."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from ...concepts.qmatrix import QMatrix
from ..protocol import GENERAL, Proficiencies, Rows
from ..renumbering import carried
from ..training.batches import Batch
from ..training.device import to_array, to_tensor
from ..training.network import every_concept
from .counts import SparseProduct, count_answers
from .em import Beliefs, EmModel

N_NODES, WIDEST_ABILITY = 64, 4.75


class Irt(EmModel):
    """P = σ(a (θ − b)), with a > 0 and θ standard normal."""

    def expectation(self, rows: Rows, earlier: Beliefs | None = None) -> Callable[[], tuple[Tensor, Tensor]]:
        counts = count_answers(rows.learner, self.sizes.learners + 1, rows, self.sizes)
        by_learner, by_item = SparseProduct(counts, self.device), SparseProduct(counts.T, self.device)
        self._answered = by_learner.starts.diff() > 0
        nodes = torch.linspace(-WIDEST_ABILITY, WIDEST_ABILITY, N_NODES, device=self.device)
        log_prior = earlier["log_posterior"] if earlier else torch.log_softmax(-(nodes**2) / 2, dim=0)

        def expect() -> tuple[Tensor, Tensor]:
            joint = (by_learner @ self.curves.log_chances(nodes)).add_(log_prior)  # [learners, nodes]
            peak = joint.amax(dim=1, keepdim=True)
            posterior = joint.sub_(peak).clamp(min=-40).exp_()  # the floor keeps clear of slow denormal numbers
            total = posterior.sum(dim=1, keepdim=True)
            posterior /= total
            mean = posterior @ nodes
            self.learners = {"mean": mean, "variance": (posterior @ nodes**2 - mean**2).clamp(min=0)}
            self.learners["log_posterior"] = joint.sub_(total.log())
            self.log_likelihood = (peak + total.log()).double().sum().item()
            return by_item @ posterior, nodes

        return expect

    def carried(self, old_q: QMatrix | None, learner: np.ndarray) -> Beliefs:
        old, strangers = (
            {key: values.numpy() for key, values in self.learners.items()},
            [-1] * (self.sizes.learners + 1),
        )
        return {key: to_tensor(carried(values, values[strangers], learner)) for key, values in old.items()}

    def maximise(self, expected: Tensor, nodes: Tensor) -> None:
        """Long tests pin each ability down, so plain EM would take thousands of steps to move the scale itself.
        Fitting the abilities' mean and deviation too, and folding them into the items, moves it at once."""
        super().maximise(expected, nodes)
        mean, variance = self.learners["mean"][self._answered], self.learners["variance"][self._answered]
        # One imagined learner, drawn from the prior, keeps the scale of a very small cohort from collapsing.
        centre = mean.sum() / (len(mean) + self.options.priors)
        spread = (((mean - centre) ** 2 + variance).sum() + self.options.priors) / (len(mean) + self.options.priors)
        self.curves.standardise(centre, spread.clamp(0.25, 4).sqrt())

    def chance(self, batch: Batch) -> Tensor:
        """Averaged over the learner's posterior, by MacKay's approximation."""
        learner, slope = batch.learner, self.curves.slope[batch.item]
        logit = self.curves.intercept.value[batch.item] + slope * self.learners["mean"][learner]
        return torch.sigmoid(logit * (1 + math.pi / 8 * slope**2 * self.learners["variance"][learner]).rsqrt())

    def learners_without(self, learners: np.ndarray) -> dict[str, np.ndarray]:
        return {key: np.delete(to_array(values), learners, axis=0) for key, values in self.learners.items()}

    def mastery(self, rows: Rows) -> np.ndarray:
        return self.for_each(rows, lambda batch: self.learners["mean"][batch.learner].sigmoid())

    def proficiencies(self) -> Proficiencies:
        return every_concept([GENERAL], self.learners["mean"][:-1, None].sigmoid())

    def item_parameters(self, items: Rows) -> dict[str, np.ndarray]:
        item, slope = self.sizes.item_ids(items), to_array(self.curves.slope)
        return {"difficulty": (-to_array(self.curves.intercept.value) / slope)[item], "discrimination": slope[item]}
