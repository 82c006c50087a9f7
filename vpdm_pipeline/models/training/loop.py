"""The training loop of every model that is fitted by gradient descent."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
import torch

from ...errors import VpdmError
from ..options import TrainingOptions
from ..protocol import Curve, Monitor
from ..threads import pool
from .adam import Adam
from .batches import Batch
from .network import Gradients, Network, log_loss, trainable
from .progress import epochs, warn_unconverged

LEARNING_RATE = 0.15
HALVING_STEPS = 150  # the rate has halved after this many steps, and is a third after twice as many
DAMPING = 0.2  # Adam's ε: without it, a word with one answer would take as long strides as one with thousands
MAX_EPOCHS, PLANNED_EPOCHS = 100, 2
LARGE_BATCH = 10_000
DECAY = 0.6  # of the rate, for each epoch with no gain
SHORT_EPOCH = 64  # steps; shorter epochs are noisier and cheaper, so they are given more patience
TOLERANCE = 2e-4  # a smaller gain in log loss counts as none


class Trainer:
    """Adam over fixed batches, taken in a new order each epoch. Only an epoch's end waits for the device."""

    def __init__(self, network: Network, batches: list[Batch], options: TrainingOptions) -> None:
        self.network, self.batches, self.options = network, batches, options
        self.n_rows = sum(map(len, batches))
        self.order = np.random.default_rng(options.seed)
        self.weights = [*trainable(network).values()]
        # Fisher's, of each weight: the sum of the batches' squared gradients, in the last epoch.
        self.information = {name: torch.zeros_like(weight) for name, weight in trainable(network).items()}
        self.adam = Adam(
            [weight.detach() for weight in self.weights], damping=1e-8 if options.learning_rate else DAMPING
        )

    def fit(self, validation: list[Batch], name: str, monitor: Monitor) -> Curve:
        """Stop early on validation, or on the training loss where there is none, and keep the best weights."""
        curve, best_loss, stalls = Curve(), math.inf, 0
        best: dict[str, torch.Tensor] = {}
        patience = self.options.patience or (4 if len(self.batches) < SHORT_EPOCH else 2)
        limit = self.options.max_epochs or MAX_EPOCHS
        monitor.settled(
            learning_rate=self.options.learning_rate or f"{LEARNING_RATE}, falling", max_epochs=limit, patience=patience
        )
        for epoch in epochs(limit, name):
            steps = epoch * len(self.batches) + np.arange(len(self.batches))
            curve.train.append(self._epoch(LEARNING_RATE * DECAY**stalls / (1 + steps / HALVING_STEPS)))
            if validation:
                curve.validation.append(mean_log_loss(self.network, validation))
            monitor.scored(curve)
            loss = (curve.validation or curve.train)[-1]
            if not math.isfinite(loss + curve.train[-1]):
                raise VpdmError(f"{name} diverged in epoch {epoch + 1}. Lower learning_rate under [training].")
            stalls += loss > best_loss - TOLERANCE
            if loss < best_loss:
                best_loss = loss
                best.clear()
                best.update((key, value.clone()) for key, value in self._learnt())
            if stalls >= patience:
                break
        else:
            warn_unconverged(curve, name)
        self.network.load_state_dict(best, strict=False)
        return curve

    def fit_planned(self, validation: list[Batch], name: str, monitor: Monitor) -> Curve:
        """A few passes at a rate that falls to nothing, for rows so many that no weight can learn them by heart."""
        curve, n_epochs = Curve(), min(self.options.max_epochs or PLANNED_EPOCHS, PLANNED_EPOCHS)
        monitor.settled(learning_rate=f"{LEARNING_RATE}, falling to 0", max_epochs=n_epochs)
        for loss in self._annealed(LEARNING_RATE, n_epochs, name):
            curve.train.append(loss)
            curve.validation += [mean_log_loss(self.network, validation)] if validation else []
            monitor.scored(curve)
        return curve

    def fine_tune(self, n_epochs: int, name: str) -> None:
        """Go on from trained weights."""
        list(self._annealed(LEARNING_RATE / 3, n_epochs, name))

    def _annealed(self, rate: float, n_epochs: int, name: str) -> Iterator[float]:
        rates = np.linspace(rate, 0, n_epochs * len(self.batches), endpoint=False).reshape(n_epochs, -1)
        for epoch in epochs(n_epochs, name):
            if not math.isfinite(loss := self._epoch(rates[epoch])):
                raise VpdmError(f"{name} diverged. Lower learning_rate under [training].")
            yield loss

    def _epoch(self, rates: np.ndarray) -> float:
        """Ends on the mean of the weights over its second half, which is rid of most of the steps' noise."""
        self.network.train().per_pair.begin_epoch()
        information = [each.zero_() for each in self.information.values()]
        total, weights = self.weights[0].new_zeros((), dtype=torch.float64), [each.detach() for each in self.weights]
        averages, halfway = [weight.clone() for weight in weights], len(self.batches) // 2
        for step, (found, loss) in enumerate(self._gradients()):
            found.learn_pairs()
            torch._foreach_addcmul_(information, [*found.of_weights], [*found.of_weights])
            share_of_priors = self.options.priors * len(found.chance) / self.n_rows
            self.adam.step(found.of_weights, self.options.learning_rate or float(rates[step]), share_of_priors)
            total += loss
            if step >= halfway:
                torch._foreach_lerp_(averages, weights, 1 / (step - halfway + 1))
        torch._foreach_copy_(weights, averages)
        self.network.eval()
        return total.item() / self.n_rows

    def _gradients(self) -> Iterator[tuple[Gradients, torch.Tensor]]:
        """Those of large batches are found two at a time, so every second one is a step out of date.

        Threads would draw dropout in any order, and gain nothing on a GPU. One after the other, the result is the same.
        """

        def of(batch: Batch) -> tuple[Gradients, torch.Tensor]:
            return (found := self.network.gradients(batch, self.weights)), log_loss(found.chance, batch.correct)

        batches = [self.batches[index] for index in self.order.permutation(len(self.batches))]
        at_once = 2 if len(batches[0]) >= LARGE_BATCH else 1
        in_threads = at_once > 1 and not (self.network.dropout or self.weights[0].is_cuda)
        with pool() as threads:
            for first in range(0, len(batches), at_once):
                yield from [*(threads.map if in_threads else map)(of, batches[first : first + at_once])]

    def _learnt(self) -> Iterator[tuple[str, torch.Tensor]]:
        return ((key, value) for key, value in self.network.state_dict().items() if value.is_floating_point())


@torch.no_grad()
def mean_log_loss(network: Network, batches: Iterable[Batch]) -> float:
    losses, sizes = zip(*((log_loss(network(batch), batch.correct), len(batch)) for batch in batches), strict=True)
    return torch.stack(losses).double().sum().item() / sum(sizes)
