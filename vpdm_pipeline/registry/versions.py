"""The versions of the registered model, and which of them is the champion.

A version is created with the gate's decision already on it, and the alias moves afterwards, so a
crash at any point leaves either the old champion or the new one.
"""

import json
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ..errors import VpdmError
from ..logs.writing import link_folder
from ..messages import listed, progress
from ..pipeline.digests import content_digest, value_digest
from ..pipeline.home import Home
from .connection import Connection
from .files import DIGESTS, DamagedVersionError, Files, damaged
from .retention import MAY_EXPIRE, expired
from .version import Version

if TYPE_CHECKING:
    from mlflow import MlflowClient

    from ..diagnosis.bundle import Bundle
    from ..diagnosis.service import Vpdm
    from ..promotion.evidence import Evidence
    from ..promotion.gate import Decision
    from ..promotion.trial import Incumbent

BY_HAND = "promoted_by_hand"  # the tag has the time


class Registry:
    """The home's registered model. One that belongs to another home is refused.

    A run will `claim` a model in a shared registry; see ownership.py.
    """

    def __init__(self, home: Home, *, claim: bool = False) -> None:
        self._home, self._connection = home, Connection(home)
        self._name, self._files = self._connection.name, Files(home, self._connection)
        if self._connection.is_shared:
            if claim:
                self._connection.ownership.claim()
            self._connection.ownership.check(to_change=claim)

    @property
    def _client(self) -> "MlflowClient":
        return self._connection.tracking.client

    def versions(self) -> list[Version]:
        """Newest first."""
        return self._connection.versions()

    def get(self, number: int) -> Version:
        return self._connection.get(number)

    def find(self, number: int | str) -> Version:
        """One that a user names. A reply has its number as text."""
        versions = {str(version.number): version for version in self.versions()}
        if str(number) not in versions:
            there = f"The versions are {listed([*versions])}." if versions else "Run `vpdm run LOG` first."
            raise VpdmError(f"There is no version {number}. {there}")
        return versions[str(number)]

    def champion(self) -> Version | None:
        number = self._connection.aliases().get("champion")
        return None if number is None else self.get(number)

    def already_judged(self, fingerprint: str, rules: str) -> Version | None:
        """The version that makes registering this challenger needless, if there is one."""
        champion, versions = self.champion(), self.versions()
        if champion and not self._files.are_whole(champion):
            return None
        for version in versions:
            if version.tags.get("fingerprint") != fingerprint or not self._connection.has_run(version):
                continue
            standing = version == versions[0] and (version.decision != "refused" or version.tags["rules"] == rules)
            if champion is None:
                return version if standing and version.decision == "refused" else None
            if standing or version.number == champion.number or version.decision == "rolled back":
                return version
        return None

    def register(
        self,
        *,
        bundle: "Bundle",
        evaluation_fit: Path,
        evidence: "Evidence",
        decision: "Decision",
        metrics: Mapping[str, float],
        tags: Mapping[str, str],
        run_tags: Mapping[str, str],
    ) -> Version:
        from ..models.catalog import DIAGNOSER
        from .packaging import package

        versions, champion = self.versions(), self.champion()
        key = value_digest([tags["fingerprint"], versions[0].number if versions else 0])
        opened = self._connection.tracking.keyed_run(f"challenger {tags['model']}", key, run_tags)
        run = opened.info
        tags = {**tags, "decision": "promoted" if decision.promoted else "refused", "reason": decision.reason}
        tags |= {f"gate.{name}": json.dumps(round(value, 6)) for name, value in decision.figures.items()}
        tags |= {"diagnoses": json.dumps(bool(bundle.diagnoser) or tags["model"] == DIAGNOSER), MAY_EXPIRE: "true"}
        with self._scratch("registering") as folder:
            package(folder / "model", bundle)
            link_folder(evaluation_fit, folder / "gate" / "fit")
            evidence.save(folder / "gate")
            tags |= {tag: content_digest(folder / part) for tag, part in DIGESTS.items()}
            with _if_allowed("The files of an attempt that was cut short are overwritten, not deleted"):
                self._files.delete(run.run_id)
            self._client.log_artifacts(run.run_id, str(folder))
        figures = {**metrics, **{f"gate_{name}": value for name, value in decision.figures.items()}}
        self._connection.tracking.finish(opened, {"model": tags["model"]}, figures)

        self._connection.ownership.claim()
        if decision.promoted:
            tags |= {"promotion": "pending"} | ({"replaced": str(champion.number)} if champion else {})
        description = f"`{tags['model']}`, {tags['decision']}. {decision.reason}"
        created = self._client.create_model_version(
            self._name, f"{run.artifact_uri}/model", run.run_id, tags, description=description
        )
        self._stamp(version := Version.of(created))
        if decision.promoted:
            self.make_champion(version)
            self._tag(version, "promotion", "done")
        return self.get(version.number)

    def _stamp(self, version: Version) -> None:
        """Tell the packaged model its number, which is known only once it is registered."""
        self._client.log_dict(version.run_id, {"version": version.number}, "model/artifacts/version.json")

    def catch_up(self) -> None:
        """With a promotion that was cut short, and with a rollback that was made in MLflow."""
        if self._connection.is_shared:
            self._connection.ownership.check(to_change=True)
        if (latest := next((each for each in self.versions() if each.decision == "promoted"), None)) is None:
            return
        aliases, is_pending = self._connection.aliases(), latest.tags.get("promotion") == "pending"
        champion = aliases.get("champion")
        if is_pending and self._connection.has_run(latest):
            self._stamp(latest)
        # `previous` is set after `champion`, and so shows that the latter has been moved and moved back.
        is_waiting = champion is None or latest.replaced == champion != aliases.get("previous")
        if is_pending and (is_waiting or champion == latest.number):
            self.make_champion(latest)
        elif champion is not None and champion < latest.number:
            self._tag(latest, "decision", "rolled back")
            self.make_champion(self.get(champion))
        if is_pending:
            self._tag(latest, "promotion", "done")

    def make_champion(self, version: Version) -> None:
        self._client.set_registered_model_alias(self._name, "champion", str(version.number))
        if version.replaced in {other.number for other in self.versions()}:
            self._client.set_registered_model_alias(self._name, "previous", str(version.replaced))
        elif "previous" in self._connection.aliases():
            with _if_allowed("The alias `previous` was not deleted"):
                self._client.delete_registered_model_alias(self._name, "previous")

    def _tag(self, version: Version, key: str, value: str) -> None:
        self._client.set_model_version_tag(self._name, str(version.number), key, value)

    def last_whole(self) -> Version | None:
        """The champion or, where its files are damaged, the last one before it whose files are not."""
        versions, version = {each.number: each for each in self.versions()}, self.champion()
        while version and not self._files.are_whole(version):
            versions.pop(version.number, None)
            version = versions.get(version.replaced or 0)
        return version

    def roll_back(self) -> tuple[Version, Version]:
        """Make the champion's predecessor the champion. Returns the old champion and the new."""
        with self._home.lock("registry"):
            self.catch_up()
            champion = self.champion()
            if champion is None or champion.replaced not in {version.number for version in self.versions()}:
                promote = self._home.command("promote", "VERSION")
                raise VpdmError(f"There is no earlier champion to go back to. `{promote}` takes any version.")
            assert champion.replaced is not None
            restored = self.get(champion.replaced)
            self.load(restored)  # which refuses a damaged one
            self._tag(champion, "decision", "rolled back")
            self._tag(restored, "decision", "promoted")
            self.make_champion(restored)
        return champion, restored

    def promote(self, number: int) -> tuple[Version | None, Version]:
        """Overrule the gate, and record that. Returns the old champion and the new."""
        with self._home.lock("registry"):
            self.catch_up()
            champion, version = self.champion(), self.find(number)
            if champion and champion.number == number:
                return champion, champion
            self.load(version)
            now, before = (
                datetime.now(UTC).isoformat(timespec="seconds"),
                version.tags.get("gate_reason", version.reason),
            )
            reason = f"It was promoted by hand on {now[:10]}. The gate had said: {before}"
            tags = {"decision": "promoted", "reason": reason, "gate_reason": before, BY_HAND: now}
            for key, value in (tags | ({"replaced": str(champion.number)} if champion else {})).items():
                self._tag(version, key, value)
            self._client.update_model_version(self._name, str(number), f"`{version.model}`, promoted. {reason}")
            self.make_champion(self.get(number))
        return champion, self.get(number)

    def prune(self, keep: int | Literal["all"] | None) -> None:
        """A version's run stays, with its metrics and the gate's decision."""
        doomed = expired(self.versions(), self._connection.aliases().values(), self.champion(), keep)
        with _if_allowed('Old versions were not deleted, as they are unless keep_versions = "all"'):
            for version in doomed:
                if self._connection.has_run(version):
                    self._files.delete(version.run_id)
                    for key, value in {"version": version.number, "decision": version.decision}.items():
                        self._client.set_tag(version.run_id, key, value)
                self._client.delete_model_version(self._name, str(version.number))

    def load(self, version: Version, never_ask: Sequence[str] | None = None) -> "Vpdm":
        return self._files.load(version, never_ask)

    def rolled_back(self, settings: str, logs: Collection[str]) -> int | None:
        """The last such version with this tag `settings`, if its logs had these contents. Erasure keeps those true."""
        from ..promotion.evidence import Evidence

        alike = (each for each in self.versions() if each.tags.get("settings") == settings)
        if version := next((each for each in alike if each.decision == "rolled back"), None):
            with suppress(DamagedVersionError), self._files.gate(version) as folder:
                if Evidence.load(folder).origin.files.keys() == set(logs):
                    return version.number
        return None

    def incumbent(self, version: Version) -> "Incumbent":
        from ..fitting.fitted import Fitted
        from ..promotion.evidence import Evidence
        from ..promotion.trial import DIAGNOSER, PREDICTOR, Incumbent

        if not self._files.are_whole(version):
            raise damaged(version)
        served = self.load(version)
        finals = {PREDICTOR: served.predictor} | ({DIAGNOSER: served.diagnoser} if served.diagnoser else {})
        with self._files.gate(version) as folder:
            return Incumbent(Fitted.load(folder / "fit"), finals, Evidence.load(folder))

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


@contextmanager
def _if_allowed(otherwise: str) -> Iterator[None]:
    """For tidying up. MLflow's EDIT permission, which is enough for all else, allows no deletion."""
    try:
        yield
    except Exception as error:
        if getattr(error, "error_code", None) != "PERMISSION_DENIED":
            raise
        progress.warning("warning: %s: that takes MLflow's MANAGE permission.", otherwise)
