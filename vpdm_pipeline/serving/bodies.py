"""A request's body as its arguments. A large one is decoded piece by piece, and its lists become frames.

As Python's objects, a body of the largest size would take gigabytes.
"""

import json
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import IO, Any

import msgspec
import polars as pl
from pydantic import ValidationError

from ..errors import RequestError
from ..requests.declaration import Request
from ..requests.fields import MAX_TEXT, MAX_WORD
from ..requests.tables import WORD_LISTS
from ..setting_types import nearest
from . import schema
from .entries import ListChecker
from .pieces import MalformedError, Pieces, TooLongError

Arguments = dict[str, Any]

NOT_AN_OBJECT = "The body must be a JSON object, sent with the header `Content-Type: application/json`."
_FIELDS = {*schema.cells_of("answers"), *(field for body in schema.BODIES.values() for field in body.model_fields)}
_SLACK = 2**16  # bytes by which a run may grow as its numbers are written out, which for 1e300 is sixtyfold


def read_small(body: bytes, request: Request) -> Arguments:
    return _validated(_decoded(body), request)


def read_large(body: IO[bytes], request: Request) -> Arguments:
    pieces, given, lists, field = Pieces(body), dict[str, Any](), dict[str, Any](), ""
    kinds = {each.name: each.field.kind for each in request.parameters}
    try:
        for key in pieces.keys():  # noqa: SIM118
            if not isinstance(field := _decoded(key), str):
                raise MalformedError
            if field in given:
                raise RequestError(f"`{field}` is given twice.")
            if field not in kinds or (first := pieces.next_byte()) == b"{":
                _validated({field: {}}, request, only=field)
            if first == b"[":
                _validated({field: []}, request, only=field)
                runs = _checked(field, kinds[field], pieces.runs(), request)
                given[field], lists[field] = (
                    [],
                    _ids(runs) if kinds[field] == "ids" else _table(field, kinds[field], runs),
                )
            else:
                given[field] = _decoded(pieces.value(MAX_TEXT if kinds[field] == "text" else MAX_WORD))
    except MalformedError:
        raise RequestError(NOT_AN_OBJECT) from None
    except TooLongError:
        culprit = f"`{field}` has a value" if field and field not in given else "The body has a name"
        raise RequestError(f"{culprit} that is far longer than the limit.") from None
    return _validated(given, request) | lists


def _checked(field: str, kind: str, runs: Iterator[bytes], request: Request) -> Iterator[bytes]:
    entries = ListChecker(field, kind)
    for run in runs:
        try:
            entries.check(run)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            _validated({field: _decoded(run)}, request, field, entries.count)  # which has the better words
            raise RequestError(f"`{field}` is malformed: {str(error)[:200]}.") from None
        yield run


def _ids(runs: Iterator[bytes]) -> list[Any]:
    ids, size = [], 0
    for run in runs:
        if (size := size + len(run)) > schema.MAX_LEARNERS * MAX_WORD:
            raise TooLongError
        ids += _decoded(run)
    return ids


def _table(field: str, kind: str, runs: Iterator[bytes]) -> list[Any] | pl.DataFrame:
    frames: list[Future[pl.DataFrame]] = []
    with ThreadPoolExecutor(2) as beside:  # Polars reads some runs while the next is checked
        for run in runs:
            frames.append(beside.submit(_frame, field, kind, run))
            if len(frames) > 2:
                frames[-3].result()
    return pl.concat([frame.result() for frame in frames], how="diagonal") if frames else []


def _frame(field: str, kind: str, run: bytes) -> pl.DataFrame:
    """Of texts, with the columns that have a value."""
    if kind in WORD_LISTS:
        run = msgspec.json.encode([each if isinstance(each, dict) else {"word": each} for each in _decoded(run)])
    with suppress(pl.exceptions.ComputeError):
        frame = pl.read_json(run, schema=dict.fromkeys(schema.cells_of(kind), pl.String))
        frame = pl.DataFrame([column for column in frame if column.null_count() < len(column)])
        if frame.estimated_size() < len(run) + _SLACK:
            return frame
    raise RequestError(f"`{field}` has a number of too many digits. Send a long id as text.")


def _decoded(text: bytes) -> Any:
    with suppress(ValueError, RecursionError, msgspec.DecodeError):
        return msgspec.json.decode(text)  # in half the memory, but only if it is valid UTF-8 throughout
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise RequestError(NOT_AN_OBJECT) from None


def _validated(given: Any, request: Request, only: str | None = None, first_row: int = 0) -> Arguments:
    """`only` is the field to be judged, while others are still to come."""
    try:
        return dict(schema.BODIES[request.name].model_validate(given))
    except ValidationError as error:
        faults = [
            each for each in error.errors(include_input=False) if only is None or each["loc"][:1] in ((only,), ())
        ]
    if faults:
        raise RequestError(_explained(faults[:20], request, first_row))
    return given


def _explained(faults: list[Any], request: Request, first_row: int) -> str:
    """One fault. Of a field that may have several types, the deepest is of the type that was meant."""

    def path(location: Any) -> str:
        """Without the names of types, which pydantic puts among those of the fields."""
        parts = [part for part in location if isinstance(part, int) or part in _FIELDS]
        return "".join(f"[{first_row + part}]" if isinstance(part, int) else f".{part}" for part in parts).lstrip(".")

    fault = max(faults, key=lambda each: (each["type"] == "extra_forbidden", len(each["loc"])))
    if not fault["loc"]:
        return NOT_AN_OBJECT
    if fault["type"] == "extra_forbidden":
        field = fault["loc"][0][:60]
        return f"`{field}` is not a field.{nearest(field, (each.name for each in request.parameters))}"
    match fault["loc"]:  # a row's number, a column, and the first type that its value does not have
        case (*_, int(), str(column), "bool") | (*_, int(), str(), str(column), "bool") if column not in _FIELDS:
            return f"`{path(fault['loc'])}` has a column `{column[:60]}` that is no text or number. Leave it out."
    several = sum(path(each["loc"]) == path(fault["loc"]) for each in faults) > 1
    return f"`{path(fault['loc'])}`: {'it has the wrong type; see /openapi.json' if several else fault['msg']}."
