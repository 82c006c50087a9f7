"""The evaluation report: stored like any result, put where people look for it, and logged to MLflow."""

from pathlib import Path

from ..home.ledger import Ledger
from ..home.store import Facts, Stored
from ..reports.night import Night, changes, listed, summary
from .run import Run

OPTIONAL = ("frequency_ranks", "word_ranks", "word_vectors")
PAGE, ITEMS = "index.html", "items_to_check.csv"


def report(
    run: Run,
    leaderboard: Stored,
    champion: Stored,
    raw_logs: Stored,
    screened_logs: Stored,
    responses: Stored,
    filtered_responses: Stored,
    vocabulary: Stored,
    split: Stored,
    frequency_ranks: Stored,
    word_ranks: Stored,
    word_vectors: Stored,
) -> Stored:
    inputs = (leaderboard, champion, raw_logs, screened_logs, responses, filtered_responses, vocabulary, split)
    assets = {stored.asset: stored for stored in (*inputs, frequency_ranks, word_ranks, word_vectors)}
    now = summary(assets, run.settings)
    before = _night_before(run, now)
    night = Night(
        assets,
        {name: run.store.content(name, fingerprint) for name, fingerprint in now["models"].items()},
        run.settings,
        simulated=run.home.demo_marker.exists(),
        log_warnings=_log_warnings(run, screened_logs, before),
        changes=list(changes(before, now)) if before else None,
    )

    def build(folder: Path) -> Facts:
        from ..registry.versions import Registry
        from ..reports.evaluation import write_report

        facts = write_report(night, folder / PAGE, folder / ITEMS)
        registry = Registry(run.home)
        for name in (PAGE, ITEMS):
            registry.attach(champion.facts["mlflow_run_id"], folder / name)
        return facts | {"night": now, "night_before": before}

    recipe = {
        "assets": {name: stored.digest or stored.facts for name, stored in assets.items()},
        "nights": [before, now],
        "notes": [night.simulated, night.log_warnings],
    }
    stored = run.store.obtain("report", recipe, build)
    for name in (PAGE, ITEMS):
        run.home.publish(stored.folder / name)
    return stored


def _night_before(run: Run, now: Facts) -> Facts | None:
    """The last night that differed from this one, so that running again leaves the page as it is."""
    last = run.store.latest("report")
    if last is None or not last.usable:
        return None
    night: Facts | None = last.facts.get("night_before" if last.facts.get("night") == now else "night")
    return night


def _log_warnings(run: Run, screened_logs: Stored, before: Facts | None) -> list[str]:
    """What reading and screening said of the files that are new since the night before."""
    verdicts, old = Ledger(run.home).read(), before["files"] if before else {}
    by_warning: dict[str, list[str]] = {}
    for name, file in screened_logs.facts["admitted"].items():
        if old.get(name) != file["content"]:
            verdict = verdicts.get(file["reading"])
            for warning in (*file["warnings"], *(verdict.warnings if verdict else ())):
                by_warning.setdefault(warning, []).append(name)
    return [f"{listed(names)}: {warning}" for warning, names in by_warning.items()]
