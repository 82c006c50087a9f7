"""Adam, by torch's functional form. Its optimiser class imports the compiler on first use, which takes seconds."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.optim.adam import adam


class Adam:
    """`memory` is β₂, and `damping` ε."""

    def __init__(self, weights: list[Tensor], memory: float = 0.999, damping: float = 1e-8) -> None:
        self._weights, self._memory, self._damping = weights, memory, damping
        self._means = [torch.zeros_like(weight) for weight in weights]
        self._squares = [torch.zeros_like(weight) for weight in weights]
        self._counts = [weight.new_zeros(()) for weight in weights]

    def step(self, gradients: Sequence[Tensor], rate: float, decay: float = 0.0) -> None:
        dense = [gradient.contiguous() for gradient in gradients]  # the fused kernel takes that for granted
        adam(
            self._weights, dense, self._means, self._squares, [], self._counts, fused=True, amsgrad=False,
            lr=rate, beta1=0.9, beta2=self._memory, eps=self._damping, weight_decay=decay, maximize=False,
        )  # fmt: skip
