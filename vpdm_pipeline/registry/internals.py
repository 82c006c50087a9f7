"""What MLflow has no public interface for: a run's files, and the paths in its tables."""

import json
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from ..redaction import redacting

ARTIFACT_COLUMNS = [
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
]
# Where the home's files lay when its first experiment was made. Other homes may have added experiments since.
OWN_ARTIFACTS = (
    "SELECT artifact_location FROM experiments WHERE artifact_location LIKE '%/mlflow/artifacts' "
    "ORDER BY experiment_id LIMIT 1"
)


def artifact_repository(artifact_uri: str, tracking_uri: str) -> Any:
    """It reaches the files of a run that has been deleted too. Its errors may quote credentials."""
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    return get_artifact_repository(artifact_uri, tracking_uri=tracking_uri)


@redacting()
def delete_artifacts(artifact_uri: str, tracking_uri: str) -> None:
    """A server's refusal is raised as it is for any other request."""
    from mlflow.exceptions import MlflowException, get_error_code
    from requests import HTTPError

    try:
        artifact_repository(artifact_uri, tracking_uri).delete_artifacts()
    except HTTPError as error:
        raise MlflowException(str(error), get_error_code(getattr(error.response, "status_code", None))) from None


class Tables:
    """Reads a home's own registry as MLflow's client would, without the seconds that importing it takes."""

    def __init__(self, database: Path, name: str) -> None:
        self._database, self._name = database, name
        if database.exists():
            follow_move(database, database.with_name("artifacts"))

    def aliases(self) -> dict[str, int]:
        return dict(self._rows("SELECT alias, version FROM registered_model_aliases WHERE name = ?", self._name))

    def versions(self) -> list[SimpleNamespace]:
        """With those fields of `ModelVersion` that `Version.of` reads."""
        fields = "name", "version", "run_id", "source", "creation_timestamp"
        rows = self._rows(
            "SELECT name, version, run_id, source, creation_time, json_group_array(json_array(key, value)) "
            "FROM model_versions LEFT JOIN model_version_tags USING (name, version) "
            "WHERE name = ? AND current_stage != 'Deleted_Internal' GROUP BY version",
            self._name,
        )
        return [
            SimpleNamespace(**dict(zip(fields, row, strict=True)), tags={k: v for k, v in json.loads(tags) if k})
            for *row, tags in rows
        ]

    def has_run(self, run_id: str) -> bool:
        return bool(self._rows("SELECT 1 FROM runs WHERE run_uuid = ?", run_id))

    def _rows(self, query: str, value: str) -> list[Any]:
        if not self._database.exists():
            return []
        with closing(sqlite3.connect(self._database, timeout=60)) as connection:
            return connection.execute(query, [value]).fetchall()


@contextmanager
def trusting_requirements() -> Iterator[None]:
    """Saving a model spends a second on checking that its requirements are installed. Ours are read off what is."""
    from mlflow.utils import environment

    check = environment.warn_dependency_requirement_mismatches
    environment.warn_dependency_requirement_mismatches = lambda model_requirements: None
    try:
        yield
    finally:
        environment.warn_dependency_requirement_mismatches = check


def renew_tags(database: Path, values: Mapping[str, str]) -> None:
    """From old values of versions' tags to new ones."""
    with closing(sqlite3.connect(database, timeout=60)) as connection, connection:
        connection.executemany(
            "UPDATE model_version_tags SET value = ? WHERE value = ?", [pair[::-1] for pair in values.items()]
        )


def follow_move(database: Path, artifacts: Path) -> None:
    """MLflow stores absolute paths. Rewrite them when the home has been moved, copied or restored elsewhere."""
    with closing(sqlite3.connect(database, timeout=60)) as connection, connection:
        found = connection.execute(OWN_ARTIFACTS).fetchone()
        if not found or found[0] == artifacts.as_uri():
            return
        for table, column in ARTIFACT_COLUMNS:
            connection.execute(f"UPDATE {table} SET {column} = replace({column}, ?, ?)", [found[0], artifacts.as_uri()])
