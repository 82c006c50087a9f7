"""Training speed, memory and test AUC on simulated answers. Needs only torch, numpy and scipy.

python -m benchmarks.training                                  # the eleven models at the paper's size
python -m benchmarks.training vpdm_word --hidden 512 256       # at the layer widths of EduCDM's NCDM
python -m benchmarks.training --device cuda
"""

import argparse
import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

import numpy as np
from scipy import sparse, special, stats

from vpdm_pipeline.concepts.qmatrix import QMatrix
from vpdm_pipeline.models.catalog import MODELS, build
from vpdm_pipeline.models.options import TrainingOptions
from vpdm_pipeline.models.protocol import Inputs, Rows

NAMES = [name for name, entry in MODELS.items() if not entry.reads]
PAPER = {"learners": 2_014, "words": 1_900, "answers": 9_969_991}
SKILLS = np.array([[1, 0, 0, 0], [1, 0, 0, 0], [1, 1, 0, 0], [1, 0, 1, 0], [0, 0, 0, 1]])  # the paper's Table 2
GUESS = np.array([0.25, 0.2, 0.25, 0.02, 0.25])
FORMATS = len(SKILLS)
MOST_SCORED = 2_000_000


@dataclass(frozen=True)
class Simulated:
    """Rows in order of learner, as the pipeline gives them, with the paper's random split."""

    learners: int
    words: int
    rows: Rows
    part: np.ndarray

    def only(self, part: str) -> Rows:
        return self.rows[self.part == ("train", "validation", "test").index(part)]

    def inputs(self, name: str) -> Inputs:
        q = MODELS[name].q
        return Inputs(self.learners, self.words, FORMATS, self._q(q) if q else None)

    def _q(self, kind: str) -> QMatrix:
        """Subwords and neighbours are drawn at random: they cost what real ones do, and explain nothing."""
        if kind in ("format_q", "skill_q"):
            matrix = sparse.csr_array(np.eye(FORMATS) if kind == "format_q" else SKILLS)
            return QMatrix("format", [f"skill {k}" for k in range(matrix.shape[1])], matrix)
        n, rng = self.words, np.random.default_rng(0)
        matrix = sparse.eye_array(n, format="csr")
        if kind == "subword_q":  # two pieces a word on average, and three neighbours
            matrix = sparse.hstack([matrix, sparse.random_array((n, n // 2), density=4 / n, rng=rng)], format="csr")
        if kind == "semantic_q":
            matrix = matrix + sparse.random_array((n, n), density=3 / n, rng=rng)
        return QMatrix("word", [f"concept {k}" for k in range(matrix.shape[1])], matrix.sign().tocsr())


def simulate(learners: int, words: int, answers: int, seed: int = 0) -> Simulated:
    """A learner's hold on a word lasts; a format adds its own skill, a guessing floor and slips."""
    rng = np.random.default_rng(seed)
    level = rng.normal(0.8, 0.8, (learners, 1)) + rng.normal(0, 0.4, (learners, SKILLS.shape[1])) @ SKILLS.T
    difficulty = rng.normal(0, 0.9, (words, 1)) + rng.normal(0, 0.3, (words, FORMATS)) + [0, 0.1, 0.4, 1.0, 0.3]
    holds, turn = rng.normal(0, 0.7, 1_000_003), rng.integers(1_000_003, size=learners)
    learner = np.repeat(np.arange(learners, dtype=np.int32), rng.multinomial(answers, rng.dirichlet([4] * learners)))
    word, format_ = (
        rng.integers(words, size=answers, dtype=np.int32),
        rng.integers(FORMATS, size=answers, dtype=np.int16),
    )
    correct, part = np.empty((2, answers), dtype=np.int8)
    for start in range(0, answers, 1 << 18):
        block = slice(start, start + (1 << 18))
        who, what, how = learner[block], word[block], format_[block]
        known = special.expit(level[who, how] - difficulty[what, how] + holds[(turn[who] + what) % len(holds)])
        correct[block] = rng.random(len(who)) < GUESS[how] + (0.97 - GUESS[how]) * known
        part[block] = np.digitize(rng.random(len(who)), [0.72, 0.8])
    return Simulated(learners, words, Rows(learner, word, format_, correct), part)


def auc(chance: np.ndarray, correct: np.ndarray) -> float:
    n_right = int(np.count_nonzero(correct))
    rank_sum = stats.rankdata(chance.astype(np.float64))[correct == 1].sum()
    return float((rank_sum - n_right * (n_right + 1) / 2) / n_right / (len(correct) - n_right))


def measure(name: str, size: dict[str, int], options: TrainingOptions) -> str:
    """One line of the table. Rows a second counts all of the fit's time: shuffling and validation too."""
    data, model = simulate(**size), build(name, options)
    inputs, train, validation, test = data.inputs(name), data.only("train"), data.only("validation"), data.only("test")
    test = test[:: -(-len(test) // MOST_SCORED)]
    start = time.perf_counter()
    curve = model.fit(inputs, train, validation)
    fit = time.perf_counter() - start
    rate, score = len(curve.train) * len(train) / fit, auc(model.predict(test), test.correct)
    del train, validation
    start = time.perf_counter()
    model.refit(inputs, data.rows)
    refit = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20)
    return f"| {name} | {len(curve.train)} | {fit:.1f} | {refit:.1f} | {rate:,.0f} | {score:.4f} | {peak:.1f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", default=NAMES, metavar="MODEL", help=", ".join(NAMES))
    for name, default in PAPER.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--hidden", type=int, nargs=2, default=TrainingOptions.hidden)
    parser.add_argument("--batch-size", type=int)
    parser.add_argument("--max-epochs", type=int)
    asked = parser.parse_args()
    if unknown := set(asked.models) - set(NAMES):
        parser.error(f"no model here is called {', '.join(sorted(unknown))}; choose from {', '.join(NAMES)}")
    size = {name: getattr(asked, name) for name in PAPER}
    options = TrainingOptions(
        device=asked.device, hidden=tuple(asked.hidden), batch_size=asked.batch_size, max_epochs=asked.max_epochs
    )
    print("Simulated: {answers:,} answers, {learners:,} learners, {words:,} words.".format(**size), end=" ")
    print(f"Layers {options.hidden}, device {options.device}.\n")
    print("| model | epochs | fit, s | final fit, s | rows a second | test AUC | peak host GB |\n" + "|---" * 7 + "|")
    # A process for each model, so that each has its own peak of memory.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for name in asked.models:
            print(pool.submit(measure, name, size, options).result(), flush=True)


if __name__ == "__main__":
    main()
