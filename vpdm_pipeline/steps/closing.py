"""The last step: prune the store, and say what failed along the way."""

from ..home.store import Stored
from .run import Run


def run_status(run: Run, **_: Stored) -> Stored:
    results = run.store.in_run(run.id)
    latest = [stored for asset in run.home.store.iterdir() if (stored := run.store.latest(asset.name, run.id))]
    in_use = {stored.fingerprint for stored in latest}
    if logs := run.store.latest("raw_logs", run.id):
        in_use |= {file["fingerprint"] for role in ("files", "test_files") for file in logs.facts[role].values()}
    failures = {asset: stored.facts for asset, stored in results.items() if stored.state == "failed"}
    facts = {
        "results_pruned": run.store.prune(in_use, since=run.store.started(run.id)),
        "failures": failures,
        "user_error": all(failure["user_error"] for failure in failures.values()),
    }
    return Stored("run_status", "built", facts=facts)
