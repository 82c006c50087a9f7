"""A class's page, for its teacher."""

from collections.abc import Callable
from datetime import datetime
from zoneinfo import ZoneInfo

import polars as pl

from ..diagnosis import classes
from ..pipeline.digests import value_digest
from ..requests.replies import ClassReport
from . import learner_charts as charts
from .pages import local_day, render


def page_name(learner: str) -> str:
    """Of a pupil's page, and of their row. An id may be no safe name for a file."""
    return f"p{value_digest(learner)[:12]}"


def class_page(reply: ClassReport, title: str, link: Callable[[str], str], zone: ZoneInfo, simulated: bool) -> str:
    """`link` gives the address of a pupil's page from its name."""
    pupils = [
        pupil
        | {"name": (name := page_name(pupil["learner"])), "link": link(name)}
        | {"last_day": local_day(pupil["last_answer"], zone)}
        for pupil in reply["learners"]
    ]
    points = [point | {"time": datetime.fromisoformat(point["time"]).astimezone(zone)} for point in reply["over_time"]]
    return render(
        "class.html",
        simulated=simulated,
        reply=reply,
        title=title,
        today=local_day(reply["as_of"], zone),
        pupils=pupils,
        chart=charts.progress(pl.DataFrame(points), shows_size=False) if len(points) > 1 else None,
        rules=classes,
    )
