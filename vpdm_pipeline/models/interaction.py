"""The interaction function that VPDM and NCD share: equations 5 and 6."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import dropout

from ..concepts.qmatrix import QMatrix
from .batches import Batch
from .items import Sizes
from .network import Network
from .options import TrainingOptions
from .proficiency import FEW, FewConcepts, FilteredConcepts, ManyConcepts
from .protocol import Proficiencies, Rows

LAYER_WIDTH = 0.1
FIRST_GAIN, LAST_GAIN = 3.0, 12.0  # together they start the logit of p at about the logit of θ less that of b


def logit(share: float) -> float:
    return math.log(share / (1 - share))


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
        shared, bias = self.start.add(self.unit, alpha=LAYER_WIDTH)
        return shared.add(self.own, alpha=LAYER_WIDTH).exp(), bias


class Interaction(Network):
    """Three layers with positive weights. Activations are [units, rows], which suits narrow layers."""

    def __init__(
        self, sizes: Sizes, q: QMatrix, options: TrainingOptions, share_right: float, *, general: bool, filtered: bool
    ) -> None:
        super().__init__()
        many = FilteredConcepts if filtered else ManyConcepts
        self.concepts = FewConcepts(sizes, q, general) if len(q.concepts) <= FEW else many(sizes, q, general)
        wide, narrow = options.hidden
        self.first = PositiveLayer(self.concepts.n_columns, wide, FIRST_GAIN, 0.6)
        self.second = PositiveLayer(wide, narrow, 4 / wide, 0.2)
        self.third = PositiveLayer(narrow, 1, LAST_GAIN / narrow, 0.0)
        self.dropout = options.dropout
        with torch.no_grad():  # an average learner on an average item starts at the overall share right
            self.third.start[1] += logit(share_right) - self.eval()._layers(torch.zeros(wide, 1), self.first()[1])

    def interact(self, batch: Batch, a: Tensor, d: Tensor) -> Tensor:
        """p, from each row's discrimination and the logit of its difficulty."""
        weight, bias = self.first()
        return torch.sigmoid(self._layers(self.concepts(batch, a, d, weight), bias))

    def _layers(self, hidden: Tensor, bias: Tensor) -> Tensor:
        hidden = hidden + bias
        for layer in self.second, self.third:
            weight, bias = layer()
            hidden = torch.addmm(bias, weight, dropout(hidden.sigmoid_() - 0.5, self.dropout, self.training))
        return hidden.squeeze(0)

    def proficiencies(self) -> Proficiencies:
        return self.concepts.proficiencies()

    def restore(self, tensors: dict[str, Tensor]) -> None:
        if isinstance(self.concepts, ManyConcepts):
            self.concepts.make_room(tensors["concepts.pairs.keys"])
        super().restore(tensors)

    def observe(self, rows: Rows) -> None:
        if isinstance(self.concepts, ManyConcepts):
            self.concepts.observe(rows)

    def locate(self, batch: Batch) -> Batch:
        if isinstance(self.concepts, ManyConcepts):
            self.concepts.locate(batch)
        return batch

    def begin_epoch(self) -> None:
        if isinstance(self.concepts, FilteredConcepts):
            self.concepts.forget()

    def after_backward(self, batch: Batch, chance: Tensor) -> None:
        if isinstance(self.concepts, FilteredConcepts):
            self.concepts.learn(batch, chance)
