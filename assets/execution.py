"""What an asset does in a run: obtain the step's result, judge its checks, and tell Dagster."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Any

import dagster as dg

from vpdm_pipeline.erasure.logs import keep_out
from vpdm_pipeline.errors import VpdmError
from vpdm_pipeline.pipeline.alerts import send_waiting
from vpdm_pipeline.pipeline.disk import DiskFullError, translate_disk_full
from vpdm_pipeline.pipeline.execution import failure, obtain, skipped
from vpdm_pipeline.pipeline.fetching import fetch_sources
from vpdm_pipeline.pipeline.graph import STEPS, descendants, is_needed
from vpdm_pipeline.pipeline.home import Home
from vpdm_pipeline.pipeline.run import Run
from vpdm_pipeline.pipeline.staleness import current_inputs
from vpdm_pipeline.pipeline.step import Check, Finding, Step
from vpdm_pipeline.pipeline.steps.monitoring import daily_scores
from vpdm_pipeline.pipeline.store import Stored
from vpdm_pipeline.redaction import redacting

from .metadata import as_markdown, metadata_of
from .monitoring import report_days
from .naming import Naming
from .run_lock import home_lock
from .sources import changed_sources

FULL = "full"  # a run with this tag set to true fits every model from the seed
RETRIES = dg.RetryPolicy(max_retries=2, delay=1, backoff=dg.Backoff.EXPONENTIAL)
_STOPPED: set[str] = set()  # runs of this process

SUCCEEDED: Check[Any] = Check(
    "succeeded",
    "Fails where this asset could not be made. What does not need it goes on, and `run_status` fails the run.",
    lambda facts, _: Finding("error" not in facts, facts.get("error", "No failure.")),
    "error",
)


def final_failure(message: str, user_error: bool = True) -> dg.Failure:
    """A failure that a retry would not mend. The command line prints its message alone."""
    return dg.Failure(message, metadata={"user_error": user_error}, allow_retries=False)


@contextmanager
def no_retry_of_known_errors(home: Home) -> Iterator[None]:
    try:
        with redacting(), translate_disk_full(home):
            yield
    except DiskFullError as error:
        raise final_failure(str(error.strerror), user_error=False) from None
    except VpdmError as error:
        raise final_failure(str(error)) from None


def materialise(context: dg.OpExecutionContext, naming: Naming, step: Step[Any]) -> Iterator[Any]:
    with _no_retry_of_interrupts(context):
        yield from _materialise(context, naming, step)


def fetch(context: dg.OpExecutionContext, naming: Naming) -> None:
    """It is an op of its own so that Dagster knows the inbox's new version before `raw_logs` starts."""
    with _no_retry_of_interrupts(context), _working_on_home(context, naming) as home:
        send_waiting(home, home.settings())
        try:
            context.add_output_metadata(fetch_sources(home, home.settings()))
        finally:  # also where one source has failed, and another has brought them back
            keep_out(home, home.settings())
        for change in changed_sources(home, context.instance, naming):
            context.instance.report_runless_asset_event(change)


@contextmanager
def _no_retry_of_interrupts(context: dg.OpExecutionContext) -> Iterator[None]:
    """Dagster would retry a step after Ctrl-C or SIGTERM, and go on with the others."""
    stopped = final_failure("The run was stopped. The next one reuses what it finished.", user_error=False)
    if context.run.run_id in _STOPPED:
        raise stopped
    try:
        yield
    except (KeyboardInterrupt, dg.DagsterExecutionInterruptedError):
        _STOPPED.add(context.run.run_id)
        raise stopped from None


@contextmanager
def _working_on_home(context: dg.OpExecutionContext, naming: Naming) -> Iterator[Home]:
    """Under a host's executor no process lasts for the whole run, so each step takes the home's lock."""
    home: Home = getattr(context.resources, naming.name("home")).home
    with no_retry_of_known_errors(home), home_lock(home) if naming.in_host else nullcontext():
        yield home


def _materialise(context: dg.OpExecutionContext, naming: Naming, step: Step[Any]) -> Iterator[Any]:
    selected, key = _steps_in_run(context, naming), naming.key(step.name)
    with _working_on_home(context, naming) as home:
        is_full = context.run.tags.get(naming.name(FULL), "").lower() == "true"
        run = Run(home, home.settings().with_training(step.name, context.op_config), context.run.run_id, is_full)
        if is_needed(step, run.settings):
            stored = _obtain(context, run, step, key)
        else:
            stored = _skip(context, run, step, selected)
        checks = [*step.checks] if stored.usable else []
        if step.contained and stored.state != "skipped":
            checks.append(SUCCEEDED)
        findings = {check: check.judge(stored.facts, run) for check in checks}
        blocked = [found.text for check, found in findings.items() if check.level == "blocking" and not found.passed]
        if not blocked:
            run.store.record(replace(stored, overrides=context.op_config), run.id)

    _tag_run(context, naming, findings)
    if stored.usable and not blocked:
        yield dg.Output(None, "result", metadata_of(home, stored, naming.in_host), dg.DataVersion(stored.digest))
        if step is daily_scores:
            report_days(context.instance, naming, stored)
    for check, found in findings.items():
        yield _check_result(key, check, found)
    if blocked:
        raise final_failure(blocked[0], stored.facts.get("user_error", True))
    if stored.error and not _run_goes_on_without(step, selected):
        raise final_failure(f"{step.name} failed: {stored.error}", stored.facts["user_error"])


def _obtain(context: dg.OpExecutionContext, run: Run, step: Step[Any], key: dg.AssetKey) -> Stored[Any]:
    inputs = current_inputs(run, step, key.to_user_string())
    try:
        return obtain(run, step, inputs)
    except DiskFullError:  # not contained: a lesser model would be promoted in place of this one
        raise
    except Exception as error:
        if not step.contained or (not isinstance(error, VpdmError) and context.retry_number < RETRIES.max_retries):
            raise
        context.log.exception(f"{step.name} failed")
        return failure(run, step, inputs, error)


def _skip(context: dg.OpExecutionContext, run: Run, step: Step[Any], selected: set[str]) -> Stored[Any]:
    reason = f"No model in `models` calls for `{step.name}`."
    aims = [STEPS[name] for name in selected if selected.isdisjoint(descendants(STEPS[name]))]
    if not any(is_needed(aim, run.settings) for aim in aims):
        raise VpdmError(f"{reason} Add one that does to `models` in {run.home.settings_file}.")
    context.log.info(f"Skipped. {reason}")
    return skipped(step)


def _run_goes_on_without(step: Step[Any], selected: set[str]) -> bool:
    """Only where `run_status` will be reached, and will fail the run."""
    after = descendants(step)
    return "run_status" in after and after <= selected


def _steps_in_run(context: dg.OpExecutionContext, naming: Naming) -> set[str]:
    keys = context.run.step_keys_to_execute or context.job_def.graph.node_names()
    nodes = {key.partition(".")[0] for key in keys}
    return {name for name in STEPS if naming.key(name).to_python_identifier() in nodes}


def _tag_run(context: dg.OpExecutionContext, naming: Naming, findings: dict[Check[Any], Finding]) -> None:
    """The list of runs shows tags, but not checks. A re-execution inherits its tags, and none can be taken off."""
    for check, found in findings.items():
        if check.tag and (not found.passed or naming.name(check.tag) in context.run.tags):
            context.instance.add_run_tags(context.run.run_id, {naming.name(check.tag): "no" if found.passed else "yes"})


def _check_result(key: dg.AssetKey, check: Check[Any], found: Finding) -> dg.AssetCheckResult:
    """The command line prints a `warning` as it is, and the other failures as errors."""
    is_warning = not (found.passed or check.level == "blocking" or check is SUCCEEDED)
    return dg.AssetCheckResult(
        asset_key=key,
        check_name=check.name,
        passed=bool(found.passed),
        description=as_markdown(found.text),
        metadata={"warning": dg.MetadataValue.json([found.text])} if is_warning else {},
        severity=dg.AssetCheckSeverity.WARN if check.level == "warning" else dg.AssetCheckSeverity.ERROR,
    )
