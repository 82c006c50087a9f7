"""Where everything lies in a home."""

import os
import shlex
import shutil
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from filelock import BaseFileLock, FileLock, Timeout

from ..errors import VpdmError
from ..object_stores import scheme_of
from ..settings import Settings, read_settings
from ..storage import read_json, replacing, write_json
from .digests import cached_digest

DEFAULT_HOME = "vpdm-home"
DEMO_HOME = "vpdm-demo"


@dataclass(frozen=True)
class Home:
    root: Path

    @classmethod
    def locate(cls, given: str | os.PathLike[str] | None = None) -> Self:
        if scheme_of(place := os.fspath(given or os.environ.get("VPDM_HOME") or DEFAULT_HOME)):
            raise VpdmError(f"A home is a folder on a disk, and {place} is an address. Name a folder with --home.")
        return cls(Path(place).expanduser().resolve())

    def make_root(self) -> None:
        """Private, since it holds answers. So is a plain folder that was made only to put the settings in."""
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        if stat.S_IMODE(self.root.stat().st_mode) == 0o755 and [*self.root.iterdir()] == [self.settings_file]:
            with suppress(OSError):  # it may be another account's, or mounted read-only
                self.root.chmod(0o700)

    def create(self) -> None:
        """One that may exist has been through `open_home`."""
        self.make_root()
        for folder in (self.logs, self.corpora):
            folder.mkdir(parents=True, exist_ok=True)
        if not self.format_file.exists():
            write_json(self.format_file, {})

    @property
    def format_file(self) -> Path:
        return self.root / "format.json"

    @property
    def settings_file(self) -> Path:
        return self.root / "vpdm.toml"

    @property
    def logs(self) -> Path:
        return self.root / "logs"

    @property
    def removed(self) -> Path:
        return self.root / "removed"

    @property
    def sources(self) -> Path:
        return self.root / "sources"

    @property
    def corpora(self) -> Path:
        return self.root / "corpora"

    @property
    def reports(self) -> Path:
        return self.root / "reports"

    @property
    def store(self) -> Path:
        return self.root / "store"

    @property
    def monitoring(self) -> Path:
        return self.root / "monitoring"

    @property
    def outbox(self) -> Path:
        """Alerts that wait for the webhook. They may name learners."""
        return self.root / "outbox"

    @property
    def demo_marker(self) -> Path:
        return self.root / "demo.json"

    @property
    def cluster_addresses(self) -> Path:
        return self.root / "cluster" / "addresses.json"

    def settings(self) -> Settings:
        """Where `vpdm cluster` has made servers for this home, they stand in for those of [cluster]."""
        settings = read_settings(self.settings_file)
        if settings.cluster.database or settings.cluster.tracking or not self.cluster_addresses.exists():
            return settings
        own = settings.cluster.model_dump(exclude_unset=True)
        cluster = settings.cluster.model_copy(update=read_json(self.cluster_addresses) | own)
        return settings.model_copy(update={"cluster": cluster})

    def file(self, setting: str, name: str) -> Path:
        """The existing file or folder that a setting names."""
        path = self.root / Path(name).expanduser()
        if not path.exists():
            hint = "" if Path(name).expanduser().is_absolute() else " Paths are relative to the home."
            raise VpdmError(f"`{setting}` in vpdm.toml names {path}, which does not exist.{hint}")
        return path

    def named_digest(self, name: str | None) -> str | None:
        """Of the file or folder that a setting names."""
        return name and cached_digest(self.root / Path(name).expanduser())

    def never_ask(self, settings: Settings) -> tuple[str, ...]:
        if not settings.never_ask:
            return ()

        from ..lexicon.word_lists import as_words, read_words

        if not isinstance(settings.never_ask, str):
            return as_words(settings.never_ask, settings.language)
        try:
            path = self.file("never_ask", settings.never_ask)
        except VpdmError as error:
            raise VpdmError(f'{error} Words go in a list: never_ask = ["one", "two"].') from None
        return read_words(path, settings.language)

    def corpus_files(self, settings: Settings) -> list[Path]:
        if settings.corpora is not None:
            return [self.file("corpora", name) for name in settings.corpora]
        return sorted(path for path in self.corpora.glob("*") if not path.name.startswith((".", "~$")))

    def publish(self, file: Path) -> Path:
        """Copy a stored file into `reports/`, where people look for it."""
        with replacing(self.reports / file.name) as draft:
            shutil.copyfile(file, draft)
        return self.reports / file.name

    def command(self, *arguments: str) -> str:
        """A command on this home as it can be pasted, also where `vpdm` is not on the PATH."""
        program = "vpdm" if shutil.which("vpdm") else str(Path(sys.executable).with_name("vpdm"))
        return shlex.join([program, *arguments, "--home", str(self.root)])

    def lock(self, name: str) -> BaseFileLock:
        """A lock that the operating system frees when its holder dies."""
        self.make_root()
        return FileLock(self.root / "locks" / f"{name}.lock", is_singleton=True)

    @contextmanager
    def owner_lock(self, owner: str) -> Iterator[None]:
        """Marks `owner`, a name of the form KIND-ID, as alive. Its file outlasts the block only after a kill."""
        try:
            with self.lock(owner):
                yield
        finally:
            self.forget_owner(owner)

    def is_alive(self, owner: str) -> bool:
        lock = self.lock(owner)
        if lock.is_locked:
            return True
        try:
            with lock.acquire(timeout=0):
                return False
        except Timeout:
            return True

    def dead_owners(self, kind: str) -> list[str]:
        return [path.stem for path in (self.root / "locks").glob(f"{kind}-*.lock") if not self.is_alive(path.stem)]

    def forget_owner(self, owner: str) -> None:
        (self.root / "locks" / f"{owner}.lock").unlink(missing_ok=True)
