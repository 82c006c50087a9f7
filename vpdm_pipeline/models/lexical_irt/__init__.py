"""`lexical_irt`: vocabulary size, growth, skills and memory in one model. docs/lexical-irt.md derives it.

The names below are all that code outside this package may use. `LexicalIrt` is the model, and its `snapshot` says
what it believes of some learners. Both speak in ids and Unix seconds.
"""

from .config import DAY, FEWEST_WORDS
from .knowledge import Support
from .model import Design, LexicalIrt
from .schedule import ReviewSchedule
from .snapshot import Snapshot
from .words_met import Meetings

__all__ = ["DAY", "FEWEST_WORDS", "Design", "LexicalIrt", "Meetings", "ReviewSchedule", "Snapshot", "Support"]
