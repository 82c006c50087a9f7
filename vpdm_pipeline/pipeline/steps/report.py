"""The evaluation report: stored like any result, put where people look for it, and logged to MLflow."""

from typing import Any, TypedDict

from ...messages import listed
from ...monitoring.series import MONITORING_TABLE
from ...reports.night import Night, changes, summary
from ..code import ANY_MODEL, Code
from ..home import Home
from ..ledger import Ledger
from ..step import Context, step
from ..store import Facts, Store, Stored
from .champion import champion
from .dataset import filtered_responses, responses, vocabulary
from .leaderboard import leaderboard
from .logs import raw_logs
from .monitoring import daily_scores
from .screening import screened_logs
from .splitting import split
from .words import frequency_ranks, word_ranks, word_vectors

PAGE, ITEMS = "index.html", "items_to_check.csv"
_PAGES = Code("reports/", "messages.py", "spreadsheets.py", libraries=("jinja2", "markupsafe", "matplotlib"))


class Report(TypedDict):
    simulated: bool
    worries: list[str]
    flagged: list[str]
    items_to_check: int
    night: Facts
    night_before: Facts | None
    report_page: str


def _all_that_it_shows(context: Context) -> list[Any]:
    night, now, before = _night(context)
    inputs = {name: stored.identity for name, stored in context.inputs.items()}
    return [inputs, now, before, night.simulated, night.log_warnings]


def _publish(home: Home, stored: Stored[Report]) -> None:
    for name in (PAGE, ITEMS, MONITORING_TABLE):
        home.publish(stored.folder / name)


@step(
    "results",
    inputs=(leaderboard, champion, raw_logs, screened_logs, responses, filtered_responses, vocabulary, split),
    optional=(daily_scores, frequency_ranks, word_ranks, word_vectors),
    key=_all_that_it_shows,
    code=ANY_MODEL + Code("diagnosis/", "requests/", "evaluation/", "monitoring/") + _PAGES,
    contained=True,
    publish=_publish,
)
def report(context: Context) -> Report:
    """The evaluation report: one offline page, in `reports/index.html` and in MLflow."""
    from ...registry.tracking import Tracking
    from ...reports.evaluation import write_report

    night, now, before = _night(context)
    written = write_report(night, context.folder / PAGE, context.folder / ITEMS)
    tracking, run_id = Tracking(context.home), context[champion].facts["mlflow_run_id"]
    tracking.attach(run_id, context.folder, "report")
    return Report(**written, night=now, night_before=before, report_page=tracking.run_page(run_id, f"report/{PAGE}"))


def _night(context: Context) -> tuple[Night, Facts, Facts | None]:
    """Tonight, with its summary and that of the night before."""
    store = Store(context.home)
    settings = {key: value for values in context.made_with.values() for key, value in values.items()}
    now = summary(context.inputs, settings)
    before = _night_before(store, now)
    night = Night(
        context.inputs,
        {name: store.content(name, fingerprint) for name, fingerprint in now["models"].items()},
        settings,
        simulated=context.home.demo_marker.exists(),
        log_warnings=_log_warnings(context, before),
        changes=list(changes(before, now)) if before else None,
    )
    return night, now, before


def _night_before(store: Store, now: Facts) -> Facts | None:
    """The last night that differed from this one, so that running again leaves the page as it is."""
    last = store.latest("report")
    if last is None or not last.usable:
        return None
    night: Facts | None = last.facts["night_before" if last.facts["night"] == now else "night"]
    return night


def _log_warnings(context: Context, before: Facts | None) -> list[str]:
    """What reading and screening said of the files that are new since the night before."""
    verdicts, old = Ledger(context.home).read(), before["files"] if before else {}
    by_warning: dict[str, list[str]] = {}
    for name, file in context[screened_logs].facts["admitted"].items():
        if old.get(name) != file["content"]:
            verdict = verdicts.get(file["reading"])
            for warning in (*file["warnings"], *(verdict.warnings if verdict else ())):
                by_warning.setdefault(warning, []).append(name)
    return [f"{listed(names)}: {warning}" for warning, names in by_warning.items()]
