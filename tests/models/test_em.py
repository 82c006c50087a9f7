"""IRT and DINA against published estimates, and against a known truth."""

import itertools

import numpy as np
import pytest
from scipy import stats

from vpdm_pipeline.models.baselines import dina
from vpdm_pipeline.models.catalog import build
from vpdm_pipeline.models.options import TrainingOptions
from vpdm_pipeline.models.protocol import Inputs, Rows

# How many of 1,000 examinees gave each pattern of answers to five LSAT items, from 00000 to 11111.
LSAT_COUNTS = [
    3, 6, 2, 11, 1, 1, 3, 4, 1, 8, 0, 16, 0, 3, 2, 15, 10, 29, 14, 81, 3, 28, 15, 80, 16, 56, 21, 173, 11, 61, 28, 298,
]  # fmt: skip


def long_form(table):
    learner, word = np.indices(table.shape, dtype=np.int32).reshape(2, -1)
    return Rows(learner, word, np.zeros(table.size, dtype=np.int16), table.ravel().astype(np.int8))


def both_fits(name, table, q=None, **options):
    """As in the pipeline: a fit to part of the rows, then the final fit to them all."""
    rows, model, inputs = long_form(table), build(name, TrainingOptions(**options)), Inputs(*table.shape, 1, q)
    part = np.random.default_rng(0).random(len(rows))
    assert model.fit(inputs, rows[part < 0.72], rows[part > 0.92]).converged
    model.refit(inputs, rows)
    return model, model.item_parameters(rows[: table.shape[1]])


def test_irt_gives_the_published_lsat_estimates(device):
    table = np.repeat(list(itertools.product((0, 1), repeat=5)), LSAT_COUNTS, axis=0)
    assert len(table) == 1_000
    model, items = both_fits("irt", table, priors=False, device=device)
    np.testing.assert_allclose(items["difficulty"], [-3.360, -1.370, -0.280, -1.866, -3.124], atol=0.02)
    np.testing.assert_allclose(items["discrimination"], [0.825, 0.723, 0.890, 0.689, 0.657], atol=0.02)
    assert model.summary()["log_likelihood"] == pytest.approx(-2466.653, abs=0.02)


def test_dina_gives_the_published_ecpe_log_likelihood(real_data, make_q, device):
    table = np.loadtxt(real_data / "ecpe/responses.csv", delimiter=",", skiprows=1)[:, 1:]
    q = np.loadtxt(real_data / "ecpe/q_matrix.csv", delimiter=",", skiprows=1, usecols=(1, 2, 3))
    model, _ = both_fits("dina", table, make_q("word", q), priors=False, device=device)
    assert model.summary()["log_likelihood"] == pytest.approx(-42841.61, abs=0.5)


@pytest.mark.parametrize("priors", [True, False])
def test_irt_finds_the_scale_of_a_long_test(priors, device):
    rng = np.random.default_rng(0)
    ability, difficulty, slope = stats.zscore(rng.normal(size=500)), rng.normal(size=300), rng.uniform(1, 2, 300)
    table = rng.random((500, 300)) < stats.logistic.cdf(slope * (ability[:, None] - difficulty))
    _, items = both_fits("irt", table, priors=priors, device=device)
    assert np.abs(items["difficulty"] - difficulty).mean() < 0.12
    assert items["discrimination"].mean() == pytest.approx(slope.mean(), abs=0.07)


@pytest.mark.parametrize("inference", ["patterns", "mean field", "one concept each"])
def test_dina_recovers_mastery_guess_and_slip(inference, make_q, device, monkeypatch):
    if inference != "patterns":
        monkeypatch.setattr(dina, "MOST_CONCEPTS", 0)
    rng, q = np.random.default_rng(0), np.tile(np.eye(4), (10, 1))
    if inference != "one concept each":
        q[20:] += np.roll(q[20:], 1, axis=1)
    mastered = rng.random((600, 4)) < [0.4, 0.5, 0.6, 0.7]
    table = rng.random((600, 40)) < np.where(~mastered @ q.T == 0, 0.9, 0.2)
    model, items = both_fits("dina", table, make_q("word", q), device=device)
    assert ((model.proficiencies().value.reshape(600, 4) > 0.5) == mastered).mean() > 0.95
    assert (items["guess"].mean(), items["slip"].mean()) == pytest.approx((0.2, 0.1), abs=0.02)
    truth = np.log(np.abs(np.where(~mastered @ q.T == 0, 0.9, 0.2) + table - 1)).sum()
    assert truth - 600 * 4 * np.log(2) < model.summary()["log_likelihood"] < truth
