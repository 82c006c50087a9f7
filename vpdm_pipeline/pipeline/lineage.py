"""When a result may go on from a parent, and when one that did may be reused."""

from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from .run import Run
from .step import Context
from .store import Facts, Lineage, Stored


def reusable(run: Run, context: Context, basis: str) -> Stored[Any] | None:
    """One of the same inputs, whatever its parent was."""
    results = run.store.results(context.step.name, basis)
    return next((each for each in results if not _must_be_redone(run, each) and run.store.reuse(each)), None)


def with_parent(run: Run, context: Context) -> Context:
    assert context.step.parent
    parent = "`--full` asks for it." if run.full else context.step.parent(context)
    if isinstance(parent, str):
        return replace(context, why_cold=parent)
    if not parent.lineage or _is_overdue(run, parent.lineage, more_nights=1):
        return replace(context, why_cold=f"It is due, as `warm_nights` is {run.settings.warm_nights}.")
    if not run.store.reuse(parent):
        return replace(context, why_cold="Last night's result is damaged.")
    return replace(context, parent=parent)


def lineage_of(context: Context, facts: Facts) -> Lineage:
    if context.parent and (before := context.parent.lineage):
        if facts == context.parent.facts:  # it is the same result
            return before
        if facts["warm"]:
            return Lineage(cold_on=before["cold_on"], warm_nights=before["warm_nights"] + 1)
    return Lineage(cold_on=datetime.now(UTC).isoformat(timespec="seconds"), warm_nights=0)


def night_of(stored: Stored[Any]) -> str:
    """What fits and versions call a split by: its digest, or that which it had before learners were erased from it."""
    return str(stored.facts.get("erased_from", stored.digest))


def _must_be_redone(run: Run, stored: Stored[Any]) -> bool:
    """Even with nothing new, since a warm result may bear the trace of a learner who was forgotten."""
    lineage = stored.lineage
    return bool(lineage and lineage["warm_nights"] and (run.full or _is_overdue(run, lineage, more_nights=0)))


def _is_overdue(run: Run, lineage: Lineage, more_nights: int) -> bool:
    days = (datetime.now(UTC) - datetime.fromisoformat(lineage["cold_on"])).days
    return max(lineage["warm_nights"] + more_nights, days) > run.settings.warm_nights
