"""The model that is being served, which follows the alias `champion` unless a `version` is named."""

import threading
from contextlib import suppress

from ..api import load
from ..diagnosis.bundle import is_bundle
from ..diagnosis.service import Vpdm
from ..erasure.forgotten import LeftOut
from ..errors import RequestError
from ..messages import progress
from ..migrations.homes import open_to_read
from ..pipeline.home import Home
from ..registry.versions import Registry


class Champion:
    """`model` is replaced in one assignment, once its successor is ready. A request keeps the one that it took."""

    def __init__(self, home: Home, version: int | None = None) -> None:
        self._home, self._version, self.model = home, version, _warmed(load(home.root, version=version))
        self.problem: str | None = None
        self._left_out: LeftOut | None = None
        self._loaded: tuple[object, ...] = ()

    def follow(self, seconds: float, stop: threading.Event) -> None:
        while not is_bundle(self._home.root) and not stop.wait(seconds):
            try:
                self._look()
                self.problem = None
            except Exception as error:  # whatever befalls the registry, serving goes on
                if self.problem is None:
                    progress.warning("warning: Version %s stays. %s", self.model.version, error)
                self.problem = f"The champion could not be read ({type(error).__name__}). See the server's log."

    def _look(self) -> None:
        home = open_to_read(self._home)
        if (left_out := LeftOut.read(home)) != self._left_out:  # this needs no registry, which may be down
            if learners := left_out.among(self.model.learners):
                self.model = _warmed(self.model.without(learners))
            self._left_out = left_out
        registry, never_ask = Registry(home), home.never_ask(home.settings())
        if (version := registry.champion() if self._version is None else registry.find(self._version)) is None:
            raise LookupError("The registry has no champion.")
        # The digest changes when a learner is erased, and when a deleted model is made again under its old numbers.
        wanted = (version.number, version.tags.get("bundle_digest"), never_ask, left_out.excluded)
        if wanted != self._loaded:
            whole, before = registry.load(version, never_ask), self.model.version
            self.model, self._loaded = _warmed(whole.without(left_out.among(whole.learners))), wanted
            if whole.version != before:
                progress.info("Serving version %s (%s)", version.number, version.model)


def _warmed(model: Vpdm) -> Vpdm:
    """The first requests read word lists and build indexes, which takes seconds."""
    answers = [{"learner": "warm-up", "word": "unheard-of", "correct": 0}]
    model.predict(answers)
    with suppress(RequestError):  # of a model that cannot diagnose
        model.diagnose(answers=answers)
        model.recommend(answers=answers)
        model.coverage("unheard-of words", answers=answers)
    return model
