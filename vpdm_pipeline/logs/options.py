"""The settings that say how a log is read: `[columns]` and `[logs]`."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

Header = str | Literal[False] | None


class Columns(BaseModel):
    """The header of each canonical column in the user's files; `false` ignores one."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    learner: Header = None
    word: Header = None
    format: Header = None
    correct: Header = None
    wrong: Header = None
    timestamp: Header = None


class LogOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    max_bad_share: float = Field(default=0.05, ge=0, le=1)
