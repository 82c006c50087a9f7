"""From format 1, of commit a9e3ed4.

Format 2 was stamped 1 as well. So it passes through here too, and is known by having what format 1 lacks.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from ..cleaning import has_dotless_i
from ..models.catalog import DIAGNOSER
from ..pipeline.home import Home
from ..pipeline.store import Facts
from ..storage import read_json, write_arrays, write_json
from .files import arrays_of, content_of, editing, is_older
from .migration import Migration


class FromFormat1(Migration):
    def home(self, home: Home) -> None:
        """It had no id. It takes that of the run behind its last version, which `owner_of_untagged` looks for."""
        pointer = home.store / "champion" / "latest.json"
        if not (home.root / "id.json").exists() and is_older(pointer):
            write_json(home.root / "id.json", {"id": content_of(pointer)["facts"]["mlflow_run_id"]})

    def result(self, pointer: Facts) -> None:
        pointer.setdefault("made_with", {"raw_logs": {"language": ""}})
        if pointer["asset"] == "raw_logs":
            pointer["facts"].setdefault("refused_content", {})
        if pointer["asset"] == "report":
            for night in filter(None, map(pointer["facts"].get, ("night", "night_before"))):
                night.setdefault("made_with", {})

    def parsed_log(self, summary: Facts) -> None:
        summary.pop("rows_correct", None)

    def fit(self, folder: Path) -> None:
        """Of its `lexical_irt`, only what a refit reads is brought along: it has no memory."""
        if "last_time" in content_of(folder / "model.json"):
            return
        if (subwords := folder / "lexicon" / "subwords").exists():
            write_json(subwords / "subwords.json", {"language": ""})
        with editing(folder / "model.json") as about:
            about["last_time"] = None
            if about["name"] == DIAGNOSER:
                origin = about["config"]["clock.origin"]
                about["config"] |= {"clock.origin": origin or 0, "clock.start": 0, "clock.timed": origin is not None}
                arrays = arrays_of(folder / "model.safetensors")
                # It kept no table of needs. A skill without a contrast is taken to be tested by every format.
                skills, formats = arrays["skills.by_skill"][:, 1:], arrays["skills.by_format"][:, 1:]
                needs = (formats @ skills.T > 0) | ~skills.any(axis=1)
                write_arrays(folder / "model.safetensors", arrays | {"skills.needs": needs})

    def bundle(self, folder: Path) -> None:
        """It put Turkish words in the lower case of other languages, and so is no model of Turkish to a request."""
        if not (folder / "settings.json").exists():
            ranks = next(folder.glob("*/lexicon/ranks/ranks.json"), None)
            language = read_json(ranks)["language"] if ranks else ""
            language = "" if has_dotless_i(language) else language
            write_json(folder / "settings.json", {"never_ask": [], "language": language, "metrics": {}})

    def gate(self, folder: Path, bundle: Path, home: Home) -> None:
        """It kept neither its test rows nor its logs. All its answers count as one log that has left the inbox."""
        if not (folder / "origin.json").exists():
            trained_on = _by_minute(arrays_of(folder / "trained_on.safetensors")["identities"], bundle)
            arrays = {"identities": trained_on, "tested_on": trained_on[:0], "held_out": np.array([False])}
            write_arrays(folder / "trained_on.safetensors", arrays)
            write_json(folder / "origin.json", {"files": {"unknown": len(trained_on)}, "names": []})


def _by_minute(identities: np.ndarray, bundle: Path) -> np.ndarray:
    """They were hashed with the second. Only a diagnoser has the answers, from which to hash them again."""
    from ..dataset.split import Part, unsplit
    from ..fitting.diagnoser import answers_of
    from ..fitting.fitted import Fitted

    for about in bundle.glob("*/model.json"):
        if read_json(about)["name"] == DIAGNOSER:
            diagnoser = Fitted.load(about.parent)
            answers = unsplit(answers_of(diagnoser, set(diagnoser.learners)).lazy())
            is_among = np.isin(answers.identities(Part.TEST, by_minute=False), identities)
            return np.sort(answers.identities(Part.TEST)[is_among])
    return identities[:0]


def owner_of_untagged(versions: Iterable[Any], home_id: str | None) -> str | None:
    """Its registered model had no owner's tag. That is this home's if one of its versions is of the home's run."""
    return home_id if any(version.run_id == home_id for version in versions) else None
