"""The last night's split and fits without some learners, so that the next night can still go on from them.

What all learners share, such as a word's difficulty, bears their trace until the next cold fit.
"""

import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..dataset.split import Dataset
from ..errors import VpdmError
from ..fitting.fitted import Fitted
from ..models.catalog import MODELS
from ..pipeline.lineage import night_of
from ..pipeline.store import ERASED, Facts, Store, Stored


def keep_parents(store: Store, learners: set[str]) -> set[str]:
    """Returns the fingerprints of the copies."""
    kept = set[str]()
    # What another release stored may not load. That costs a cold night, and must not hold up the erasure.
    with suppress(VpdmError, ValueError, KeyError, TypeError, RuntimeError):
        kept.update(_copies(store, learners))
    return kept


def _copies(store: Store, learners: set[str]) -> Iterator[str]:
    split = next(store.results("split"), None)
    if not (split and split.lineage and store.is_whole(split)):
        return
    if not (dataset := Dataset.load(split.folder).without(learners)).learners:
        return

    def copy(stored: Stored[Any], write: Callable[[Path, Path], None], **facts: str) -> str:
        def build(folder: Path) -> Facts:
            write(stored.folder, folder)
            return {**stored.facts, **facts}

        lineage = stored.lineage
        assert lineage
        return store.obtain(stored.asset, f"{ERASED}{uuid.uuid4().hex}", build, lineage=lambda _: lineage).fingerprint

    def write_fits(old: Path, new: Path) -> None:
        for fit in ("evaluation", "final"):
            Fitted.load(old / fit).without(learners).save(new / fit)

    yield copy(split, lambda _, folder: dataset.save(folder), erased_from=(night := night_of(split)))
    for name in MODELS:
        of_that_night = (each for each in store.results(name) if each.facts.get("night") == night)
        if stored := next(filter(store.is_whole, of_that_night), None):
            yield copy(stored, write_fits)
