"""A small simulated cohort, and models trained on it. Needs only torch, numpy, scipy and pytest."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pytest
import torch
from scipy import sparse, stats

from vpdm_pipeline.concepts.qmatrix import QMatrix
from vpdm_pipeline.models.catalog import MODELS, build
from vpdm_pipeline.models.options import TrainingOptions
from vpdm_pipeline.models.protocol import Inputs, Rows
from vpdm_pipeline.models.words import WordFeatures, WordInputs

LEARNERS, WORDS, ANSWERS = 80, 60, 9_000
SKILLS = np.array([[1, 0, 0], [1, 1, 0], [1, 0, 1]])


def q_matrix(axis, dense):
    return QMatrix(axis, [f"c{k}" for k in range(dense.shape[1])], sparse.csr_array(dense.astype(np.float32)))


def word_inputs(log_rank):
    """Words that are told apart by their rank alone, and a list of 2,000 more to count sizes over."""

    def describe(log_rank):
        n, none = len(log_rank), sparse.csr_array((len(log_rank), 8))
        general = np.column_stack([-log_rank, np.full(n, 5.0)])
        return WordFeatures(log_rank, general, np.zeros((n, 1)), none, none)

    others = describe(np.log(np.arange(10.0, 2_000, 20)))
    return WordInputs(describe(log_rank), None, np.ones(len(log_rank), dtype=bool), others, np.full(len(others), 20.0))


def read_only(array, dtype):
    array = array.astype(dtype)
    array.flags.writeable = False
    return array


@dataclass(frozen=True, eq=False)
class Cohort:
    """The last learner and the last word are in the vocabulary but have no answers."""

    train: Rows
    validation: Rows
    test: Rows
    everything: Rows
    ability: np.ndarray
    qs: dict
    words: WordInputs

    def inputs(self, name):
        """What the catalog says the model reads. A model that reads more joins the suite by getting it here."""
        entry = MODELS[name]
        return Inputs(LEARNERS + 1, WORDS + 1, len(SKILLS), self.qs.get(entry.q), self.words if entry.reads else None)

    def fit(self, name, **options):
        model = build(name, TrainingOptions(**options))
        model.fit(self.inputs(name), self.train, self.validation)
        return model


@pytest.fixture(scope="session")
def cohort():
    rng = np.random.default_rng(0)
    learner = np.sort(rng.integers(LEARNERS, size=ANSWERS))
    word, format_ = rng.integers(WORDS, size=ANSWERS), rng.integers(len(SKILLS), size=ANSWERS)
    ability, difficulty = rng.normal(size=LEARNERS), rng.normal(size=WORDS)
    margin = 1 + ability[learner] - difficulty[word] - 0.6 * format_
    margin += rng.normal(0, 0.7, (LEARNERS, WORDS))[learner, word]
    correct = rng.random(ANSWERS) < 0.1 + 0.88 * stats.logistic.cdf(margin)
    rows = Rows(*map(read_only, (learner, word, format_, correct), (np.int32, np.int32, np.int16, np.int8)))
    own = np.eye(WORDS + 1)
    qs = {
        "word_q": q_matrix("word", own),
        "baseline_q": q_matrix("word", own),
        "subword_q": q_matrix("word", np.hstack([own, rng.random((WORDS + 1, 12)) < 0.15])),
        "semantic_q": q_matrix("word", np.maximum(own, rng.random(own.shape) < 0.04)),
        "format_q": q_matrix("format", np.eye(len(SKILLS))),
        "skill_q": q_matrix("format", SKILLS),
    }
    part = rng.choice(3, ANSWERS, p=[0.65, 0.1, 0.25])
    words = word_inputs(6 + np.r_[difficulty + rng.normal(0, 0.3, WORDS), 0])
    return Cohort(*(rows[part == i] for i in range(3)), replace(rows), ability, qs, words)


@pytest.fixture(scope="session", params=["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"])
def device(request):
    return request.param


@pytest.fixture(scope="session")
def trained(cohort, device):
    """Each model is trained once, so a test must not change it."""
    return cache(lambda name, **options: cohort.fit(name, device=device, **options))


@pytest.fixture(scope="session")
def make_q():
    return q_matrix


@pytest.fixture(scope="session")
def make_words():
    return word_inputs


@pytest.fixture(scope="session")
def auc():
    def area(chance, correct):
        right, wrong = chance[correct == 1], chance[correct == 0]
        return stats.mannwhitneyu(right, wrong).statistic / len(right) / len(wrong)

    return area
