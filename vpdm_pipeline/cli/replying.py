"""Running a request's command: reading the files that it names, and writing its reply."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import polars as pl

from ..api import load
from ..errors import VpdmError
from ..lexicon.catalogue import read_entries
from ..logs.read import read_log, read_queries
from ..logs.tables import read_cells
from ..messages import printable, progress
from ..pipeline.home import Home
from ..requests.declaration import Request
from ..requests.replies import Diagnosis, Pupil
from ..requests.tables import as_json
from ..settings import Settings
from .asking import PAGES
from .output import check_destination, write_table
from .readable import TEXTS
from .terminal import write_data

_FILE = re.compile(r"\.(csv|tsv|txt|xlsx?|jsonl?|parquet|gz)$", re.IGNORECASE)


def ask(
    request: Request,
    given: dict[str, Any],
    home: Home,
    model: str | None,
    version: int | None,
    wants_json: bool,
    out: str | None,
) -> None:
    is_page = request.name in PAGES and Path(out or "").suffix.lower() in (".html", ".htm")
    if not is_page:
        check_destination(out)
    settings, vpdm = home.settings(), load(home.root, model, version)
    arguments = {
        name: _read(field.kind, given[name], settings, vpdm.language) if isinstance(given[name], Path) else given[name]
        for name, field, _ in request.parameters
    }
    if named := [Path(each) for each in arguments.get("words") or () if _FILE.search(each)]:
        arguments["words"] = _entries(named[0], len(arguments["words"]))
    if is_page and out:
        from .pages import WRITERS

        WRITERS[request.name](vpdm, home, out, arguments)
        return
    reply = getattr(vpdm, request.name)(**arguments)
    if out:
        write_table(_as_table(request, reply), out)
    elif request.name in TEXTS and not wants_json:
        print(TEXTS[request.name](_on_one_line(reply)))
    elif isinstance(reply, pl.DataFrame) and not wants_json:
        write_table(reply, None)
    else:
        write_data(json.dumps(as_json(reply), ensure_ascii=False, indent=1) + "\n")


def _as_table(request: Request, reply: Any) -> pl.DataFrame:
    if isinstance(reply, pl.DataFrame):
        return reply
    if request.name == "group":
        if reply["unknown"]:
            progress.warning("warning: No answers are known of %s.", printable(", ".join(reply["unknown"])))
        return pl.DataFrame(reply["learners"], [*Pupil.__annotations__], infer_schema_length=None)
    if not reply:  # the file still has its header
        return pl.DataFrame(schema=dict.fromkeys(get_args(request.reply)[0].__annotations__, pl.String))
    return pl.DataFrame(list(map(_FLAT.get(request.name, dict), reply)), infer_schema_length=None)


def _read(kind: str, path: Path, settings: Settings, language: str) -> Any:
    if kind == "candidates":
        return _candidates(path)
    if kind == "answers":
        outcomes = settings.outcomes
        return read_log(path, columns=settings.columns, options=settings.logs, outcomes=outcomes, language=language)
    rows = read_queries(path, columns=settings.columns, options=settings.logs, language=language)
    return rows.drop("timestamp") if rows["timestamp"].null_count() == rows.height else rows


def _on_one_line(reply: Any) -> Any:
    """Once it is laid out, a line break in an id or a word could not be told from the layout's own."""
    if isinstance(reply, dict):
        return {printable(key): _on_one_line(value) for key, value in reply.items()}
    if isinstance(reply, list):
        return list(map(_on_one_line, reply))
    return printable(reply) if isinstance(reply, str) else reply


def _candidates(path: Path) -> list[dict[str, str]]:
    """Words, one a line, each perhaps with a format beside it and a header above."""
    rows = read_cells(path).drop("line").rows()
    has_header = (
        bool(rows)
        and (rows[0][0] or "").lower() == "word"
        and (len(rows[0]) == 1 or (rows[0][1] or "").lower() == "format")
    )
    return [dict(zip(("word", "format"), row, strict=False)) for row in rows[has_header:]]


def _entries(path: Path, given: int) -> pl.DataFrame | list[str]:
    """A table with a header, or words one a line."""
    if given > 1:
        raise VpdmError(f"{path} is a file. Give one file, or only words.")
    try:
        return read_entries(path)
    except VpdmError:
        if (cells := read_cells(path)).width != 2:
            raise
        return cells["column_1"].to_list()


def _flat(reply: Diagnosis) -> dict[str, Any]:
    size = reply["vocabulary_size"]
    return {
        "learner": reply["learner"],
        "vocabulary_size": size["estimate"],
        **{key: size[key] for key in ("low", "high", "unit", "supported")},
        **{f"skill_{name}": value for name, value in reply["skills"].items()},
        "weakest_words": ", ".join(entry["word"] for entry in reply["weakest_words"]),
        **{key: reply[key] for key in ("answers", "model", "as_of", "weakest_skill", "strongest_skill")},
        **{key: size[key] for key in ("bound", "reason")},
        "words_met": reply["words_met"]["count"],
        "words_known": reply["words_met"]["known"],
        **{f"answers_{skill}": count for skill, count in reply["skill_answers"].items()},
        "course_unit": reply["unit"],
        **{f"share_known_{each['level']}": each["share_known"] for each in reply["levels"]},
    }


# By request: a row of the table that `--out` writes, where an object of the reply is nested.
_FLAT: dict[str, Callable[[Any], dict[str, Any]]] = {"diagnose": _flat}
