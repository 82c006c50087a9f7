"""What a table means. infer.py decides it, and parse.py carries it out without a guess of its own."""

from dataclasses import dataclass, field
from typing import Literal

from .times import DateOrder

Layout = Literal["long", "wide"]


@dataclass(frozen=True)
class ReadingPlan:
    """A column goes by its name in the grid's batches, and `headers` has what the file calls it."""

    layout: Layout
    headers: dict[str, str]
    columns: dict[str, str]  # by role
    words: dict[str, str] = field(default_factory=dict)  # of a wide table: the word that each column is of
    groups: dict[str, str] = field(default_factory=dict)  # by their canonical names; one may have a role as well
    where: dict[str, tuple[str, ...]] = field(default_factory=dict)  # only rows with these values are answers
    outcomes: dict[str, int | None] = field(default_factory=dict)  # what cells mean, where that is not the usual
    counts: bool = False  # whether a row counts several answers
    date_order: DateOrder | None = None
    timezone: str = "UTC"
    language: str = ""
    float_ids: bool = False  # whether the ids have been through a column of floats, so that 7.0 is 7
    digest: str | None = None  # of a wide table without ids, after which its learners are named
    ignored: list[str] = field(default_factory=list)  # headers
    examples: dict[str, int | None] = field(default_factory=dict)  # the first rows' outcomes, and how they are read

    @property
    def outcome_columns(self) -> list[str]:
        return [*self.words] or [self.columns[role] for role in ("correct", "wrong") if role in self.columns][:1]

    @property
    def roles(self) -> dict[str, str]:
        """The header of each, and of each group."""
        return {role: self.headers[name] for role, name in (self.columns | self.groups).items()}
