"""The settings that say how a log is read: `[columns]` and `[logs]`."""

from typing import Annotated, Literal, Self
from zoneinfo import available_timezones

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

Header = str | Literal[False] | None
DateOrder = Literal["dmy", "mdy", "ymd"]
Names = Annotated[tuple[str, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


class Columns(BaseModel):
    """The header of each canonical column in the user's files; `false` ignores one."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    learner: Header = None
    word: Header = None
    format: Header = None
    correct: Header = None
    wrong: Header = None
    timestamp: Header = None
    event: Header = None

    @field_validator("*", mode="before")
    @classmethod
    def _header_or_false(cls, value: object) -> object:
        if value is None or value is False or (isinstance(value, str) and value.strip()):
            return value
        raise ValueError(f"{value!r} is neither a header in quotes nor false.")

    @model_validator(mode="after")
    def _one_role_each(self) -> Self:
        headers = [header for _, header in self if header]
        for header in headers:
            if headers.count(header) > 1:
                raise ValueError(f"{header!r} is given for two columns. Keep one.")
        return self


class LogOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    max_bad_share: float = Field(default=0.05, ge=0, le=1)
    date_order: DateOrder | None = None
    timezone: str = "UTC"
    encoding: str | None = None
    layout: Literal["long", "wide"] | None = None
    sheets: Names = ()
    not_words: Names = ()

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, zone: str) -> str:
        if zone != "UTC" and zone not in available_timezones() - {"localtime", "Factory"}:
            raise ValueError(f"{zone!r} is not a time zone such as 'Asia/Tokyo'.")
        return zone

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str | None) -> str | None:
        try:
            "a".encode(encoding or "utf-8")
        except (LookupError, ValueError):
            raise ValueError(f"{encoding!r} is not an encoding such as 'cp932' or 'cp1252'.") from None
        return encoding
