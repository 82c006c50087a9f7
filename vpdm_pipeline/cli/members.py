"""The learners that `vpdm group` is about: ids, a file of them, or those with a group's value."""

from pathlib import Path

import polars as pl

from ..errors import VpdmError
from ..logs.cells import parse_learners, parse_names
from ..logs.names import listed, plain
from ..logs.schema import GROUP, ROLES
from ..logs.tables import read_cells
from ..monitoring.groups import members
from ..pipeline.home import Home
from ..pipeline.inbox import last_admitted, parsed_rows


def chosen_learners(home: Home, ids: list[str] | None, file: Path | None, group: str | None) -> list[str]:
    if sum(map(bool, (ids, file, group))) != 1:
        raise VpdmError("Name the learners in one way: their ids, --file with one a line, or --of COLUMN=VALUE.")
    return _in_file(file) if file else _with_value(home, group) if group else ids or []


def _in_file(path: Path) -> list[str]:
    """A table of several columns needs a header that names the learners'."""
    cells, usual = read_cells(path).drop("line"), [name for tier in ROLES["learner"] for name in tier]
    cells = cells.select(column for column in cells if column.count())
    for row, header in enumerate(cells.head(10 if cells.width > 1 else 1).iter_rows()):
        if named := [(usual.index(plain(cell)), at) for at, cell in enumerate(header) if plain(cell) in usual]:
            cells = cells[row + 1 :, [min(named)[1]]]
            break
    if cells.width > 1:
        raise VpdmError(f'{path} has several columns. Head that of the ids with "learner", or keep only that one.')
    if not cells.width or (ids := cells.to_series().drop_nulls()).is_empty():
        raise VpdmError(f"{path} has no ids. Give one a line.")
    return parse_learners(ids).fill_null(ids).to_list()


def _with_value(home: Home, group: str) -> list[str]:
    columns, (header, has_value, value) = home.settings().columns.groups, group.partition("=")
    if not has_value or not (name := next((each for each in columns if plain(each) == plain(header)), None)):
        there = f"It has {listed(columns)}." if columns else 'Set it, as in groups = ["class"], and run again.'
        raise VpdmError(f"--of takes COLUMN=VALUE, with a column of `groups` under [columns] in vpdm.toml. {there}")
    logs = [parsed_rows(home, file) for file in last_admitted(home).values()]
    if not (logs := [log for log in logs if GROUP + name in log.collect_schema()]):
        raise VpdmError(f"The last run read no column {name!r}. If the logs have it, run `{home.command('run')}`.")
    found = members(pl.concat(log.select("learner", "timestamp", pl.selectors.by_name(GROUP + name)) for log in logs))
    if (chosen := found.filter(pl.col("value") == parse_names(pl.Series([value])))).is_empty():
        values = found["value"].unique().sort().to_list()
        raise VpdmError(f"No learner's latest answer has {name} {value!r}. The values: {listed(values)}.")
    return chosen["learner"].to_list()
