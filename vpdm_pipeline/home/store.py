"""Results kept under the fingerprint of what made them: the one mechanism by which work is skipped.

store/<asset>/<fingerprint>/content/   the result, with its facts.json
store/<asset>/<fingerprint>/seal.json  the content's digest, written last
store/<asset>/latest.json              what the asset last gave
store/runs/<run>/<asset>.json          what it gave in one run
"""

import json
import shutil
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from ..errors import VpdmError
from ..storage import read_json, write_json
from .digests import code_version, content_digest, value_digest
from .disk import minding_space
from .layout import Home

Facts = dict[str, Any]
Build = Callable[[Path], Facts]

RUNS_KEPT = 20
_DAMAGE = (ValueError, KeyError, TypeError, VpdmError)  # the last from a garbled format version


@dataclass(frozen=True)
class Stored:
    """What an asset hands on. A failed or skipped one has no content, and so is never reused."""

    asset: str
    state: Literal["built", "reused", "skipped", "failed"]
    fingerprint: str = ""
    digest: str = ""
    folder: Path = Path()
    facts: Facts = field(default_factory=dict)

    @property
    def usable(self) -> bool:
        return self.state in ("built", "reused")


class Store:
    def __init__(self, home: Home) -> None:
        self._home = home

    def obtain(self, asset: str, recipe: Mapping[str, Any], build: Build) -> Stored:
        """The stored result of this recipe if it is whole, else what `build` writes into the folder it is given."""
        fingerprint = value_digest([asset, code_version(), recipe])
        entry = self._home.store / asset / fingerprint
        with self._home.lock(asset):
            if digest := _sealed_digest(entry):
                entry.touch()
                return self._describe(asset, "reused", fingerprint, digest)
            draft = entry.with_name("draft")
            for leftover in (entry, draft):
                shutil.rmtree(leftover, ignore_errors=True)
            (draft / "content").mkdir(parents=True)
            try:
                with minding_space(self._home):
                    write_json(draft / "content" / "facts.json", build(draft / "content"))
                digest = content_digest(draft / "content")
                write_json(draft / "seal.json", {"digest": digest})
                draft.rename(entry)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
            return self._describe(asset, "built", fingerprint, digest)

    def content(self, asset: str, fingerprint: str) -> Path:
        return self._home.store / asset / fingerprint / "content"

    def _describe(self, asset: str, state: Literal["built", "reused"], fingerprint: str, digest: str) -> Stored:
        folder = self.content(asset, fingerprint)
        return Stored(asset, state, fingerprint, digest, folder, read_json(folder / "facts.json"))

    def record(self, stored: Stored, run_id: str) -> None:
        pointer = {name: value for name, value in asdict(stored).items() if name != "folder"}
        pointer["check"] = value_digest(json.loads(json.dumps(pointer)))
        write_json(self._home.store / "runs" / run_id / f"{stored.asset}.json", pointer)
        write_json(self._home.store / stored.asset / "latest.json", pointer)

    def in_run(self, run_id: str) -> dict[str, Stored]:
        return {
            path.stem: self._follow(path) for path in sorted((self._home.store / "runs" / run_id).glob("[!.]*.json"))
        }

    def latest(self, asset: str, run_id: str = "") -> Stored | None:
        """What an asset gave in this run, or else the last time that it ran."""
        for path in (self._home.store / "runs" / run_id / f"{asset}.json", self._home.store / asset / "latest.json"):
            try:
                return self._follow(path)
            except (FileNotFoundError, *_DAMAGE):
                continue
        return None

    def require(self, asset: str) -> Stored:
        """An asset's last result, checked, for a command that reads it."""
        stored = self.latest(asset)
        if stored is None:
            raise VpdmError(
                f"{self._home.root} has no `{asset}` yet. Run `vpdm run LOG` first, or name a home with --home."
            )
        if stored.state == "skipped":
            raise VpdmError(f"The last run left out `{asset}`. Add it to `models` in vpdm.toml, then `vpdm run`.")
        if stored.state == "failed":
            raise VpdmError(f"`{asset}` failed in the last run: {stored.facts['error']}")
        if _sealed_digest(stored.folder.parent) is None:
            raise VpdmError(f"The stored `{asset}` is damaged. `vpdm run` rebuilds it.")
        return stored

    def _follow(self, path: Path) -> Stored:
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
                doomed += [entry for entry in entries if entry.name not in in_use and _touched(entry) < since][1:]
        for entry in doomed:
            shutil.rmtree(entry, ignore_errors=True)
        return len(doomed)

    def started(self, run_id: str) -> float:
        return min(map(_touched, (self._home.store / "runs" / run_id).glob("*.json")), default=time.time())


def _touched(path: Path) -> float:
    return path.stat().st_mtime


def _sealed_digest(entry: Path) -> str | None:
    try:
        digest = content_digest(entry / "content")
        return digest if digest == read_json(entry / "seal.json")["digest"] else None
    except (OSError, *_DAMAGE):
        return None
