"""Answers as a sparse matrix of counts, which is all that EM needs of them."""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import embedding_bag

from ..items import Sizes
from ..protocol import Rows
from ..training.device import to_tensor


def count_answers(owner: np.ndarray, n_owners: int, rows: Rows, sizes: Sizes) -> sparse.csr_array:
    """[owners, 2 × items]: wrong answers to each item, then right ones."""
    column = sizes.item_ids(rows) + rows.correct.astype(np.int32) * sizes.items
    return sparse.csr_array((np.ones(len(rows), dtype=np.float32), (owner, column)), shape=(n_owners, 2 * sizes.items))


class SparseProduct:
    """`matrix @ dense` on any device. `embedding_bag` is that product, and quicker than torch's sparse tensors."""

    def __init__(self, matrix: sparse.sparray, device: torch.device) -> None:
        matrix = matrix.tocsr()
        self.starts, self.columns = (
            to_tensor(a.astype(np.int32, copy=False), device) for a in (matrix.indptr, matrix.indices)
        )
        self.values = to_tensor(matrix.data, device)

    def __matmul__(self, dense: Tensor) -> Tensor:
        return embedding_bag(
            self.columns, dense, self.starts, mode="sum", per_sample_weights=self.values, include_last_offset=True
        )
