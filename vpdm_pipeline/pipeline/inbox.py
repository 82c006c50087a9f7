"""The inbox: parsing its files once each, and the user's ways of putting one in or taking it out."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import TypedDict, cast

from ..errors import VpdmError
from ..logs.files import companions, is_clutter, log_files
from ..settings import Settings
from ..storage import replacing
from .code import code_version
from .digests import cached_digest, content_digest, value_digest
from .home import Home
from .store import Store, Stored

READING_SETTINGS = ("columns", "logs", "language")
PARSER = "logs.read"


class ParsedLog(TypedDict):
    """The fields of `LogSummary` that steps read, and what names the file."""

    rows_read: int
    rows_kept: int
    rows_set_aside: int
    warnings: list[str]
    digest: str  # of its text, however that is packed
    content: str  # of its bytes
    reading: str


def log_digest(path: Path) -> str:
    return value_digest([content_digest(file) for file in (path, *companions(path))])


class Inbox:
    def __init__(self, home: Home, settings: Settings) -> None:
        self._home, self._settings = home, settings

    def files(self) -> dict[str, Path]:
        """Each log by its name inside the inbox."""
        paths = log_files(self._home.logs) if self._home.logs.is_dir() else []
        return {path.relative_to(self._home.logs).as_posix(): path for path in paths}

    def digests(self) -> dict[str, str]:
        """Of each log that can be opened."""
        digests = {}
        for name, path in self.files().items():
            with suppress(OSError):
                digests[name] = log_digest(path)
        return digests

    def version(self) -> dict[str, list[str]]:
        """Of every log, with those of `test_logs`. It is quick, and never fails."""
        files = self.files()
        with suppress(VpdmError):
            files |= {f"test {number}": path for number, path in enumerate(self.test_files())}
        return {name: [*map(cached_digest, (path, *companions(path)))] for name, path in files.items()}

    def test_files(self) -> list[Path]:
        return [path for name in self._settings.test_logs for path in _logs_at(self._home.file("test_logs", name))]

    def reading(self, digest: str) -> str:
        """Names a file's content together with the settings by which it is read."""
        settings = Settings(**{key: getattr(self._settings, key) for key in READING_SETTINGS})
        return value_digest([digest, settings.model_dump(exclude_defaults=True)])

    def parse(self, path: Path) -> Stored[ParsedLog]:
        settings, digest = self._settings, log_digest(path)

        def build(folder: Path) -> ParsedLog:
            from ..logs.read import parse_log

            summary = parse_log(
                path, folder, columns=settings.columns, options=settings.logs, language=settings.language
            )
            if log_digest(path) != digest:
                raise VpdmError(
                    f"{path.name} changed while it was read. It is taken up once it has been written whole."
                )
            return cast(ParsedLog, {**asdict(summary), "content": digest, "reading": self.reading(digest)})

        return Store(self._home).obtain(
            "parsed", value_digest([code_version(PARSER), path.name, self.reading(digest)]), build
        )

    def admit(self, given: Sequence[Path]) -> dict[str, Stored[ParsedLog]]:
        """Copy files in, all or none, once each has been read. Returns each by its name in the inbox."""
        if given and self._home.demo_marker.exists():
            raise VpdmError(
                f"{self._home.root} is a demo of simulated learners and takes no logs. Name another with --home."
            )
        paths = [path for source in given for path in _logs_at(source)]
        for path in paths:
            if is_clutter(path.name):
                raise VpdmError(f"The inbox passes over hidden files and paperwork such as {path.name}. Rename it.")
        parsed = {path: self.parse(path) for path in paths}
        with self._home.lock("inbox"):
            present = {digest: name for name, digest in self.digests().items()} if parsed else {}
            for path, stored in parsed.items():
                if stored.facts["content"] not in present:
                    present[stored.facts["content"]] = self._copy_in(path, stored.facts["content"])
        return {present[stored.facts["content"]]: stored for stored in parsed.values()}

    def _copy_in(self, path: Path, digest: str) -> str:
        files = (*companions(path), path)  # the log last, so that it never lies there without its key
        taken = any((self._home.logs / file.name).exists() for file in files)
        folder = self._home.logs / digest[:8] if taken else self._home.logs
        for file in files:
            with replacing(folder / file.name) as draft:
                shutil.copyfile(file, draft)
        return (folder / path.name).relative_to(self._home.logs).as_posix()

    def find(self, name: str) -> Path:
        files = self.files()
        if name in files:
            return files[name]
        if Path(name).resolve() in files.values():
            return Path(name).resolve()
        raise VpdmError(f"The inbox has no file {name!r}. `vpdm logs` lists the names.")

    def take_out(self, name: str) -> Path:
        """Move a file to `removed/`, so that nothing is lost. Returns where it went."""
        path = self.find(name)
        folder = self._home.root / "removed" / datetime.now(UTC).strftime("%Y%m%dT%H%M%S.%f")
        folder.mkdir(parents=True)
        for file in (path, *companions(path)):
            shutil.move(file, folder / file.name)
        return folder / path.name


def _logs_at(source: Path) -> list[Path]:
    if not (files := log_files(source)):
        raise VpdmError(f"{source} holds no logs. Name a log file, or a folder of them.")
    return files
