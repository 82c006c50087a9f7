"""MLflow runs, in the home's own SQLite database unless MLFLOW_TRACKING_URI names another store."""

import logging
import socket
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from inspect import ismethod
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies

from mlflow import MlflowClient
from mlflow.entities import Run
from mlflow.exceptions import MlflowException

from ..pipeline.home import Home
from ..redaction import redact_logs, redacted, redacting
from ..storage import replacing
from .addresses import dagster_url, embedded_database, is_embedded, is_served, mlflow_url, sqlite_uri, tracking_uri
from .internals import follow_move
from .training_log import SETTLED_BY_MODEL, TrainingLog, as_metrics, as_params

# MLflow prints the traceback of a database error and then raises it, which is enough.
logging.getLogger("mlflow.store.db.utils").addFilter(lambda record: not record.exc_info)
redact_logs()

NOTE = "mlflow.note.content"
_TRAINING_VIEW = "?workflowType=machine_learning"  # else the UI opens in its view of traces, which has no runs


def dagster_tags(home: Home, run_id: str, asset: str | None = None) -> dict[str, str]:
    """What leads from an MLflow run back to the Dagster run that made it."""
    url = dagster_url(home, run_id)
    note = f"Made{f' by the asset `{asset}`' if asset else ''} in [Dagster run {run_id[:8]}]({url})."
    return {"dagster.run_id": run_id, "dagster.url": url, NOTE: note} | ({"dagster.asset_key": asset} if asset else {})


class _Client(MlflowClient):
    """MLflow's errors quote its URL, password and all. None leaves this client so."""

    def __getattribute__(self, name: str) -> Any:
        found = super().__getattribute__(name)
        return partial(_call, found) if ismethod(found) else found


def _call(method: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    try:
        with redacting():
            return method(*arguments, **keywords)
    except MlflowException as error:
        if isinstance(error.__context__, OSError) and error.message.startswith("API request to"):
            raise ConnectionError(f"{error.message.rstrip('.')}. Check the MLflow server and its address.") from None
        raise


class Tracking:
    """The home's experiment, or that of its study. A `page` is an address in MLflow's UI, without the host."""

    def __init__(self, home: Home, study: bool = False) -> None:
        self.uri, self.name, self._home = tracking_uri(home), home.settings().name, home
        self.served, self.embedded = is_served(self.uri), is_embedded(home)
        self._experiments = (self.name, f"{self.name} study")
        experiment = self._experiments[study]
        artifacts = home.root / "mlflow" / "artifacts"
        if self.uri.startswith("http") and not getproxies():
            self._require_server()
        with home.lock("mlflow"):  # processes that create the schema or an experiment at once would race
            if self.embedded:
                _create(database := embedded_database(home))
                follow_move(database, artifacts)
            self.client: MlflowClient = _call(_Client, self.uri, registry_uri=self.uri)
            found = self.client.get_experiment_by_name(experiment)
            if found and found.lifecycle_stage == "deleted":
                self.client.restore_experiment(found.experiment_id)
            location = None if self.served else artifacts.as_uri()
            kind = {"mlflow.experimentKind": "custom_model_development"}
            self.experiment_id: str = (
                found.experiment_id if found else self.client.create_experiment(experiment, location, kind)
            )

    def _require_server(self) -> None:
        """MLflow's client would retry for minutes."""
        address = urlsplit(self.uri)
        port = address.port or (443 if address.scheme == "https" else 80)
        try:
            socket.create_connection((address.hostname, port), timeout=10).close()
        except OSError as error:
            raise ConnectionError(
                f"The MLflow server at {mlflow_url(self._home)} does not answer ({error.strerror or error}). "
                "Start it (with `vpdm cluster`, if that made it), or check its address."
            ) from None

    @property
    def runs_page(self) -> str:
        return f"experiments/{self.experiment_id}/runs{_TRAINING_VIEW}"

    def run_page(self, run_id: str, artifact: str | None = None) -> str:
        file = f"/artifacts/{artifact}" if artifact else ""
        return f"experiments/{self.experiment_id}/runs/{run_id}{file}{_TRAINING_VIEW}"

    @contextmanager
    def training(
        self, name: str, params: Mapping[str, Any], options: Mapping[str, Any], tags: Mapping[str, str]
    ) -> Iterator[TrainingLog]:
        """A run that is open while the block is, and ends as the block does. `options` are the model's own."""
        owner = f"training-{uuid.uuid4().hex}"
        with self._home.owner_lock(owner):  # a kill leaves its file, by which `close_abandoned` finds the run
            run_id = self._create_run(name, {**tags, "owner": owner}).info.run_id
            log = TrainingLog(self.client, run_id)
            try:
                known = {key: value for key, value in options.items() if key not in SETTLED_BY_MODEL}
                self.client.log_batch(run_id, params=as_params({**params, **known}))
                yield log
                log.flush()
            except BaseException as error:
                with suppress(Exception):  # the first error is the one to report
                    self.client.set_terminated(run_id, "FAILED" if isinstance(error, Exception) else "KILLED")
                    self.client.set_tag(run_id, "error", redacted(f"{type(error).__name__}: {error}")[:5000])
                    log.flush()
                raise
            self.client.set_terminated(run_id)

    def close_abandoned(self, owner: str) -> None:
        """End the run of a training whose process was killed."""
        for run in self._search(f"tags.owner = '{owner}' AND attributes.status = 'RUNNING'"):
            self.client.set_terminated(run.info.run_id, "KILLED")

    def keyed_run(self, name: str, key: str, tags: Mapping[str, str]) -> Run:
        """The run for this key. Work that is done again after a crash goes to the run that it had."""
        found = self.client.search_runs([self.experiment_id], f"tags.key = '{key}'", max_results=1)
        if not found:
            return self._create_run(name, {**tags, "key": key})
        for tag, value in tags.items():
            self.client.set_tag(found[0].info.run_id, tag, value)
        return found[0]

    def finish(self, run: Run, params: Mapping[str, Any], metrics: Mapping[str, float]) -> None:
        """Log what a keyed run lacks, and end it."""
        points = as_metrics((name, value, 0) for name, value in metrics.items() if name not in run.data.metrics)
        new = {name: value for name, value in params.items() if name not in run.data.params}
        self.client.log_batch(run.info.run_id, points, as_params(new))
        self.client.set_terminated(run.info.run_id)

    def has_run(self, run_id: str) -> bool:
        try:
            self.client.get_run(run_id)
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return False
        return True

    def attach(self, run_id: str, folder: Path, name: str) -> None:
        self.client.log_artifacts(run_id, str(folder), name)

    def refresh_links(self) -> None:
        """Point every run's link at the port where Dagster now is."""
        for run in self._search("tags.`dagster.url` LIKE 'http://127.0.0.1:%'"):
            tags = run.data.tags
            old, new = tags["dagster.url"], dagster_url(self._home, tags["dagster.run_id"])
            for tag in ("dagster.url", NOTE) if old != new else ():
                self.client.set_tag(run.info.run_id, tag, tags.get(tag, "").replace(old, new))

    def _create_run(self, name: str, tags: Mapping[str, str]) -> Run:
        dated = f"{name} {datetime.now(UTC):%Y-%m-%d %H:%M:%S}"
        return self.client.create_run(self.experiment_id, tags=dict(tags), run_name=dated)

    def _search(self, condition: str) -> list[Run]:
        """In the nightly experiment and the study's."""
        experiments = filter(None, map(self.client.get_experiment_by_name, self._experiments))
        ids = [experiment.experiment_id for experiment in experiments]
        runs = list(page := self.client.search_runs(ids, condition))
        while page.token:
            runs += (page := self.client.search_runs(ids, condition, page_token=page.token))
        return runs


def create_tables(uri: str) -> None:
    MlflowClient(uri).search_experiments()  # a store's first use does it


def _create(database: Path) -> None:
    """Build the schema under another name: a database killed halfway through its migrations never opens again."""
    if not database.exists():
        with replacing(database) as draft:
            create_tables(sqlite_uri(draft))
