"""What is kept of earlier files, so that a later one is read alike: their columns' meanings, and whose they were."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import xxhash

from .plan import Layout, ReadingPlan
from .times import DateOrder

A_WORD = "outcome of a word"
REVIEWS_KEPT = 256


class Precedent(NamedTuple):
    layout: Layout
    meanings: dict[str, str]  # by header: a role, `A_WORD`, or "" for a column that was ignored
    date_order: DateOrder | None

    @classmethod
    def of(cls, plan: ReadingPlan) -> Self:
        used = dict.fromkeys(plan.words, A_WORD) | {name: role for role, name in plan.columns.items()}
        meanings = dict.fromkeys(plan.headers.values(), "") | {plan.headers[name]: used[name] for name in used}
        return cls(plan.layout, meanings, plan.date_order)


class Owner(NamedTuple):
    """Of an Anki collection. `reviews` are the least hashes of its reviews' ids."""

    learner: str
    reviews: list[int]


@dataclass(frozen=True)
class Precedents:
    """Oldest first."""

    tables: Sequence[Precedent] = ()
    owners: Sequence[Owner] = ()

    def plus(self, other: Self) -> Self:
        tables = [*self.tables, *(table for table in other.tables if table not in self.tables)]
        return replace(self, tables=tables, owners=[*self.owners, *(o for o in other.owners if o not in self.owners)])

    def first_with(self, headers: Iterable[str]) -> Precedent | None:
        """Of the tables with just these headers. It has a date order only if all that had one agree."""
        wanted = set(headers)
        like = [table for table in self.tables if table.meanings.keys() == wanted]
        orders = {table.date_order for table in like} - {None}
        return like[0]._replace(date_order=orders.pop() if len(orders) == 1 else None) if like else None

    def changes(self, new: Precedent) -> list[str]:
        """Since the last table whose columns are all there again, unless some table was read like this one."""
        like = [old for old in self.tables if all(each in new.meanings for each in old.meanings if old.meanings[each])]
        if not like or new in like:
            return []
        old = like[-1]
        changed = {header: was for header, was in old.meanings.items() if new.meanings.get(header, was) != was}
        said = [f"{each!r} is {_as(new.meanings[each])}, and was {_as(was)}" for each, was in changed.items()]
        if new.date_order and old.date_order and new.date_order != old.date_order:
            said.append(f"its dates are in the order {new.date_order}, and were in {old.date_order}")
        return said

    def owner(self, name: str, reviews: Iterable[str]) -> Owner:
        """A collection is that of whoever had the same reviews, whatever its name. Anyone else gets a name apart."""
        hashes = sorted(map(xxhash.xxh3_64_intdigest, map(str.encode, reviews)))
        learner = next((each.learner for each in self.owners if _overlap(each.reviews, hashes)), None)
        if learner is None:
            is_taken = hashes and any(each.learner == name for each in self.owners)
            learner = f"{name}-{hashes[0] % 16**6:06x}" if is_taken else name
        return Owner(learner, hashes[:REVIEWS_KEPT])


def _overlap(kept: list[int], hashes: list[int]) -> bool:
    """Whether nearly all of the smaller one's reviews are the other's. A shared deck may bring a few to anybody."""
    comparable = [each for each in hashes if len(kept) < REVIEWS_KEPT or each <= kept[-1]]
    return len(set(kept).intersection(comparable)) > 0.9 * min(len(kept), len(comparable))


def _as(meaning: str) -> str:
    return f"read as the {meaning}" if meaning else "ignored"
