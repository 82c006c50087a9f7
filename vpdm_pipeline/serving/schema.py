"""The JSON types of each request's body, from its declaration. Values are judged by the readers in requests/."""

from typing import Annotated, Any, NotRequired

from pydantic import BaseModel, ConfigDict, Field, create_model, with_config
from typing_extensions import TypedDict

from ..diagnosis.service import REQUESTS
from ..logs.schema import CORRECT, TIMESTAMP, Column
from ..requests.declaration import REQUIRED, Request
from ..requests.fields import MAX_ANSWERS, MAX_COUNT, MAX_FORMATS, MAX_TEXT, Kind
from ..requests.replies import Signature
from ..requests.tables import TABLES, WORD_LISTS

MAX_LEARNERS = 1_000
# The kinds of field that may be lists, and their greatest length.
MAX_ENTRIES = {"answers": MAX_ANSWERS, "queries": 1_000_000, "ids": MAX_LEARNERS, "formats": MAX_FORMATS} | WORD_LISTS
_STRICT = ConfigDict(strict=True, allow_inf_nan=False)

Name = str | int  # never a float, which may have lost digits
Scalar = bool | int | float | str | None


def _cell(column: Column) -> Any:
    if column.dtype == CORRECT.dtype:
        return bool | int | float | str
    return int | float | str if column is TIMESTAMP or column.dtype.is_numeric() else Name


def cells_of(kind: str) -> dict[str, Any]:
    """The type of each field of a table's rows. A query may keep its outcome, as when a log is replayed."""
    columns = (*TABLES[kind].columns, *[CORRECT] * (kind == "queries"))
    return {each.name: _cell(each) if each.name in TABLES[kind].required else _cell(each) | None for each in columns}


def _row(title: str, kind: str) -> Any:
    fields = {name: of if name in TABLES[kind].required else NotRequired[of] for name, of in cells_of(kind).items()}
    return with_config(_STRICT)(TypedDict(title, fields, extra_items=Scalar))  # type: ignore[operator]


def _list(entry: Any, kind: str) -> Any:
    return Annotated[list[entry], Field(max_length=MAX_ENTRIES[kind], fail_fast=True)]


_TYPES: dict[Kind, Any] = {
    "id": Name,
    "ids": Name | _list(Name, "ids"),
    "time": str | int | float,
    "count": Annotated[int, Field(ge=1, le=MAX_COUNT)],
    "limit": Annotated[int, Field(ge=0, le=MAX_COUNT)],
    "share": Annotated[float, Field(gt=0, lt=1)],
    "switch": bool,
    "text": Annotated[str, Field(max_length=MAX_TEXT)],
    "formats": Name | _list(Name, "formats"),
    "answers": _list(_row("Answer", "answers"), "answers"),
    "queries": _list(_row("Query", "queries"), "queries"),
    "candidates": _list(Name | _row("Candidate", "candidates"), "candidates"),
    "words": _list(Name | _row("Entry", "words"), "words"),
}


def _body(request: Request) -> type[BaseModel]:
    fields: dict[str, Any] = {
        name: (
            _TYPES[field.kind] | None if default is None else _TYPES[field.kind],
            Field(... if default is REQUIRED else default, description=field.help),
        )
        for name, field, default in request.parameters
    }
    return create_model(f"{request.name.title()}Request", __config__=_STRICT | {"extra": "forbid"}, **fields)


BODIES = {name: _body(request) for name, request in REQUESTS.items()}


class Health(Signature):
    status: str
    problem: Annotated[str | None, Field(description="Why the last look for a new champion failed.")]


class Refusal(TypedDict):
    detail: str
