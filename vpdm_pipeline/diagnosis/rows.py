"""Requests as rows in and rows out, which is all that MLflow's model can take and give."""

import json
from typing import Any

import numpy as np
import pandas as pd

from ..errors import RequestError
from ..requests.tables import TABLES
from .service import REQUESTS, Vpdm

ANSWER_FIELDS = tuple(column.name for column in TABLES["answers"].columns if column.name != "learner")
# The rows themselves are the queries.
_PARAMETERS = [each for request in REQUESTS.values() for each in request.parameters if each.field.kind != "queries"]
FIELDS = tuple(dict.fromkeys(["learner", *ANSWER_FIELDS, *(each.name for each in _PARAMETERS)]))
_LISTS = {each.name for each in _PARAMETERS if each.field.kind in (*TABLES, "formats") or each.is_class}


def answer_rows(vpdm: Vpdm, task: str, table: pd.DataFrame) -> pd.DataFrame:
    if len(table) == 1 and "word" in table and isinstance(table["word"].iloc[0], list | np.ndarray):
        table = _from_columns(table.iloc[0].to_dict())
    _require_exact_ids(table)
    if task == "predict":
        return _predict(vpdm, table)
    if task not in REQUESTS:
        raise RequestError(f"`task` is {task!r}. It must be one of {', '.join(REQUESTS)}.")
    replies: list[dict[str, Any]] = []
    for request in _requests(table):
        reply = REQUESTS[task].ask_remotely(vpdm, {name: request.get(name) for name, *_ in REQUESTS[task].parameters})
        replies += [
            {"learner": request.get("learner"), **row} for row in (reply if isinstance(reply, list) else [reply])
        ]
    return _with_nulls(pd.DataFrame(replies, dtype=object))


def _with_nulls(frame: pd.DataFrame) -> pd.DataFrame:
    """As objects, so that a missing value is null rather than NaN, which JSON has not."""
    return frame.astype(object).where(frame.notna(), None)


def _require_exact_ids(table: pd.DataFrame) -> None:
    """pandas has turned a column of whole numbers with a gap into floats before the model sees it."""
    for field in ("learner", "question", "event"):
        if field in table and table[field].dtype.kind == "f" and (table[field].abs() >= 2**53).any():
            raise RequestError(f"`{field}` has a number too long to have stayed exact. Send ids as text, in quotes.")


def _from_columns(columns: dict[Any, Any]) -> pd.DataFrame:
    """MLflow hands over `{"word": [...], ...}` as one row of lists."""
    rows = len(columns["word"])
    for field, value in columns.items():
        is_column = field in ("learner", *ANSWER_FIELDS) and isinstance(value, list | np.ndarray)
        if is_column and len(value) != rows:
            raise RequestError(f"`{field}` has {len(value)} values and `word` has {rows}. Give one for each row.")
        columns[field] = list(value) if is_column else [value] * rows
    return pd.DataFrame(columns)


def _predict(vpdm: Vpdm, table: pd.DataFrame) -> pd.DataFrame:
    queries = table[[column.name for column in TABLES["queries"].columns if column.name in table]]
    answers = None
    if "answers" in table:
        # Rows that ask about one learner may each repeat that learner's answers.
        given: dict[str, dict[str, Any]] = {}
        for row in map(_present, table.to_dict("records")):
            if "answers" in row and given.setdefault(str(row.get("learner")), row)["answers"] != row["answers"]:
                raise RequestError("`answers` differs between rows of one `learner`. Give each person an id.")
        answers = [{"learner": row.get("learner"), **answer} for row in given.values() for answer in row["answers"]]
    reply = vpdm.predict(queries, answers or None).to_pandas()
    gaps = reply.columns[reply.isna().any()]
    return reply.assign(**_with_nulls(reply[gaps])).set_index(table.index)


def _requests(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Each row is a request, but a row with a `word` or an outcome is one more answer of its learner."""
    requests: list[dict[str, Any]] = []
    logs: dict[str, list[dict[str, Any]]] = {}
    for row in map(_present, table.to_dict("records") or [{}]):
        if "word" in row or "correct" in row:
            log = logs.setdefault(str(row.get("learner")), [])
            log.append({field: row[field] for field in ("learner", *ANSWER_FIELDS) if field in row})
        request = {field: value for field, value in row.items() if field not in ANSWER_FIELDS}
        is_only_an_answer = len(request) < len(row) and (set(request) <= {"learner"} or request in requests)
        if not is_only_an_answer:
            requests.append(request)
    asked = {str(request.get("learner")) for request in requests}
    requests += [{"learner": log[0].get("learner")} for learner, log in logs.items() if learner not in asked]
    for request in requests:
        if log := logs.get(str(request.get("learner")), []):
            request["answers"] = [*request.get("answers", []), *log]
    return requests


def _present(row: dict[Any, Any]) -> dict[str, Any]:
    """A row's fields that have a value, as JSON would have them."""
    present = {}
    for field, value in row.items():
        value = value.tolist() if isinstance(value, np.ndarray) else value
        if not isinstance(value, list | dict | tuple) and pd.isna(value):
            continue
        if field in _LISTS:
            value = _as_list(field, value)
        # pandas turns whole numbers into floats in a column with gaps
        present[field] = int(value) if isinstance(value, float) and value.is_integer() else value
    return present


def _as_list(field: str, value: Any) -> list[Any]:
    try:
        items = json.loads(value) if isinstance(value, str) else value
    except ValueError:
        items = None
    if not isinstance(items, list | tuple):
        raise RequestError(f"`{field}` must be a list, or a list as JSON text.")
    if field == "answers" and not all(isinstance(item, dict) for item in items):
        raise RequestError("`answers` must be a list of objects, each with `word` and `correct`.")
    return list(items)
