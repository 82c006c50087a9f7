"""What reading one log came to."""

from dataclasses import dataclass, field


@dataclass
class LogSummary:
    """Plain JSON values. Counts are of answers, and `rows_read == rows_kept + rows_set_aside`."""

    layout: str
    columns: dict[str, str]
    rows_read: int = 0
    rows_kept: int = 0
    rows_set_aside: int = 0
    warnings: list[str] = field(default_factory=list)
