"""The model's own functions give the numbers of docs/worked-example.md."""

import re
from pathlib import Path

import numpy as np
import pytest
from scipy.special import logit as logit_of

from vpdm_pipeline.models.lexical_irt.config import DAY
from vpdm_pipeline.models.lexical_irt.history import History
from vpdm_pipeline.models.lexical_irt.level.inference import Likelihood, smooth
from vpdm_pipeline.models.lexical_irt.level.items import Formats, Items, Variances, Words
from vpdm_pipeline.models.lexical_irt.level.learners import Population, Skills
from vpdm_pipeline.models.lexical_irt.level.response import Response, sigmoid
from vpdm_pipeline.models.lexical_irt.level.size import FURTHEST, Scale
from vpdm_pipeline.models.lexical_irt.memory.recall import Recall
from vpdm_pipeline.models.lexical_irt.memory.stability import LEAST_GROWTH, MOST_GROWTH, LastPass, Law, Trace
from vpdm_pipeline.models.protocol import Rows

PAGE = (Path(__file__).parents[1] / "docs" / "worked-example.md").read_text(encoding="utf-8").replace("−", "-")
SHAPE = np.array([0.25, 0.05, 1.0, 0.0])  # floor, slip, steepness and tail
SOLEMN, HARBOUR, FORMAT = np.array([2]), np.array([4]), np.array([0])


def table(first_heading):
    """Its columns, without the first where that holds names."""
    rows = re.search(rf"^\| {first_heading} \|.*\n.*\n((?:\|.*\n)+)", PAGE, re.MULTILINE)[1].replace(",", "")
    return np.array([re.findall(r"-?[\d.]+", row) for row in rows.splitlines()], dtype=float).T


def printed(start):
    """The result of the calculation that begins so."""
    return pytest.approx(float(re.search(rf"{re.escape(start)}.*= (-?[\d.]+)`?", PAGE)[1]), abs=5e-4)


def words(difficulty, variance):
    ease, zeros = -np.array(difficulty, dtype=float), np.zeros(len(difficulty))
    return Words(ease, ease, zeros + variance, zeros + 1, zeros[:, None], zeros, zeros == 0)


@pytest.fixture
def items():
    formats = Formats(ease=np.zeros(1), shape=SHAPE[:, None], rehearsal=np.zeros((2, 1)))
    variances = Variances(new_word=1.0, item=0.0, session=0.25, day=0.0, drift=0.0, floor=0.0)
    return Items(
        words(table("word")[0], 0).joined(words([1], 1)),
        formats,
        variances,
        scaling=None,
        weights={},
        regressions=[],
        held_out=None,
    )


@pytest.fixture
def history():
    ann, correct = np.zeros(4, dtype=np.int32), table("word")[1].astype(np.int8)
    return History.of(Rows(ann, np.arange(4), ann, correct), ticks=np.arange(1, 5, dtype=np.uint32), n_learners=1)


@pytest.fixture
def posterior(items, history):
    """Ann's level and its variance."""
    mean, covariance = smooth(
        items, Skills.of(None, np.array([4])), Population(np.zeros(2), np.eye(2)), history
    ).latest()
    return mean[:, 0], covariance[:, 0, 0]


def base(items, word, level, variance):
    return items.base(word, FORMAT, items.ease(word, FORMAT) + level, variance)


def test_the_answers_give_the_level(items, history, posterior):
    likelihood, at_mean = Likelihood.of(items, history), np.zeros(4)
    response = likelihood.response(at_mean)
    found = [response.knows, response.chance, *likelihood.derivatives(at_mean)]
    assert np.array(found) == pytest.approx(table("word")[2:], abs=5e-4)
    assert [value.item() for value in posterior] == [printed("level    ="), printed("variance =")]


def test_the_probability_for_a_new_word(items, posterior):
    logit = base(items, HARBOUR, *posterior)
    assert logit.item() == printed("base       =")
    assert Response.at(logit, items.formats.shapes(0)).chance.item() == printed("P(correct) = 0.25 + 0.7 * sigmoid(-")


def test_the_schedule_of_a_word_that_was_met(items, posterior):
    days, *expected = table("days later")
    growth = logit_of((3 - LEAST_GROWTH) / (MOST_GROWTH - LEAST_GROWTH))
    law = Law(**dict.fromkeys(Law._fields, 0.0) | {"decay": 0.5, "growth": growth})
    trace, start = Trace(*np.array([[4.0], [0], [0]])), base(items, SOLEMN, *posterior)
    recall = Recall(np.array([True]), days, *SHAPE[:2], law, trace, LastPass(0, 1), lambda base, _: sigmoid(base + 4))
    assert recall.strength(start, 0).item() == printed("strength   =")
    found = [recall.kept(days * DAY), recall.known(start, days * DAY), recall.chance(start, days * DAY)]
    assert np.array(found) == pytest.approx(np.array(expected), abs=5e-4)
    due = recall.lasts(start, 0.85) / DAY
    assert due.item() == printed("due day    =") and law.step(trace, due, 0).item() == printed("stability  =")


def test_the_vocabulary_size(posterior):
    listed, (levels, *known, sizes) = words([-2, 0, 1, 2], 1), table("figure")
    scale = Scale(
        ease=listed.ease,
        gain=listed.gain(slice(None)),
        log_rank=listed.log_rank,
        weight=np.full(4, 1000.0),
        answered=np.zeros(4, dtype=bool),
        slope=0.0,
        edge=FURTHEST,
        error=0.0,
        floor_variance=0.0,
        shape=SHAPE,
        closed=True,
    )
    reached = scale.interval(*posterior)[:, 0]
    assert reached == pytest.approx(levels, abs=5e-4)
    assert np.transpose([scale.chances(level) for level in reached]) == pytest.approx(np.array(known), abs=5e-4)
    assert scale.expected(reached) == pytest.approx(sizes, abs=1)
