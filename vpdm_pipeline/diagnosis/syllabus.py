"""The order of a course's words, and where in it a learner should go on."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ..fitting.diagnoser import catalogue_of, model_of
from ..fitting.fitted import Fitted
from .group import Group

UNIT_WORDS = 10  # where no catalogue has units
# Units are skipped while the words in them that are probably unknown stay few: in all, and in the latest stretch.
MOST_UNKNOWN, MORE_BY_WORD = 10, 0.07
STRETCH, MOST_UNKNOWN_SHARE = 30, 0.3
FORMATS = 5
BEGUN = 0.5  # a learner who has had this share of a unit right, and three words, has got to it


class Place(NamedTuple):
    next: int  # the first word to study
    tested_out: int  # how many of the first words a test has let the learner skip


@dataclass(frozen=True)
class Syllabus:
    """`words` are ids, and a place is a position among them. Unit `u` begins at `starts[u]`."""

    words: np.ndarray
    starts: np.ndarray
    names: list[str]

    @classmethod
    def of(cls, diagnoser: Fitted, offered: np.ndarray) -> Self | None:
        """By the catalogue's units, or else as learners meet the words. None where the logs are no course."""
        catalogue, model = catalogue_of(diagnoser), model_of(diagnoser)
        if not len(offered) or not (catalogue.units or model.design.is_course):
            return None
        listed = diagnoser.ids(catalogue.entries["word"])[0]
        row, unit = np.full((2, len(diagnoser.vocabulary.words)), len(listed))
        row[listed], usual = np.arange(len(listed)), model.usual_places()
        if not catalogue.units:
            words = offered[np.lexsort([row[offered], usual[offered]])]
            starts = np.arange(0, len(words), UNIT_WORDS)
            return cls(words, starts, [str(number) for number in range(1, len(starts) + 1)])
        last = len(catalogue.units) - 1  # which also has the words that have no unit
        unit[listed] = catalogue.entries["unit"].replace_strict(catalogue.units, range(last + 1), default=last)
        words = offered[np.lexsort([usual[offered], row[offered]])]
        units, starts = np.unique(np.minimum(unit[words], last), return_index=True)
        return cls(words, starts, [catalogue.units[each] for each in units])

    def unit_at(self, place: int) -> str:
        return self.names[np.searchsorted(self.starts, place, side="right") - 1]

    def place(self, group: Group, learner: int) -> Place:
        """They go on from the unit that they have got to, or that a test lets them skip to.

        Without a test, right answers show only that teaching works, so nobody skips past the middle of theirs.
        """
        met = group.snapshot.met
        own = met[slice(*np.searchsorted(met.learner, [learner, learner + 1]))]
        studied = np.isin(self.words, own.word[own.is_studied])
        is_right = np.isin(self.words, own.word[own.correct > 0])
        counts = np.add.reduceat(studied & is_right, self.starts, dtype=np.int64)
        begun = self.starts[counts >= np.maximum(BEGUN * np.diff(self.starts, append=len(studied)), 3)].max(initial=0)
        skipped = self.skipped(group, learner, -0.5, studied)
        if not (is_tested := own.is_tested.any()):
            middle = np.searchsorted(is_right.cumsum(), is_right.sum() / 2)
            skipped = min(skipped, self.starts[self.starts <= middle][-1])
        onward = np.roll(np.arange(len(studied)), -max(begun, skipped))
        left = onward[~studied[onward] & (onward >= skipped * is_tested)]
        return Place(int(left[0]) if len(left) else len(studied) - 1, int(skipped * is_tested))

    def skipped(self, group: Group, learner: int, sds: float, studied: np.ndarray | bool = False) -> int:
        """The start of the first unit to be taught, were the learner this many standard deviations abler.

        A word is known as far as it is in the course's commonest formats: to recognise it is not enough to skip it.
        """
        shares = np.array(group.diagnoser.format_shares)
        formats = np.argsort(-shares, kind="stable")[:FORMATS]
        known = [group.snapshot.chance_unmet_in(learner, self.words, format_, sds) for format_ in formats]
        unknown = np.r_[0, np.where(studied, 0, 1 - np.average(known, axis=0, weights=shares[formats])).cumsum()]
        ends, begins = self.starts, np.minimum(np.r_[0, self.starts[:-1]], (self.starts - STRETCH).clip(0))
        are_few = unknown[ends] - unknown[begins] <= MOST_UNKNOWN_SHARE * (ends - begins)
        are_few &= unknown[ends] <= MOST_UNKNOWN + MORE_BY_WORD * ends
        return int(ends[np.logical_and.accumulate(are_few)][-1])

    def turns(self, group: Group, learner: int) -> np.ndarray:
        """For each of the group's words, how soon it comes from the learner's place: never, if they tested out."""
        turns, place = np.full(len(group.words), float(len(self.words))), self.place(group, learner)
        turns[self.words] = (np.arange(len(self.words)) - place.next) % len(self.words)
        turns[self.words[: place.tested_out]] = np.inf
        return turns
