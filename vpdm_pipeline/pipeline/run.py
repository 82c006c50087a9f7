"""One run of the pipeline on a home."""

from dataclasses import dataclass
from functools import cached_property

from ..settings import Settings
from .home import Home
from .store import Store


@dataclass(frozen=True)
class Run:
    home: Home
    settings: Settings
    id: str
    full: bool = False  # whether every model is to be fitted from the seed

    @cached_property
    def store(self) -> Store:
        return Store(self.home)
