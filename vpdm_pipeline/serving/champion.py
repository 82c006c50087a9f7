"""The model that is being served, which follows the alias `champion`."""

import threading
from contextlib import suppress

from ..api import load
from ..diagnosis.bundle import is_bundle
from ..diagnosis.service import Vpdm
from ..errors import RequestError
from ..messages import progress
from ..pipeline.home import Home


class Champion:
    """`model` is replaced in one assignment, once its successor is ready. A request keeps the one that it took."""

    def __init__(self, home: Home) -> None:
        self._home, self.model = home, _warmed(load(home.root))
        self.problem: str | None = None
        self._run_id: str | None = None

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
        from ..registry.versions import Registry

        registry, never_ask = Registry(self._home), self._home.never_ask(self._home.settings())
        if (version := registry.champion()) is None:
            raise LookupError("The registry has no champion.")
        # A model that was deleted and made again has new versions under old numbers, so the run is compared too.
        is_same = (str(version.number), never_ask) == (self.model.version, self.model.never_ask)
        if not is_same or self._run_id not in (None, version.run_id):
            self.model = _warmed(registry.load(version, never_ask))
            progress.info("Serving version %s (%s)", version.number, version.model)
        self._run_id = version.run_id


def _warmed(model: Vpdm) -> Vpdm:
    """The first requests read word lists and build indexes, which takes seconds."""
    answers = [{"learner": "warm-up", "word": "unheard-of", "correct": 0}]
    model.predict(answers)
    with suppress(RequestError):  # of a model that cannot diagnose
        model.diagnose(answers=answers)
        model.recommend(answers=answers)
        model.coverage("unheard-of words", answers=answers)
    return model
