"""The new and changed objects under a prefix, copied into the inbox.

Copying an object twice does no harm, so the record of what has come may lag behind after a kill.
"""

import hashlib
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...errors import VpdmError
from ...object_stores import opened
from ...storage import read_json, replacing, write_json
from ..files import is_clutter
from .options import Source

# What the stores call the marks of an object's content, the better ones first.
_VERSIONS = ("ETag", "etag", "md5Hash", "LastModified", "mtime", "last_modified")
_CHUNK = 2**20


def fetch_objects(source: Source, folder: Path, inbox: Path) -> int:
    """Returns how many objects came. `folder` is where this source keeps its state."""
    state, saved, fetched = folder / "state.json", time.monotonic(), 0
    known: dict[str, dict[str, str]] = {}
    with suppress(FileNotFoundError, ValueError, KeyError):
        known = read_json(state)["objects"]
    with opened(source.url, "read") as (store, prefix):
        objects = _listing(store, prefix, is_folder=source.url.endswith("/") or store.isdir(prefix))
        if not objects and not known:
            raise VpdmError(f"there is no log under {source.url}. Check its `url`.")
        try:
            for name, about in sorted(objects.items()):
                version = f"{about['size']} {next((about[key] for key in _VERSIONS if about.get(key)), '')}"
                if (last := known.get(name, {"file": name})).get("version") == version:
                    continue
                with replacing(folder / "download") as draft:
                    store.get_file(about["name"], str(draft))
                file = _keep(folder / "download", inbox, name, inbox / last["file"])
                known[name], fetched = {"version": version, "file": file.relative_to(inbox).as_posix()}, fetched + 1
                if time.monotonic() - saved > 1:
                    write_json(state, {"objects": known})
                    saved = time.monotonic()
        finally:
            write_json(state, {"objects": known})
    return fetched


def _listing(store: Any, prefix: str, is_folder: bool) -> dict[str, dict[str, Any]]:
    """By each object's path below the prefix's folder. Hidden names are passed over, and with them `..`."""
    base = prefix.rstrip("/") if is_folder else prefix.rpartition("/")[0]
    found = {}
    for key, about in store.find(base, detail=True).items():
        parts = [part for part in key.removeprefix(base).split("/") if part]
        is_file = about["type"] == "file" and about["size"] and not key.endswith("/")
        if key.startswith(prefix) and is_file and parts and not any(map(is_clutter, parts)):
            found["/".join(parts)] = about | {"name": key}
    return found


def _keep(new: Path, inbox: Path, name: str, last: Path) -> Path:
    """An object that has grown replaces its copy. One that was rewritten goes beside it, so that no answer is lost."""
    if last.exists() and not _begins_with(new, last):
        with new.open("rb") as content:
            last = inbox / hashlib.file_digest(content, "sha256").hexdigest()[:8] / name
    last.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(new, last)
    return last


def _begins_with(path: Path, start: Path) -> bool:
    with path.open("rb") as whole, start.open("rb") as part:
        return all(whole.read(len(chunk)) == chunk for chunk in iter(lambda: part.read(_CHUNK), b""))
