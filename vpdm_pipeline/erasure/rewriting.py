"""One log without the forgotten: a draft that is checked to read as the other learners' answers did."""

import re
import shutil
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl

from ..errors import VpdmError
from ..logs.files import companions
from ..logs.options import Rules
from ..logs.read import parse_log
from ..logs.schema import GROUP, SCHEMA
from ..logs.source import Source
from ..logs.sources.receipts import Receipt
from ..pipeline.digests import cached_digest
from ..pipeline.inbox import log_digest
from ..storage import scan_parquet
from .mentions import Mentions, is_distinctive
from .rest import rest_of, write_table
from .rows import Search


@dataclass
class Rewrite:
    """What is to take the place of a log. There is no `draft` where all of it was theirs."""

    path: Path
    content: str  # the digest of the log as it is
    name: Path  # of the new file, below the same root
    learners: set[str]
    rows: int  # that go, whether or not a run reads them
    answers: pl.DataFrame | None  # that go; None if the log is refused
    draft: Path | None = None
    profile: dict[str, Any] | None = None  # of the draft's answers
    original: Path | None = None  # the other rows with all their columns, where the draft has only their answers

    @cached_property
    def new_content(self) -> str:
        return log_digest(self.draft) if self.draft else ""


def rewrite(
    path: Path, root: Path, scratch: Path, rules: Rules, search: Search, receipt: Receipt | None
) -> Rewrite | None:
    """None if the log has nothing of them. The draft lies in `scratch` as the new file is to lie in `root`."""
    content, name = log_digest(path, cached_digest), path.relative_to(root)
    rest = rest_of(path, rules, search)
    new_name = _renamed(name, search)
    if not rest.theirs.any() and new_name == name:
        return None
    before = _answers(path, rules, receipt, scratch / "before")
    is_theirs = pl.col("learner").is_in([*search.found])
    answers = None if before is None else before.filter(is_theirs).select(SCHEMA.names()).collect()
    done = Rewrite(path, content, new_name, search.found, int(rest.theirs.sum()), answers)
    if not rest.theirs.all():
        done.draft = scratch / "draft" / new_name
        rest.write(done.draft)
        for key in companions(path):
            done.draft.with_name(key.name).rename(done.draft.with_name(_renamed(Path(key.name), search).name))
    if done.draft and before is not None:
        from ..promotion.screening import profile

        others = before.filter(~is_theirs)
        done.profile = profile(others)
        # A database's batch is fetched in pieces of any size, and must keep its columns.
        if not receipt and not _reads_as(done.draft, others, rules, scratch):
            _write_answers(done, others, rules, scratch)
    for folder in ("before", "after"):
        shutil.rmtree(scratch / folder, ignore_errors=True)
    return done


def _renamed(name: Path, search: Search) -> Path:
    """With a stand-in for each distinctive id."""
    text = unquote(name.as_posix())
    edges = sorted({at for word in re.finditer(r"[^\W_]+", text) for at in word.span()})
    pieces = (text[start:end] for start, end in combinations(edges, 2))
    for learner in sorted(search.forgotten.among(filter(is_distinctive, pieces))):
        stand_in = search.forgotten.stand_in(learner)
        if (renamed := Path(Mentions([learner], search.others).in_name(name.as_posix(), stand_in))) != name:
            search.found.add(learner)
            name = renamed
    return name


def _answers(path: Path, rules: Rules, receipt: Receipt | None, folder: Path) -> pl.LazyFrame | None:
    try:
        parse_log(path, folder, rules, receipt)
    except VpdmError:
        return None
    return scan_parquet(folder / "rows.parquet")


def _reads_as(draft: Path, wanted: pl.LazyFrame, rules: Rules, scratch: Path) -> bool:
    if (after := _answers(draft, rules, None, scratch / "after")) is None:
        return False
    found, columns = after.collect(), wanted.collect()
    filled = [name for name in columns.columns if name in found or columns[name].count()]
    return found.select(name for name in filled if name in found).equals(columns.select(filled))


def _write_answers(done: Rewrite, others: pl.LazyFrame, rules: Rules, scratch: Path) -> None:
    """The reader may have learnt from their rows, as which of two numbers is the day. So nothing is left to guess."""
    assert done.draft
    done.original = scratch / "original" / done.name
    done.original.parent.mkdir(parents=True)
    for file in (*companions(done.draft), done.draft):
        file.rename(done.original.with_name(file.name))
    table = others.collect()
    if table.is_empty():
        done.draft = None
        return
    table = table.with_columns(
        pl.col("correct").replace_strict({1: "correct", 0: "wrong"}),
        pl.col("timestamp").dt.strftime("%Y-%m-%dT%H:%M:%S%.6fZ"),
    )
    given = {"event": "event_id"} | rules.columns.headers
    headers = {role: given.get(role, role.removeprefix(GROUP)) for role in table.columns}
    headers["correct"] = "correct" if rules.columns.total else headers["correct"]
    roles = {header: role for role, header in reversed(headers.items()) if table[role].count()}
    table = pl.DataFrame({header: table[role].cast(pl.String) for header, role in reversed(roles.items())})
    where = {header: pl.lit(values[0]) for header, values in rules.options.where.items() if header not in table}
    table = table.with_columns(**where)
    write_table([tuple(table.columns), *table.rows()], Source(done.path), done.draft, *rules.options.sheets[:1])
    if not _reads_as(done.draft, others, rules, scratch):
        raise VpdmError(
            f"{done.path} cannot be rewritten so that its other rows are read as they are now. "
            "Replace it with an export that lacks the learner, or delete it."
        )
