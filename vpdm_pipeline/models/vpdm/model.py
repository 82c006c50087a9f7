"""VPDM as a model of the catalog. Its five variants differ only in the Q-matrix."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ..protocol import SILENT, Curve, Inputs, Monitor, Proficiencies, Rows, Update
from ..training.batches import LARGEST_BATCH, Batch
from ..training.device import to_tensor
from ..training.gradient import GradientModel
from ..training.loop import mean_log_loss
from .concepts import are_few
from .equations import Form, VpdmNetwork

ASYMPTOTES = {"none": 0, "guess": 1, "guess_slip": 2}
WIDE_LAYER = 64  # units
TRUSTS = (1.0, 0.75, 0.5, 0.25)


class VpdmModel(GradientModel[VpdmNetwork]):
    def form(self) -> Form:
        literal = self.options.form == "literal"
        return Form(ASYMPTOTES[self.options.adjustment], general_level=not literal, literal=literal)

    def build(self, share_right: float) -> VpdmNetwork:
        assert self.q is not None
        return VpdmNetwork(self.sizes, self.q, self.form(), self.options, share_right)

    @property
    def is_wide(self) -> bool:
        return max(self.options.hidden) >= WIDE_LAYER

    def can_go_on(self, inputs: Inputs) -> bool:
        assert self.q is not None and inputs.q is not None
        return super().can_go_on(inputs) and are_few(self.q) == are_few(inputs.q)

    def resume(self, inputs: Inputs, update: Update, train: Rows, validation: Rows, monitor: Monitor = SILENT) -> Curve:
        self.network.concepts.trust.fill_(1)
        return super().resume(inputs, update, train, validation, monitor)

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

    def predict_swapped(self, rows: Rows, donor: np.ndarray) -> np.ndarray:
        """Only θ is the donor's. In the literal form, guesses and slips stay the learner's own."""
        guessers = iter(to_tensor(self.sizes.learner_ids(rows.learner), self.device).long().split(LARGEST_BATCH))
        return self.for_each(
            replace(rows, learner=donor), lambda batch: self.network(replace(batch, guesser=next(guessers)))
        )

    @torch.no_grad()
    def proficiencies(self) -> Proficiencies:
        return self.network.concepts.proficiencies()

    def mastery(self, rows: Rows) -> np.ndarray:
        def mean_proficiency(batch: Batch) -> Tensor:
            k = self.network.concepts.of(batch)
            return k.mean(self.network.proficiency(k))

        return self.for_each(rows, mean_proficiency)

    def asymptotes(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Each row's guess g and upper asymptote s. Where g > s, a higher proficiency means a lower chance."""
        _, _, guess, upper = self.for_each(rows, self._parameters)
        return guess, upper

    def item_parameters(self, items: Rows) -> dict[str, np.ndarray]:
        anyone = replace(items, learner=np.full(len(items), self.sizes.learners, dtype=np.int32))
        difficulty, discrimination, guess, upper = self.for_each(anyone, self._parameters)
        return {"difficulty": difficulty, "discrimination": discrimination, "guess": guess, "slip": 1 - upper}

    @torch.no_grad()
    def summary(self) -> dict[str, float]:
        return super().summary() | {"offset_width": float(self.network.concepts.scale())}

    def _parameters(self, batch: Batch) -> Tensor:
        """[4, rows]: the mean of b over the row's concepts, then a, g and s."""
        network, k = self.network, self.network.concepts.of(batch)
        f_a, f_b, *f_asymptotes = network.item_networks(batch)
        b, a = k.mean(network.difficulty(f_b, k)), network.discrimination(f_a)
        return torch.stack([b, a, *network.guess_and_slip(f_asymptotes, batch)])
