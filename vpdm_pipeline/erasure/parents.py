"""The last night's split and fits without some learners, so that the next night can still go on from them.

What all learners share, such as a word's difficulty, bears their trace until the next cold fit.
"""

import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..dataset.split import Dataset
from ..fitting.fitted import Fitted
from ..models.catalog import MODELS
from ..pipeline.lineage import night_of
from ..pipeline.store import Facts, Store, Stored


def keep_parents(store: Store, learners: set[str]) -> set[str]:
    """Returns the fingerprints of the copies. No step has such a one, so they serve as parents and are never reused."""
    split = next(store.results("split"), None)
    if not (split and split.lineage and store.is_whole(split)):
        return set()
    if not (dataset := Dataset.load(split.folder).without(learners)).learners:
        return set()

    def copy(stored: Stored[Any], write: Callable[[Path, Path], None], **facts: str) -> str:
        def build(folder: Path) -> Facts:
            write(stored.folder, folder)
            return {**stored.facts, **facts}

        lineage = stored.lineage
        assert lineage
        return store.obtain(stored.asset, f"erased{uuid.uuid4().hex}", build, lineage=lambda _: lineage).fingerprint

    def write_fits(old: Path, new: Path) -> None:
        for fit in ("evaluation", "final"):
            Fitted.load(old / fit).without(learners).save(new / fit)

    kept = {copy(split, lambda _, folder: dataset.save(folder), erased_from=(night := night_of(split)))}
    for name in MODELS:
        of_that_night = (each for each in store.results(name) if each.facts.get("night") == night)
        if stored := next(filter(store.is_whole, of_that_night), None):
            kept.add(copy(stored, write_fits))
    return kept
