"""The evaluation report."""

from ..home.store import Stored
from .run import Run

OPTIONAL = ("word_ranks",)


def report(run: Run, leaderboard: Stored, champion: Stored, word_ranks: Stored) -> Stored:
    return Stored("report", "skipped")
