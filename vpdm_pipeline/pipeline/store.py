"""Results kept under the fingerprint of what made them: the one mechanism by which work is skipped.

store/<asset>/<fingerprint>/content/   the result, with its facts.json
store/<asset>/<fingerprint>/seal.json  the content's digest and its lineage, written last
store/<asset>/latest.json              what the asset last gave
store/runs/<run>/<asset>.json          what it gave in one run

The fingerprint of a result that went on from a parent is BASIS-PARENT: what it would be without one, and the parent's
digest.
"""

import json
import shutil
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Generic, Literal, TypedDict, TypeVar

from ..errors import VpdmError
from ..storage import read_json, write_json
from .digests import content_digest, value_digest
from .disk import translate_disk_full
from .home import Home

Facts = dict[str, Any]
F = TypeVar("F", bound=Mapping[str, Any])
MadeWith = dict[str, dict[str, Any]]  # step, setting, value

RUNS_KEPT = 20
ERASED = "erased"  # begins the name of a result that learners were taken out of, which serves only as a parent
_DAMAGE = (ValueError, KeyError, TypeError)


class Lineage(TypedDict):
    cold_on: str  # when the last result without a parent was made, of this one and its forebears
    warm_nights: int  # how many have followed that one


@dataclass(frozen=True)
class Stored(Generic[F]):
    """What a step hands on. A failed or skipped one has no content, and so is never reused.

    The facts of a failed one are `error`, `user_error` and, where an input was at fault, `needs`.
    """

    asset: str
    state: Literal["built", "reused", "skipped", "failed"]
    facts: F
    fingerprint: str = ""
    digest: str = ""
    folder: Path = Path()
    made_with: MadeWith = field(default_factory=dict)
    overrides: dict[str, Any] = field(default_factory=dict)  # from the Launchpad
    lineage: Lineage | None = None  # of a step that can go on from a parent

    @property
    def basis(self) -> str:
        return self.fingerprint.partition("-")[0]

    @property
    def usable(self) -> bool:
        return self.state in ("built", "reused")

    @property
    def error(self) -> str | None:
        return str(self.facts["error"]) if self.state == "failed" else None

    @property
    def identity(self) -> str | None:
        """What it adds to the fingerprint of a step that reads it."""
        return self.digest or self.error


class Store:
    def __init__(self, home: Home) -> None:
        self._home = home

    def obtain(
        self,
        asset: str,
        fingerprint: str,
        build: Callable[[Path], Mapping[str, Any]],
        *,
        rebuild: bool = False,
        lineage: Callable[[Facts], Lineage] | None = None,
    ) -> Stored[Any]:
        """The stored result of this fingerprint if it is whole, else what `build` writes into the folder it is given.

        With `rebuild`, it is built in any case, and counts as reused if it comes out the same.
        """
        entry = self._home.store / asset / fingerprint
        draft = entry.with_name("draft")
        with self._home.lock(asset):
            digest = sealed = _sealed_digest(entry)
            if rebuild or not sealed:
                shutil.rmtree(draft, ignore_errors=True)
                try:
                    with translate_disk_full(self._home):
                        (draft / "content").mkdir(parents=True)
                        write_json(draft / "content" / "facts.json", facts := dict(build(draft / "content")))
                    if (digest := content_digest(draft / "content")) != sealed:
                        write_json(draft / "seal.json", {"digest": digest, "lineage": lineage and lineage(facts)})
                        shutil.rmtree(entry, ignore_errors=True)
                        draft.rename(entry)
                finally:
                    shutil.rmtree(draft, ignore_errors=True)
            entry.touch()
            return _opened(entry, "built" if digest != sealed else "reused")

    def results(self, asset: str, basis: str = "") -> Iterator[Stored[Any]]:
        """Those whose fingerprints begin so, the last used first. They may be damaged."""
        for entry in sorted((self._home.store / asset).glob(f"{basis}*/"), key=_touched, reverse=True):
            with suppress(OSError, *_DAMAGE):
                if entry.name != "draft":
                    yield _opened(entry, "reused")

    def reuse(self, stored: Stored[Any]) -> bool:
        """If it is whole."""
        with self._home.lock(stored.asset):
            if is_whole := self.is_whole(stored):
                stored.folder.parent.touch()
            return is_whole

    def is_whole(self, stored: Stored[Any]) -> bool:
        return _sealed_digest(stored.folder.parent) == stored.digest

    def holds(self, asset: str, fingerprint: str, digest: str) -> bool:
        return _sealed_digest(self._home.store / asset / fingerprint) == digest

    def content(self, asset: str, fingerprint: str) -> Path:
        return self._home.store / asset / fingerprint / "content"

    def record(self, stored: Stored[Any], run_id: str) -> None:
        pointer = {name: value for name, value in asdict(stored).items() if name != "folder"}
        pointer["check"] = value_digest(json.loads(json.dumps(pointer)))
        write_json(self._home.store / "runs" / run_id / f"{stored.asset}.json", pointer)
        if stored.usable or not stored.overrides:  # a failed experiment leaves the asset as it was
            write_json(self._home.store / stored.asset / "latest.json", pointer)

    def mark_outdated(self, asset: str) -> None:
        """For an asset whose last result something outside its fingerprint has made untrue."""
        (self._home.store / asset / "latest.json").unlink(missing_ok=True)

    def in_run(self, run_id: str) -> dict[str, Stored[Any]]:
        return {
            path.stem: self._follow(path) for path in sorted((self._home.store / "runs" / run_id).glob("[!.]*.json"))
        }

    def of_run(self, asset: str, run_id: str) -> Stored[Any] | None:
        return self._follow_if_whole(self._home.store / "runs" / run_id / f"{asset}.json")

    def latest(self, asset: str) -> Stored[Any] | None:
        """What an asset gave the last time that it ran."""
        return self._follow_if_whole(self._home.store / asset / "latest.json")

    def require(self, asset: str) -> Stored[Any]:
        """An asset's last result, checked, for a command that reads it."""
        stored = self.latest(asset)
        if stored is None:
            raise VpdmError(
                f"{self._home.root} has no `{asset}` yet. Run `vpdm run LOG` first, or name a home with --home."
            )
        if stored.state == "skipped":
            raise VpdmError(f"The last run left out `{asset}`. Add it to `models` in vpdm.toml, then `vpdm run`.")
        if stored.state == "failed":
            raise VpdmError(f"`{asset}` failed in the last run: {stored.error}")
        if not self.is_whole(stored):
            raise VpdmError(f"The stored `{asset}` is damaged. `vpdm run` rebuilds it.")
        return stored

    def _follow_if_whole(self, path: Path) -> Stored[Any] | None:
        try:
            return self._follow(path)
        except (FileNotFoundError, *_DAMAGE):
            return None

    def _follow(self, path: Path) -> Stored[Any]:
        pointer = read_json(path)
        if pointer.pop("check") != value_digest(pointer):
            raise ValueError(f"{path} is damaged")
        return Stored(**pointer, folder=self.content(pointer["asset"], pointer["fingerprint"]))

    def prune(self, in_use: Collection[str], since: float) -> int:
        """Delete results but those `in_use`, those touched `since`, and each asset's last before them.

        Returns how many went. `since` spares what another run is working with.
        """
        doomed = []
        for asset in self._home.store.iterdir():
            entries = sorted((path for path in asset.glob("*/") if path.name != "draft"), key=_touched, reverse=True)
            if asset.name == "runs":
                doomed += entries[RUNS_KEPT:]
            else:
                idle = [entry for entry in entries if entry.name not in in_use and _touched(entry) < since]
                doomed += (
                    idle[1:] if idle and _may_stay(idle[0], [each for each in entries if each.name in in_use]) else idle
                )
        for entry in doomed:
            shutil.rmtree(entry, ignore_errors=True)
        return len(doomed)

    def started(self, run_id: str) -> float:
        return min(map(_touched, (self._home.store / "runs" / run_id).glob("*.json")), default=time.time())


def _opened(entry: Path, state: Literal["built", "reused"]) -> Stored[Any]:
    seal, facts = read_json(entry / "seal.json"), read_json(entry / "content" / "facts.json")
    return Stored(
        entry.parent.name, state, facts, entry.name, seal["digest"], entry / "content", lineage=seal.get("lineage")
    )


def _may_stay(entry: Path, in_use: list[Path]) -> bool:
    """One that has a parent may bear the trace of a forgotten learner, and so does not outlast the next cold one."""
    return not entry.name.startswith(ERASED) and ("-" not in entry.name or any("-" in each.name for each in in_use))


def _touched(path: Path) -> float:
    return path.stat().st_mtime


def _sealed_digest(entry: Path) -> str | None:
    try:
        digest = content_digest(entry / "content")
        return digest if digest == read_json(entry / "seal.json")["digest"] else None
    except (OSError, *_DAMAGE):
        return None
