"""Every log that a home holds, without the forgotten: those of today, and an old export that comes later."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import unquote

from ..errors import VpdmError
from ..logs.files import companions, log_files, partition_folders
from ..logs.sources.receipts import Receipt
from ..messages import counted, progress
from ..pipeline.digests import cached_digest, value_digest
from ..pipeline.home import Home
from ..pipeline.inbox import Inbox, log_digest
from ..pipeline.ledger import Ledger
from ..pipeline.scores import Scores
from ..settings import Settings
from ..storage import read_json, replacing, write_json
from .forgotten import Forgotten
from .rest import UnreadableError
from .rewriting import Rewrite, rewrite
from .rows import Search
from .sources import drop_from_sources

ORIGINALS = "originals"


@dataclass
class Survey:
    searched: Sequence[Path]
    rewrites: list[Rewrite] = field(default_factory=list)
    others: set[str] = field(default_factory=set)  # the learners who stay
    ambiguous: dict[Path, set[str]] = field(default_factory=dict)  # ids that may not be their row's learner
    unread: list[Path] = field(default_factory=list)
    clean: list[str] = field(default_factory=list)  # the marks of the logs that need no change


class Logs:
    def __init__(self, home: Home, settings: Settings, forgotten: Forgotten) -> None:
        self._home, self._forgotten, self._inbox = home, forgotten, Inbox(home, settings)
        self._rules = self._inbox.rules()
        self._test_logs = [(home.root / Path(name).expanduser()).resolve() for name in settings.test_logs]

    def files(self) -> list[Path]:
        root = self._home.root
        places = [self._home.logs, self._home.removed, root / ORIGINALS, *self._home.sources.glob("*/pending")]
        places += [path for path in self._test_logs if path.is_relative_to(root)]
        return [*dict.fromkeys(path for place in places if place.exists() for path in log_files(place))]

    def outside(self) -> list[Path]:
        """What is read as a log of the home, and is not the home's to change."""
        linked = [path.resolve() for path in self.files() if path.is_symlink()]
        return [path for path in (*self._test_logs, *linked) if not path.is_relative_to(self._home.root)]

    def survey(self, paths: Sequence[Path], scratch: Path) -> Survey:
        """It writes drafts into `scratch`, and changes nothing."""
        survey = Survey(paths)
        for number, path in enumerate(paths):
            search, mark, root = Search(self._forgotten), self.mark(path), self._home.root
            root = root if path.is_relative_to(root) else path.parents[len(partition_folders(path))]
            receipt = Receipt.of(path, self._home.sources)
            try:
                done = rewrite(path, root, scratch / str(number), self._rules, search, receipt)
            except UnreadableError:
                survey.unread.append(path)
                continue
            if done:
                survey.rewrites.append(done)
            else:
                survey.clean.append(mark)
            survey.others |= search.others
            survey.ambiguous[path] = search.ambiguous
        return survey

    def mark(self, path: Path) -> str:
        """Of a log, the way that it is read, and who is forgotten."""
        reading = self._inbox.reading(path, log_digest(path, cached_digest))
        return value_digest([reading, path.name, self._forgotten.digest])

    def replace(self, done: Rewrite) -> None:
        """Whatever speaks of the log follows it first. After a kill, the same draft is made again before any run."""
        home, path = self._home, done.path
        if log_digest(path) != done.content:
            raise VpdmError(f"{path} changed meanwhile. Run this again once it has been written whole.")
        self.carry_verdict(done)
        if home.demo_marker.exists() and read_json(home.demo_marker)["content"] == done.content:
            write_json(home.demo_marker, {"content": done.new_content})
        drop_from_sources(home, done)
        if done.original:
            folder = home.root / ORIGINALS / done.content[:8] / Path(*partition_folders(done.original))
            _put(done.original, folder / done.original.name, like=path)
        old, target = [*companions(path), path], path if path in self._test_logs else home.root / done.name
        new = _put(done.draft, target, like=path) if done.draft else []
        for file in old:
            if file not in new:
                file.unlink()
        for folder in (home.root / folder for folder in path.relative_to(home.root).parents[:-2]):
            if not any(folder.iterdir()) or (_is_named_after(folder, done.learners) and not log_files(folder)):
                shutil.rmtree(folder)

    def carry_verdict(self, done: Rewrite) -> None:
        old = self._inbox.reading(done.path, done.content)
        new = done.draft and self._inbox.reading(done.draft, done.new_content)
        with Ledger(self._home).editing() as verdicts:
            if new:
                Scores(self._home).follow(done.content, done.new_content)
            entries = [*verdicts.items()]
            if old in verdicts and new and new not in verdicts:  # in its place, since they are in order of age
                verdict = replace(verdicts[old], profile=verdicts[old].profile | (done.profile or {}))
                entries[[*verdicts].index(old)] = new, verdict
            verdicts.clear()
            verdicts.update((reading, verdict) for reading, verdict in entries if reading != old or old == new)


def _is_named_after(folder: Path, learners: set[str]) -> bool:
    return "=" in folder.name and unquote(folder.name.partition("=")[2]) in learners


def _put(draft: Path, target: Path, like: Path) -> list[Path]:
    """With its key, which goes first."""
    pairs = [*((key, target.with_name(key.name)) for key in companions(draft)), (draft, target)]
    for source, place in pairs:
        with replacing(place) as copy:
            shutil.copyfile(source, copy)
            shutil.copymode(like, copy)
    return [place for _, place in pairs]


@contextmanager
def drafts(home: Home) -> Iterator[Path]:
    """A folder that is empty before and after. Nothing comes into the inbox meanwhile."""
    with home.lock("inbox"), home.lock("erasure"):
        shutil.rmtree(folder := home.store / "erasure" / "draft", ignore_errors=True)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def record_clean(home: Home, marks: list[str]) -> None:
    """So that a run searches only the logs that are new."""
    write_json(home.store / "erasure" / "clean.json", {"logs": marks})


def keep_out(home: Home, settings: Settings) -> None:
    """Take the forgotten out of the logs that have come since the last search."""
    if not (forgotten := Forgotten.read(home)):
        return
    logs, clean = Logs(home, settings, forgotten), set[str]()
    with drafts(home) as scratch:
        with suppress(FileNotFoundError, ValueError, KeyError):
            clean = set(read_json(home.store / "erasure" / "clean.json")["logs"])
        marks = {path: logs.mark(path) for path in logs.files()}
        survey = logs.survey([path for path, mark in marks.items() if mark not in clean], scratch)
        for done in survey.rewrites:
            logs.replace(done)
        record_clean(home, [*clean.intersection(marks.values()), *survey.clean])
    _tell(survey)


@contextmanager
def without_forgotten(home: Home, settings: Settings, paths: Sequence[Path]) -> Iterator[dict[Path, Path]]:
    """For each of these logs, which stay as they are, the file to read. One that is all theirs has none."""
    with drafts(home) as scratch:
        forgotten, places = Forgotten.read(home), {path: path.absolute() for path in paths}
        survey = (logs := Logs(home, settings, forgotten)).survey([*places.values()] if forgotten else [], scratch)
        for done in survey.rewrites:  # it may have been judged, and then deleted, before they were forgotten
            logs.carry_verdict(done)
        _tell(survey)
        rests = {done.path: done.draft for done in survey.rewrites if done.answers is not None}
        yield {path: file for path, place in places.items() if (file := rests.get(place, path))}


def _tell(survey: Survey) -> None:
    if rows := sum(done.rows for done in survey.rewrites):
        progress.info("Left out %s of forgotten learners", counted(rows, "row"))
