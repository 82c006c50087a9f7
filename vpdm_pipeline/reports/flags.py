"""What the report flags further down, counted for its first box. Each comes with the id of its place on the page."""

from collections.abc import Iterator, Mapping, Sequence, Sized
from typing import Any

from ..messages import counted, listed
from .groups import Comparison

Flag = tuple[str, str]
_ITEMS = {
    "inverted": "whose key looks inverted",
    "flat": "on which strong learners do no better than weak ones",
    "harder": "far harder than predicted",
    "easier": "far easier than predicted",
}


def of_monitoring(standing: Sequence[str], section: Mapping[str, Any] | None) -> Iterator[Flag]:
    yield from ((alert, "alerts") for alert in standing)
    if section and (earlier := section["alerts_in_all"] - len(standing)) > 0:
        yield f"{counted(earlier, 'earlier alert')} since {section['first']}.", "alerts"
    if section and (recall := section["recall"]) and recall["is_off"]:
        promised, observed = recall["recall_promised"], recall["recall_observed"]
        yield f"Learners recalled {observed:.0%} at reviews, where the champion promised {promised:.0%}.", "recall"


def of_groups(comparisons: Sequence[Comparison], lead: str) -> Iterator[Flag]:
    for number, each in enumerate(comparisons, start=1):
        if each.worse:
            count = counted(len(each.worse), "value")
            yield f"{lead} does worse for {count} of {each.name}: {listed(each.worse)}.", f"group-{number}"
        if each.items:
            yield (
                f"{counted(len(each.items), 'item')} harder for one {each.name} than for the others.",
                f"uneven-{number}",
            )


def of_the_rest(items: Mapping[str, Sized], alike: Sequence[str]) -> Iterator[Flag]:
    for key, about in _ITEMS.items():
        if items[key]:
            yield f"{counted(len(items[key]), 'item')} {about}.", f"items-{key}"
    if alike:
        yield f"{counted(len(alike), 'model')} whose proficiencies are all alike: {listed([*alike])}.", "alike"
