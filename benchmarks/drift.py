"""Thirty warm nights beside one cold fit of the same answers: each model's log loss on later answers, and sizes.

python -m benchmarks.drift simulated [large] [DATA/slam_es_en] [DATA/colt] [--models irt ...]

A log is cut into nights by order. The first has 60% of it, and the others an equal share of the rest each.
"""

import argparse
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from tabulate import tabulate

from vpdm_pipeline.concepts import builders
from vpdm_pipeline.concepts.skills import skill_q
from vpdm_pipeline.dataset.growth import grown
from vpdm_pipeline.dataset.split import Dataset, Part, split
from vpdm_pipeline.evaluation.metrics import log_loss
from vpdm_pipeline.fitting.diagnoser import model_of
from vpdm_pipeline.fitting.fits import Ingredients, evaluation_fit, final_fit
from vpdm_pipeline.fitting.fitted import Fitted
from vpdm_pipeline.fitting.warm import WarmFits
from vpdm_pipeline.lexicon.vectors import word_vectors
from vpdm_pipeline.models.catalog import DIAGNOSER, MODELS
from vpdm_pipeline.models.options import TrainingOptions
from vpdm_pipeline.settings import Settings
from vpdm_pipeline.simulation.cohort import simulate

from .diagnosis import lexicon, read

FIRST_SHARE = 0.6
# A warm fit reads all of the first, and only what is new of the second.
SIMULATED = {"simulated": (300, 600, 100_000), "large": (600, 1_900, 1_500_000)}


class Course:
    """A log, the answers that came after it, and what its models read."""

    def __init__(self, name: str) -> None:
        if name in SIMULATED:
            learners, words, answers = SIMULATED[name]
            log = simulate(learners=learners, words=words, answers=answers).log().sort("timestamp", maintain_order=True)
            self.language, self.log, self.later = "en", log.head(9 * answers // 10), log.tail(answers // 10)
        else:
            self.log, self.later = (read(Path(name, f"{part}.csv.gz"), "es").collect() for part in ("earlier", "later"))
            self.language, self.log = "es", self.log.sort("timestamp", maintain_order=True)
        self._words = self.log["word"].unique().sort().to_list()
        self._vectors = word_vectors(self._words, None, self.language).matrix

    def dataset(self, share: float) -> Dataset:
        log = self.log.head(round(share * len(self.log))).drop("event", strict=False)
        return split(log.filter(pl.len().over("learner") >= Settings().min_responses).lazy())

    def ingredients(self, name: str, dataset: Dataset) -> Ingredients:
        words, formats, known = dataset.vocabulary.words, dataset.vocabulary.formats, lexicon(self.language)
        vectors, settings = self._vectors[np.searchsorted(self._words, words)], Settings()
        assert known.subwords
        subwords = known.subwords
        q = {
            "subword_q": lambda: builders.subword_q(words, subwords.pieces(words)),
            "semantic_q": lambda: builders.semantic_q(words, vectors, settings.alpha, settings.max_neighbours),
            "format_q": lambda: builders.format_q(formats),
            "skill_q": lambda: skill_q(formats, {}),
        }.get(MODELS[name].q or "", lambda: builders.word_q(words))()
        own = Ingredients(q if MODELS[name].q else None)
        return replace(own, ranks=known.ranks, subwords=subwords, vectors=vectors) if MODELS[name].reads else own


def cold(name: str, course: Course, dataset: Dataset, folder: Path) -> None:
    fit = evaluation_fit(name, dataset, course.ingredients(name, dataset), TrainingOptions())
    fit.fitted.save(folder / "evaluation")
    final_fit(fit).save(folder / "final")


def sizes(folder: Path) -> np.ndarray:
    """Where the logs are a course, the words known."""
    fitted = Fitted.load(folder / "final")
    known = model_of(fitted).snapshot(np.arange(len(fitted.learners))).knowledge
    return 1 + (known.words_known if model_of(fitted).design.is_course else known.size.estimate)


def loss(folder: Path, log: pl.DataFrame) -> float:
    fitted = Fitted.load(folder)
    return log_loss(log["correct"].to_numpy(), fitted.forecast(fitted.encode(log)))


def compare(course: Course, names: list[str], nights: int, folder: Path) -> None:
    dataset = course.dataset(FIRST_SHARE)
    for name in names:
        cold(name, course, dataset, folder / name)
    for share in np.linspace(FIRST_SHARE, 1, nights + 1)[1:]:
        dataset, added = grown(course.dataset(share), dataset)
        for part in (dataset, dataset.outline, added):
            part.save(folder / "split")
        for name in names:
            fits = WarmFits(folder / name, folder / "split", course.ingredients(name, dataset))
            fits.evaluation()[0].save(folder / name / "evaluation")
            fits.final().save(folder / name / "final")
    rows, test = [], dataset.log(Part.TEST)
    for name in names:
        both = folder / name, folder / "cold"
        cold(name, course, course.dataset(1), both[1])
        served, tested = (
            [loss(each / fit, log) for each in both] for fit, log in (("final", course.later), ("evaluation", test))
        )
        apart = np.median(np.abs(np.divide(*map(sizes, both)) - 1)) if name == DIAGNOSER else None
        rows.append((name, served[1], served[0] - served[1], tested[0] - tested[1], apart))
        shutil.rmtree(both[1])
    headers = ["model", "cold, on later answers", "warm less cold", "on the test rows", "sizes apart"]
    print(tabulate(rows, headers, floatfmt=("", ".4f", "+.4f", "+.4f", ".1%")), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="+", help=f"{', '.join(SIMULATED)}, or a folder with earlier and later.csv.gz")
    parser.add_argument("--models", nargs="+", default=[*MODELS])
    parser.add_argument("--nights", type=int, default=30)
    arguments = parser.parse_args()
    for name in arguments.logs:
        print(f"\n{Path(name).name}, after {arguments.nights} warm nights", flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            compare(Course(name), arguments.models, arguments.nights, Path(scratch))


if __name__ == "__main__":
    main()
