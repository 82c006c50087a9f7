"""Changing the files of versions in place, so that their numbers, aliases and decisions stay.

A version's new files are gathered whole in the home first. They stand in for it until MLflow has them and its tags
have their digests, so a kill at any point leaves a version that loads, and the next call goes on from there.
"""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from mlflow.entities import ViewType

from ..migrations.models import learners_in
from ..pipeline.digests import content_digest
from ..pipeline.disk import DRAFTS
from ..pipeline.home import Home
from ..redaction import redacting
from ..storage import read_json, replacing, write_json
from .addresses import embedded_database, local_folder
from .files import DIGESTS, staging_folder, stand_in
from .internals import artifact_repository, delete_artifacts, renew_tags
from .ownership import Ownership
from .tracking import Tracking

FITS = ("model/artifacts/bundle/predictor", "model/artifacts/bundle/diagnoser", "gate/fit")
PROSE_TAGS = ("reason", "gate_reason", "new_logs")

# Takes a version's files, a folder for those that change, and whether the files are as they were registered.
Change = Callable[[Path, Path, bool], None]


class Versions:
    """All that the home has registered, with the files of attempts and of versions that were deleted in MLflow."""

    def __init__(self, home: Home) -> None:
        self._home, self._tracking = home, Tracking(home)
        self._client, is_own = self._tracking.client, self._tracking.embedded
        Ownership(home, self._tracking).check(to_change=True)
        self._versions = _pages(self._client.search_model_versions, "" if is_own else f"name = '{self._tracking.name}'")
        experiments = self._client.search_experiments(ViewType.ALL) if is_own else []
        ids = [experiment.experiment_id for experiment in experiments] or [self._tracking.experiment_id]
        runs = _pages(self._client.search_runs, ids, "attributes.run_name LIKE 'challenger %'", ViewType.ALL)
        self._places: dict[str, list[Any]] = {run.info.artifact_uri: [] for run in runs}
        for version in self._versions:
            if "fingerprint" in version.tags:
                self._places.setdefault(version.source.removesuffix("/model"), []).append(version)
        # Those of the embedded registry are still in a home that has since moved to a server.
        for gate in sorted((home.root / "mlflow" / "artifacts").glob("*/artifacts/gate")):
            self._places.setdefault(gate.parent.as_uri(), [])
        self.foreign = sorted(
            int(v.version) for v in self._versions if v.source.removesuffix("/model") not in self._places
        )

    @redacting()
    def learners(self) -> set[str]:
        found = set[str]()
        for artifacts in self._places:
            with self._files(artifacts) as folder:
                found |= _learners(folder)
        return found

    @redacting()
    def erase(self, learners: set[str], *changes: Change) -> dict[int, str]:
        """Says of each version that it touched whether it was `changed`, or `deleted` for knowing nobody else."""
        done: dict[int, str] = {}
        with self._home.lock("registry"):
            for artifacts, versions in self._places.items():
                outcome = self._commit(artifacts) if stand_in(self._home, artifacts) else None
                for change in changes:
                    with self._files(artifacts) as folder:
                        if (known := _learners(folder)) and known <= learners:
                            outcome = self._delete(artifacts)
                            break
                        if self._stage(artifacts, folder, change):
                            outcome = self._commit(artifacts)
                done |= {int(version.version): outcome for version in versions if outcome}
            for scratch in ("erasing", "registering"):
                shutil.rmtree(self._home.root / "mlflow" / scratch, ignore_errors=True)
        return dict(sorted(done.items()))

    def change_text(self, change: Callable[[str], str]) -> None:
        """Of the tags and descriptions that can name a log."""
        for version in self._versions:
            for key in PROSE_TAGS:
                if key in version.tags and (text := change(version.tags[key])) != version.tags[key]:
                    self._client.set_model_version_tag(version.name, version.version, key, text)
            if version.description and (text := change(version.description)) != version.description:
                self._client.update_model_version(version.name, version.version, text)

    def _delete(self, artifacts: str) -> str:
        for version in self._places[artifacts]:
            self._client.delete_model_version(version.name, version.version)
            self._versions.remove(version)
        delete_artifacts(artifacts, self._tracking.uri)
        return "deleted"

    def _stage(self, artifacts: str, folder: Path, change: Change) -> bool:
        staging, versions = staging_folder(self._home, artifacts), self._places[artifacts]
        shutil.rmtree(staging, ignore_errors=True)
        digests = {tag: content_digest(folder / part) for tag, part in DIGESTS.items() if (folder / part).is_dir()}
        is_whole = len(digests) == len(DIGESTS) and any(digests.items() <= each.tags.items() for each in versions)
        change(folder, new := staging / "new", is_whole)
        if not (files := [file.relative_to(new).as_posix() for file in new.rglob("*") if file.is_file()]):
            return False
        shutil.copytree(folder, staging / "whole", copy_function=_link)
        for file in files:
            (staging / "whole" / file).parent.mkdir(parents=True, exist_ok=True)
            (new / file).replace(staging / "whole" / file)
        renewed = {old: content_digest(staging / "whole" / DIGESTS[tag]) for tag, old in digests.items()}
        write_json(staging / "plan.json", {"files": files, "digests": renewed})
        return True

    def _commit(self, artifacts: str) -> str:
        staging = staging_folder(self._home, artifacts)
        plan, local = read_json(staging / "plan.json"), local_folder(artifacts)
        for file in map(Path, plan["files"]):
            if local:
                for left in (local / file.parent).glob(DRAFTS):  # by a kill, and it would count in the digest
                    left.unlink()
                with replacing(local / file) as draft:
                    shutil.copyfile(staging / "whole" / file, draft)
            else:
                repository = artifact_repository(artifacts, self._tracking.uri)
                repository.log_artifact(str(staging / "whole" / file), file.parent.as_posix())
        for version in self._places[artifacts]:
            for tag in DIGESTS:
                if digest := plan["digests"].get(version.tags.get(tag)):  # so a damaged version stays damaged
                    self._client.set_model_version_tag(version.name, version.version, tag, digest)
                    version.tags[tag] = digest
        if not self._tracking.embedded and (left_behind := embedded_database(self._home)).exists():
            renew_tags(left_behind, plan["digests"])  # `vpdm cluster` shares its files with the registry that it copied
        (staging / "plan.json").unlink()
        shutil.rmtree(staging)
        return "changed"

    @contextmanager
    def _files(self, artifacts: str) -> Iterator[Path]:
        if local := local_folder(artifacts):
            yield local
            return
        shutil.rmtree(folder := self._home.root / "mlflow" / "erasing" / "fetched", ignore_errors=True)
        folder.mkdir(parents=True)
        try:
            repository = artifact_repository(artifacts, self._tracking.uri)
            for part in repository.list_artifacts():
                repository.download_artifacts(part.path, str(folder))
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def _learners(version: Path) -> set[str]:
    found = set[str]()
    for fit in FITS:
        with suppress(OSError, ValueError, KeyError):
            found.update(learners_in(version / fit))
    return found


def _link(source: str, copy: str) -> None:
    try:
        os.link(source, copy)
    except OSError:
        shutil.copyfile(source, copy)


def _pages(search: Callable[..., Any], *arguments: Any) -> list[Any]:
    found = list(page := search(*arguments))
    while page.token:
        found += (page := search(*arguments, page_token=page.token))
    return found
