"""The champion, the report, and the step that ends a run."""

from datetime import UTC, datetime, timedelta

import dagster as dg

from vpdm_pipeline.home.store import Facts
from vpdm_pipeline.steps import champion as promotion
from vpdm_pipeline.steps import closing
from vpdm_pipeline.steps import report as reporting
from vpdm_pipeline.steps.run import Run

from .stage import WARN, Check, stage


def _promoted(facts: Facts, _: Run) -> tuple[bool, str]:
    found = f"Version {facts['challenger_version']} was {facts['decision']}."
    if facts["decision"] == "rolled back":
        return False, found
    return facts["decision"] == "promoted", f"{found} {facts['reason']}"


def _fresh(facts: Facts, run: Run) -> tuple[bool, str]:
    days = (datetime.now(UTC) - datetime.fromisoformat(facts["champion_since"])) / timedelta(days=1)
    limit = run.settings.gate.max_champion_age_days
    return days <= limit, f"The champion was trained {days:.1f} days ago; the limit is {limit:g}."


def _nothing_failed(facts: Facts, _: Run) -> tuple[bool, str]:
    by_cause: dict[str, list[str]] = {}
    for asset, failure in sorted(facts["failures"].items(), key=lambda entry: "needs" in entry[1]):
        by_cause.setdefault(failure["error"], []).append(asset)
    found = [f"{', '.join(assets)} failed: {cause}" for cause, assets in by_cause.items()]
    return not found, "\n".join(found) or "Nothing failed."


champion = stage(
    promotion.champion,
    "results",
    "The challenger is registered in MLflow, and becomes `vpdm@champion` unless it is worse than the champion.",
    kinds={"mlflow"},
    freshness_policy=dg.FreshnessPolicy.time_window(fail_window=timedelta(hours=50), warn_window=timedelta(hours=26)),
    checks=[
        Check("challenger_promoted", "The gate's decision, with its figures.", _promoted, severity=WARN),
        Check("champion_fresh", "The champion is no older than `max_champion_age_days`.", _fresh, severity=WARN),
    ],
)

report = stage(
    reporting.report,
    "results",
    "The evaluation report: one offline page, in `reports/index.html` and in MLflow.",
    contained=True,
    optional=reporting.OPTIONAL,
)

run_status = stage(
    closing.run_status,
    "results",
    "Prunes old results, then fails the run if any model or input failed along the way.",
    ins=["report"],
    checks=[Check("nothing_failed", "No asset left a failure record.", _nothing_failed, blocking=True)],
)
