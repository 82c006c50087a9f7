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

LEARNERS, WORDS, ANSWERS = 80, 60, 9_000
SKILLS = np.array([[1, 0, 0], [1, 1, 0], [1, 0, 1]])


def q_matrix(axis, dense):
    return QMatrix(axis, [f"c{k}" for k in range(dense.shape[1])], sparse.csr_array(dense.astype(np.float32)))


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

    def inputs(self, name):
        """What the catalog says the model reads. A model that reads more joins the suite by getting it here."""
        return Inputs(LEARNERS + 1, WORDS + 1, len(SKILLS), self.qs.get(MODELS[name].q))

    def fit(self, name, **options):
        model = build(name, TrainingOptions(**options))
        model.fit(self.inputs(name), self.train, self.validation)
        return model


@pytest.fixture(scope="session")
def cohort():
    rng = np.random.default_rng(0)
    learner = np.sort(rng.integers(LEARNERS, size=ANSWERS))
    word, format_ = rng.integers(WORDS, size=ANSWERS), rng.integers(len(SKILLS), size=ANSWERS)
    ability = rng.normal(size=LEARNERS)
    margin = 1 + ability[learner] - rng.normal(size=WORDS)[word] - 0.6 * format_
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
    return Cohort(*(rows[part == i] for i in range(3)), replace(rows), ability, qs)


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
def auc():
    def area(chance, correct):
        right, wrong = chance[correct == 1], chance[correct == 0]
        return stats.mannwhitneyu(right, wrong).statistic / len(right) / len(wrong)

    return area
