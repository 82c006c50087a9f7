"""How much of each of the catalogue's levels a learner knows."""

import numpy as np

from ..fitting.diagnoser import catalogue_of
from ..models.lexical_irt import FEWEST_WORDS
from ..requests.replies import LevelShare
from .group import Group


def levels_of(group: Group) -> list[list[LevelShare]]:
    """For each learner. A share is withheld where it would be mostly the population's, or its interval is wide."""
    catalogue = catalogue_of(group.diagnoser)
    if not (names := catalogue.levels):
        return [[] for _ in group.learners]
    level, words = np.full(len(group.words), -1), group.diagnoser.ids(catalogue.entries["word"])[0]
    level[words] = catalogue.entries["level"].replace_strict(names, range(len(names)), default=-1)
    shares, sizes = group.snapshot.shares(level), np.bincount(level[level >= 0]).tolist()
    has_answers = group.snapshot.knowledge.words_met >= FEWEST_WORDS
    figures = np.round(shares, 4).astype(object)
    figures[:, ~(shares.are_narrow & has_answers[:, None])] = None
    return [
        [
            LevelShare(level=name, words=size, share_known=share, low=low, high=high, supported=share is not None)
            for name, size, (low, share, high) in zip(names, sizes, own, strict=True)
        ]
        for own in figures.transpose(1, 2, 0).tolist()
    ]
