"""The loop of the models that are fitted by expectation-maximisation."""

import math
from abc import abstractmethod
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from ...concepts.qmatrix import QMatrix
from ..items import logit
from ..protocol import SILENT, Curve, Inputs, Monitor, Rows, State, Update
from ..renumbering import with_spare
from ..training.batches import Batch
from ..training.device import describe_device, repeatable, to_tensor
from ..training.network import strictly_inside
from ..training.progress import epochs, warn_unconverged
from ..training.torch_model import KEPT, TorchModel, smoothed_share_right, tensors_of
from .curves import Curves

# With priors a fit is for predicting. Without, it is the maximum-likelihood estimate, which EM nears slowly.
TOLERANCE = {True: 3e-3, False: 1e-5}
MAX_ITERATIONS = {True: 200, False: 3000}
REFIT_ITERATIONS = 8
WARM_ITERATIONS = 4  # over the new rows alone
PATIENCE = 3
SMALLEST_GAIN = 1e-5

Beliefs = dict[str, Tensor]


class EmModel(TorchModel):
    """An iteration gives new tensors and changes none in place, so a shallow copy is a snapshot."""

    curves: Curves
    learners: Beliefs  # what the E step inferred
    log_likelihood: float

    def prior(self) -> Beliefs:
        """What is known of the learners before any answer."""
        return {}

    @abstractmethod
    def expectation(self, rows: Rows, earlier: Beliefs | None = None) -> Callable[[], tuple[Tensor, Tensor]]:
        """Count the rows once. The result is the E step: it sets `learners` and `log_likelihood`, and
        gives the expected counts and the nodes that `Curves.maximise` takes. `earlier` is what other rows showed."""

    @abstractmethod
    def carried(self, old_q: QMatrix | None, learner: np.ndarray) -> Beliefs:
        """`self.learners` under tonight's ids."""

    def merged(self, earlier: Beliefs) -> Beliefs:
        """With what the E step over the new rows has inferred."""
        return self.learners

    @abstractmethod
    def chance(self, batch: Batch) -> Tensor: ...

    @abstractmethod
    def learners_without(self, learners: np.ndarray) -> dict[str, np.ndarray]:
        """Those parts of `self.learners` that change when these learners go."""

    def fit(self, inputs: Inputs, train: Rows, validation: Rows, monitor: Monitor = SILENT) -> Curve:
        self.set_inputs(inputs)
        self.curves = Curves(self.sizes, logit(smoothed_share_right(train))).to(self.device)
        self.learners = self.prior()
        return self._train(train, validation, monitor)

    def refit(self, inputs: Inputs, rows: Rows) -> None:
        limit = REFIT_ITERATIONS if self.options.priors else self.options.max_epochs or MAX_ITERATIONS[False]
        curve = self._iterate(rows, rows[:0], limit)
        if not curve.converged and not self.options.priors:
            warn_unconverged(curve, type(self).__name__)

    def can_go_on(self, inputs: Inputs) -> bool:
        return self.options.priors

    def resume(self, inputs: Inputs, update: Update, train: Rows, validation: Rows, monitor: Monitor = SILENT) -> Curve:
        self.learners = self._carry(inputs, update)
        for part in self.curves.parts:
            part.value = part.value.lerp(part.value.mean(), 1 - KEPT)
        return self._train(train, validation, monitor)

    def absorb(self, inputs: Inputs, update: Update) -> None:
        self.learners = earlier = self._carry(inputs, update)
        if not len(update.added):
            return
        for part in self.curves.parts:
            part.earlier = part.evidence
        before, expect = self.log_likelihood, self.expectation(update.added, earlier)
        for _ in range(WARM_ITERATIONS):
            self.curves.maximise(*expect(), priors=True)
        expect()
        self.learners, self.log_likelihood = self.merged(earlier), before + self.log_likelihood

    def _train(self, train: Rows, validation: Rows, monitor: Monitor) -> Curve:
        if not self.options.priors:
            validation = validation[:0]
        limit = self.options.max_epochs or MAX_ITERATIONS[self.options.priors]
        monitor.settled(**describe_device(self.device), max_epochs=limit, patience=self.options.patience or PATIENCE)
        curve = self._iterate(train, validation, limit, monitor)
        if not curve.converged:
            warn_unconverged(curve, type(self).__name__)
        return curve

    def _carry(self, inputs: Inputs, update: Update) -> Beliefs:
        old_curves, old_q = self.curves, self.q
        self.set_inputs(inputs)
        self.curves = Curves(self.sizes)
        for ours, old in zip(self.curves.parts, old_curves.parts, strict=True):
            ours.carry(old, update.format, with_spare(update.word, inputs.n_words))
        return self.carried(old_q, with_spare(update.learner, inputs.n_learners))

    def _iterate(self, rows: Rows, validation: Rows, limit: int, monitor: Monitor = SILENT) -> Curve:
        curve, best_loss, best, stalls, moved = Curve(converged=False), math.inf, None, 0, math.inf
        shares = np.bincount(self.sizes.item_ids(rows), minlength=self.sizes.items) / len(rows)
        share, patience = to_tensor(shares.astype(np.float32), self.device), self.options.patience or PATIENCE
        with repeatable(0, self.device):  # EM draws nothing, so it reads no seed
            expect = self.expectation(rows)
            for iteration in epochs(limit, type(self).__name__):
                expected, nodes = expect()
                curve.train.append(-self.log_likelihood / len(rows))
                if len(validation):
                    curve.validation.append(loss := self._log_loss(validation))
                    stalls = stalls + 1 if loss > best_loss - SMALLEST_GAIN else 0
                    if loss < best_loss:
                        best_loss, best = loss, (self.curves.state_dict(), dict(self.learners), self.log_likelihood)
                monitor.scored(curve)
                curve.converged = moved < TOLERANCE[self.options.priors] or stalls >= patience
                if curve.converged or iteration == limit - 1:
                    break
                before = self._position()
                self.maximise(expected, nodes)
                moved = ((self._position() - before).square().sum(0) @ share).sqrt().item()
        if best:
            curves, self.learners, self.log_likelihood = best
            self.curves.load_state_dict(curves, assign=True)
        return curve

    def maximise(self, expected: Tensor, nodes: Tensor) -> None:
        self.curves.maximise(expected, nodes, self.options.priors)

    def _position(self) -> Tensor:
        return torch.stack([self.curves.intercept.value, self.curves.slope])

    def _log_loss(self, rows: Rows) -> float:
        # Summed in whole numbers, which no order of the rows can round differently.
        losses = -np.log(np.abs(self.predict(rows) + (rows.correct - 1)))
        return int((losses * 2**24).astype(np.int64).sum()) / 2**24 / len(rows)

    def predict(self, rows: Rows) -> np.ndarray:
        return self.for_each(rows, lambda batch: strictly_inside(self.chance(batch)))

    def summary(self) -> dict[str, float]:
        return {"log_likelihood": self.log_likelihood} | (self.curves.widths() if self.options.priors else {})

    def state(self) -> State:
        config = {"log_likelihood": self.log_likelihood}
        return self.state_of(config, curves=self.curves.state_dict(), learners=self.learners)

    def state_without(self, state: State, learners: np.ndarray) -> State:
        arrays = {f"learners.{key}": array for key, array in self.learners_without(learners).items()}
        return State(state.config | {"sizes": self.sizes.less(len(learners))}, state.arrays | arrays)

    def restore(self, state: State) -> None:
        self.restore_inputs(state)
        self.log_likelihood, self.learners = state.config["log_likelihood"], tensors_of(state, "learners")
        self.curves = Curves(self.sizes)
        self.curves.load_state_dict(self.curves.state_dict() | tensors_of(state, "curves"))
