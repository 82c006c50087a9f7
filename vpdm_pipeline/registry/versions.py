"""The versions of the registered model, and which of them is the champion.

A version is created with the gate's decision already on it, and the alias moves afterwards, so a
crash at any point leaves either the old champion or the new one.
"""

import json
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import urlsplit
from urllib.request import url2pathname

import numpy as np

from ..errors import VpdmError
from ..pipeline.digests import content_digest, value_digest
from ..pipeline.home import Home
from ..storage import read_arrays, write_arrays
from .internals import delete_artifacts
from .tracking import Tracking

if TYPE_CHECKING:
    from ..diagnosis.service import Vpdm
    from ..evaluation.gate import Decision, Incumbent

NAME = "vpdm"


class DamagedVersionError(VpdmError):
    """A version's files are missing, or differ from what was registered."""


@dataclass(frozen=True)
class Version:
    number: int
    run_id: str
    source: str
    created: str
    model: str
    decision: str  # promoted, refused or rolled back
    reason: str
    figures: dict[str, float]
    replaced: int | None
    diagnoses: bool
    tags: dict[str, str]

    @property
    def page(self) -> str:
        return f"models/{NAME}/versions/{self.number}"

    @classmethod
    def of(cls, version: Any) -> Self:
        tags = dict(version.tags)
        return cls(
            int(version.version),
            version.run_id,
            version.source,
            datetime.fromtimestamp(version.creation_timestamp / 1000, UTC).isoformat(timespec="seconds"),
            tags.get("model", "unknown"),
            tags.get("decision", "unknown"),
            tags.get("reason", ""),
            {key.removeprefix("gate."): json.loads(value) for key, value in tags.items() if key.startswith("gate.")},
            int(tags["replaced"]) if "replaced" in tags else None,
            tags.get("diagnoses") == "true",
            tags,
        )


class Registry:
    def __init__(self, home: Home) -> None:
        self._home, self._tracking = home, Tracking(home)
        self._client = self._tracking.client

    def _aliases(self) -> dict[str, int]:
        if not self._client.search_registered_models(f"name = '{NAME}'"):
            return {}
        return {alias: int(number) for alias, number in self._client.get_registered_model(NAME).aliases.items()}

    def versions(self) -> list[Version]:
        """Newest first."""
        found = self._client.search_model_versions(f"name = '{NAME}'")
        return sorted(map(Version.of, found), key=lambda version: -version.number)

    def get(self, number: int) -> Version:
        return Version.of(self._client.get_model_version(NAME, str(number)))

    def champion(self) -> Version | None:
        number = self._aliases().get("champion")
        return None if number is None else self.get(number)

    def already_judged(self, fingerprint: str, rules: str) -> Version | None:
        """The version that makes registering this challenger needless, if there is one."""
        champion, versions = self.champion(), self.versions()
        if champion is None or not self._looks_whole(champion):
            return None
        for version in versions:
            if version.tags.get("fingerprint") != fingerprint:
                continue
            standing = version is versions[0] and (version.decision != "refused" or version.tags["rules"] == rules)
            if standing or version.number == champion.number or version.decision == "rolled back":
                return version
        return None

    def register(
        self,
        *,
        predictor: Path,
        diagnoser: Path | None,
        evaluation_fit: Path,
        trained_on: np.ndarray,
        decision: "Decision",
        metrics: Mapping[str, float],
        tags: Mapping[str, str],
        run_tags: Mapping[str, str],
    ) -> Version:
        from ..models.catalog import DIAGNOSER
        from .packaging import package

        versions, champion = self.versions(), self.champion()
        key = value_digest([tags["fingerprint"], versions[0].number if versions else 0])
        opened = self._tracking.keyed_run(f"challenger {tags['model']}", key, run_tags)
        run = opened.info
        tags = {**tags, "decision": "promoted" if decision.promoted else "refused", "reason": decision.reason}
        tags |= {f"gate.{name}": json.dumps(round(value, 6)) for name, value in decision.figures.items()}
        tags |= {"diagnoses": json.dumps(bool(diagnoser) or tags["model"] == DIAGNOSER)}
        with self._scratch("registering") as folder:
            bundle = package(folder / "model", predictor, diagnoser)
            shutil.copytree(evaluation_fit, folder / "gate" / "fit")
            write_arrays(folder / "gate" / "trained_on.safetensors", {"identities": trained_on})
            tags |= {"bundle_digest": content_digest(bundle), "gate_digest": content_digest(folder / "gate")}
            tags |= {"model_digest": content_digest(folder / "model")}
            self._delete_files(run.run_id)  # of an attempt that was cut short
            self._client.log_artifacts(run.run_id, str(folder))
        figures = {**metrics, **{f"gate_{name}": value for name, value in decision.figures.items()}}
        self._tracking.finish(opened, {"model": tags["model"]}, figures)

        if not self._client.search_registered_models(f"name = '{NAME}'"):
            self._client.create_registered_model(
                NAME, description="What each learner knows. Use `models:/vpdm@champion`."
            )
        if decision.promoted:
            tags |= {"promotion": "pending"} | ({"replaced": str(champion.number)} if champion else {})
        description = f"`{tags['model']}`, {tags['decision']}. {decision.reason}"
        created = self._client.create_model_version(
            NAME, f"{run.artifact_uri}/model", run.run_id, tags, description=description
        )
        if not decision.promoted:
            self._stamp(Version.of(created))
        self.finish_promotion()
        return self.get(int(created.version))

    def _stamp(self, version: Version) -> None:
        """Tell the packaged model its number, which is known only once it is registered."""
        self._client.log_dict(version.run_id, {"version": version.number}, "model/artifacts/version.json")

    def finish_promotion(self) -> None:
        for version in self.versions()[:1]:
            if version.tags.get("promotion") == "pending":
                self._stamp(version)
                self._promote(version)
                self._client.delete_model_version_tag(NAME, str(version.number), "promotion")

    def _promote(self, version: Version) -> None:
        self._client.set_registered_model_alias(NAME, "champion", str(version.number))
        if version.replaced in {other.number for other in self.versions()}:
            self._client.set_registered_model_alias(NAME, "previous", str(version.replaced))
        elif "previous" in self._aliases():
            self._client.delete_registered_model_alias(NAME, "previous")

    def roll_back(self) -> tuple[Version, Version]:
        """Make the champion's predecessor the champion. Returns the old champion and the new."""
        with self._home.lock("registry"):
            self.finish_promotion()
            champion = self.champion()
            if champion is None or champion.replaced not in {version.number for version in self.versions()}:
                raise VpdmError("There is no earlier champion to go back to.")
            assert champion.replaced is not None
            restored = self.get(champion.replaced)
            self.load(restored)
            self._client.set_model_version_tag(NAME, str(champion.number), "decision", "rolled back")
            self._client.set_model_version_tag(NAME, str(restored.number), "decision", "promoted")
            self._promote(restored)
        return champion, restored

    def prune(self, keep: int) -> None:
        """Delete all but the newest `keep` versions, sparing the champion, its predecessor and any with an alias."""
        champion = self.champion()
        spared = {*self._aliases().values(), champion and champion.replaced}
        for version in self.versions()[keep:]:
            if version.number not in spared and "fingerprint" in version.tags:
                self._delete_files(version.run_id)
                self._client.delete_model_version(NAME, str(version.number))

    def _delete_files(self, run_id: str) -> None:
        if self._client.list_artifacts(run_id):
            delete_artifacts(self._client.get_run(run_id).info.artifact_uri, self._tracking.uri)

    def load(self, version: Version) -> "Vpdm":
        from ..diagnosis.bundle import load_bundle

        with self._files(version, "model/artifacts/bundle", "bundle_digest") as folder:
            return load_bundle(folder, str(version.number))

    def incumbent(self, version: Version) -> "Incumbent":
        from ..evaluation.gate import Incumbent
        from ..fitting.fitted import Fitted

        if not self._looks_whole(version):
            raise _damaged(version)
        with self._files(version, "gate", "gate_digest") as folder:
            return Incumbent(Fitted.load(folder / "fit"), read_arrays(folder / "trained_on.safetensors")["identities"])

    def _local(self, version: Version) -> Path | None:
        return Path(url2pathname(urlsplit(version.source).path)).parent if version.source.startswith("file:") else None

    def _looks_whole(self, version: Version) -> bool:
        try:
            with self._files(version, "model", "model_digest") as model, self._files(version, "gate", "gate_digest"):
                stamp = model / "artifacts" / "version.json"
                return not stamp.exists() or json.loads(stamp.read_bytes()) == {"version": version.number}
        except (DamagedVersionError, ValueError):
            return False

    @contextmanager
    def _files(self, version: Version, part: str, tag: str) -> Iterator[Path]:
        with ExitStack() as cleanup:
            if root := self._local(version):  # nothing is written, so that the champion loads from a full disk
                folder = root / part
            elif self._client.list_artifacts(version.run_id, part):
                scratch = cleanup.enter_context(tempfile.TemporaryDirectory(dir=self._home.root, prefix=".fetched-"))
                folder = Path(self._client.download_artifacts(version.run_id, part, scratch))
            else:
                raise _damaged(version)
            if not _matches(folder, version.tags.get(tag)):
                raise _damaged(version)
            yield folder

    @contextmanager
    def _scratch(self, name: str) -> Iterator[Path]:
        """A folder of a fixed name, so that the next run clears what a killed one left. The caller holds the lock."""
        folder = self._home.root / "mlflow" / name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def _matches(folder: Path, digest: str | None) -> bool:
    return folder.is_dir() and content_digest(folder) == digest


def _damaged(version: Version) -> DamagedVersionError:
    return DamagedVersionError(
        f"The files of version {version.number} are damaged. `vpdm run` replaces a damaged champion."
    )
