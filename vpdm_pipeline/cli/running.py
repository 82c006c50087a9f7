"""`vpdm run`: admit logs, launch the nightly job, and say what came of it."""

import gc
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl
from tabulate import tabulate

from ..errors import VpdmError
from ..messages import progress
from ..models.catalog import MODELS
from ..pipeline.admission import admit
from ..pipeline.alerts import alert
from ..pipeline.disk import translate_disk_full
from ..pipeline.home import Home
from ..pipeline.inbox import Inbox
from ..pipeline.store import Store, Stored
from ..reports.pages import number

if TYPE_CHECKING:
    from vpdm_assets.launch import Outcome


def run_pipeline(home: Home, logs: Sequence[Path], full: bool = False) -> int:
    """Returns the exit status."""
    settings = home.settings()
    with translate_disk_full(home):
        home.create()
        try:
            admitted = admit(Inbox(home, settings), logs)
        except VpdmError as error:
            alert(home, settings, "log_refused", f"No run was started. {error}")
            raise
    for name, log in admitted.items():
        verb = "Parsed" if log.state == "built" else "Already read"
        progress.info("%s %s: %s answers", verb, name, f"{log.facts['rows_kept']:,}")
        for warning in log.facts["warnings"]:
            progress.warning("warning: %s: %s", name, warning)

    gc.disable()  # importing Dagster makes no garbage, and much that each later search would go through
    from vpdm_assets.launch import launch

    gc.freeze()
    gc.enable()
    outcome = launch(home, full=full)
    results = Store(home).in_run(outcome.run_id)
    if "leaderboard" in results:
        print(_summary(home, results))
    held = results["screened_logs"].facts["held"] if "screened_logs" in results else {}
    return exit_status(outcome) or int(any(name in held for name in admitted))


def exit_status(outcome: "Outcome") -> int:
    """Print a run's warnings and errors, and give 2 for a user's mistake and 1 for any other failure."""
    sys.stdout.flush()
    for warning in outcome.warnings:
        print(f"warning: {warning}", file=sys.stderr)
    for error in outcome.errors:
        print(f"error: {error}", file=sys.stderr)
    return 0 if not outcome.errors else 2 if outcome.user_error else 1


def _origin(stored: Stored[Any]) -> str:
    return "reused" if stored.state != "built" else "trained, warm" if stored.facts.get("warm") else "trained"


def _summary(home: Home, results: Mapping[str, Stored[Any]]) -> str:
    board = pl.read_parquet(results["leaderboard"].folder / "leaderboard.parquet", glob=False)
    origins = {name: _origin(stored) for name, stored in results.items()}
    rows = [
        (
            row["model"],
            row["auc"],
            None if row["auc_low"] is None else f"{row['auc_low']:.3f} to {row['auc_high']:.3f}",
            *(row[name] for name in ("log_loss", "acc", "mae", "rmse")),
            origins.get(row["model"], "baseline"),
        )
        for row in board.iter_rows(named=True)
    ]
    headers = ["model", "AUC", "95% interval", "log loss", "ACC", "MAE", "RMSE", ""]
    lines = ["", tabulate(rows, headers, floatfmt=".4f", missingval="-"), ""]
    for row in board.drop_nulls("online_log_loss").iter_rows(named=True):
        auc, loss = number(row["online_auc"], ".4f"), row["online_log_loss"]
        lines += [f"{row['model']} as answers arrive: AUC {auc}, log loss {loss:.4f}", ""]
    if why_cold := "split" in results and results["split"].facts.get("why_cold"):
        lines.append(f"Cold start. {why_cold}")
    others = {asset: stored.state for asset, stored in results.items() if asset not in (*MODELS, "run_status")}
    for state in ("built", "reused"):
        if assets := [asset for asset in others if others[asset] == state]:
            lines.append(f"{state.capitalize()}: {', '.join(assets)}")
    if "champion" in results:
        facts = results["champion"].facts
        uri = f"models:/{facts['registered_model']}@champion"
        lines += ["", f"Champion: {facts['champion_model']}, version {facts['champion_version']} ({uri})"]
        if facts["registered_now"] and facts["decision"] == "promoted":
            lines.append(f"Promoted. {facts['reason']}")
    if "report" in results and results["report"].usable:
        lines.append(f"Report: {home.reports / 'index.html'}")
    return "\n".join(lines)
