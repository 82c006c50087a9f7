"""Versions of what users change from outside: logs, word lists and settings."""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from ..settings import Settings
from .digests import content_digest, value_digest
from .inbox import Inbox
from .layout import Home

LOG_SETTINGS = {"columns", "logs", "language", "min_responses", "split", "test_logs", "exclude_learners"}
WORD_SETTINGS = {"language", "corpora", "vectors", "alpha", "max_neighbours", "q_matrix", "skills"}
TRAINING_SETTINGS = {"models", "training", "seed", "device", "size_ceiling", "gate"}


def source_versions(home: Home, settings: Settings) -> dict[str, str]:
    def version(keys: set[str], paths: Iterable[Path] = ()) -> str:
        files = [file for path in paths for file in sorted(path.rglob("[!.]*") if path.is_dir() else [path])]
        digests = [_digest(file, file.stat().st_size, file.stat().st_ctime_ns) for file in files if file.is_file()]
        return value_digest([settings.model_dump(include=keys), digests])

    named = [*(settings.corpora or ["corpora"]), settings.vectors, settings.q_matrix]
    logs = [*Inbox(home, settings).files().values(), *(home.root / name for name in settings.test_logs)]
    return {
        "inbox": version(LOG_SETTINGS, logs),
        "word_sources": version(WORD_SETTINGS, (home.root / name for name in named if name)),
        "training_settings": version(TRAINING_SETTINGS),
    }


@lru_cache(maxsize=100_000)
def _digest(path: Path, size: int, changed: int) -> str:
    """The sensor asks every minute, so a file is read again only when its size or change time moves."""
    try:
        return content_digest(path)
    except OSError:
        return "unreadable"  # the asset that needs it says so
