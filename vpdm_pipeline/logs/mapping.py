"""Which column of a grid is which."""

from collections.abc import Callable, Sequence
from typing import Any

import polars as pl

from ..errors import VpdmError
from .cells import VERDICTS, are_absent, parse_tallies, spellings
from .files import FILE_NAME
from .grid import Grid
from .names import UNDIRECTED, listed, named, plain, quoted
from .options import Rules
from .plan import Layout, ReadingPlan
from .precedents import Precedent
from .schema import ROLES, Column
from .times import parse_times

Warn = Callable[[str], None]

# Headers of columns that hold words as such, and not perhaps the ids or the text of questions.
_OF_WORDS = [*ROLES["word"][0], "lemma", "lexeme", "phrase", "wordtext", "itemname", "stimulus", "target"]


class Mapping:
    """`found` gives each role the name of its column, from `among` these or from all."""

    def __init__(
        self, grid: Grid, rules: Rules, warn: Warn = lambda _: None, among: Sequence[str] | None = None
    ) -> None:
        self.grid, self.rules, self.columns, self.warn = grid, rules, rules.columns, warn
        self.among = {name: plain(self.header(name)) for name in (grid.headers if among is None else among)}
        self.found: dict[str, str] = {}
        self.missing: list[str] = []

    def header(self, name: str) -> str:
        return self.grid.headers[name]

    def unused(self) -> list[str]:
        return [name for name in self.among if name not in self.found.values() and self.header(name) != FILE_NAME]

    def plan(self, layout: Layout, **more: Any) -> ReadingPlan:
        """A column with neither a header nor cells is no column, and so is not among the ignored."""
        unused = [name for name in self.unused() if not self._is_group(name)]
        unused = [name for name in unused if self.header(name) or len(self.values(name))]
        more |= {"ignored": [self.header(name) or f"column {int(name) + 1}" for name in unused]}
        more |= {"outcomes": self.rules.outcomes.meanings, "counts": self.has_tallies()}
        return ReadingPlan(layout, self.grid.headers, self.found, float_ids=self.has_float_ids(), **more)

    def take_settings(self, roles: Sequence[str], before: Precedent | None = None) -> None:
        """A setting that names no column here is passed over, since an inbox holds files from several systems.

        The other columns keep the roles that they had `before`.
        """
        accounted_for = set(map(plain, (*ROLES, *self.columns.headers.values(), *self.columns.groups)))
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
        for name in self.unused() if before else ():
            if before and (role := before.meanings[self.header(name)]) in (*roles, "clock"):
                self.found.setdefault(role, name)

    def candidates(self, role: str, fits: Callable[[str], bool] = lambda _: True) -> list[str]:
        """The file's own columns come before those of its folders."""
        if getattr(self.columns, role) is not False:
            for in_path in (False, True):
                for tier in ROLES[role]:
                    free = (name for name in self._free(tier) if (name in self.grid.added) == in_path)
                    if matches := [*filter(fits, free)]:
                        return matches
        return []

    def find_learner(self, *, required: bool, fits: Callable[[str], bool] = lambda _: True) -> None:
        """A bare `id` is the learner only if it repeats; otherwise it numbers the rows."""
        if "learner" in self.found:
            return
        options = self.candidates(
            "learner", lambda name: fits(name) and (self.among[name] != "id" or self.repeats(name))
        )
        if not any(self.among[name] in ROLES["learner"][0] for name in options) and self.columns.learner is not False:
            options = [name for name in self._free(ROLES["learner"][0]) if name in self.grid.added] or options
        # Where files are named after learners, a column such as `name` or `id` is likelier something else.
        if f"/{FILE_NAME}" in self.among and not any(self.among[name] in ROLES["learner"][0] for name in options):
            options = [f"/{FILE_NAME}"]
        if options or required:
            self._settle([("learner", name) for name in options], "learner")

    def require_word(self) -> None:
        if "word" in self.found:
            return
        options = self.candidates("word")
        others = [name for name in self._free(_OF_WORDS) if name not in options and self.has_words(name)]
        if len(options) == 1 and not others and not self.has_words(options[0]):
            others = [name for name in self.unused() if self.among[name].startswith("word") and self.has_words(name)]
        if len(options) == 1 and others:
            header = self.header(options[0])
            if plain(header) == "item" or not self.has_words(options[0]):
                options = others + options
            elif plain(header) != "word":
                not_read = listed([*map(self.header, others)])
                self.warn(f"Read {quoted(header)} as the word, and not {not_read}. `word` under [columns] chooses.")
        options.sort(key=lambda name: not self.has_words(name))
        is_question = len(options) == 2 and self.has_words(options[0]) and not self.has_words(options[1])
        question = is_question and not self.columns.question and not self.candidates("question")
        also = f"\nquestion = {quoted(self.header(options[1]))}" if question else ""
        self._settle([("word", name) for name in options], "word", also)

    def require_outcome(self) -> None:
        if "correct" in self.found and "wrong" in self.found:
            if not self._agree(self.found["correct"], self.found["wrong"]) and not self.has_tallies():
                raise VpdmError("[columns] names both `correct` and `wrong`, which disagree here. Keep one setting.")
            return
        if "correct" in self.found or "wrong" in self.found:
            return
        roles = ("correct", "wrong")
        options = [(role, name) for role in roles for name in self.candidates(role)]
        fitting = [(role, name) for role in roles for name in self.candidates(role, self.has_outcomes)]
        if [role for role, _ in fitting] == [*roles] and self._agree(fitting[0][1], fitting[1][1]):
            self.found.update(fitting)
            return
        if [role for role, _ in options] == [*roles] and any((self._tallies(name) > 1).any() for _, name in options):
            lines = "\n".join(f"{role} = {quoted(self.header(name))}" for role, name in options)
            raise VpdmError(
                f"its rows seem to count right and wrong answers. If so, say so in vpdm.toml:\n\n[columns]\n{lines}"
            )
        undirected = [name for name in self._free(UNDIRECTED) if self.has_outcomes(name)]
        if not fitting and undirected:
            directed = [*VERDICTS, *self.rules.outcomes.listed]
            shares = {name: spellings(self.values(name)).is_in(directed) for name in undirected}
            fitting = [("correct", name) for name, said in shares.items() if said.sum() > 0.9 * len(said)]
            if not fitting and not self.rules.read_outcomes(self.values(undirected[0])).has_nulls():
                header = quoted(self.header(undirected[0]))
                raise VpdmError(
                    f"the column {header} does not say whether 1 is a right answer or a mistake. Say which in "
                    f"vpdm.toml:\n\n[columns]\ncorrect = {header}  # or, if 1 is a mistake: wrong = {header}"
                )
        self._settle(fitting or options, "correct")

    def has_tallies(self) -> bool:
        """Whether a row counts answers: the right ones of a total, or the right and the wrong ones."""
        if "total" in self.found:
            return True
        both = [self.found[role] for role in ("correct", "wrong") if role in self.found and getattr(self.columns, role)]
        return len(both) == 2 and all(2 * self._tallies(name).count() > len(self.values(name)) for name in both)

    def allow(self, role: str, fits: Callable[[str], bool] = lambda _: True) -> None:
        if role in self.found:
            return
        matches = self.candidates(role, fits)
        matches = [name for name in matches if self.among[name] == role][:1] or matches
        if len(matches) == 1:
            self.found[role] = matches[0]
        elif doubtful := [name for name in matches or self.candidates(role) if not self._is_group(name)]:
            headers = [quoted(self.header(name)) for name in doubtful]
            self.warn(
                f"Ignored {' and '.join(headers)}, which may or may not be the {role}. "
                f"To use it, set {role} = {headers[0]} under [columns]; {role} = false silences this."
            )

    def allow_format_and_time(self) -> None:
        self.allow("format", lambda name: self.among[name] in ROLES["format"][0])
        self.allow("timestamp", lambda name: self.among[name] in ROLES["timestamp"][0] or self._has_times(name))
        if "timestamp" not in self.found:
            self._hint_at_times()
            return
        if not self.values(self.found["timestamp"]).str.contains(r"^[^:]*\d[-/.]\d+[-/.]\d+(?: 00:00:00)?$").all():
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
        """Of the sample."""
        return self.grid.sample[name].drop_nulls()

    def repeats(self, name: str) -> bool:
        return self.values(name).n_unique() <= 0.9 * len(self.values(name))

    def has_outcomes(self, name: str) -> bool:
        return 2 * self.rules.read_outcomes(self.values(name)).count() > len(self.values(name))

    def has_words(self, name: str) -> bool:
        """And not numbers, ids such as q17, or sentences."""
        return bool(2 * self.values(name).str.contains(r"^[^\d\s_]+( [^\d\s]+){0,2}$").sum() > len(self.values(name)))

    def _is_group(self, name: str) -> bool:
        return any(name in named(self.grid, header) for header in self.columns.groups)

    def _free(self, names: Sequence[str]) -> list[str]:
        return [name for name, header in self.among.items() if header in names and name not in self.found.values()]

    def _tallies(self, name: str) -> pl.Series:
        return parse_tallies(self.values(name))

    def _agree(self, correct: str, wrong: str) -> bool:
        sample, read = self.grid.sample, self.rules.read_outcomes
        right, other = read(sample[correct]), read(sample[wrong], wrong=True)
        return bool((right == other).any() and (right == other).all())

    def _hint_at_times(self) -> None:
        if self.columns.timestamp is not None or self.candidates("timestamp"):
            return
        for name in self.unused()[:50]:
            if self.values(name).head(1).str.contains(
                r"\d[-/.: ].*\d{4}|\d{4}[-/.年]|^1\d{9}"
            ).any() and self._has_times(name):
                header = quoted(self.header(name))
                self.warn(f"If {header} has the answers' times, set timestamp = {header} under [columns].")
                return

    def _has_times(self, name: str) -> bool:
        values = self.values(name).head(200)
        values = values.filter(~are_absent(values))
        # Five whole digits are a day to Excel, and milliseconds of thought to an app.
        if "time" in self.among[name] and values.str.contains(r"^\d{5}$").all():
            return False
        return any(parse_times(values, date_order=order).count() > 0.8 * len(values) for order in ("dmy", "mdy"))

    def _settle(self, options: list[tuple[str, str]], role: str, also: str = "") -> None:
        if len(options) > 1:
            headers = [quoted(self.header(name)) for _, name in options]
            if len(set(headers)) == 1:
                raise VpdmError(f"two columns are called {headers[0]}. Rename or remove one.")
            raise VpdmError(
                f"{' and '.join(headers)} could each be the column for `{role}`. Say which in vpdm.toml:\n\n"
                f"[columns]\n{options[0][0]} = {headers[0]}  # or: {options[1][0]} = {headers[1]}{also}"
            )
        self.found.update(options)
        self.missing += [role] * (not options)
