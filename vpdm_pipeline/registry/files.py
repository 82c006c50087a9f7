"""A version's files: where they are, and whether they are as they were registered."""

import json
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import VpdmError
from ..migrations.models import current_bundle, current_gate
from ..pipeline.digests import content_digest, value_digest
from ..pipeline.home import Home
from .addresses import local_folder
from .connection import Connection
from .internals import delete_artifacts
from .version import Version

if TYPE_CHECKING:
    from ..diagnosis.service import Vpdm

DIGESTS = {"bundle_digest": "model/artifacts/bundle", "gate_digest": "gate", "model_digest": "model"}


class DamagedVersionError(VpdmError):
    """A version's files are missing, or differ from what was registered."""


class Files:
    def __init__(self, home: Home, connection: Connection) -> None:
        self._home, self._connection = home, connection
        self._is_whole: dict[int, bool] = {}

    def load(self, version: Version, never_ask: Sequence[str] | None = None) -> "Vpdm":
        """`never_ask` stands in for the version's own."""
        from ..diagnosis.bundle import load_bundle

        with self.bundle(version) as folder:
            return load_bundle(folder, str(version.number), never_ask)

    @contextmanager
    def bundle(self, version: Version) -> Iterator[Path]:
        with self._checked(version, "bundle_digest") as folder, current_bundle(folder, self._home) as current:
            yield current

    @contextmanager
    def gate(self, version: Version) -> Iterator[Path]:
        bundle = partial(self.bundle, version)
        with self._checked(version, "gate_digest") as folder, current_gate(folder, bundle, self._home) as current:
            yield current

    @contextmanager
    def _checked(self, version: Version, tag: str) -> Iterator[Path]:
        """The folder whose digest is in this tag."""
        part, artifacts = DIGESTS[tag], version.source.removesuffix("/model")
        if new := stand_in(self._home, artifacts):
            yield new / part
            return
        with ExitStack() as cleanup:
            if root := local_folder(artifacts):  # nothing is written, so that the champion loads from a full disk
                folder = root / part
            elif self._connection.has_run(version) and self._connection.tracking.client.list_artifacts(
                version.run_id, part
            ):
                scratch = cleanup.enter_context(tempfile.TemporaryDirectory(dir=self._home.root, prefix=".fetched-"))
                folder = Path(self._connection.tracking.client.download_artifacts(version.run_id, part, scratch))
            else:
                raise damaged(version)
            if not folder.is_dir() or content_digest(folder) != version.tags.get(tag):
                raise damaged(version)
            yield folder

    def are_whole(self, version: Version) -> bool:
        """It is found out once, since on a server it takes a download of every file."""
        if version.number not in self._is_whole:
            self._is_whole[version.number] = self._match_digests(version)
        return self._is_whole[version.number]

    def delete(self, run_id: str) -> None:
        tracking = self._connection.tracking
        if tracking.client.list_artifacts(run_id):
            delete_artifacts(tracking.client.get_run(run_id).info.artifact_uri, tracking.uri)

    def _match_digests(self, version: Version) -> bool:
        try:
            with self._checked(version, "model_digest") as model, self._checked(version, "gate_digest"):
                stamp = model / "artifacts" / "version.json"
                return not stamp.exists() or json.loads(stamp.read_bytes()) == {"version": version.number}
        except (DamagedVersionError, ValueError):
            return False


def stand_in(home: Home, artifacts: str) -> Path | None:
    """The new files of a version that is being changed; see erasing.py."""
    folder = staging_folder(home, artifacts)
    return folder / "whole" if (folder / "plan.json").exists() else None


def staging_folder(home: Home, artifacts: str) -> Path:
    """Named after the run's folder, which a move of the home leaves as it is."""
    return home.root / "mlflow" / "erasing" / value_digest(artifacts.split("/")[-2:])


def damaged(version: Version) -> DamagedVersionError:
    return DamagedVersionError(
        f"The files of version {version.number} are damaged. `vpdm run` replaces a damaged champion."
    )
