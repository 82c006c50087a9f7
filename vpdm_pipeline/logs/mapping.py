"""Which column of a grid is which."""

import json
from collections.abc import Callable, Sequence

import polars as pl

from ..errors import VpdmError
from .cells import are_absent, are_verdicts, parse_outcomes
from .grid import Grid
from .names import UNDIRECTED, plain
from .options import Columns
from .schema import ROLES, Column
from .times import parse_times

Warn = Callable[[str], None]


class Mapping:
    """`found` gives each role the name of its cells in the grid's batches."""

    def __init__(self, grid: Grid, columns: Columns, warn: Warn, among: Sequence[str] | None = None) -> None:
        self.grid, self.columns, self.warn = grid, columns, warn
        self.among = {name: plain(self.header(name)) for name in (grid.names if among is None else among)}
        self.found: dict[str, str] = {}

    def header(self, name: str) -> str:
        return self.grid.header[int(name)]

    def headers(self) -> dict[str, str]:
        return {role: self.header(name) for role, name in self.found.items()}

    def take_settings(self, roles: Sequence[str]) -> None:
        """A setting that names no column here is passed over, since an inbox holds files from several systems."""
        accounted_for = {plain(name) for setting in self.columns for name in setting if name}
        for role in roles:
            if wanted := getattr(self.columns, role):
                matches = named(self.grid, wanted)
                if len(matches) > 1:
                    raise VpdmError(f"two columns are called {wanted!r}. Rename or remove one.")
                if not matches:
                    if set(self.among.values()) - accounted_for:  # one of them may be the column that was meant
                        self.warn(f"[columns] has {role} = {quoted(wanted)}, but this file has no such column.")
                elif matches[0] in self.found.values():
                    raise VpdmError(f"[columns] gives the column {wanted!r} two roles. Keep one.")
                else:
                    self.found[role] = matches[0]

    def candidates(self, role: str, fits: Callable[[str], bool] = lambda _: True) -> list[str]:
        if getattr(self.columns, role) is not False:
            for tier in ROLES[role]:
                if matches := [name for name in self._free(tier) if fits(name)]:
                    return matches
        return []

    def require(self, role: str, fits: Callable[[str], bool] = lambda _: True) -> None:
        if role not in self.found:
            self._settle([(role, name) for name in self.candidates(role, fits)], role)

    def find_learner(self, *, required: bool) -> None:
        def fits(name: str) -> bool:
            # In a long log a bare `id` is the learner only if it repeats; otherwise it numbers the rows.
            return self.among[name] != "id" or self.repeats(name)

        if required or self.candidates("learner", fits):
            self.require("learner", fits)

    def require_outcome(self) -> None:
        if "correct" in self.found and "wrong" in self.found:
            raise VpdmError("[columns] names both `correct` and `wrong`, and this file has both. Keep one setting.")
        if "correct" in self.found or "wrong" in self.found:
            return
        options = [(role, name) for role in ("correct", "wrong") for name in self.candidates(role)]
        fitting = [(role, name) for role in ("correct", "wrong") for name in self.candidates(role, self._has_outcomes)]
        undirected = [name for name in self._free(UNDIRECTED) if self._has_outcomes(name)]
        if not fitting and undirected:
            fitting = [("correct", name) for name in undirected if are_verdicts(self.values(name)).mean() == 1]
            if not fitting:
                header = quoted(self.header(undirected[0]))
                raise VpdmError(
                    f"the column {header} does not say whether 1 is a right answer or a mistake. Say which in "
                    f"vpdm.toml:\n\n[columns]\ncorrect = {header}  # or, if 1 is a mistake: wrong = {header}"
                )
        self._settle(fitting or options, "correct")

    def allow(self, role: str, fits: Callable[[str], bool] = lambda _: True) -> None:
        if role in self.found:
            return
        matches = self.candidates(role, fits)
        matches = [name for name in matches if self.among[name] == role][:1] or matches
        if len(matches) == 1:
            self.found[role] = matches[0]
        elif doubtful := matches or self.candidates(role):
            headers = [quoted(self.header(name)) for name in doubtful]
            self.warn(
                f"Ignored {' and '.join(headers)}, which may or may not be the {role}. "
                f"To use it, set {role} = {headers[0]} under [columns]; {role} = false silences this."
            )

    def allow_format(self) -> None:
        self.allow("format", lambda name: self.among[name] in ROLES["format"][0])

    def allow_timestamp(self) -> None:
        self.allow("timestamp", lambda name: self.among[name] in ROLES["timestamp"][0] or self._has_times(name))
        if (
            "timestamp" not in self.found
            or not self.values(self.found["timestamp"]).str.contains(r"^[^:]*\d[-/.]\d+[-/.]\d+(?: 00:00:00)?$").all()
        ):
            return
        for name in self._free(["time", "timeofday", "時刻"]):
            clocks = self.values(name).str.replace(r"^1899-12-3[01] ", "")
            if clocks.str.contains(r"^\d\d?:\d\d").all() and not clocks.str.contains("^0?0:").all():
                self.found["clock"] = name

    def allow_optional(self, column: Column) -> None:
        def is_readable(name: str) -> bool:
            values = self.values(name).filter(~are_absent(self.values(name)))
            return 2 * column.parse(values).count() > len(values)

        self.allow(column.name, is_readable)

    def allow_event(self) -> None:
        def identifies(name: str) -> bool:
            # Plain numbers under a bare `id` may start again in every export.
            numbered = self.among[name] == "id" and self.values(name).str.contains(r"^\d+$").all()
            return not numbered and 2 * self.values(name).n_unique() > len(self.grid.sample)

        if "timestamp" not in self.found or self.candidates("event", identifies):
            self.allow("event", identifies)

    def has_float_ids(self) -> bool:
        ids = self.values(self.found["learner"]) if "learner" in self.found else pl.Series(dtype=pl.String)
        floats = bool(len(ids) and ids.str.contains(r"^\d+\.0$").all())
        if floats:
            self.warn(f"Every learner id ends in .0, as in {ids[0]}, and is read without it.")
        return floats

    def values(self, name: str) -> pl.Series:
        return self.grid.sample[name].drop_nulls()

    def repeats(self, name: str) -> bool:
        return self.values(name).n_unique() <= 0.9 * len(self.values(name))

    def _free(self, names: Sequence[str]) -> list[str]:
        return [name for name, header in self.among.items() if header in names and name not in self.found.values()]

    def _has_outcomes(self, name: str) -> bool:
        return 2 * parse_outcomes(self.values(name)).count() > len(self.values(name))

    def _has_times(self, name: str) -> bool:
        values = self.values(name).head(200)
        values = values.filter(~are_absent(values))
        # Five whole digits are a day to Excel, and milliseconds of thought to an app.
        if "time" in self.among[name] and values.str.contains(r"^\d{5}$").all():
            return False
        return any(parse_times(values, date_order=order).count() > 0.8 * len(values) for order in ("dmy", "mdy"))

    def _settle(self, options: list[tuple[str, str]], role: str) -> None:
        if len(options) == 1:
            self.found.update(options)
            return
        if options:
            headers = [quoted(self.header(name)) for _, name in options]
            if len(set(headers)) == 1:
                raise VpdmError(f"two columns are called {headers[0]}. Rename or remove one.")
            raise VpdmError(
                f"{' and '.join(headers)} could each be the column for `{role}`. Say which in vpdm.toml:\n\n"
                f"[columns]\n{options[0][0]} = {headers[0]}  # or: {options[1][0]} = {headers[1]}"
            )
        raise VpdmError(
            f"no column has a usual name for `{role}`. The header is {listed(self.grid.header)}. If that is not the "
            f'header, add one; otherwise name the column in vpdm.toml:\n\n[columns]\n{role} = "the header"\n\n'
            'If each row is a learner and each column a word, set layout = "wide" under [logs] instead.'
        )


def named(grid: Grid, header: str) -> list[str]:
    """The columns with exactly this header or, failing that, with it in another case or spacing."""
    pairs = list(zip(grid.names, grid.header, strict=True))
    exact = [name for name, cell in pairs if cell == header.strip()]
    return exact or [name for name, cell in pairs if plain(cell) == plain(header) != ""]


def quoted(header: str) -> str:
    return json.dumps(header[:80], ensure_ascii=False)


def listed(headers: Sequence[str], limit: int = 12) -> str:
    return ", ".join(map(quoted, headers[:limit])) + (f" and {len(headers) - limit:,} more" * (len(headers) > limit))
