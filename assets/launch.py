"""Running a job from a command, on the same instance that the UI shows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import dagster as dg
from dagster._core.instance.ref import InstanceRef

from vpdm_pipeline.errors import VpdmError
from vpdm_pipeline.home.disk import DiskFullError, is_full, minding_space
from vpdm_pipeline.home.layout import Home
from vpdm_pipeline.settings import Settings
from vpdm_pipeline.steps.alerts import alert

from .automation import NIGHTLY, failure_message, run_failure_message
from .build import job_of_home
from .deployment import connect, dagster_home
from .event_log import NoRoomForEvents, OpenEventLog
from .ownership import ownership, turn
from .sources import changed_sources

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


@dataclass(frozen=True)
class Outcome:
    """`warnings` come from checks that failed without stopping the run."""

    run_id: str
    errors: list[str]
    user_error: bool
    warnings: list[str]


def launch(home: Home, job: str = NIGHTLY, config: Mapping[str, Any] | None = None) -> Outcome:
    settings = home.settings()
    try:
        outcome = _execute(home, settings, job, config or {})
    except (OSError, VpdmError) as error:
        alert(home, settings, "run_failed", f"The run failed. {getattr(error, 'strerror', None) or error}")
        raise
    if outcome.errors:
        alert(home, settings, "run_failed", f"Run {outcome.run_id[:8]} failed. {outcome.errors[0]}")
    return outcome


def _execute(home: Home, settings: Settings, job: str, config: Mapping[str, Any]) -> Outcome:
    where = {"root": str(home.root), "name": job}
    rebuildable = dg.build_reconstructable_job(job_of_home.__module__, job_of_home.__name__, None, where)
    try:
        with minding_space(home), _instance(home, settings) as instance, turn(home, instance), ownership(home) as tags:
            for change in changed_sources(home, instance):
                instance.report_runless_asset_event(change)
            with dg.execute_job(rebuildable, instance, {**QUIET, **config}, tags) as result:
                outcome = _outcome(result)
    except NoRoomForEvents:
        raise DiskFullError(home) from None
    except Exception:
        if settings.cluster.database:
            connect(settings.cluster.database)  # says so if PostgreSQL has gone
        raise
    if outcome.errors and is_full(home, Exception(*outcome.errors)):
        raise DiskFullError(home)
    return outcome


def _instance(home: Home, settings: Settings) -> dg.DagsterInstance:
    folder, overrides = dagster_home(home, settings), {}
    if folder.parent == home.root and not settings.cluster.database:
        where = {"base_dir": str(folder / "history" / "runs")}
        overrides["event_log_storage"] = {"module": OpenEventLog.__module__, "class": "OpenEventLog", "config": where}
    return dg.DagsterInstance.from_ref(InstanceRef.from_dir(str(folder), overrides=overrides))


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
    warnings = [
        check.description
        for check in checks
        if not check.passed and check.description and not check.blocking and check.check_name != "succeeded"
    ]
    return Outcome(
        result.run_id, errors, bool(failures) and all(map(_is_user_error, failures)), list(dict.fromkeys(warnings))
    )


def _is_user_error(event: dg.DagsterEvent) -> bool:
    data = event.step_failure_data.user_failure_data
    return bool(data and "user_error" in data.metadata and data.metadata["user_error"].value)
