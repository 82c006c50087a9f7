"""Every model goes on from a stored state, under ids that have moved."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from vpdm_pipeline.concepts.qmatrix import QMatrix
from vpdm_pipeline.models import renumbering
from vpdm_pipeline.models.catalog import MODELS, build
from vpdm_pipeline.models.lexical_irt.history import History
from vpdm_pipeline.models.options import TrainingOptions
from vpdm_pipeline.models.protocol import Inputs, Rows, State, Update

every_model = pytest.mark.parametrize("name", MODELS)
N = 300


def restored(name, model):
    state, again = model.state(), build(name, TrainingOptions(device="cpu"))
    again.restore(
        State(json.loads(json.dumps(state.config)), {key: np.array(each) for key, each in state.arrays.items()})
    )
    return again


def one_more_of_each(inputs, make_words):
    """A learner and a word that come before all others, the word with a concept of its own."""
    q, words = inputs.q, inputs.words and make_words(np.r_[6.0, inputs.words.features.log_rank])
    if q and q.axis == "word":
        q = QMatrix("word", ["new", *q.concepts], sparse.block_diag([[[1]], q.matrix], "csr", np.float32))
    return Inputs(inputs.n_learners + 1, inputs.n_words + 1, inputs.n_formats, q, words)


def moved(rows):
    return replace(rows, learner=rows.learner + 1, word=rows.word + 1)


def update_of(inputs, added):
    return Update(added, 1 + np.arange(inputs.n_learners), 1 + np.arange(inputs.n_words), np.arange(inputs.n_formats))


def log_loss(model, rows):
    return -np.log(np.abs(model.predict(rows) + rows.correct - 1)).mean()


@every_model
def test_new_ids_alone_change_no_prediction(name, trained, cohort, make_words):
    model, old = restored(name, trained(name)), cohort.inputs(name)
    inputs = one_more_of_each(old, make_words)
    assert model.can_go_on(inputs)
    model.absorb(inputs, update_of(old, cohort.train[:0]))
    np.testing.assert_allclose(model.predict(moved(cohort.test)), trained(name).predict(cohort.test), atol=1e-5)


@every_model
def test_the_new_rows_alone_teach_a_new_learner_and_a_new_word_and_leave_the_rest(name, trained, cohort, make_words):
    model, old, some = (
        restored(name, trained(name)),
        cohort.inputs(name),
        moved(cohort.train[:: len(cohort.train) // N]),
    )
    weak, hard = (replace(some, correct=0 * some.correct, **{id_: 0 * some.word}) for id_ in ("learner", "word"))
    blank = restored(name, model)
    blank.absorb(inputs := one_more_of_each(old, make_words), update_of(old, some[:0]))
    model.absorb(inputs, update_of(old, weak.followed_by(hard)))
    model = restored(name, model)
    assert model.predict(weak).mean() < blank.predict(weak).mean() - 0.15
    if name != "vocab_size":  # which knows a word by its frequency alone
        assert model.predict(hard).mean() < blank.predict(hard).mean() - 0.15
    assert log_loss(model, moved(cohort.test)) < log_loss(trained(name), cohort.test) + 0.025


@every_model
def test_rows_that_come_over_several_nights_teach_about_what_they_would_at_once(name, trained, cohort):
    inputs, night = cohort.inputs(name), np.random.default_rng(0).integers(-4, 4, len(cohort.train))
    model, ids = replace(cohort, train=cohort.train[night < 0]).fit(name), (inputs.n_learners, inputs.n_words, 3)
    before = log_loss(model, cohort.test)
    for number in range(4):
        model = restored(name, model)
        model.absorb(inputs, Update(cohort.train[night == number], *map(np.arange, ids)))
    at_once = log_loss(trained(name), cohort.test)
    assert log_loss(model, cohort.test) < min(before, at_once + 0.008)


@every_model
@pytest.mark.filterwarnings("ignore::vpdm_pipeline.models.training.progress.ConvergenceWarning")
def test_a_new_format_is_added(name, trained, cohort):
    def without_the_first(rows):
        return replace(rows := rows[rows.format > 0], format=rows.format - 1)

    inputs = cohort.inputs(name)
    q = replace(inputs.q, matrix=inputs.q.matrix[1:]) if inputs.q and inputs.q.axis == "format" else inputs.q
    model = build(name, TrainingOptions(device="cpu"))
    model.fit(replace(inputs, n_formats=2, q=q), *map(without_the_first, (cohort.train, cohort.validation)))
    model, added = restored(name, model), cohort.train[cohort.train.format == 0]
    update = Update(added, np.arange(inputs.n_learners), np.arange(inputs.n_words), np.array([1, 2]))
    model.resume(inputs, update, cohort.train, cohort.validation)
    assert log_loss(model, cohort.test) < log_loss(trained(name), cohort.test) + 0.008
    model.refit(inputs, cohort.everything)


@every_model
def test_it_goes_on_without_a_learner_who_was_erased(name, trained, cohort):
    whole, old = trained(name), cohort.inputs(name)
    model = build(name, TrainingOptions(device="cpu"))
    model.restore(whole.state_without(whole.state(), np.array([0])))
    rest = cohort.test[cohort.test.learner > 0]
    rows = Rows(rest.learner - 1, rest.word, rest.format, rest.correct)
    ids = map(np.arange, (old.n_learners - 1, old.n_words, old.n_formats))
    model.absorb(replace(old, n_learners=old.n_learners - 1), Update(rows, *ids))
    assert log_loss(model, rows) < log_loss(whole, rest)


def test_a_few_answers_take_the_same_places_in_a_stored_history_as_by_a_merge():
    def history(n, words, seed):
        learner, word, time = np.random.default_rng(seed).integers([[5], [words], [50]], size=(3, n))
        return History.of(Rows(learner, word, 0 * word, word % 2), time.astype(np.uint32), 6)

    old, new = history(200, 250, 0), history(30, 1_000, 1)
    old.columns["word"] = old.word.astype(np.uint8)
    (extended, places), (merged, expected) = old.extended(new), old.merged(new)
    np.testing.assert_equal([places, extended.start, extended.columns], [expected, merged.start, merged.columns])


@pytest.mark.parametrize("n", [0, 7, 8, 30])
def test_inserting_in_parts_is_numpys_insert(n, monkeypatch):
    monkeypatch.setattr(renumbering, "_PART", 4)
    places, new = np.sort(np.r_[np.random.default_rng(n).integers(n + 1, size=20), 0, n]), -1 - np.arange(22)
    np.testing.assert_array_equal(renumbering.inserted(np.arange(n), places, new), np.insert(np.arange(n), places, new))
