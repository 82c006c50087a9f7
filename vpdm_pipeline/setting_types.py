"""What the sections of `vpdm.toml` share."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Annotated
from zoneinfo import available_timezones

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict

# Safe as a folder, in an MLflow filter and in a Dagster key.
NAME_PATTERN = "[A-Za-z][A-Za-z0-9_-]{0,63}"
NAME_RULE = "a letter followed by up to 63 of the letters a to z, digits, - and _"


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


def nearest(name: str, known: Iterable[str]) -> str:
    """A suggestion, to follow a sentence, or nothing."""
    return "".join(f" Did you mean `{match}`?" for match in get_close_matches(name.lower(), [*known], n=1, cutoff=0.5))


def _known_zone(zone: str) -> str:
    if zone != "UTC" and zone not in (zones := available_timezones() - {"localtime", "Factory"}):
        raise ValueError(f"{zone!r} is not a time zone such as 'Asia/Tokyo'.{nearest(zone, zones)}")
    return zone


# One value may be written without the brackets.
Texts = Annotated[tuple[str, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
TimeZone = Annotated[str, AfterValidator(_known_zone)]
