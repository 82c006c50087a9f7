"""Neural cognitive diagnosis (Wang et al. 2020): the model that VPDM extends."""

from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from ..concepts.qmatrix import QMatrix
from .batches import Batch
from .gradient import GradientModel
from .interaction import Interaction
from .items import ItemEffects, Sizes, columns
from .network import strictly_inside
from .options import TrainingOptions
from .protocol import Rows
from .training import mean_log_loss

# Logits: the starting value, and the prior widths of a format, a word and an item.
DISCRIMINATION = (0.0, 0.5, 0.3, 0.2)
DIFFICULTY = (0.0, 1.0, 0.7, 0.5)
TRUSTS = (1.0, 0.75, 0.5, 0.25)

I = TypeVar("I", bound=Interaction)  # noqa: E741


class NeuralDiagnosis(GradientModel[I]):
    def tune(self, validation: list[Batch]) -> None:
        """Answers given together are alike for reasons that do not last, and training takes that for knowledge.
        Validation says how much of the offsets to believe."""
        trust, best_loss, best = self.network.concepts.trust, np.inf, 1.0
        for candidate in TRUSTS:
            trust.fill_(candidate)
            if (loss := mean_log_loss(self.network, validation)) >= best_loss:
                break
            best_loss, best = loss, candidate
        trust.fill_(best)

    def mastery(self, rows: Rows) -> np.ndarray:
        return self.for_each(rows, self.network.concepts.mastery)

    def summary(self) -> dict[str, float]:
        with torch.no_grad():
            return super().summary() | {"offset_width": float(self.network.concepts.scale())}


class NcdNetwork(Interaction):
    def __init__(self, sizes: Sizes, q: QMatrix, options: TrainingOptions, share_right: float) -> None:
        super().__init__(sizes, q, options, share_right, general=False, filtered=True)
        self.items = ItemEffects(sizes, DISCRIMINATION, DIFFICULTY)

    def forward(self, batch: Batch) -> Tensor:
        a, d = columns(self.items(), batch.item)
        return strictly_inside(self.interact(batch, a.sigmoid(), d))

    def item_parameters(self, batch: Batch) -> Tensor:
        a, d = columns(self.items(), batch.item)
        return torch.stack([self.concepts.mean_difficulty(batch, d), a.sigmoid()])


class Ncd(NeuralDiagnosis[NcdNetwork]):
    def build(self, share_right: float) -> NcdNetwork:
        assert self.q is not None
        return NcdNetwork(self.sizes, self.q, self.options, share_right)

    def item_parameters(self, items: Rows) -> dict[str, np.ndarray]:
        difficulty, discrimination = self.for_each(items, self.network.item_parameters)
        return {"difficulty": difficulty, "discrimination": discrimination}
