"""The settings that say how a log is read: `[columns]` and `[logs]`."""

from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field, create_model, field_validator, model_validator

from ..setting_types import Section, Texts, TimeZone
from .schema import ROLES
from .times import DateOrder

Header = str | Literal[False] | None


class _Columns(Section):
    """The header of each role in the user's files; `false` ignores one."""

    if TYPE_CHECKING:

        def __getattr__(self, role: str) -> Any: ...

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


if TYPE_CHECKING:
    Columns = _Columns
else:
    Columns = create_model("Columns", __base__=_Columns, **dict.fromkeys(ROLES, (Header, None)))


class LogOptions(Section):
    max_bad_share: float = Field(default=0.05, ge=0, le=1)
    date_order: DateOrder | None = None
    timezone: TimeZone = "UTC"
    encoding: str | None = None
    layout: Literal["long", "wide"] | None = None
    sheets: Texts = ()
    not_words: Texts = ()

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str | None) -> str | None:
        try:
            "a".encode(encoding or "utf-8")
        except (LookupError, ValueError):
            raise ValueError(f"{encoding!r} is not an encoding such as 'cp932' or 'cp1252'.") from None
        return encoding
