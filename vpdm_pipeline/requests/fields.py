"""The kinds of field that a request may have, their limits, and the fields that several requests share."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple
from zoneinfo import ZoneInfo

# Each is far above real use, and is there to refuse a runaway request quickly.
MAX_ANSWERS, MAX_CANDIDATES, MAX_COUNT = 1_000_000, 200_000, 1_000_000
MAX_TEXT, MAX_WORD = 5_000_000, 1_000  # characters
MAX_FORMATS, MAX_DAYS, MAX_WORDS = 1_000, 3_650, 50_000
YEARS = 1900, 2200

# A count is a whole number from 1, a limit one from 0, and a share lies strictly between 0 and 1.
# A kind has a reader in values.py, a JSON type in serving/schema.py and an option in cli/asking.py.
Kind = Literal[
    "id",
    "ids",
    "time",
    "count",
    "limit",
    "share",
    "switch",
    "text",
    "formats",
    "answers",
    "queries",
    "candidates",
    "words",
]


class Locale(NamedTuple):
    """The logs', by which a request's words and dates are read."""

    language: str
    zone: ZoneInfo


@dataclass(frozen=True)
class Field:
    """Annotates a parameter. `help` is shown by `--help` and in the OpenAPI schema."""

    kind: Kind
    help: str


# Each comment says what the request's method is given, once the value has been read. One left out stays None.
Learner = Annotated[Any, Field("id", "A learner's id. Leave it out for a new learner.")]  # a list of ids
Learners = Annotated[Any, Field("ids", "The id of the learner to ask about.")]  # likewise
At = Annotated[Any, Field("time", "The time, such as 2024-05-31T09:30Z. A date means its end.")]  # Unix seconds
Answers = Annotated[Any, Field("answers", "A log of answers that the model has not seen.")]  # a canonical log
Candidates = Annotated[Any, Field("candidates", "The words to choose among.")]  # a frame of `word` and `format`
Retention = Annotated[float, Field("share", "A word is due when the chance of a right answer falls to this.")]
Count = Annotated[int, Field("count", "How many words.")]
MostWords = Annotated[int | None, Field("count", "The most words for a learner. By default, all.")]
