"""The inbox: parsing its files once each, and taking one out."""

import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypedDict, cast

import polars as pl

from ..errors import VpdmError
from ..logs.files import companions, given_logs, learner_in_name, log_files, partition_folders
from ..logs.options import Rules
from ..logs.precedents import Precedents
from ..logs.read import parse_log
from ..logs.sources.receipts import Receipt
from ..settings import Settings, reading_rules
from ..storage import scan_parquet
from .code import EVERY_STEP, READER
from .digests import cached_digest, content_digest, value_digest
from .home import Home
from .plans import read_precedents, record_precedents
from .store import Store, Stored

READING_SETTINGS = ("columns", "outcomes", "logs", "language")
SET_ASIDE = "set_aside.parquet"
REMOVED_AT = "%Y%m%dT%H%M%S.%f"  # names a folder of `removed/`


class ParsedLog(TypedDict):
    """The fields of `LogSummary` that steps read, and what names the file."""

    rows_read: int
    rows_kept: int
    rows_set_aside: int
    rows_edited: int
    edited_among: int
    warnings: list[str]
    digest: str  # of its text, however that is packed
    content: str  # of its bytes and its partition
    reading: str


class LogFile(ParsedLog):
    """Here `digest` is that of the parsed rows, which lie in the store under `fingerprint`."""

    fingerprint: str


def parsed_folder(home: Home, file: LogFile) -> Path:
    return Store(home).content("parsed", file["fingerprint"])


def parsed_rows(home: Home, file: LogFile) -> pl.LazyFrame:
    return scan_parquet(parsed_folder(home, file) / "rows.parquet")


def last_admitted(home: Home) -> dict[str, LogFile]:
    """The logs that the last run trained on, where the store still has them. The inbox may hold other content now."""
    store = Store(home)
    files = last.facts["admitted"] if (last := store.latest("screened_logs")) and last.usable else {}
    return {name: file for name, file in files.items() if store.holds("parsed", file["fingerprint"], file["digest"])}


def log_digest(path: Path, digest: Callable[[Path], str] = content_digest) -> str:
    return value_digest([*(digest(file) for file in (path, *companions(path))), *partition_folders(path)])


def reading_digest(settings: Settings) -> str:
    return value_digest(_reading_settings(settings))


def _reading_settings(settings: Settings) -> dict[str, Any]:
    """`groups` change no answer, so a verdict outlasts them."""
    values = {key: getattr(settings, key) for key in READING_SETTINGS}
    values["columns"] = settings.columns.model_copy(update={"groups": ()})
    return Settings(**values).model_dump(exclude_defaults=True)


@dataclass(frozen=True)
class Inbox:
    home: Home
    settings: Settings

    def files(self) -> dict[str, Path]:
        """Each log by its name inside the inbox."""
        paths = log_files(self.home.logs) if self.home.logs.is_dir() else []
        return {path.relative_to(self.home.logs).as_posix(): path for path in paths}

    def readings(self) -> dict[str, str]:
        """Of each log that can be opened."""
        readings = {}
        for name, path in self.files().items():
            with suppress(OSError):
                readings[name] = self.reading(path, log_digest(path))
        return readings

    def version(self) -> dict[str, list[str]]:
        """Of every log, with those of `test_logs`. It is quick, and never fails."""
        files = self.files()
        with suppress(VpdmError):
            files |= {f"test {number}": path for number, path in enumerate(self.test_files())}
        return {name: [*map(cached_digest, (path, *companions(path)))] for name, path in files.items()}

    def test_files(self) -> list[Path]:
        return [path for name in self.settings.test_logs for path in self.logs_at(self.home.file("test_logs", name))]

    def logs_at(self, source: Path) -> list[Path]:
        return given_logs(source, self.settings.logs.learner_from_file_name)

    def reading(self, path: Path, digest: str) -> str:
        """Names a file's content together with the settings by which it is read."""
        learner = learner_in_name(path, self.settings.logs.learner_from_file_name)
        return value_digest([digest, _reading_settings(self.settings), *filter(None, [learner])])

    def rules(self) -> Rules:
        return replace(reading_rules(self.settings), earlier=read_precedents(self.home, reading_digest(self.settings)))

    def parse(self, path: Path) -> Stored[ParsedLog]:
        settings, digest = self.settings, log_digest(path)
        receipt = Receipt.of(path, self.home.sources)
        fetched = [receipt.source, content_digest(receipt.path)] if receipt else []

        def build(folder: Path) -> ParsedLog:
            log = parse_log(path, folder, self.rules(), receipt)
            if log_digest(path) != digest:
                raise VpdmError(
                    f"{path.name} changed while it was read. It is taken up once it has been written whole."
                )
            record_precedents(self.home, reading_digest(settings), log.after(Precedents()))
            return cast(ParsedLog, {**asdict(log.summary), "content": digest, "reading": self.reading(path, digest)})

        how = [(EVERY_STEP + READER).version, self.reading(path, digest), *settings.columns.groups]
        return Store(self.home).obtain("parsed", value_digest([path.name, *how, *fetched]), build)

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
        folder = self.home.removed / datetime.now(UTC).strftime(REMOVED_AT)
        folder = folder.joinpath(*partition_folders(path))
        folder.mkdir(parents=True)
        for file in (path, *companions(path)):
            shutil.move(file, folder / file.name)
        return folder / path.name
