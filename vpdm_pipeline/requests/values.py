"""The reader of each kind of field. It takes the field's name, its value and the model's locale."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta
from functools import partial
from typing import Any

import polars as pl

from ..errors import RequestError
from ..logs.schema import LEARNER
from .cells import as_list, as_series, as_text, read_column, read_times, require_within, shown
from .fields import MAX_COUNT, MAX_FORMATS, MAX_TEXT, Kind, Locale
from .tables import read_answers, read_candidates, read_queries, read_word_list

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d", re.ASCII)
_SLICE = 100_000  # characters


def read_ids(name: str, value: Any, _: Locale | None = None) -> list[str]:
    """One id or several."""
    several = not isinstance(value, str | bytes | Mapping) and hasattr(value, "__iter__")
    ids = read_column(name, LEARNER, as_series(name, as_list(name, value) if several else [value]))
    if ids.has_nulls():
        raise RequestError(f"`{name}` has an empty id.")
    return list(dict.fromkeys(ids.to_list()))


def read_formats(name: str, value: Any, _: Locale) -> list[str]:
    """One or several."""
    formats = [
        as_text(name, each) or "" for each in ([value] if isinstance(value, str | int) else as_list(name, value))
    ]
    require_within(name, len(formats), MAX_FORMATS, "entries")
    if not formats:
        raise RequestError(f"`{name}` is empty. Name a format, or leave it out for all.")
    return formats


def read_time(name: str, value: Any, locale: Locale) -> int | None:
    """In Unix seconds. A date without a time of day is that day's last second."""
    text = (as_text(name, value) or "").strip()
    if _ISO_DATE.fullmatch(text):  # the usual case, which is read ten times as fast in this form
        with suppress(RequestError):
            return _end_of_day(_seconds(name, f"{text}T00:00:00Z") or 0, locale)
    if (seconds := _seconds(name, value)) is not None and seconds % 86_400 == 0:
        with suppress(RequestError):
            if _seconds(name, f"{text} 01:00") == seconds + 3_600:  # so it had no time of day
                return _end_of_day(seconds, locale)
    return seconds


def _seconds(name: str, value: Any) -> int | None:
    seconds: int | None = read_times(name, as_series(name, [value])).dt.epoch("s")[0]
    return seconds


def _end_of_day(midnight_in_utc: int, locale: Locale) -> int:
    next_day = datetime.fromtimestamp(midnight_in_utc, UTC).date() + timedelta(days=1)
    return int(datetime.combine(next_day, time(), locale.zone).timestamp()) - 1


def read_count(name: str, value: Any, _: Locale, least: int = 1) -> int:
    text = as_text(name, value) or ""
    if not (text.isascii() and text.isdigit() and len(text) < 20 and least <= int(text) <= MAX_COUNT):
        raise RequestError(f"`{name}` is {shown(value)}. It must be a whole number from {least} to {MAX_COUNT:,}.")
    return int(text)


def read_share(name: str, value: Any, _: Locale) -> float:
    try:
        if 0 < (share := float(as_text(name, value) or "")) < 1:
            return share
    except ValueError:
        pass
    raise RequestError(f"`{name}` is {shown(value)}. It must lie strictly between 0 and 1, such as 0.9.")


def read_switch(name: str, value: Any, _: Locale) -> bool:
    if value not in (True, False):
        raise RequestError(f"`{name}` is {shown(value)}. It must be true or false.")
    return bool(value)


def read_text(name: str, text: Any, _: Locale) -> str:
    """In NFKC."""
    if not isinstance(text, str):
        raise RequestError(f"`{name}` must be text, not {type(text).__name__}.")
    require_within(name, len(text), MAX_TEXT, "characters")
    # Polars, since Python takes the square of the length of a run of accents. One character may become eighteen.
    text, size = text.encode(errors="replace").decode(), 0
    for start in range(0, len(text), _SLICE):
        size += pl.Series([text[start : start + _SLICE]]).str.normalize("NFKC").str.len_chars().item()
        require_within(name, size, 2 * MAX_TEXT, "or more characters once its ligatures are written out")
    return str(pl.Series([text]).str.normalize("NFKC").item())


READERS: dict[Kind, Callable[[str, Any, Locale], Any]] = {
    "id": read_ids,
    "ids": read_ids,
    "time": read_time,
    "count": read_count,
    "limit": partial(read_count, least=0),
    "share": read_share,
    "switch": read_switch,
    "text": read_text,
    "formats": read_formats,
    "answers": lambda name, value, locale: read_answers(name, value, locale.language),
    "queries": lambda name, value, locale: read_queries(name, value, locale.language),
    "candidates": lambda name, value, locale: read_candidates(name, value, locale.language),
    "words": lambda name, value, locale: read_word_list(name, value, "words", locale.language),
}
