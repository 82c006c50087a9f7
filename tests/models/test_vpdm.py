from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import sparse, stats

from vpdm_pipeline.errors import VpdmError
from vpdm_pipeline.models.catalog import MODELS, build
from vpdm_pipeline.models.incidence import Incidence
from vpdm_pipeline.models.options import TrainingOptions
from vpdm_pipeline.models.pairs import Pairs
from vpdm_pipeline.models.protocol import GENERAL, Inputs, Rows, State
from vpdm_pipeline.models.training import loop
from vpdm_pipeline.models.vpdm.concepts import LEVEL_WIDTH
from vpdm_pipeline.models.vpdm.layers import weighted_sum

VARIANTS = [name for name in MODELS if name.startswith("vpdm_")]
PROFICIENCIES = ("network.concepts.level", "network.concepts.offsets")


def with_arrays(name, model, change):
    state, copy = model.state(), build(name, model.options)
    copy.restore(State(state.config, {key: change(key, array) for key, array in state.arrays.items()}))
    return copy


@pytest.mark.parametrize("name", VARIANTS)
@pytest.mark.parametrize("seed", range(6))
def test_raising_proficiencies_never_lowers_a_prediction(name, seed, trained, cohort):
    """For the trained weights (seed 0), and for any others that training might have reached."""
    rng = np.random.default_rng(seed)

    def disturb(key, array):
        learnt = array.dtype.kind == "f" and not key.endswith(("start", "widths", "trust", "usage"))
        return np.asarray(array + rng.normal(0, 0.4 * seed, array.shape), np.float32) if learnt else array

    lower = with_arrays(name, trained(name), disturb)
    arrays = lower.state().arrays
    level, offsets = (rng.exponential(1, arrays[k].shape) * (rng.random(arrays[k].shape) < 0.2) for k in PROFICIENCIES)
    if "network.concepts.usage" in arrays:  # offsets are centred, so this keeps the other concepts where they were
        level += arrays["network.concepts.usage"] @ offsets * lower.summary()["offset_width"] / LEVEL_WIDTH
    rises = dict(zip(PROFICIENCIES, (level.astype(np.float32), offsets.astype(np.float32)), strict=True))
    higher = with_arrays(name, lower, lambda key, array: array + rises[key] if key in rises else array)
    assert (higher.proficiencies().value - lower.proficiencies().value).min() >= -1e-6
    change = higher.predict(cohort.test) - lower.predict(cohort.test)
    assert change.min() >= -1e-6 and change.max() > 1e-3


@pytest.mark.parametrize("name", VARIANTS)
def test_predictions_rely_on_proficiencies(name, trained, cohort, auc):
    model, test = trained(name), cohort.test
    donor = np.random.default_rng(0).permutation(len(cohort.ability)).astype(np.int32)[test.learner]
    assert auc(model.predict(test), test.correct) - auc(model.predict_swapped(test, donor), test.correct) > 0.04


@pytest.mark.parametrize("name", ["vpdm_subword", "vpdm_lang_skill"])
@pytest.mark.parametrize("form", ["default", "literal"])
@pytest.mark.parametrize("adjustment", ["none", "guess", "guess_slip"])
def test_an_adjustment_bounds_the_prediction(name, form, adjustment, trained, cohort, auc):
    model = trained(name, form=form, adjustment=adjustment)
    (guess, upper), chance = model.asymptotes(cohort.test), model.predict(cohort.test)
    assert (guess == 0).all() == (adjustment == "none")
    assert (upper == 1).all() == (adjustment != "guess_slip")
    assert (np.minimum(guess, upper) - 1e-6 <= chance).all() and (chance <= np.maximum(guess, upper) + 1e-6).all()
    assert form == "literal" or (guess < upper).all()
    assert auc(chance, cohort.test.correct) > 0.65


def test_a_swap_in_the_literal_form_leaves_guess_and_slip_with_the_learner(trained, cohort):
    test = cohort.test[np.arange(40_000) % len(cohort.test)]
    donor = np.roll(test.learner, 500)
    model = trained("vpdm_subword", form="literal", adjustment="guess_slip")
    alike = with_arrays("vpdm_subword", model, lambda key, array: array * 0 if key in PROFICIENCIES else array)
    np.testing.assert_allclose(alike.predict_swapped(test, donor), alike.predict(test), atol=1e-6)
    assert np.abs(alike.predict(replace(test, learner=donor)) - alike.predict(test)).max() > 0.1
    assert np.abs(model.predict_swapped(test, donor) - model.predict(test)).max() > 1e-4


def test_the_literal_form_keeps_its_proficiencies_into_the_final_fit(cohort, device):
    model = cohort.fit("vpdm_word", device=device, form="literal", adjustment="none")
    before = model.mastery(cohort.test)
    model.options = replace(model.options, learning_rate=1e-9)
    model.refit(cohort.inputs("vpdm_word"), cohort.everything)
    assert before.std() > 0.01
    np.testing.assert_allclose(model.mastery(cohort.test), before, atol=1e-5)


@pytest.mark.filterwarnings("ignore::vpdm_pipeline.models.training.progress.ConvergenceWarning")
def test_the_papers_settings_train(cohort, device):
    options = TrainingOptions(device=device, learning_rate=0.001, batch_size=256, dropout=0.2, max_epochs=5)
    model = build("vpdm_word", options)
    curve = model.fit(cohort.inputs("vpdm_word"), cohort.train, cohort.validation)
    assert curve.validation == sorted(curve.validation, reverse=True) and len(curve.validation) == 5
    np.testing.assert_array_equal(model.predict(cohort.test), model.predict(cohort.test))


def test_the_best_epoch_is_the_one_kept(cohort, device):
    model, rows = build("mirt", TrainingOptions(device=device, patience=4, learning_rate=0.2)), cohort.validation
    curve = model.fit(cohort.inputs("mirt"), cohort.train, rows)
    assert curve.validation[-1] > min(curve.validation) + 1e-4
    assert -np.log(np.abs(model.predict(rows) + rows.correct - 1)).mean() == pytest.approx(min(curve.validation), 1e-5)


def test_language_skills_recover_who_is_weak_at_listening_and_who_at_spelling(make_q, device):
    rng, n_learners, n_words, n = np.random.default_rng(0), 150, 100, 45_000
    needs = np.array([[1, 0, 0, 0], [1, 0, 0, 0], [1, 1, 0, 0], [1, 0, 1, 0], [0, 0, 0, 1]])  # the paper's Table 2
    learner, word, format_ = (rng.integers(count, size=n) for count in (n_learners, n_words, 5))
    contrast = rng.normal(0, 0.8, (n_learners, 4)) * [0, 1, 1, 1]
    margin = (rng.normal(1, 1, (n_learners, 1)) + contrast)[learner] - rng.normal(0, 0.7, (n_words, 1))[word]
    able = ((margin + rng.normal(size=(n, 4)) > 0) | (needs[format_] == 0)).all(axis=1)  # not the model's equation
    correct = rng.random(n) < np.where(able, 0.95, 0.15)
    rows = Rows(learner.astype(np.int32), word.astype(np.int32), format_.astype(np.int16), correct.astype(np.int8))
    model = build("vpdm_lang_skill", TrainingOptions(device=device))
    model.fit(Inputs(n_learners, n_words, 5, make_q("format", needs)), rows[4000:], rows[:4000])
    theta = stats.logistic.ppf(model.proficiencies().value.reshape(n_learners, 4))
    for skill, other in (1, 2), (2, 1):
        found = theta[:, skill] - theta[:, 0]
        assert np.corrcoef(found, contrast[:, skill])[0, 1] > 0.6
        assert abs(np.corrcoef(found, contrast[:, other])[0, 1]) < 0.3


def test_only_observed_pairs_and_the_general_level_are_reported(trained, cohort):
    found = trained("vpdm_word").proficiencies()
    general = found.concept == found.concepts.index(GENERAL)
    pairs = set(zip(found.learner[~general], found.concept[~general], strict=True))
    assert pairs == set(zip(cohort.train.learner, cohort.train.word, strict=True))
    assert general.sum() == cohort.inputs("vpdm_word").n_learners


@pytest.mark.parametrize("n_pairs", [0, 5, 900], ids=["none", "searched", "tabled"])
def test_pairs_find_their_slots(n_pairs, device):
    keys = np.sort(np.random.default_rng(0).choice(1000, n_pairs, replace=False))
    expected = np.full(1020, n_pairs)
    expected[keys] = np.arange(n_pairs)
    asked = torch.arange(1020, device=device)
    assert Pairs(torch.tensor(keys, device=device), 50, 20).slots(asked // 20, asked % 20).tolist() == list(expected)


def test_the_sparse_first_layer_has_the_dense_ones_value_and_gradients(device):
    dense = (np.random.default_rng(0).random((9, 7)) < 0.4) | np.eye(9, 7, dtype=bool)
    dense[7:, 0], dense[:, 6], dense[6, 1] = True, False, True
    ids = torch.tensor([3, 0, 8, 3, 6], device=device)
    entries = Incidence(sparse.csr_array(dense)).to(device)(ids)
    generator = torch.Generator().manual_seed(0)
    weight, x, outer = (torch.randn(shape, generator=generator).to(device) for shape in ((7, 4), (5, 7), (5, 4)))
    weight.requires_grad_(), x.requires_grad_()
    found = weighted_sum(weight, x[entries.row, entries.concept], entries)
    expected = (x * torch.tensor(dense, device=device)[ids]) @ weight
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(total, (weight, x), outer) for total in (found, expected)))


def test_a_loss_that_turns_nan_after_the_first_epoch_is_a_failure(cohort, monkeypatch):
    losses = iter([0.6, float("nan")])
    monkeypatch.setattr(loop, "mean_log_loss", lambda *_: next(losses))
    with pytest.raises(VpdmError, match="diverged in epoch 2"):
        cohort.fit("vpdm_word")
