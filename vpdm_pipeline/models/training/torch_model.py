"""What the models that are fitted by EM share with those that are fitted by gradient descent."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import astuple

import numpy as np
import torch
from torch import Tensor

from ...concepts.qmatrix import QMatrix
from ..items import Sizes
from ..protocol import Inputs, Model, Rows, State
from .batches import Batch, in_order
from .device import choose_device, repeatable, to_array, to_tensor

# The share of each effect that a fit over all rows takes over from its parent. Early stopping is much of what keeps a
# small log from being learnt by heart, and would do nothing for weights that start fully trained.
KEPT = 0.5


class TorchModel(Model):
    sizes: Sizes
    q: QMatrix | None
    device: torch.device

    def set_inputs(self, inputs: Inputs) -> None:
        self.sizes = Sizes(inputs.n_learners, inputs.n_words, inputs.n_formats)
        self.q, self.device = inputs.q, choose_device(self.options.device)

    def batches(self, rows: Rows) -> Iterator[Batch]:
        return in_order(rows, self.sizes, self.device)

    @torch.no_grad()
    def for_each(self, rows: Rows, compute: Callable[[Batch], Tensor]) -> np.ndarray:
        """`compute` over the rows in order. Its last axis is the rows."""
        with repeatable(0, self.device):  # a prediction draws nothing, so any seed will do
            return np.concatenate([to_array(compute(batch)) for batch in self.batches(rows)], axis=-1)

    def state_of(self, config: Mapping[str, float], **parts: Mapping[str, Tensor]) -> State:
        """With the sizes and the Q-matrix. A tensor is stored as `PART.KEY`, and is not copied."""
        arrays = {f"{part}.{key}": to_array(tensor) for part in parts for key, tensor in parts[part].items()}
        state = State({"sizes": list(astuple(self.sizes)), **config}, arrays)
        if self.q:
            matrix = self.q.matrix.sorted_indices()
            state.config.update(axis=self.q.axis, concepts=self.q.concepts)
            state.arrays.update({"q.indptr": matrix.indptr, "q.indices": matrix.indices})
        return state

    def restore_inputs(self, state: State) -> None:
        config, arrays = state.config, state.arrays
        self.sizes, self.q, self.device = Sizes(*config["sizes"]), None, torch.device("cpu")
        if "concepts" in config:
            self.q = QMatrix.from_indices(config["axis"], config["concepts"], arrays["q.indptr"], arrays["q.indices"])


def tensors_of(state: State, part: str) -> dict[str, Tensor]:
    prefix = f"{part}."
    return {key.removeprefix(prefix): to_tensor(array) for key, array in state.arrays.items() if key.startswith(prefix)}


def smoothed_share_right(rows: Rows) -> float:
    return (int(np.count_nonzero(rows.correct)) + 1) / (len(rows) + 2)
