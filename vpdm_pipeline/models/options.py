"""The settings of a training: `[training]`, with the seed and the device."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class TrainingOptions:
    """`None` leaves the choice to the model, which makes it from the size of the data."""

    seed: int = 0
    device: str = "auto"
    batch_size: int | None = None
    learning_rate: float | None = None
    dropout: float = 0.0
    hidden: tuple[int, int] = (16, 8)
    max_epochs: int | None = None
    patience: int | None = None
    adjustment: Literal["none", "guess", "guess_slip"] = "guess_slip"
    form: Literal["default", "literal"] = "default"
    priors: bool = True
