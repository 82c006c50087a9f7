"""From a file to a plan for each of its tables. Where two readings are possible, it refuses and names both."""

from dataclasses import replace
from typing import Literal, NamedTuple

import polars as pl

from ..errors import VpdmError
from .cells import are_absent, as_text, parse_learners, parse_outcomes, spellings
from .files import learner_in_name, partition_columns, path_columns
from .formats import anki
from .formats.kinds import open_grids
from .grid import Grid
from .mapping import Mapping, Warn
from .names import listed, named, plain, quoted
from .options import Rules
from .plan import ReadingPlan
from .precedents import Owner, Precedent, Precedents
from .remedies import missing_columns, refuse_screens
from .schema import GROUP, MOST_GRADES, OPTIONAL, QUERY_FIELDS, ROLES
from .selection import Selection, by_name
from .source import HALF_WRITTEN, Source
from .times import DateOrder, find_date_order
from .wide import Columnwise

# One person's answers need no column for the learner, no rows, and none of `where`'s columns. Queries have no outcomes.
Purpose = Literal["training", "one person", "queries"]
NOT_GROUPS = ("learner", "correct", "wrong", "total", "timestamp", "event")


class PlannedTable(NamedTuple):
    """There is no `plan` where `where` leaves no row to go by."""

    grid: Grid
    selection: Selection
    plan: ReadingPlan | None
    lesson: Precedents = Precedents()  # what later files are to follow

    @property
    def description(self) -> str:
        known = self.grid.known
        return ", ".join(
            filter(None, [known.name if known else self.plan.layout if self.plan else "no rows", self.grid.kind])
        )


def infer(source: Source, rules: Rules, purpose: Purpose) -> list[PlannedTable]:
    """The file's one table. Of a workbook, the sheets in the settings, or else the only one that is a log."""
    grids, sheets = open_grids(source, rules), rules.options.sheets
    chosen = [grid for grid in grids if grid.sheet in sheets]
    if chosen and (absent := sorted(set(sheets) - {grid.sheet for grid in grids})):
        source.warn(f"`sheets` names {listed(absent)}, but this workbook has no such sheet.")
    tables, refusals = dict[str, PlannedTable](), []
    for grid in chosen or grids:
        trial = replace(source, warnings=[])
        try:
            tables[grid.sheet or ""] = _table(trial, grid, rules, purpose)
            source.warnings += trial.warnings
        except VpdmError as error:
            if len(grids) == 1:
                raise
            refusals.append((len(grid.sample), VpdmError(f"sheet {grid.sheet!r}: {error}")))
    if refusals and (chosen or not tables):
        raise max(refusals, key=lambda refused: refused[0])[1]
    if len(tables) > 1 and not chosen:
        raise VpdmError(
            "several sheets look like logs, and one may be a copy of another. Keep those to read in vpdm.toml:\n\n"
            f"[logs]\nsheets = [{listed(list(tables), len(tables))}]"
        )
    if left := [grid.sheet or "" for grid in grids if (grid.sheet or "") not in tables]:
        source.warn(f"Read the sheet {listed(list(tables))}, and not {listed(left)}.")
    return [*tables.values()]


def owner_of(source: Source, grid: Grid, rules: Rules) -> Owner:
    """Of an Anki collection."""
    folders = [
        value for header, value in partition_columns(source.path).items() if plain(header) in ROLES["learner"][0]
    ]
    by_setting = learner_in_name(source.path, rules.options.learner_from_file_name)
    name = parse_learners(pl.Series([*folders, by_setting or anki.owners_name(source.path)]))[0] or "anki"
    assert grid.known
    return rules.earlier.owner(name, next(grid.batches())[grid.known.columns["event"]])


def _table(source: Source, grid: Grid, rules: Rules, purpose: Purpose) -> PlannedTable:
    options, is_training = rules.options, purpose == "training"
    from_path = path_columns(source.path, is_training and options.learner_from_file_name)
    # Spark and its kin write a file for each part, rows or none.
    is_part = bool(partition_columns(source.path)) or source.path.name.startswith("part-")
    _check_rows(grid, required=purpose == "queries" or (is_training and not is_part))
    grid, lesson = grid.adding(from_path), Precedents()
    if grid.kind == anki.KIND and grid.known:
        lesson = Precedents(owners=[owner := owner_of(source, grid, rules)])
        known = grid.known._replace(columns={"learner": "/owner"} | grid.known.columns)
        grid = grid.adding({"owner": owner.learner}, known)
    chosen = by_name(grid, options.where, required=is_training) if purpose != "queries" else {}
    selection = Selection(grid, where := (grid.known.where if grid.known else {}) | chosen)
    if selection.grid.sample.is_empty() and is_training:
        _check_rows(selection.grid, required=False)
        if selection.left_out and not chosen:
            wanted = listed([value for values in where.values() for value in values])
            raise VpdmError(f"no row is an answer to read: {selection.values_found()}, and not {wanted}.")
        if selection.left_out:
            source.warn(f"`where` under [logs] leaves out every row: {selection.values_found()}.")
        return PlannedTable(grid, selection, None)

    before = None if grid.known else rules.earlier.first_with(grid.headers.values())
    plan = _roles(selection.grid, rules, before, purpose, source.warn)
    plan = replace(
        plan,
        groups=_groups(selection.grid, plan, rules, source.warn) if is_training else {},
        where=where,
        date_order=options.date_order or _date_order(selection.grid, plan, before),
        timezone=options.timezone,
        language=rules.language,
        ignored=[header for header in plan.ignored if plain(header) not in map(plain, options.where)],
        examples=_examples(selection.grid, plan),
    )
    if not grid.known:
        lesson = Precedents([Precedent.of(plan)])
        if changes := rules.earlier.changes(lesson.tables[0]):
            source.warn(f"It is not read like the files before it: {'; '.join(changes[:5])}.")
    return PlannedTable(grid, selection, plan, lesson)


def _roles(grid: Grid, rules: Rules, before: Precedent | None, purpose: Purpose, warn: Warn) -> ReadingPlan:
    if known := grid.known:
        unwanted = [role for role in ("format", "timestamp", "response_time") if getattr(rules.columns, role) is False]
        columns = {role: name for role, name in known.columns.items() if role not in unwanted}
        outcomes = rules.outcomes.meanings if known.outcomes is None else known.outcomes
        return ReadingPlan("long", grid.headers, columns, outcomes=outcomes, counts="total" in columns)
    layout = "long" if purpose == "queries" else rules.options.layout or (before.layout if before else None)
    table = None if layout == "long" else Columnwise(grid, rules, before)
    if table and table.is_wide(is_given=layout == "wide"):
        return table.plan(warn)

    mapping = Mapping(grid, rules, warn)
    mapping.take_settings(QUERY_FIELDS if purpose == "queries" else [*ROLES], before)
    mapping.find_learner(required=purpose != "one person")
    mapping.require_word()
    if purpose != "queries":
        mapping.require_outcome()
    if mapping.missing:
        raise missing_columns(mapping, table)
    mapping.allow_format_and_time()
    for column in OPTIONAL:
        if purpose != "queries" or column.in_queries:
            mapping.allow_optional(column)
    if purpose != "queries":
        mapping.allow_event()
        refuse_screens(mapping)
    plan = mapping.plan("long")
    if "learner" not in plan.columns and rules.columns.learner is not False and plan.ignored:
        others = listed(plan.ignored)
        warn(f"Read as one person's answers. If one of {others} names learners, set `learner` under [columns].")
    return plan


def _groups(grid: Grid, plan: ReadingPlan, rules: Rules, warn: Warn) -> dict[str, str]:
    groups = {}
    for header in rules.columns.groups:
        if not (matches := named(grid, header)):
            warn(f"`groups` under [columns] has {quoted(header)}, but this file has no such column.")
        elif len(matches) > 1:
            raise VpdmError(f"two columns are called {header!r}. Rename or remove one.")
        elif roles := [role for role in NOT_GROUPS if plan.columns.get(role) == matches[0]]:
            raise VpdmError(f"{quoted(header)} is read as `{roles[0]}`, so it is no group. Take it out of `groups`.")
        else:
            groups[GROUP + header] = matches[0]
    return groups


def _date_order(grid: Grid, plan: ReadingPlan, before: Precedent | None) -> DateOrder | None:
    """By the whole file, whose first days may all be before the 13th, or else as in the files before it."""
    if not (name := plan.columns.get("timestamp")):
        return None
    first = as_text(grid.first[name])
    if first.str.contains(r"^\d{4}").all():  # the year, or a Unix time
        return None
    return find_date_order((batch[name] for batch in grid.batches()), before.date_order if before else None)


def _examples(grid: Grid, plan: ReadingPlan) -> dict[str, int | None]:
    if plan.counts or not plan.outcome_columns:
        return {}
    cells = pl.concat(grid.sample.head(200)[name] for name in plan.outcome_columns[:50])
    cells = spellings(cells.filter(~are_absent(cells))).unique().sort().head(MOST_GRADES)
    is_of_mistakes = "correct" not in plan.columns and "wrong" in plan.columns
    return dict(zip(cells, parse_outcomes(cells, wrong=is_of_mistakes, own=plan.outcomes), strict=True))


def _check_rows(grid: Grid, *, required: bool) -> None:
    if not grid.sample.is_empty():
        return
    for batch in grid.batches():
        for line, fault in batch.drop_nulls("fault").select("line", "fault").head(1).iter_rows():
            raise VpdmError(f"no row fits the header, {listed(grid.header)}. Line {line:,}: {fault}. Mend the export.")
    if required:
        raise VpdmError(f"it has no rows under its header, {listed(grid.header)}, so it is empty. {HALF_WRITTEN}")
