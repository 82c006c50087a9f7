"""A library step as a Dagster asset: fingerprints as data versions, retries, checks and contained failures."""

import inspect
import json
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import dagster as dg

from vpdm_pipeline.errors import VpdmError
from vpdm_pipeline.home.digests import code_version
from vpdm_pipeline.home.disk import DiskFullError, minding_space
from vpdm_pipeline.home.store import Facts, Stored
from vpdm_pipeline.steps.needs import is_needed
from vpdm_pipeline.steps.run import Run

from .resources import HomeResource

WARN = dg.AssetCheckSeverity.WARN
RETRIES = dg.RetryPolicy(max_retries=2, delay=1, backoff=dg.Backoff.EXPONENTIAL)

Step = Callable[..., Stored]
Metadata = Callable[[Run, Stored], dict[str, Any]]


@dataclass(frozen=True)
class Check:
    """`judge` gives whether the check passed, and one sentence of what it found."""

    name: str
    description: str
    judge: Callable[[Facts, Run], tuple[bool, str]]
    blocking: bool = False
    severity: dg.AssetCheckSeverity = dg.AssetCheckSeverity.ERROR


SUCCEEDED = Check(
    "succeeded",
    "Fails where this asset could not be made. What does not need it goes on, and `run_status` fails the run.",
    lambda facts, _: ("error" not in facts, facts.get("error", "No failure.")),
)


def user_failure(message: str, user_error: bool = True) -> dg.Failure:
    """A failure that a retry would not mend. The command line prints its message alone."""
    return dg.Failure(message, metadata={"user_error": user_error}, allow_retries=False)


def stage(
    step: Step,
    group: str,
    description: str,
    *,
    name: str | None = None,
    ins: Sequence[str] | None = None,
    optional: Sequence[str] = (),
    contained: bool = False,
    checks: Sequence[Check] = (),
    metadata: Metadata | None = None,
    **declared: Any,
) -> dg.AssetsDefinition:
    """The step's parameters after `run` name its inputs, unless `ins` does.

    A `contained` step that fails, or whose input did, hands on a failure record rather than stop the
    run; it goes ahead without an `optional` input.
    """
    asset = name or step.__name__
    inputs = list(inspect.signature(step).parameters)[1:] if ins is None else ins
    all_checks = [*checks, *([SUCCEEDED] if contained else [])]

    def outcome(context: dg.AssetExecutionContext, run: Run, upstream: dict[str, Stored]) -> Stored:
        if not is_needed(asset, run.settings):
            return Stored(asset, "skipped", facts={"skipped": "No model in `models` calls for it."})
        for source, stored in upstream.items():
            if contained and not stored.usable and source not in optional:
                cause = {"error": f"`{source}` was left out of the last run. Materialise it too.", "user_error": True}
                return Stored(asset, "failed", facts=cause | stored.facts | {"needs": source})
        try:
            with minding_space(run.home):
                return step(run, **upstream)
        except DiskFullError as error:  # not contained: a lesser model would be promoted in place of this one
            raise user_failure(str(error.strerror), user_error=False) from None
        except Exception as error:
            mistake = isinstance(error, VpdmError)
            if not contained or (not mistake and context.retry_number < RETRIES.max_retries):
                raise
            context.log.exception(f"{asset} failed")
            message = str(error) if mistake else f"{type(error).__name__}: {error}"
            return Stored(asset, "failed", facts={"error": message, "user_error": mistake})

    def compute(context: dg.AssetExecutionContext, home: HomeResource, **upstream: Stored) -> Iterator[Any]:
        try:
            run = Run(home.home, home.home.settings(), context.run.run_id)
            stored = outcome(context, run, upstream)
        except VpdmError as error:
            raise user_failure(str(error)) from None
        results = [_judge(check, stored, run) for check in all_checks]
        blocked = [
            result for check, result in zip(all_checks, results, strict=True) if check.blocking and not result.passed
        ]
        if not blocked:
            shown = (metadata(run, stored) if metadata and stored.usable else {}) | _shown(stored)
            yield dg.Output(stored, metadata=shown, data_version=dg.DataVersion(stored.fingerprint or stored.state))
        yield from (result for result in results if _is_selected(context, asset, result))
        if blocked:
            raise user_failure(blocked[0].description or "", stored.facts.get("user_error", True))

    return dg.asset(
        name=asset,
        group_name=group,
        description=description,
        ins={source: dg.AssetIn(source) for source in inputs},
        check_specs=[
            dg.AssetCheckSpec(c.name, asset=asset, description=c.description, blocking=c.blocking) for c in all_checks
        ],
        code_version=code_version(),
        retry_policy=RETRIES,
        **declared,
    )(compute)


def _judge(check: Check, stored: Stored, run: Run) -> dg.AssetCheckResult:
    applies = stored.usable or check is SUCCEEDED
    passed, found = (
        check.judge(stored.facts, run) if applies else (True, f"Nothing to check: the asset {stored.state}.")
    )
    return dg.AssetCheckResult(check_name=check.name, passed=bool(passed), description=found, severity=check.severity)


def _is_selected(context: dg.AssetExecutionContext, asset: str, result: dg.AssetCheckResult) -> bool:
    return dg.AssetCheckKey(dg.AssetKey(asset), result.check_name or "") in context.selected_asset_check_keys


def _shown(stored: Stored) -> dict[str, Any]:
    shown: dict[str, Any] = {"state": stored.state, "reused": stored.state == "reused"}
    for key, value in stored.facts.items():
        if isinstance(value, dict | list):
            if value and len(json.dumps(value)) < 20_000:
                shown[key] = dg.MetadataValue.json(value)
        elif key.endswith("_url"):
            shown[key] = dg.MetadataValue.url(value)
        elif value is not None and not (isinstance(value, float) and not math.isfinite(value)):
            shown[key] = value
    return shown | ({"path": dg.MetadataValue.path(stored.folder)} if stored.fingerprint else {})
