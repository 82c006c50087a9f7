"""A home in memory with a stand-in model, which takes milliseconds to fit. Screening and the gate are the real ones."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import count

import numpy as np
import polars as pl
from scipy.special import expit

from vpdm_pipeline.dataset.random_learners import random_learners
from vpdm_pipeline.dataset.split import Part, split
from vpdm_pipeline.dataset.strays import stray_spans
from vpdm_pipeline.fitting.fitted import Fitted
from vpdm_pipeline.logs.cells import DEFAULT_FORMAT
from vpdm_pipeline.logs.schema import SCHEMA
from vpdm_pipeline.promotion.evidence import Evidence, Origin
from vpdm_pipeline.promotion.gate import decide
from vpdm_pipeline.promotion.losses import Accepted, Excuses
from vpdm_pipeline.promotion.screening import profile, screen
from vpdm_pipeline.promotion.trial import PREDICTOR, Challenger, Incumbent, try_out
from vpdm_pipeline.promotion.verdict import Verdict
from vpdm_pipeline.settings import Gate

NOW = datetime(2025, 1, 1, tzinfo=UTC)
CONTENTS = map(str, count())


class Rasch:
    """A term for each learner, word and format, with standard normal priors."""

    def __init__(self, rows, sizes):
        self.terms, logit = {name: np.zeros(size + 1) for name, size in sizes.items()}, np.zeros(len(rows))
        for name, terms in 3 * list(self.terms.items()):
            chance, ids = expit(logit), getattr(rows, name)
            slope = np.bincount(ids, rows.correct - chance, len(terms)) - terms
            terms += (step := slope / (np.bincount(ids, chance * (1 - chance), len(terms)) + 1))
            logit += step[ids]

    def predict(self, rows):
        return expit(sum(terms[getattr(rows, name).clip(max=len(terms) - 1)] for name, terms in self.terms.items()))

    forecast = predict


def fitted(dataset, rows):
    names = dataset.vocabulary
    sizes = {"format": len(names.formats), "word": len(names.words), "learner": len(dataset.learners)}
    return Fitted("stand-in", Rasch(rows, sizes), dataset.learners, names, [1 / sizes["format"]] * sizes["format"])


@dataclass
class File:
    rows: pl.DataFrame
    content: str
    verdict: Verdict | None = None


class HomeInMemory:
    """Its methods are what an operator can do."""

    def __init__(self, **logs):
        self.files, self.admitted, self.removed, self.excluded, self.verdicts = {}, {}, {}, [], []
        self.champion = self.challenger = self.decision = None
        self.reading, self.champion_rows = "as at first", pl.DataFrame(schema=SCHEMA)
        self.run(**logs)

    def write(self, logs):
        self.files |= {name: File(rows, next(CONTENTS)) for name, rows in logs.items()}

    def remove(self, name):
        file = self.files.pop(name)
        self.removed[file.content] = file.rows

    def accept(self, name):
        self.files[name].verdict.status = "accepted"

    def promote(self):
        self.champion, self.champion_rows, self.removed = self.challenger, self.rows, {}

    def predict(self):
        final = self.champion.finals[PREDICTOR]
        return lambda log: final.probability(final.encode(log))

    def run(self, **logs):
        """Returns what needs a person."""
        self.write(logs)
        held = self._screen()
        rows = pl.concat(file.rows for file in self.admitted.values()).unique(maintain_order=True)
        is_excluded = pl.col("learner").is_in(self.excluded)
        log = rows.filter(~is_excluded)
        for span in stray_spans(log.lazy()):
            log = log.filter(~pl.col("timestamp").dt.date().is_between(*span))
        is_random = pl.col("learner").is_in(random_learners(log.lazy(), log.group_by("learner").len()))
        dataset = split(log.filter(~is_random).lazy())
        evaluation, finals = fitted(dataset, dataset.only(Part.TRAIN)), {PREDICTOR: fitted(dataset, dataset.rows)}
        chances = {PREDICTOR: evaluation.probability(dataset.only(Part.TEST))}
        files = {file.content: len(file.rows) for file in self.admitted.values()}
        evidence = Evidence.of(dataset, dataset, chances, Origin(files, sorted(self.admitted), self.reading))
        # As lexical_irt does, a version stores its answers, and so knows those of a learner whom the app has deleted.
        theirs = pl.concat([rows, self.champion_rows]).filter(is_excluded).unique()
        accepted = {name: file for name, file in self.admitted.items() if file.verdict.status == "accepted"}
        excuses = Excuses(
            [each.lazy() for each in (theirs, log.filter(is_random), *self.removed.values())],
            self.excluded,
            self.removed,
            [Accepted(name, file.content, file.rows.lazy()) for name, file in accepted.items()],
        )
        challenger = Challenger(
            dataset.learners, dataset, chances, finals, evidence, displaced=len(rows.filter(~is_excluded)) - len(log)
        )
        self.rows, self.decision = log, decide(try_out(challenger, self.champion, excuses), Gate())
        self.challenger = Incumbent(evaluation, finals, evidence)
        if self.decision.promoted:
            self.promote()
        return held + [self.decision.reason] * (not self.decision.promoted)

    def _screen(self):
        """A file that is held, or cannot be read, leaves what it held before."""
        reasons = []
        for name, file in self.files.items():
            file.verdict = file.verdict or self._verdict(name, file)
            if file.verdict.status == "held":
                reasons += file.verdict.reasons
            else:
                self.admitted[name] = replace(file)
        self.admitted = {name: file for name, file in self.admitted.items() if name in self.files}
        return reasons

    def _verdict(self, name, file):
        rows = file.rows
        if not {"word", "correct"} <= set(rows.columns):
            return Verdict(name, "held", reasons=["It cannot be read."])
        if rows.schema.get("timestamp") == pl.String:  # the reader counts such copies once
            rows = rows.clear().drop("timestamp")
        defaults = {"format": pl.lit(DEFAULT_FORMAT), "timestamp": pl.lit(None)}
        rows = rows.with_columns(**{key: value for key, value in defaults.items() if key not in rows})
        file.rows = rows.select(SCHEMA.names()).cast(SCHEMA)
        if self.champion is None:
            verdict = Verdict(name, "passed", profile(file.rows.lazy()))
        else:
            verdict, _ = screen(name, file.rows.lazy(), self.verdicts, self.champion, NOW, file.content)
        self.verdicts.append(verdict)
        return verdict
