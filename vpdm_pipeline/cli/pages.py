"""The requests whose `--out` may be a page."""

from collections.abc import Callable
from pathlib import PurePath
from typing import Any
from urllib.parse import quote

from ..api import final_fit
from ..diagnosis.service import Vpdm
from ..erasure.forgotten import LeftOut
from ..fitting.fitted import Fitted
from ..messages import counted, progress
from ..pipeline.home import Home
from ..pipeline.store import Store
from ..reports.classes import class_page, page_name
from ..reports.learner import learner_page
from ..reports.pages import from_simulator
from .output import writing


def write_learner(vpdm: Vpdm, home: Home, out: str, arguments: dict[str, Any]) -> None:
    learner, answers, at = (arguments[name] for name in ("learner", "answers", "at"))
    _write(learner_page(vpdm, learner, answers, _irt(home), home.demo_marker.exists(), at), out)
    progress.info("Wrote %s", out)


def write_class(vpdm: Vpdm, home: Home, out: str, arguments: dict[str, Any]) -> None:
    """The pupils' pages go into a folder beside it."""
    reply, irt, name = vpdm.group(**arguments), _irt(home), PurePath(out)
    folder, simulated = f"{out.removesuffix(name.suffix)}-pupils", home.demo_marker.exists()
    for learner in (pupil["learner"] for pupil in reply["learners"]):
        _write(learner_page(vpdm, learner, None, irt, simulated, reply["as_of"]), f"{folder}/{page_name(learner)}.html")
    simulated, near = simulated or from_simulator(vpdm.learners), quote(PurePath(folder).name, errors="surrogateescape")
    title = name.stem.encode(errors="replace").decode()
    _write(class_page(reply, title, lambda page: f"{near}/{page}.html", vpdm.locale.zone, simulated), out)
    progress.info("Wrote %s, and %s in %s", out, counted(len(reply["learners"]), "page"), folder)


def _irt(home: Home) -> Fitted | None:
    stored = Store(home).latest("irt")
    irt = final_fit(home, "irt") if stored and stored.usable else None
    return irt and irt.without(LeftOut.read(home).among(irt.learners))


def _write(page: str, out: str) -> None:
    with writing(out) as draft:
        draft.write_text(page, encoding="utf-8")


WRITERS: dict[str, Callable[[Vpdm, Home, str, dict[str, Any]], None]] = {
    "diagnose": write_learner,
    "group": write_class,
}
