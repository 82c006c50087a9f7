"""The nightly job, its schedule, and the sensors."""

import dagster as dg

from vpdm_pipeline.errors import VpdmError
from vpdm_pipeline.home.layout import Home
from vpdm_pipeline.settings import Schedule
from vpdm_pipeline.steps.alerts import alert

from .sources import changed_sources

NIGHTLY = "nightly"

nightly = dg.define_asset_job(
    NIGHTLY, description="Everything from the inbox to the champion; what is current is reused."
)


def schedule(when: Schedule) -> dg.ScheduleDefinition:
    return dg.ScheduleDefinition(
        name="every_night",
        job=nightly,
        cron_schedule=f"{when.minute} {when.hour} * * *",
        execution_timezone=when.timezone,
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )


def sensors(home: Home) -> list[dg.SensorDefinition]:
    @dg.sensor(minimum_interval_seconds=30, default_status=dg.DefaultSensorStatus.RUNNING)
    def changed_inputs(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        """Notices changed logs, corpora and settings, so that the graph shows what is out of date. It starts no run."""
        try:
            return dg.SensorResult(asset_events=[*changed_sources(home, context.instance)])
        except VpdmError as error:
            return dg.SensorResult(skip_reason=str(error))

    @dg.run_failure_sensor(default_status=dg.DefaultSensorStatus.RUNNING)
    def failed_runs(context: dg.RunFailureSensorContext) -> None:
        """Tells the webhook of a failed run that the daemon or the UI launched. `vpdm run` tells it of its own."""
        causes = [failure_message(event) for event in context.get_step_failure_events()] or [
            str(context.failure_event.message)
        ]
        alert(home, home.settings(), "run_failed", f"Run {context.dagster_run.run_id[:8]} failed. {causes[0]}")

    return [changed_inputs, failed_runs]


def failure_message(event: dg.DagsterEvent) -> str:
    data = event.step_failure_data
    if data.user_failure_data and data.user_failure_data.description:
        return data.user_failure_data.description
    error = data.error
    while error and error.cause:
        error = error.cause
    return f"{event.step_key} failed: {error.message.strip() if error else event.message}"
