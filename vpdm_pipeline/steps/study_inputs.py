"""What the study trains on. It comes from the nightly steps, so whatever a run has stored is reused."""

import inspect
from collections.abc import Callable

from ..errors import VpdmError
from ..home.store import Stored
from . import dataset, logs, words
from .run import Run


class StudyInputs:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._made: dict[str, Stored] = {}
        self._make(logs.raw_logs, logs.screened_logs, dataset.responses)
        if self["responses"].facts["share_correct"] in (None, 0, 1):
            raise VpdmError("The study needs right and wrong answers, and the logs do not have both. Add logs.")
        self._make(dataset.filtered_responses)
        if problem := self["filtered_responses"].facts.get("problem"):
            raise VpdmError(problem)
        self._make(dataset.vocabulary)

    def __getitem__(self, asset: str) -> Stored:
        """An asset about words is made when it is first asked for. If that fails, it is a failure record."""
        if asset not in self._made:
            try:
                self._make(getattr(words, asset))
            except VpdmError as error:
                self._made[asset] = Stored(asset, "failed", facts={"error": str(error)})
        return self._made[asset]

    def require(self, asset: str) -> Stored:
        if not self[asset].usable:
            raise VpdmError(self[asset].facts["error"])
        return self[asset]

    def _make(self, *steps: Callable[..., Stored]) -> None:
        for step in steps:
            sources = list(inspect.signature(step).parameters)[1:]
            self._made[step.__name__] = step(self._run, *map(self.require, sources))
