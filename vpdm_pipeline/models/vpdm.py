"""The vocabulary proficiency diagnosis model (Ma et al. 2023). Its five variants differ only in the Q-matrix."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from ..concepts.qmatrix import QMatrix
from .batches import LARGEST_BATCH, Batch
from .device import to_tensor
from .interaction import Interaction, logit
from .items import ItemEffects, Sizes, columns
from .ncd import DIFFICULTY, DISCRIMINATION, NeuralDiagnosis
from .network import strictly_inside
from .options import TrainingOptions
from .protocol import Rows

ASYMPTOTES = {"none": 0, "guess": 1, "guess_slip": 2}
ASYMPTOTE_WIDTHS = (1.0, 0.7, 0.5)


class VpdmNetwork(Interaction):
    """The default form: g and s come from the item alone, with g < s, so only θ tells learners apart."""

    def __init__(self, sizes: Sizes, q: QMatrix, options: TrainingOptions, share_right: float) -> None:
        default = options.form == "default"
        super().__init__(sizes, q, options, share_right, general=default, filtered=default)
        self.n_asymptotes = ASYMPTOTES[options.adjustment]
        starts = self.asymptote_starts(share_right)[: self.n_asymptotes]
        self.items = ItemEffects(sizes, DISCRIMINATION, DIFFICULTY, *((start, *ASYMPTOTE_WIDTHS) for start in starts))

    def forward(self, batch: Batch) -> Tensor:
        a, d, *logits = columns(self.items(), batch.item)  # equations 2 and 3
        p = self.interact(batch, a.sigmoid(), d)
        g, s = self.asymptotes(batch, logits)
        return strictly_inside(g + (s - g) * p)  # equation 9

    def asymptote_starts(self, share_right: float) -> tuple[float, float]:
        return logit(0.15 * share_right), logit(1 - 0.15 * (1 - share_right))

    def asymptotes(self, batch: Batch, logits: list[Tensor]) -> tuple[Tensor, Tensor]:
        g, share_of_rest = _or_zero_and_one(batch, logits)
        return g, g + (1 - g) * share_of_rest

    def item_parameters(self, batch: Batch) -> Tensor:
        a, d, *logits = columns(self.items(), batch.item)
        return torch.stack([self.concepts.mean_difficulty(batch, d), a.sigmoid(), *self.asymptotes(batch, logits)])


class LiteralNetwork(VpdmNetwork):
    """The paper's own form: θ is a free table, and g and s see the learner and have no order."""

    def __init__(self, sizes: Sizes, q: QMatrix, options: TrainingOptions, share_right: float) -> None:
        super().__init__(sizes, q, options, share_right)
        self.learners = nn.Parameter(torch.zeros(self.n_asymptotes, sizes.learners + 1))

    def asymptote_starts(self, share_right: float) -> tuple[float, float]:
        """Like any freshly drawn networks, the two start alike, and the seed decides which is above."""
        g, s = (0.1 * torch.randn(2)).tolist()
        return g, s

    def asymptotes(self, batch: Batch, logits: list[Tensor]) -> tuple[Tensor, Tensor]:
        own = columns(self.learners, batch.learner if batch.guesser is None else batch.guesser)
        logits = [of_item + own[i] for i, of_item in enumerate(logits)]  # equations 7 and 8
        return _or_zero_and_one(batch, logits)


def _or_zero_and_one(batch: Batch, logits: list[Tensor]) -> tuple[Tensor, Tensor]:
    """An asymptote that the adjustment leaves out is where it would be with no guess or no slip."""
    lower, upper = (
        logits[i].sigmoid() if i < len(logits) else torch.full_like(batch.packed, i, dtype=torch.float32)
        for i in range(2)
    )
    return lower, upper


class Vpdm(NeuralDiagnosis[VpdmNetwork]):
    def build(self, share_right: float) -> VpdmNetwork:
        assert self.q is not None
        form = VpdmNetwork if self.options.form == "default" else LiteralNetwork
        return form(self.sizes, self.q, self.options, share_right)

    def predict_swapped(self, rows: Rows, donor: np.ndarray) -> np.ndarray:
        """Only θ is the donor's. In the literal form, guesses and slips stay the learner's own."""
        guessers = iter(to_tensor(self.sizes.learner_ids(rows.learner), self.device).long().split(LARGEST_BATCH))
        return self.for_each(
            replace(rows, learner=donor), lambda batch: self.network(replace(batch, guesser=next(guessers)))
        )

    def asymptotes(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Each row's guess g and upper asymptote s. Where g > s, a higher proficiency means a lower chance."""
        _, _, guess, upper = self.for_each(rows, self.network.item_parameters)
        return guess, upper

    def item_parameters(self, items: Rows) -> dict[str, np.ndarray]:
        anyone = replace(items, learner=np.full(len(items), self.sizes.learners, dtype=np.int32))
        difficulty, discrimination, guess, upper = self.for_each(anyone, self.network.item_parameters)
        return {"difficulty": difficulty, "discrimination": discrimination, "guess": guess, "slip": 1 - upper}
