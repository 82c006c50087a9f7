"""The replies to requests as text for a terminal."""

from collections.abc import Callable
from typing import Any, cast

import polars as pl
from tabulate import tabulate

from ..diagnosis.classes import GROWTH_DAYS
from ..diagnosis.skills import TOO_FEW, UNTESTED, USUAL
from ..diagnosis.support import AT_LEAST, AT_MOST, REASONS
from ..messages import counted
from ..models.lexical_irt import Support
from ..reports.pages import share
from ..requests.replies import (
    ClassReport,
    Coverage,
    Diagnosis,
    LevelShare,
    NextQuestion,
    Pupil,
    Recommendation,
    Review,
    SessionItem,
    Signature,
    VocabularySize,
)

WORDS_SHOWN = 20


def diagnosis(reply: Diagnosis) -> str:
    met = reply["words_met"]
    rows = [
        ("Vocabulary", _size(reply["vocabulary_size"])),
        ("Words met", f"{met['count']:,}" + f", of which about {met['known']:,} are known" * bool(met["count"])),
        *[("Go on at", f"unit {reply['unit']}")] * bool(reply["unit"]),
        *(("" if place else "Levels", _level(each)) for place, each in enumerate(reply["levels"])),
        *(("" if place else "Skills", _skill(reply, name)) for place, name in enumerate(reply["skills"])),
        ("Weakest words", _listed([entry["word"] for entry in reply["weakest_words"]])),
    ]
    basis = counted(reply["answers"], "answer") + (
        f", as of {reply['as_of'][:10]}" if reply["as_of"] and met["count"] else ""
    )
    heading = f"{reply['learner'] or 'A new learner'} ({basis}). {_source(reply)}"
    return "\n".join([heading, *(f"  {label:<15}{text}" for label, text in rows)])


def _level(found: LevelShare) -> str:
    known, low, high = found["share_known"], found["low"], found["high"]
    told = "too early to say" if known is None else f"{share(known)} known ({share(low or 0)} to {share(high or 0)})"
    return f"{found['level']}: {told}, of {counted(found['words'], 'word')}"


def recommendations(replies: list[Recommendation]) -> str:
    if not replies:
        return "There is no word to recommend."
    rows = [(reply["word"], reply["reason"]) for reply in replies]
    return f"{tabulate(rows, ['word', 'reason'], disable_numparse=True)}\n{_source(replies[0])}"


def question(reply: NextQuestion) -> str:
    step = "Stop: the test is done." if reply["stop"] else f"Ask: {reply['word']} (format {reply['format']})"
    return f"{step}\nVocabulary so far: {_size(reply['vocabulary_size'])}\n{_source(reply)}"


def reviews(replies: list[Review]) -> str:
    def minute(time: str | None) -> str:
        return time[:16].replace("T", " ") if time else "-"

    def due(reply: Review) -> str:
        return minute(reply["due"]) if reply["due_supported"] or not reply["due"] else f"about {reply['due'][:10]}"

    if not replies:
        return "This learner has met no word yet."
    rows = [
        (
            reply["word"],
            reply["format"],
            share(reply["chance"]),
            f"{reply['correct']:,} of {reply['answers']:,}",
            minute(reply["last_met"]) + ", missed" * reply["missed"],
            "now" if reply["is_due"] else due(reply),
        )
        for reply in replies
    ]
    table = tabulate(rows, ["word", "format", "chance", "right", "last met (UTC)", "due"], disable_numparse=True)
    return f"{table}\n{_source(replies[0])}"


def session(replies: list[SessionItem]) -> str:
    if not replies:
        return "Nothing is due, and there is no new word to ask."
    rows = [(each["word"], each["format"], each["kind"], share(each["chance"]), each["reason"]) for each in replies]
    table = tabulate(rows, ["word", "format", "kind", "chance", "reason"], disable_numparse=True)
    return f"{table}\n{_source(replies[0])}"


def workload(table: pl.DataFrame) -> str:
    return tabulate(table.select("day", "reviews").rows(), ["day", "reviews"], floatfmt=".1f", missingval="now")


def progress(table: pl.DataFrame) -> str:
    if table.is_empty():
        return "This learner has no answers yet."
    rows = table.rename({"vocabulary_size": "estimate"}).to_dicts()
    columns = {
        "day": table["time"].dt.date(),
        "vocabulary": [_amount(cast(VocabularySize, row)) for row in rows],
        "words met": table["words_met"],
        "words known": table["words_known"],
    }
    if table["reason"][0] == REASONS[Support.COURSE]:
        del columns["vocabulary"]
    reasons = table["reason"].drop_nulls().unique(maintain_order=True)
    return "\n".join([tabulate(columns, "keys", missingval="-"), *reasons])


def group(reply: ClassReport) -> str:
    def standing(pupil: Pupil) -> str:
        estimate, low, high = pupil["standing"], pupil["standing_low"] or 0, pupil["standing_high"] or 0
        return "too few answers" if estimate is None else f"{share(estimate)} ({share(low)} to {share(high)})"

    pupils = [
        (
            pupil["learner"],
            standing(pupil),
            f"{pupil['correct']:,} of {pupil['answers']:,}",
            f"{pupil['words_known']:,} of {pupil['words_met']:,}",
            "-" if pupil["growth"] is None else f"{pupil['growth']:+,}",
            (pupil["last_answer"] or "-")[:10],
            ", ".join(["behind"] * pupil["behind"] + ["stopped"] * pupil["stopped"]),
        )
        for pupil in reply["learners"]
    ]
    headers = ["learner", "ahead of", "right", "words known", f"in {GROWTH_DAYS} days", "last answer", ""]
    words = [(each["word"], f"missed by {each['missed_by']} of {each['met_by']}") for each in reply["words"]]
    parts = [
        tabulate(pupils, headers, disable_numparse=True) if pupils else "",
        tabulate(words, ["teach again", ""], disable_numparse=True) if words else "No word stands out." * bool(pupils),
        f"No answers are known of {', '.join(reply['unknown'])}." * bool(reply["unknown"]),
    ]
    return "\n\n".join([*filter(None, parts), _source(reply)])


def coverage(reply: Coverage) -> str:
    is_floor, bound = reply["bound"] == AT_LEAST, f"{reply['bound']} " if reply["bound"] else ""
    lines = [f"Expected to know {bound}{reply['coverage']:.1%} of {reply['running_words']:,} running words."]
    lines += [reply["reason"]] if reply["reason"] else []
    unknown = _listed([entry["word"] for entry in reply["unknown_words"]])
    lines.append(f"{'Not shown to be known' if is_floor else 'Likely unknown'}: {unknown}")
    lines.append("95%: " + ("reached" if reply["reaches_95"] else f"learn {_listed(reply['learn_for_95'])}"))
    lines.append("98%: " + ("reached" if reply["reaches_98"] else f"learn {_listed(reply['learn_for_98'])}"))
    return "\n".join([*lines, _source(reply)])


def _size(size: VocabularySize) -> str:
    return _amount(size) if size["supported"] else f"{_amount(size)}. {size['reason']}"


def _amount(size: VocabularySize) -> str:
    if size["reason"] == REASONS[Support.COURSE]:
        return "not measured"
    if size["bound"]:
        return f"{size['bound']} {size['high' if size['bound'] == AT_MOST else 'low']:,} {size['unit']}"
    interval = f"{size['low']:,} to {size['high']:,}"
    if size["supported"]:
        return f"{size['estimate']:,} {size['unit']} (90% interval {interval})"
    return f"anything from {interval} {size['unit']}"


def _skill(reply: Diagnosis, name: str) -> str:
    found = reply["skill_evidence"][name]
    if found["verdict"] == UNTESTED:
        return f"{name}: {UNTESTED}"
    text = f"{name}: {found['correct']:,} of {reply['skill_answers'][name]:,} right"
    if found["verdict"] != TOO_FEW:
        ends = dict.fromkeys(map(share, (found["standing_low"], found["standing_high"])))
        text += f", ahead of {' to '.join(ends)} of learners"
    return text if found["verdict"] == USUAL else f"{text}; {found['verdict']}"


def _source(reply: Signature) -> str:
    version = f", version {reply['version']}" if reply["version"] else ""
    return f"From {reply['model']}{version}." + (f" {reply['warning']}" if "warning" in reply else "")


def _listed(words: list[str]) -> str:
    more = f" and {len(words) - WORDS_SHOWN:,} more" if len(words) > WORDS_SHOWN else ""
    return ", ".join(words[:WORDS_SHOWN]) + more or "none"


# By request. One that is not here prints a frame as CSV, and any other reply as JSON.
TEXTS: dict[str, Callable[[Any], str]] = {
    "diagnose": lambda replies: "\n\n".join(map(diagnosis, replies)),
    "recommend": recommendations,
    "coverage": coverage,
    "next": question,
    "review": reviews,
    "session": session,
    "workload": workload,
    "progress": progress,
    "group": group,
}
