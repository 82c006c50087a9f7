"""Templates as pages. Everything put into one is escaped, unless it is a chart."""

import math
import re
from collections.abc import Iterable
from datetime import date, datetime
from functools import cache
from typing import Any
from zoneinfo import ZoneInfo

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from ..messages import counted

_SIMULATED_ID = re.compile(r"sim(-new)?-\d{5,}")


def from_simulator(learners: Iterable[str]) -> bool:
    return any(map(_SIMULATED_ID.fullmatch, learners))


def number(value: float | None, spec: str = ".3f") -> str:
    """A figure as text, with a dash for one that does not exist and no sign on one that rounds to zero."""
    if value is None or not math.isfinite(value):
        return "–"
    text = format(value, spec)
    return text.replace("-", "−") if re.search("[1-9]", text) else text.lstrip("+-")


def share(value: float) -> str:
    """An estimated share, which is never quite none or all."""
    return f"{min(max(value, 0.01), 0.99):.0%}"


def day(time: str) -> str:
    """Of an ISO time: 5 March 2024."""
    found = date.fromisoformat(time[:10])
    return f"{found.day} {found:%B %Y}"


def local_day(time: str | None, zone: ZoneInfo) -> str | None:
    return time and datetime.fromisoformat(time).astimezone(zone).date().isoformat()


def render(template: str, package: str = __package__, **values: Any) -> str:
    """The template is in `package`'s `templates/`, and may extend those here."""
    return _environment(package).get_template(template).render(**values)


@cache
def _environment(package: str) -> Environment:
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(__package__), PackageLoader(package)]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "figure": number,
        "signed": lambda value: number(value, "+.4f"),
        "percent": lambda value: number(value, ".0%"),
        "whole": lambda value: number(value, ",.0f"),
        "counted": counted,
        "share": share,
        "day": day,
    }
    return environment
