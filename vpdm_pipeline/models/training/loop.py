"""The training loop of every model that is fitted by gradient descent."""

import math
from collections.abc import Iterable, Iterator
from typing import cast

import numpy as np
import torch
from torch.optim.adam import adam

from ...errors import VpdmError
from ..options import TrainingOptions
from ..protocol import Curve, Monitor
from .batches import Batch
from .network import Network, log_loss
from .progress import epochs, warn_unconverged

LEARNING_RATE = 0.15
HALVING_STEPS = 150  # the rate has halved after this many steps, and is a third after twice as many
DAMPING = 0.2  # Adam's ε: without it, a word with one answer would take as long strides as one with thousands
MAX_EPOCHS = 100
DECAY = 0.6  # of the rate, for each epoch with no gain
SHORT_EPOCH = 64  # steps; shorter epochs are noisier and cheaper, so they are given more patience
TOLERANCE = 2e-4  # a smaller gain in log loss counts as none


class Trainer:
    """Adam over fixed batches, taken in a new order each epoch. Only an epoch's end waits for the device."""

    def __init__(self, network: Network, batches: list[Batch], options: TrainingOptions) -> None:
        self.network, self.batches, self.options = network, batches, options
        self.n_rows = sum(map(len, batches))
        self.order = np.random.default_rng(options.seed)
        self.weights: list[torch.Tensor] = [weight for weight in network.parameters() if weight.numel()]
        self.means = [torch.zeros_like(weight) for weight in self.weights]
        self.squares = [torch.zeros_like(weight) for weight in self.weights]
        self.counts = [weight.new_zeros(()) for weight in self.weights]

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

    def fine_tune(self, n_epochs: int, name: str) -> None:
        """Go on from trained weights, at a rate that falls to nothing."""
        rates = np.linspace(LEARNING_RATE / 3, 0, n_epochs * len(self.batches), endpoint=False).reshape(n_epochs, -1)
        for epoch in epochs(n_epochs, name):
            if not math.isfinite(self._epoch(rates[epoch])):
                raise VpdmError(f"{name} diverged in its final fit. Lower learning_rate under [training].")

    def _epoch(self, rates: np.ndarray) -> float:
        """Ends on the mean of the weights over its second half, which is rid of most of the steps' noise."""
        network = self.network.train()
        network.per_pair.begin_epoch()
        total = self.weights[0].new_zeros((), dtype=torch.float64)
        averages, halfway = [weight.detach().clone() for weight in self.weights], len(self.batches) // 2
        for step, index in enumerate(self.order.permutation(len(self.batches))):
            batch = self.batches[index]
            chance, loss = network.assess(batch)
            loss.backward()
            with torch.no_grad():
                network.per_pair.after_backward(batch, chance)
                self._step(self.options.learning_rate or float(rates[step]), len(batch) / self.n_rows)
                total += log_loss(chance, batch.correct)
                if step >= halfway:
                    for average, weight in zip(averages, self.weights, strict=True):
                        average.lerp_(weight, 1 / (step - halfway + 1))
        for average, weight in zip(averages, self.weights, strict=True):
            weight.detach().copy_(average)
        network.eval()
        return total.item() / self.n_rows

    def _step(self, rate: float, share: float) -> None:
        """A batch carries its share of the priors. The functional Adam spares the seconds that importing
        torch's compiler takes, which the optimiser class does on first use."""
        gradients = [cast(torch.Tensor, weight.grad) for weight in self.weights]
        epsilon, decay = 1e-8 if self.options.learning_rate else DAMPING, share * self.options.priors
        adam(
            self.weights, gradients, self.means, self.squares, [], self.counts, fused=True, amsgrad=False,
            lr=rate, beta1=0.9, beta2=0.999, eps=epsilon, weight_decay=decay, maximize=False,
        )  # fmt: skip
        for weight in self.weights:
            weight.grad = None

    def _learnt(self) -> Iterator[tuple[str, torch.Tensor]]:
        return ((key, value) for key, value in self.network.state_dict().items() if value.is_floating_point())


@torch.no_grad()
def mean_log_loss(network: Network, batches: Iterable[Batch]) -> float:
    losses, sizes = zip(*((log_loss(network(batch), batch.correct), len(batch)) for batch in batches), strict=True)
    return torch.stack(losses).double().sum().item() / sum(sizes)
