"""MLflow runs, in the home's own SQLite database unless MLFLOW_TRACKING_URI names another store."""

import logging
import math
import os
import re
import socket
import sqlite3
import time
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit
from urllib.request import getproxies

os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "WARNING")
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run

from ..home.layout import Home
from ..storage import replacing

# MLflow prints the traceback of a database error and then raises it, which is enough.
logging.getLogger("mlflow.store.db.utils").addFilter(lambda record: not record.exc_info)

EXPERIMENT = "vpdm"
ARTIFACT_COLUMNS = [
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
]


def embedded_database(home: Home) -> Path:
    return home.root / "mlflow" / "mlflow.db"


def tracking_uri(home: Home) -> str:
    named = os.environ.get("MLFLOW_TRACKING_URI") or home.settings().cluster.tracking
    return named or sqlite_uri(embedded_database(home))


def sqlite_uri(path: Path) -> str:
    return f"sqlite:///{path.as_posix().replace('%', '%25').replace('?', quote('?'))}"


class Tracking:
    def __init__(self, home: Home, experiment: str = EXPERIMENT) -> None:
        self.uri, self._home = tracking_uri(home), home
        self.served = self.uri.startswith(("http://", "https://", "databricks"))
        artifacts = home.root / "mlflow" / "artifacts"
        if self.uri.startswith("http") and not getproxies():
            self._require_server()
        with home.lock("mlflow"):  # processes that create the schema or an experiment at once would race
            if self.uri == sqlite_uri(database := embedded_database(home)):
                _create(database, artifacts)
                _follow_move(database, artifacts)
            self.client = MlflowClient(self.uri, registry_uri=self.uri)
            found = self.client.get_experiment_by_name(experiment)
            if found and found.lifecycle_stage == "deleted":
                self.client.restore_experiment(found.experiment_id)
            location = None if self.served else artifacts.as_uri()
            kind = {"mlflow.experimentKind": "custom_model_development"}
            self.experiment_id: str = (
                found.experiment_id if found else self.client.create_experiment(experiment, location, kind)
            )

    @property
    def ui_url(self) -> str:
        """Without any password, since links to it are stored and shown."""
        if self.served:
            return re.sub("//[^/]*@", "//", self.uri).rstrip("/")
        return f"http://127.0.0.1:{self._home.settings().ui.mlflow_port}"

    def _require_server(self) -> None:
        """MLflow's client would retry for minutes, and then quote the URL with its password."""
        address = urlsplit(self.uri)
        port = address.port or (443 if address.scheme == "https" else 80)
        try:
            socket.create_connection((address.hostname, port), timeout=10).close()
        except OSError as error:
            raise ConnectionError(
                f"The MLflow server at {self.ui_url} does not answer ({error.strerror or error}). "
                "Start it (with `vpdm cluster`, if that made it), or check its address."
            ) from None

    def run_url(self, run_id: str) -> str:
        return f"{self.ui_url}/#/experiments/{self.experiment_id}/runs/{run_id}"

    def open_run(self, name: str, key: str, tags: Mapping[str, str], seconds_ago: float = 0) -> Run:
        """The run for this key. Work that is done again after a crash goes to the run that it had."""
        found = self.client.search_runs([self.experiment_id], f"tags.key = '{key}'", max_results=1)
        if not found:
            began = int((time.time() - seconds_ago) * 1000)
            return self.client.create_run(self.experiment_id, began, {**tags, "key": key}, name)
        for tag, value in tags.items():
            self.client.set_tag(found[0].info.run_id, tag, value)
        return found[0]

    def log_training(
        self,
        name: str,
        key: str,
        params: Mapping[str, Any],
        tags: Mapping[str, str],
        metrics: Mapping[str, float],
        curves: Mapping[str, Sequence[float]] | None = None,
    ) -> str:
        run, now = self.open_run(name, key, tags, metrics.get("seconds", 0)), int(time.time() * 1000)
        series = {**(curves or {}), **{metric: [value] for metric, value in metrics.items()}}
        points = [
            Metric(metric, float(value), now, step)
            for metric, values in series.items()
            if metric not in run.data.metrics
            for step, value in enumerate(values)
            if math.isfinite(value)
        ]
        new_params = [Param(param, str(value)) for param, value in params.items() if param not in run.data.params]
        self.client.log_batch(run.info.run_id, points, new_params)
        self.client.set_terminated(run.info.run_id)
        return str(run.info.run_id)

    def attach_folder(self, run_id: str, folder: Path, name: str) -> None:
        self.client.log_artifacts(run_id, str(folder), name)


def _create(database: Path, artifacts: Path) -> None:
    """Build the schema under another name: a database killed halfway through its migrations never opens again."""
    if database.exists():
        return
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    with replacing(database) as draft:
        SqlAlchemyStore(sqlite_uri(draft), artifacts.as_uri()).engine.dispose()


def _follow_move(database: Path, artifacts: Path) -> None:
    """MLflow stores absolute paths. Rewrite them when the home has been moved, copied or restored elsewhere."""
    with closing(sqlite3.connect(database, timeout=60)) as connection, connection:
        found = connection.execute("SELECT artifact_location FROM experiments WHERE name = ?", [EXPERIMENT]).fetchone()
        if not found or found[0] == artifacts.as_uri() or not found[0].endswith("/mlflow/artifacts"):
            return
        for table, column in ARTIFACT_COLUMNS:
            connection.execute(f"UPDATE {table} SET {column} = replace({column}, ?, ?)", [found[0], artifacts.as_uri()])
