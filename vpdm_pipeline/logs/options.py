"""The settings that say how a log is read: `[columns]`, `[outcomes]` and `[logs]`."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import polars as pl
from pydantic import BeforeValidator, Field, create_model, field_validator, model_validator

from ..setting_types import Section, Texts, TimeZone
from .cells import parse_outcomes, spellings
from .precedents import Precedents
from .schema import FORMAT, ROLES
from .times import DateOrder

Header = str | Literal[False] | None
SKIP = -1  # beside the outcomes 1 and 0


def _as_texts(values: object) -> list[str]:
    listed = values if isinstance(values, list | tuple) else [values]
    if not all(isinstance(value, str | int | float) for value in listed):
        raise ValueError('give text or numbers, as in ["typo", 2].')
    return spellings(pl.Series([str(value) for value in listed], dtype=pl.String)).to_list()


# What cells hold, in the form in which they are compared.
Values = Annotated[tuple[str, ...], BeforeValidator(_as_texts)]


class _Columns(Section):
    """The header of each role in the user's files; `false` ignores one. `groups` are further columns to keep."""

    groups: Texts = ()

    if TYPE_CHECKING:

        def __getattr__(self, role: str) -> Any: ...

    @property
    def headers(self) -> dict[str, str]:
        """Of the roles that have one."""
        return {role: header for role in ROLES if (header := getattr(self, role))}

    @field_validator("groups")
    @classmethod
    def _each_group_once(cls, groups: tuple[str, ...]) -> tuple[str, ...]:
        names = [name.strip() for name in groups]
        if "" in names or any(name.casefold() == FORMAT.name for name in names):
            raise ValueError('give headers, as in ["platform", "class"]. Formats are compared in any case.')
        return tuple(dict.fromkeys(names))

    @field_validator(*ROLES, mode="before", check_fields=False)
    @classmethod
    def _header_or_false(cls, value: object) -> object:
        if value is None or value is False or (isinstance(value, str) and value.strip()):
            return value
        raise ValueError(f"{value!r} is neither a header in quotes nor false.")

    @model_validator(mode="after")
    def _one_role_each(self) -> Self:
        headers = [*self.headers.values()]
        for header in headers:
            if headers.count(header) > 1:
                raise ValueError(f"{header!r} is given for two columns. Keep one.")
        return self


if TYPE_CHECKING:
    Columns = _Columns
else:
    Columns = create_model("Columns", __base__=_Columns, **dict.fromkeys(ROLES, (Header, None)))


class Outcomes(Section):
    correct: Values = ()
    wrong: Values = ()
    skip: Values = ()

    @model_validator(mode="after")
    def _one_meaning_each(self) -> Self:
        for value in {*self.correct} & {*self.wrong} | {*self.correct, *self.wrong} & {*self.skip}:
            raise ValueError(f"{value!r} is in two lists. Keep it in one.")
        return self

    @property
    def listed(self) -> dict[str, int]:
        return dict.fromkeys(self.correct, 1) | dict.fromkeys(self.wrong, 0) | dict.fromkeys(self.skip, SKIP)

    @property
    def meanings(self) -> dict[str, int | None]:
        """Where the numbers are grades, 1 means only what is said of it, and 0 is wrong only where 1 is right."""
        graded = any(value[:1].isdigit() for value in (*self.correct, *self.wrong) if value not in ("0", "1"))
        if graded or "1" in self.wrong or "0" in self.correct:
            return {"0": 0 if "1" in self.correct else None, "1": None, **self.listed}
        return {**self.listed}


class LogOptions(Section):
    max_bad_share: float = Field(default=0.05, ge=0, le=1)
    date_order: DateOrder | None = None
    timezone: TimeZone = "UTC"
    encoding: str | None = None
    layout: Literal["long", "wide"] | None = None
    sheets: Texts = ()
    not_words: Texts = ()
    where: dict[str, Values] = Field(default_factory=dict)
    learner_from_file_name: bool | str = False

    @field_validator("learner_from_file_name")
    @classmethod
    def _true_or_pattern(cls, given: bool | str) -> bool | str:
        try:
            if isinstance(given, bool) or re.compile(given).groups == 1:
                return given
        except re.error:
            pass
        raise ValueError("give true, or a regular expression with one group, such as '^([^_]+)'.")

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str | None) -> str | None:
        import chardet

        try:
            chardet.detect(b"a", include_encodings=[encoding or "utf-8"], no_match_encoding=None)
        except (LookupError, ValueError):
            raise ValueError(f"{encoding!r} is not an encoding such as 'cp932' or 'cp1252'.") from None
        return encoding


@dataclass(frozen=True)
class Rules:
    """All that reading a log depends on, besides the file."""

    columns: Columns
    options: LogOptions
    outcomes: Outcomes
    language: str
    earlier: Precedents = field(default_factory=Precedents)

    def read_outcomes(self, cells: pl.Series, *, wrong: bool = False) -> pl.Series:
        """1, 0 or `SKIP`."""
        return parse_outcomes(cells, wrong=wrong, own=self._meanings)

    @cached_property
    def _meanings(self) -> dict[str, int | None]:
        return self.outcomes.meanings
