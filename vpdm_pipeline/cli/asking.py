"""`vpdm diagnose` and the other requests: a request, and its answer for a person to read."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import polars as pl
from tabulate import tabulate

from ..api import load
from ..diagnosis.over_time import with_text_times
from ..diagnosis.replies import Coverage, Diagnosis, Review, Source, VocabularySize
from ..errors import VpdmError
from ..logs.read import read_log
from ..logs.tables import read_cells, read_text
from ..messages import progress
from ..pipeline.home import Home
from ..pipeline.store import Store
from ..storage import replacing
from .output import check_destination, write_table

WORDS_SHOWN = 20


def text_to_read(text: str | None, file: Path | None) -> str:
    if (text is not None and file) or (text is None and not file and sys.stdin.isatty()):
        raise VpdmError("Give the text in one way: --text, --file, or standard input.")
    return read_text(file) if file else sys.stdin.read() if text is None else text


class Asker:
    def __init__(
        self,
        home: Home,
        model: str | None = None,
        responses: Path | None = None,
        as_json: bool = False,
        out: Path | None = None,
        at: str | None = None,
    ) -> None:
        self._home, self._as_json, self._out, self._at = home, as_json, out, at
        settings, self._answers = home.settings(), None
        if responses:
            self._answers = read_log(
                responses, columns=settings.columns, options=settings.logs, language=settings.language
            )
        self._vpdm = load(home.root, model)

    def diagnose(self, learner: str | None) -> None:
        if self._out and self._out.suffix.lower() in (".html", ".htm"):
            self._write_page(learner, self._out)
            return
        check_destination(self._out)
        replies = self._vpdm.diagnose(learner, self._answers, self._at)
        if self._out:
            write_table(pl.DataFrame([_flat(reply) for reply in replies]), self._out)
        else:
            self._print(replies, lambda: "\n\n".join(map(_diagnosis, replies)))

    def recommend(self, learner: str | None, count: int, candidates: Path | None) -> None:
        replies = self._vpdm.recommend(learner, self._answers, count, _candidates(candidates), self._at)
        if self._out:
            write_table(pl.DataFrame(replies), self._out)
            return
        rows = [(reply["word"], f"{reply['chance']:.0%}", reply["reason"]) for reply in replies]
        table = tabulate(rows, ["word", "chance known", "reason"], disable_numparse=True) if rows else ""
        self._print(replies, lambda: f"{table}\n{_source(replies[0])}" if replies else "There is no word to recommend.")

    def coverage(self, learner: str | None, text: str) -> None:
        reply = self._vpdm.coverage(text, learner, self._answers, self._at)
        self._print(reply, lambda: _coverage(reply))

    def next(self, learner: str | None, candidates: Path | None) -> None:
        reply = self._vpdm.next(self._answers, _candidates(candidates), learner)
        step = "Stop: the test is done." if reply["stop"] else f"Ask: {reply['word']} (format {reply['format']})"
        self._print(reply, lambda: f"{step}\nVocabulary so far: {_size(reply['vocabulary_size'])}\n{_source(reply)}")

    def review(self, learner: str | None, retention: float, count: int | None) -> None:
        replies = self._vpdm.review(learner, self._answers, self._at, retention, count)
        if self._out:
            write_table(pl.DataFrame(replies), self._out)
        else:
            self._print(replies, lambda: _reviews(replies) if replies else "This learner has met no word yet.")

    def progress(self, learner: str | None) -> None:
        table = self._vpdm.progress(learner, self._answers)
        if self._out:
            write_table(table, self._out)
        else:
            self._print(with_text_times(table).to_dicts(), lambda: _progress(table))

    def _print(self, reply: object, readable: Callable[[], str]) -> None:
        print(json.dumps(reply, ensure_ascii=False, indent=1) if self._as_json else readable())

    def _write_page(self, learner: str | None, out: Path) -> None:
        from ..fitting.fitted import Fitted
        from ..reports.learner import learner_page

        stored = Store(self._home).latest("irt")
        irt = Fitted.load(Store(self._home).require("irt").folder / "final") if stored and stored.usable else None
        page = learner_page(self._vpdm, learner, self._answers, irt, self._home.demo_marker.exists(), self._at)
        with replacing(out) as draft:
            draft.write_text(page, encoding="utf-8")
        progress.info("Wrote %s", out)


def _candidates(path: Path | None) -> list[dict[str, str]] | None:
    """Words, one a line, each perhaps with a format beside it and a header above."""
    if path is None:
        return None
    rows = read_cells(path).drop("line").rows()
    has_header = (
        bool(rows)
        and (rows[0][0] or "").lower() == "word"
        and (len(rows[0]) == 1 or (rows[0][1] or "").lower() == "format")
    )
    return [dict(zip(("word", "format"), row, strict=False)) for row in rows[has_header:]]


def _size(size: VocabularySize) -> str:
    text = f"{size['estimate']:,} {size['unit']} (90% interval {size['low']:,} to {size['high']:,})"
    return text if size["supported"] else f"{text}; a rough figure, as the logs' words say little about this range"


def _source(reply: Source) -> str:
    version = f", version {reply['version']}" if reply["version"] else ""
    return f"From {reply['model']}{version}." + (f" {reply['warning']}" if "warning" in reply else "")


def _listed(words: list[str]) -> str:
    more = f" and {len(words) - WORDS_SHOWN:,} more" if len(words) > WORDS_SHOWN else ""
    return ", ".join(words[:WORDS_SHOWN]) + more or "none"


def _diagnosis(reply: Diagnosis) -> str:
    basis = f"{reply['answers']:,} answers" if reply["answers"] else "no answers: these are the population's figures"
    rows = [
        ("Vocabulary", _size(reply["vocabulary_size"])),
        ("Words met", "{count:,}, of which about {known:,} are known".format(**reply["words_met"])),
        ("Skills", ", ".join(f"{skill} {value:.2f}" for skill, value in reply["skills"].items())),
        ("Weakest words", _listed([entry["word"] for entry in reply["weakest_words"]])),
    ]
    heading = f"{reply['learner'] or 'A new learner'} ({basis}). {_source(reply)}"
    return "\n".join([heading, *(f"  {label:<15}{text}" for label, text in rows)])


def _flat(reply: Diagnosis) -> dict[str, Any]:
    size = reply["vocabulary_size"]
    return {
        "learner": reply["learner"],
        "vocabulary_size": size["estimate"],
        **{key: size[key] for key in ("low", "high", "unit", "supported")},
        **{f"skill_{skill}": value for skill, value in reply["skills"].items()},
        "weakest_words": ", ".join(entry["word"] for entry in reply["weakest_words"]),
        **{key: reply[key] for key in ("answers", "model")},
    }


def _reviews(replies: list[Review]) -> str:
    def minute(time: str | None) -> str:
        return time[:16].replace("T", " ") if time else "-"

    rows = [
        (
            reply["word"],
            f"{reply['chance']:.0%}",
            minute(reply["last_met"]),
            "after " * bool(reply["due"] and not reply["due_supported"]) + minute(reply["due"]),
        )
        for reply in replies
    ]
    table = tabulate(rows, ["word", "chance known", "last met (UTC)", "due"], disable_numparse=True)
    return f"{table}\n{_source(replies[0])}"


def _progress(table: pl.DataFrame) -> str:
    if table.is_empty():
        return "This learner has no answers yet."
    shown = table.select(
        pl.col("time").dt.date().alias("day"),
        pl.col("vocabulary_size").alias(table["unit"][0]),
        pl.format("{} to {}", "low", "high").alias("90% interval"),
        pl.col("^words_.*$").name.map(lambda name: name.replace("_", " ")),
        pl.col("^skill_.*$").name.map(lambda name: name.removeprefix("skill_") + " "),
    )
    caveat = "\nThe sizes are rough, as the logs' words say little about this range." * (not table["supported"].all())
    return tabulate(shown.rows(), shown.columns, floatfmt=".2f", missingval="-") + caveat


def _coverage(reply: Coverage) -> str:
    lines = [f"Expected to know {reply['coverage']:.1%} of {reply['running_words']:,} running words."]
    lines.append(f"Likely unknown: {_listed([entry['word'] for entry in reply['unknown_words']])}")
    lines.append("95%: " + ("reached" if reply["reaches_95"] else f"learn {_listed(reply['learn_for_95'])}"))
    lines.append("98%: " + ("reached" if reply["reaches_98"] else f"learn {_listed(reply['learn_for_98'])}"))
    return "\n".join([*lines, _source(reply)])
