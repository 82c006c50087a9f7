"""Ids of learners and items. Each table has one spare place, which stands for whoever or whatever is unseen."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from .protocol import Rows

# A parameter's starting value, and the prior widths (standard deviations) of a format's, a word's and an item's effect.
Prior = tuple[float, float, float, float]


@dataclass(frozen=True)
class Sizes:
    learners: int
    words: int
    formats: int

    @property
    def items(self) -> int:
        return self.formats * (self.words + 1)

    def less(self, learners: int) -> list[int]:
        """With fewer learners, as a state holds it."""
        return [self.learners - learners, self.words, self.formats]

    def learner_ids(self, learner: np.ndarray) -> np.ndarray:
        return np.minimum(learner, self.learners, dtype=np.int32)

    def item_ids(self, rows: Rows) -> np.ndarray:
        return rows.format.astype(np.int32) * (self.words + 1) + np.minimum(rows.word, self.words, dtype=np.int32)


class ItemEffects(nn.Module):
    """Item parameters as a linear layer on word ⊕ format (equation 1), plus a term for the two together.

    So an item with few answers follows its word and format, and an unseen word follows its format.
    """

    axes: ClassVar = {"format": (None, "format"), "word": (None, None, "word"), "item": (None, "format", "word")}
    start: Tensor
    widths: Tensor

    def __init__(self, sizes: Sizes, *parameters: Prior) -> None:
        super().__init__()
        table = torch.tensor(parameters).T[:, :, None, None]
        self.register_buffer("start", table[0].clone())
        self.register_buffer("widths", table[1:].clone(memory_format=torch.contiguous_format))
        self.shared = nn.Parameter(torch.zeros(len(parameters), 1, 1))
        self.format = nn.Parameter(torch.zeros(len(parameters), sizes.formats, 1))
        self.word = nn.Parameter(torch.zeros(len(parameters), 1, sizes.words + 1))
        self.item = nn.Parameter(torch.zeros(len(parameters), sizes.formats, sizes.words + 1))

    def forward(self) -> Tensor:
        """[parameters, items]"""
        of_format, of_word, of_item = self.widths
        by_format = self.start + of_format * (self.shared + self.format)
        return torch.addcmul(by_format + of_word * self.word, of_item, self.item).flatten(1)


def logit(share: float) -> float:
    return math.log(share / (1 - share))


def columns(table: Tensor, ids: Tensor) -> Tensor:
    """`table[:, ids]`, by the one route whose gradient is quick on a CPU."""
    return table.gather(1, ids.expand(len(table), -1))
