"""Which of the champion's answers tonight's logs have lost. An operator's act excuses the rows that it concerns."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from ..dataset.split import Part, unsplit
from ..logs.schema import SCHEMA
from .evidence import Evidence, Origin, among


class Accepted(NamedTuple):
    name: str
    content: str
    rows: pl.LazyFrame


@dataclass(frozen=True)
class Excuses:
    """What the operator has done, as far as it bears on the champion's answers."""

    rows: Sequence[pl.LazyFrame] = ()  # answers that an act or a setting keeps out of the dataset
    learners: Collection[str] = ()  # who are excluded
    removed: Collection[str] = ()  # the contents of the logs that were removed
    accepted: Sequence[Accepted] = ()  # the logs that were held back, and let in


@dataclass(frozen=True)
class Losses:
    """Shares of the champion's."""

    answers: float = 0.0
    learners: float = 0.0


def losses(
    champion: Evidence,
    learners: Sequence[str],
    challenger: Evidence,
    learners_now: Sequence[str],
    displaced: int,
    excuses: Excuses,
) -> Losses:
    """An answer is lost if the challenger lacks it and it has no excuse. `learners` are the champion's.

    No more can be lost than have left the logs or were `displaced`, however differently the rest are read.
    """
    answers = sum(map(len, champion.parts))
    vanished = _vanished(champion.origin, challenger.origin, excuses) + displaced
    if not vanished or not answers:
        return Losses()
    corrected = [log.rows.with_columns(correct=1 - pl.col("correct")) for log in excuses.accepted]
    logs = [unsplit(rows.select(SCHEMA.names())) for rows in (*excuses.rows, *corrected)]
    logs = [log for log in logs if len(log.rows)]
    present = np.sort(np.concatenate([*challenger.parts, *(log.identities(*Part) for log in logs)]))
    missing = sum(np.count_nonzero(~among(part, present)) for part in champion.parts)
    gone = set(learners).difference(excuses.learners, learners_now, *(log.learners for log in logs))
    # Where more seem to be missing, the logs are read otherwise, and that may have changed the learners' ids too.
    return Losses(min(missing, vanished) / answers, min(len(gone) / len(learners), vanished / max(missing, 1)))


def _vanished(then: Origin, now: Origin, excuses: Excuses) -> int:
    """The answers in those of the champion's logs that are gone, less the answers that restate them.

    An answer that is exported or read in another way no longer looks like its old form. So a log that was accepted
    in place of an old one, or any new log after a change to how logs are read, stands in by its number of rows.
    """
    is_read_anew = then.reading != now.reading
    restating = set(now.files) if is_read_anew else {log.content for log in excuses.accepted if log.name in then.names}
    gone = sum(then.files[content] for content in then.files.keys() - now.files.keys() - set(excuses.removed))
    return max(gone - sum(now.files[content] for content in now.files.keys() & restating - then.files.keys()), 0)
