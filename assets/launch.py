"""Running a job from a command, on the same instance that the UI shows."""

import sys
from collections.abc import Mapping
from contextlib import redirect_stderr
from dataclasses import dataclass
from typing import Any, TextIO, cast

import dagster as dg

from vpdm_pipeline.errors import VpdmError
from vpdm_pipeline.pipeline.alerts import alert
from vpdm_pipeline.pipeline.disk import DiskFullError, is_full, translate_disk_full
from vpdm_pipeline.pipeline.home import Home
from vpdm_pipeline.settings import Settings

from .automation import NIGHTLY
from .build import job_of_home
from .deployment import connect, dagster_home
from .execution import FULL
from .failures import failure_message, run_failure_message
from .internals import reusing_sqlite_engines
from .run_lock import owner_tags, run_lock

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


@dataclass(frozen=True)
class Outcome:
    """`warnings` come from checks that failed without stopping the run."""

    run_id: str
    errors: list[str]
    user_error: bool
    warnings: list[str]


@dataclass(frozen=True)
class _Stderr:
    """Leaves out the SQL that Dagster prints for each event that a full disk cannot take."""

    home: Home
    stream: TextIO

    def write(self, text: str) -> int:
        is_noise = text.startswith("Exception while writing logger call") and is_full(self.home)
        return len(text) if is_noise else self.stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


def launch(home: Home, job: str = NIGHTLY, config: Mapping[str, Any] | None = None, full: bool = False) -> Outcome:
    settings = home.settings()
    try:
        outcome = _execute(home, settings, job, config or {}, {FULL: "true"} if full else {})
    except (OSError, VpdmError) as error:
        alert(home, settings, "run_failed", f"The run failed. {getattr(error, 'strerror', None) or error}")
        raise
    if outcome.errors:
        alert(home, settings, "run_failed", f"Run {outcome.run_id[:8]} failed. {outcome.errors[0]}")
    return outcome


def _execute(home: Home, settings: Settings, job: str, config: Mapping[str, Any], tags: Mapping[str, str]) -> Outcome:
    where = {"root": str(home.root), "name": job}
    rebuildable = dg.build_reconstructable_job(job_of_home.__module__, job_of_home.__name__, None, where)
    try:
        with (
            translate_disk_full(home),
            redirect_stderr(cast(TextIO, _Stderr(home, sys.stderr))),
            dg.DagsterInstance.from_config(str(dagster_home(home, settings))) as instance,
            run_lock(home, instance),
            reusing_sqlite_engines(),  # only now, since the lock may finish an erasure, which rewrites the databases
            translate_disk_full(home),  # before the engines close, which frees some room
            owner_tags(home) as owner,
            dg.execute_job(rebuildable, instance, {**QUIET, **config}, {**owner, **tags}) as result,
        ):
            outcome = _outcome(result)
            if outcome.errors and is_full(home, Exception(*outcome.errors)):
                raise DiskFullError(home)
    except Exception:
        if settings.cluster.database:
            connect(settings.cluster.database)  # says so if PostgreSQL has gone
        raise
    return outcome


def _outcome(result: dg.JobExecutionResult) -> Outcome:
    failures = [event for event in result.all_events if event.is_step_failure]
    errors = list(dict.fromkeys(map(failure_message, failures)))
    if not result.success and not errors:
        errors = [run_failure_message(event) for event in result.all_events if event.is_run_failure]
        errors = errors or ["The run was stopped."]
    checks = [
        event.asset_check_evaluation_data
        for event in result.all_events
        if event.event_type_value == "ASSET_CHECK_EVALUATION"
    ]
    warnings = [cast(list[str], check.metadata["warning"].value)[0] for check in checks if "warning" in check.metadata]
    return Outcome(
        result.run_id, errors, bool(failures) and all(map(_is_user_error, failures)), list(dict.fromkeys(warnings))
    )


def _is_user_error(event: dg.DagsterEvent) -> bool:
    data = event.step_failure_data.user_failure_data
    return bool(data and "user_error" in data.metadata and data.metadata["user_error"].value)
