"""Models in which a learner and an item meet in a dot product: MIRT, PMF and NMF."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from ..items import ItemEffects, Prior, Sizes, columns, logit
from ..protocol import Proficiencies, Rows
from ..training.batches import Batch
from ..training.gradient import GradientModel
from ..training.network import Network, every_concept, strictly_inside

N_FACTORS = 6
MARGIN = 0.01  # a least-squares score can leave (0, 1), and says little about how near to an end it is


class Factors(Network):
    axes: ClassVar = {"learners": (None, "learner")}
    variance: Tensor

    def __init__(self, sizes: Sizes, share_right: float) -> None:
        super().__init__()
        self.learners = nn.Parameter(torch.zeros(N_FACTORS, sizes.learners + 1))
        self.items = ItemEffects(sizes, *self.item_priors(share_right))
        self.register_buffer("variance", torch.tensor(share_right * (1 - share_right)))
        with torch.no_grad():  # factors that started alike would stay alike
            self.items.format.normal_(std=0.3)
            self.items.word[..., :-1].normal_(std=0.3)

    @abstractmethod
    def item_priors(self, share_right: float) -> list[Prior]: ...


class MirtNetwork(Factors):
    """P = σ(a · θ + d), with a > 0 (Reckase 2009)."""

    def item_priors(self, share_right: float) -> list[Prior]:
        return [(logit(share_right), 1.0, 0.8, 0.5)] + [(-1.3, 0.7, 0.5, 0.2)] * N_FACTORS

    def forward(self, batch: Batch) -> Tensor:
        d, a = self.items().split([1, N_FACTORS])
        dot = (columns(softplus(a), batch.item) * columns(self.learners, batch.learner)).sum(0)
        return strictly_inside(torch.sigmoid(dot + d.squeeze(0).index_select(0, batch.item)))


class LeastSquares(Factors):
    @abstractmethod
    def score(self, batch: Batch) -> Tensor: ...

    def forward(self, batch: Batch) -> Tensor:
        return self.score(batch).clamp(MARGIN, 1 - MARGIN)

    def assess(self, batch: Batch) -> tuple[Tensor, Tensor]:
        score = self.score(batch)
        return score.detach().clamp(MARGIN, 1 - MARGIN), (score - batch.correct).square().sum() / (2 * self.variance)


class PmfNetwork(LeastSquares):
    """An answer is u · v plus the item's mean, with Gaussian noise and priors (Mnih and Salakhutdinov 2007).

    The first factor's loading starts above zero, so that it takes the part of a learner's bias.
    """

    def item_priors(self, share_right: float) -> list[Prior]:
        unit = share_right * (1 - share_right)  # one logit, as a probability
        loading = (0.1 * unit, 0.1 * unit, 0.05 * unit)
        mean = (share_right, unit, 0.8 * unit, 0.5 * unit)
        return [mean, (0.6 * unit, *loading)] + [(0.0, *loading)] * (N_FACTORS - 1)

    def score(self, batch: Batch) -> Tensor:
        mean, v = columns(self.items(), batch.item).split([1, N_FACTORS])
        return mean.squeeze(0) + (v * columns(self.learners, batch.learner)).sum(0)


class NmfNetwork(LeastSquares):
    """An answer is u · v with u, v ≥ 0, by least squares over the observed cells (Lee and Seung 2000)."""

    def item_priors(self, share_right: float) -> list[Prior]:
        return [(float(np.log(2 * share_right / N_FACTORS)), 0.3, 0.25, 0.15)] * N_FACTORS

    def score(self, batch: Batch) -> Tensor:
        u = torch.sigmoid(0.5 * columns(self.learners, batch.learner))
        return (u * columns(self.items().exp(), batch.item)).sum(0)


class FactorModel(GradientModel[Factors]):
    kind: ClassVar[type[Factors]]

    def build(self, share_right: float) -> Factors:
        return self.kind(self.sizes, share_right)

    def proficiencies(self) -> Proficiencies:
        names = [f"factor {k + 1}" for k in range(N_FACTORS)]
        return every_concept(names, self.network.learners[:, :-1].T.sigmoid())


class Mirt(FactorModel):
    kind = MirtNetwork

    @torch.no_grad()
    def item_parameters(self, items: Rows) -> dict[str, np.ndarray]:
        """Reckase's multidimensional difficulty and discrimination."""
        table = self.network.items()
        length = softplus(table[1:]).norm(dim=0)
        both = torch.stack([-table[0] / length, length])
        difficulty, discrimination = self.for_each(items, lambda batch: columns(both, batch.item))
        return {"difficulty": difficulty, "discrimination": discrimination}


class Pmf(FactorModel):
    kind = PmfNetwork


class Nmf(FactorModel):
    kind = NmfNetwork
