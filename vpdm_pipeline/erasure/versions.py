"""A registered version's files without some learners: its fits, what the gate remembers, and its report."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from ..dataset.split import Part, unsplit
from ..fitting.diagnoser import answers_of
from ..fitting.fitted import Fitted
from ..models.catalog import DIAGNOSER
from ..monitoring.series import MONITORING_TABLE
from ..promotion.evidence import ARRAYS, ORIGIN
from ..registry.erasing import FITS
from ..storage import read_arrays, read_json, write_arrays, write_json
from .mentions import Mentions


@dataclass(frozen=True)
class Erasure:
    learners: set[str]
    answers: pl.DataFrame  # theirs, as far as the home's logs still have them
    logs: Mapping[str, tuple[str, int]]  # by its old content, each changed log's new content and answers
    names: Mapping[str, str]  # of the logs that are renamed; empty for one that is gone
    mentions: Mentions

    def __call__(self, version: Path, new: Path, is_whole: bool) -> None:
        """Write into `new` the files that change."""
        answers = [self.answers]
        for fit in FITS:
            with _else_emptied(version, new, is_whole, f"{fit}/model.json", f"{fit}/model.safetensors"):
                about = version / fit / "model.json"
                if about.exists() and not self.learners.isdisjoint(read_json(about)["learners"]):
                    fitted = Fitted.load(version / fit)
                    fitted.without(self.learners).save(new / fit)
                    if fitted.name == DIAGNOSER:
                        answers.append(answers_of(fitted, self.learners))
        with _else_emptied(version, new, is_whole, f"gate/{ARRAYS}", f"gate/{ORIGIN}"):
            if (version / "gate" / ARRAYS).exists():
                self._drop_identities(pl.concat(answers), version / "gate", new / "gate")
            if (version / "gate" / ORIGIN).exists():
                self._follow_logs(version / "gate" / ORIGIN, new / "gate" / ORIGIN)
        for page in (*version.glob("report/*.html"), *version.glob(f"report/{MONITORING_TABLE}")):
            redact = self.mentions.in_page if page.suffix == ".html" else self.mentions.in_name
            if (redacted := redact(text := page.read_text("utf-8", "replace"))) != text:
                (new / "report").mkdir(parents=True, exist_ok=True)
                (new / "report" / page.name).write_text(redacted, "utf-8")

    def _drop_identities(self, answers: pl.DataFrame, gate: Path, new: Path) -> None:
        """An answer that comes twice here only adds an identity that nobody has."""
        if answers.is_empty():
            return
        theirs = unsplit(answers.lazy()).identities(Part.TEST)
        arrays = read_arrays(gate / ARRAYS)
        trained, tested = (np.isin(arrays[part], theirs) for part in ("identities", "tested_on"))
        if trained.any() or tested.any():
            by_test_row = {
                name: values[~tested] for name, values in arrays.items() if name not in ("identities", "held_out")
            }
            write_arrays(new / ARRAYS, arrays | by_test_row | {"identities": arrays["identities"][~trained]})

    def _follow_logs(self, origin: Path, new: Path) -> None:
        before = read_json(origin)
        files = dict(self.logs.get(content, (content, rows)) for content, rows in before["files"].items())
        names = (self.names.get(name, name) for name in before["names"])
        after = before | {
            "files": {content: rows for content, rows in files.items() if content},
            "names": sorted(map(self.mentions.in_name, filter(None, names))),
        }
        if after != before:
            write_json(new, after)


@contextmanager
def _else_emptied(version: Path, new: Path, is_whole: bool, *files: str) -> Iterator[None]:
    """Files that are too damaged to be rid of a learner can still hold the answers."""
    try:
        yield
    except Exception as error:
        if is_whole or (isinstance(error, OSError | MemoryError) and not isinstance(error, FileNotFoundError)):
            raise
        for file in files:
            if (version / file).exists() and (version / file).stat().st_size:
                (new / file).parent.mkdir(parents=True, exist_ok=True)
                (new / file).write_bytes(b"")
