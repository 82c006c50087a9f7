"""Which of the parsed logs may be trained on."""

from collections.abc import Collection
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, TypedDict

from ...promotion.new_answers import EarlierLogs
from ...promotion.screening import profile, screen
from ...promotion.verdict import Verdict
from ...registry.version import Version
from ...registry.versions import Registry
from ..code import JUDGING, Code
from ..home import Home
from ..inbox import LogFile, last_admitted, parsed_rows
from ..ledger import Ledger
from ..removed import removed_logs
from ..run import Run
from ..scores import Scores
from ..step import Check, Context, Finding, step
from .logs import raw_logs

if TYPE_CHECKING:
    from ...promotion.trial import Incumbent


class ScreenedLogs(TypedDict):
    admitted: dict[str, LogFile]  # for a file that is refused or held, what it held before, if anything
    test_files: dict[str, LogFile]
    refused: dict[str, str]
    held: dict[str, str]
    warnings: list[str]
    screened_now: dict[str, dict[str, Any]]


def held_back(home: Home, held: dict[str, str]) -> list[str]:
    """A message for each held file, with its remedies."""
    return [
        f"{name} is held back: {why} If the change is true, run `{home.command('logs', f'--accept={name}')}`. "
        f"If not, replace the file with a sound one, or run `{home.command('logs', f'--remove={name}')}`. "
        "Should it be the earlier logs that are wrong, accept this one and remove those."
        for name, why in held.items()
    ]


def _none_held(facts: ScreenedLogs, run: Run) -> Finding:
    return Finding(not facts["held"], "\n\n".join(held_back(run.home, facts["held"])) or "No file is held back.")


def _like_earlier_logs(facts: ScreenedLogs, _: Run) -> Finding:
    return Finding(not facts["warnings"], " ".join(facts["warnings"]) or "Nothing stands out.")


@step(
    "logs",
    inputs=(raw_logs,),
    settings=("exclude_learners", "logs.timezone"),
    files=lambda home, _: Ledger(home).accepted(),
    code=JUDGING + Code("monitoring/groups.py", "monitoring/scoring.py", "pipeline/scores.py"),
    always=True,  # the verdicts are in the ledger
    transient=("warnings", "screened_now"),
    checks=(
        Check(
            "none_held_back",
            "Whether each new file agrees with what was trusted before.",
            _none_held,
            "error",
            tag="log_held",
        ),
        Check("like_earlier_logs", "Volume, new formats, new words, and smaller shifts.", _like_earlier_logs),
    ),
)
def screened_logs(context: Context) -> ScreenedLogs:
    """New files checked against the champion and the answers behind it. A doubtful one is held back from training."""
    ledger, raw = Ledger(context.home), context[raw_logs].facts
    registry = Registry(context.home, claim=True) if raw["files"] else None
    with context.home.lock("ledger"):
        verdicts = ledger.read()
        new = {name: file for name, file in raw["files"].items() if file["reading"] not in verdicts}
        old = {name: file for name, file in raw["files"].items() if name not in new}
        waiting = {name: file for name, file in old.items() if verdicts[file["reading"]].status == "held"}
        if registry and (new or (waiting and context.home.removed.exists())):
            _screen(context, registry, ledger, new, waiting)
            verdicts = ledger.read()
    verdict = {name: verdicts[file["reading"]] for name, file in raw["files"].items()}
    held = {name: " ".join(v.reasons) for name, v in verdict.items() if v.status == "held"}
    before = last_admitted(context.home) if held or raw["refused"] else {}
    stand_ins = {name: before[name] for name in (*held, *raw["refused"]) if name in before}
    warnings = [f"{name}: {warning}" for name in new if name not in held for warning in verdict[name].warnings]
    return ScreenedLogs(
        admitted={name: file for name, file in raw["files"].items() if name not in held} | stand_ins,
        test_files=raw["test_files"],
        refused=raw["refused"],
        held=held,
        warnings=warnings + [f"What {name} held before is trained on in its place." for name in stand_ins],
        screened_now={name: verdict[name].figures for name in new if verdict[name].figures},
    )


def _screen(
    context: Context, registry: Registry, ledger: Ledger, new: dict[str, LogFile], waiting: dict[str, LogFile]
) -> None:
    """With no champion to judge them, the `waiting` files pass as on a first night."""
    earlier, version, now = [*ledger.read().values()], registry.last_whole(), datetime.now(UTC)
    judge = version and _judge(context, registry, version)
    if judge:
        logs = _earlier_logs(context, judge.evidence.origin.files, new)
        _settle_scores(context, judge.evidence.origin.files, new, logs.is_replaced)
    for name, file in (new if judge else waiting | new).items():
        rows = parsed_rows(context.home, file)
        if version and judge:
            own = logs._replace(is_replaced=logs.is_replaced or name in judge.evidence.origin.names)
            verdict, scores = screen(name, rows, earlier, judge, now, file["content"], file["edited_among"], own)
            Scores(context.home).put(file["content"], scores, version.number, context.settings)
        else:
            verdict = Verdict(name, "passed", profile(rows))
        ledger.write(file["reading"], verdict)
        if verdict.status == "held":
            context.alert("log_held", held_back(context.home, {name: " ".join(verdict.reasons)})[0])


def _earlier_logs(context: Context, answers: dict[str, int], new: dict[str, LogFile]) -> EarlierLogs:
    """From the `answers` in each of the champion's logs. New logs replace them if they arrive as most of those go."""
    home, inbox = context.home, {file["content"]: file for file in context[raw_logs].facts["files"].values()}
    gone = {content: count for content, count in answers.items() if content not in inbox}
    return EarlierLogs(
        [parsed_rows(home, file) for content, file in inbox.items() if content in answers],
        [parsed_rows(home, file) for file in last_admitted(home).values() if file["content"] in gone],
        2 * min(sum(gone.values()), sum(file["rows_kept"] for file in new.values())) > sum(answers.values()),
    )


def _settle_scores(context: Context, trained_on: Collection[str], new: dict[str, LogFile], is_replaced: bool) -> None:
    """A log that has been taken out takes its scores along, but for the answers that the new logs bring back."""
    home, raw, scores = context.home, context[raw_logs].facts, Scores(context.home)
    present = {file["content"] for file in raw["files"].values()}
    for name, file in last_admitted(home).items():
        if name not in raw["files"] and name not in raw["refused"] and file["content"] not in present:
            scores.keep_among(file["content"], [parsed_rows(home, each) for each in new.values()], is_replaced)
    scores.settle(trained_on)


def _judge(context: Context, registry: Registry, version: Version) -> "Incumbent | None":
    """The champion. A first one rests on its logs alone, so once they are all removed it is a first night again."""
    champion = registry.incumbent(version)
    contents = champion.evidence.origin.files.keys() if version.replaced is None else set()
    removed = removed_logs(context.home, contents, datetime.fromisoformat(version.created))
    return None if removed and len(removed) == len(contents) else champion
