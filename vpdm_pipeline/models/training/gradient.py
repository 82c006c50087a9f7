"""A network, its training and its storage, as a model."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Generic, TypeVar

import numpy as np
from torch import Tensor

from ..protocol import SILENT, Curve, Inputs, Monitor, Rows, State, Update
from ..renumbering import carried, new_ids, with_spare
from ..threads import pool
from .batches import FEWEST_BATCHES, LARGEST_BATCH, Batch, batch_size_for, shuffled
from .device import describe_device, one_thread, repeatable
from .loop import Trainer
from .network import Network
from .online import moving, newton_pass
from .torch_model import KEPT, TorchModel, smoothed_share_right, tensors_of

REFIT_STEPS = 200
# With this many rows for each learner and item, and in all, early stopping would only cost passes.
AMPLE, FEWEST_AMPLE = 200, 5_000_000
FEW_BATCHES = 6  # of validation rows, where they stop nothing

N = TypeVar("N", bound=Network)


class GradientModel(TorchModel, Generic[N]):
    network: N
    best_epoch: int
    information: dict[str, Tensor]  # what the rows have shown of each tensor, from which a warm fit goes on

    @abstractmethod
    def build(self, share_right: float) -> N:
        """An untrained network, on the CPU, that starts from predicting about `share_right` for every row."""

    @property
    def is_wide(self) -> bool:
        """Whether its layers are wide enough for torch's own threads to pay."""
        return False

    def tune(self, validation: list[Batch]) -> None:
        """Settle whatever the training rows cannot."""

    def fit(self, inputs: Inputs, train: Rows, validation: Rows, monitor: Monitor = SILENT) -> Curve:
        self.set_inputs(inputs)
        with self._training():
            self.network = self.build(smoothed_share_right(train)).to(self.device)
            curve = self._train(train, validation, monitor)
        self.best_epoch = int(np.nanargmin(curve.validation or curve.train)) + 1
        return curve

    def refit(self, inputs: Inputs, rows: Rows) -> None:
        with self._training():
            trainer = self._trainer(rows)
            n_epochs = min(self.best_epoch / 3, REFIT_STEPS / len(trainer.batches))
            trainer.fine_tune(max(1, round(n_epochs)), type(self).__name__)
        self._keep_information(trainer)

    def can_go_on(self, inputs: Inputs) -> bool:
        """Without priors, nothing holds a weight that has few rows."""
        return self.options.priors

    def resume(self, inputs: Inputs, update: Update, train: Rows, validation: Rows, monitor: Monitor = SILENT) -> Curve:
        self._carry(inputs, update)
        for weight in self.network.parameters():
            weight.detach().mul_(KEPT)
        with self._training():
            return self._train(train, validation, monitor)

    def absorb(self, inputs: Inputs, update: Update) -> None:
        self._carry(inputs, update)
        if n_rows := len(update.added):
            batches = self._shuffled(update.added, min(n_rows // FEWEST_BATCHES + 1, LARGEST_BATCH))
            self.network.per_pair.resume(self.information)
            with self._training(draw=n_rows):
                newton_pass(self.network, self.information, batches)
            self.information |= self.network.per_pair.information()

    def predict(self, rows: Rows) -> np.ndarray:
        return self.for_each(rows, self.network)

    def batches(self, rows: Rows) -> Iterator[Batch]:
        return map(self.network.per_pair.located, super().batches(rows))

    def summary(self) -> dict[str, float]:
        return {"best_epoch": self.best_epoch}

    def state(self) -> State:
        return self.state_of(
            {"best_epoch": self.best_epoch}, network=self.network.state_dict(), information=self.information
        )

    def restore(self, state: State) -> None:
        self.restore_inputs(state)
        self.best_epoch = state.config["best_epoch"]
        self._take_up(self._untrained(), state)

    def state_without(self, state: State, learners: np.ndarray) -> State:
        arrays, axes = dict(state.arrays), self.network.all_axes()
        self.network.per_pair.drop(arrays, learners)
        for key, array in arrays.items():
            if "learner" in (own := axes.get(key.partition(".")[2], ())):
                arrays[key] = np.delete(array, learners, own.index("learner"))
        return State(state.config | {"sizes": self.sizes.less(len(learners))}, arrays)

    @contextmanager
    def _training(self, draw: int = 0) -> Iterator[None]:
        with repeatable(self.options.seed + draw, self.device), one_thread(not self.is_wide):
            yield

    def _train(self, train: Rows, validation: Rows, monitor: Monitor) -> Curve:
        monitor.settled(**describe_device(self.device), batch_size=self._batch_size(train))
        trainer = self._trainer(train)
        is_ample = len(train) >= AMPLE * (self.sizes.learners + self.sizes.items) and len(train) >= FEWEST_AMPLE
        is_planned = is_ample and not (self.options.patience or self.options.learning_rate)
        held_out = self._shuffled(validation, LARGEST_BATCH) if len(validation) else []
        held_out = held_out[:FEW_BATCHES] if is_planned else held_out  # each has its share of every learner
        curve = (trainer.fit_planned if is_planned else trainer.fit)(held_out, type(self).__name__, monitor)
        if held_out:
            self.tune(held_out)
        self._keep_information(trainer)
        return curve

    def _keep_information(self, trainer: Trainer) -> None:
        self.information = {name: trainer.information[name] for name in moving(self.network)}
        self.information |= self.network.per_pair.information()

    def _carry(self, inputs: Inputs, update: Update) -> None:
        """Into a network for tonight's sizes, in which what is new is untrained."""
        state, old_q = self.state(), self.q
        self.set_inputs(inputs)
        network, arrays = self._untrained(), state.arrays
        ids = {"learner": update.learner, "word": update.word, "format": update.format}
        counts = {"learner": inputs.n_learners, "word": inputs.n_words, "format": inputs.n_formats}
        if old_q and self.q:
            ids["concept"], counts["concept"] = new_ids(old_q.concepts, self.q.concepts), len(self.q.concepts)
        ids, untrained = {axis: with_spare(ids[axis], counts[axis]) for axis in ids}, network.state_dict()
        for key, old in arrays.items():
            part, _, name = key.partition(".")
            if (axes := network.all_axes().get(name)) and "pair" not in axes:
                own = [ids[axis][:size] if axis else None for axis, size in zip(axes, old.shape, strict=False)]
                arrays[key] = carried(old, untrained[name].numpy() * (part == "network"), *own)
        network.per_pair.carry(arrays, ids, update.added)
        self._take_up(network, state)

    def _untrained(self) -> N:
        with repeatable(self.options.seed, self.device):
            return self.build(0.5).eval()

    def _take_up(self, network: N, state: State) -> None:
        self.network, self.information = network, tensors_of(state, "information")
        network.per_pair.prepare_for(state.arrays)
        network.load_state_dict(tensors_of(state, "network"), assign=True)

    def _trainer(self, rows: Rows) -> Trainer:
        deal = partial(shuffled, rows, self.sizes, self._batch_size(rows), self.options.seed, self.device)
        with pool() as threads:
            batches = threads.submit(deal)
            self.network.per_pair.observe(rows)
            return Trainer(self.network, [*threads.map(self.network.per_pair.located, batches.result())], self.options)

    def _batch_size(self, rows: Rows) -> int:
        return self.options.batch_size or batch_size_for(len(rows))

    def _shuffled(self, rows: Rows, size: int) -> list[Batch]:
        return list(
            map(self.network.per_pair.located, shuffled(rows, self.sizes, size, self.options.seed, self.device))
        )
