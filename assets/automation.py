"""The nightly job, its schedule, and the sensors."""

from datetime import UTC, datetime, timedelta
from typing import Any

import dagster as dg

from vpdm_pipeline.errors import VpdmError
from vpdm_pipeline.pipeline.abandoned import close_abandoned_trainings
from vpdm_pipeline.pipeline.alerts import alert
from vpdm_pipeline.pipeline.graph import STEPS
from vpdm_pipeline.pipeline.home import Home
from vpdm_pipeline.settings import Schedule, Settings

from .naming import Naming
from .sources import changed_sources

NIGHTLY = "nightly"

# A host's runs hold no lock from start to end, so its schedule waits for these.
_UNDER_WAY = [dg.DagsterRunStatus[name] for name in ("QUEUED", "STARTING", "STARTED")]
_LONGEST_RUN = timedelta(hours=20)  # beyond which one is taken to have died unnoticed


def nightly(naming: Naming) -> Any:
    """In a host, "all assets" would take in the host's."""
    return dg.define_asset_job(
        naming.name(NIGHTLY),
        dg.AssetSelection.assets(*map(naming.key, STEPS)) if naming.in_host else None,
        description="Everything from the inbox to the champion; what is current is reused.",
    )


def schedule(job: Any, when: Schedule, naming: Naming) -> dg.ScheduleDefinition:
    def none_under_way(context: dg.ScheduleEvaluationContext) -> bool:
        if context.instance_ref is None:
            return True
        runs = dg.RunsFilter(job_name=job.name, statuses=_UNDER_WAY, created_after=datetime.now(UTC) - _LONGEST_RUN)
        return not context.instance.get_runs_count(runs)

    return dg.ScheduleDefinition(
        name=naming.name("every_night"),
        job=job,
        cron_schedule=f"{when.minute} {when.hour} * * *",
        execution_timezone=when.timezone,
        should_execute=none_under_way if naming.in_host else None,
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )


def sensors(home: Home, at_start: Settings, naming: Naming, jobs: list[Any] | None = None) -> list[dg.SensorDefinition]:
    """`jobs` are those whose failures are told of; by default, all."""
    running = dg.DefaultSensorStatus.RUNNING

    @dg.sensor(name=naming.name("changed_inputs"), minimum_interval_seconds=30, default_status=running)
    def changed_inputs(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        """Notices changed logs, corpora and settings, so that the graph shows what is out of date. It starts no run."""
        try:
            close_abandoned_trainings(home)
            return dg.SensorResult(asset_events=[*changed_sources(home, context.instance, naming)])
        except VpdmError as error:
            return dg.SensorResult(skip_reason=str(error))

    @dg.run_failure_sensor(name=naming.name("failed_runs"), monitored_jobs=jobs, default_status=running)
    def failed_runs(context: dg.RunFailureSensorContext) -> None:
        """Tells the webhook of a failed run that the daemon or the UI launched. `vpdm run` tells it of its own."""
        steps = context.get_step_failure_events()
        cause = failure_message(steps[0]) if steps else run_failure_message(context.failure_event)
        try:
            settings = home.settings()
        except VpdmError:
            settings = at_start  # a mistake in vpdm.toml is just what the webhook must hear of
        alert(home, settings, "run_failed", f"Run {context.dagster_run.run_id[:8]} failed. {cause}")

    return [changed_inputs, failed_runs]


def run_failure_message(event: dg.DagsterEvent) -> str:
    """Of a run that failed outside its steps. An error from a worker comes wrapped in its traceback."""
    error = event.job_failure_data.error
    text = error.message if error else event.message or "The run failed."
    _, found, ours = text.partition(f"{VpdmError.__name__}: ")
    return ours.splitlines()[0] if found else text.strip()


def failure_message(event: dg.DagsterEvent) -> str:
    data = event.step_failure_data
    if data.user_failure_data and data.user_failure_data.description:
        return data.user_failure_data.description
    error = data.error
    while error and error.cause:
        error = error.cause
    return f"{str(event.step_key).partition('.')[0]} failed: {error.message.strip() if error else event.message}"
