"""When a night goes on from the last one, and when it starts cold."""

import json
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from tests.erasure.searching import holding
from tests.pipeline.conftest import Site
from vpdm_pipeline import load
from vpdm_pipeline.dataset import scored
from vpdm_pipeline.fitting import warm
from vpdm_pipeline.fitting.diagnoser import answers_of
from vpdm_pipeline.models.catalog import MODELS

pytestmark = pytest.mark.slow

SETTINGS = ('models = ["irt"]',)


@pytest.fixture(scope="module")
def nights(cohort):
    log = cohort.log().sort("timestamp")
    return [log[:11_000], *log[11_000:].iter_slices(1_000)]


def deliver(site, nights, number):
    nights[number].write_csv(site.home.logs / f"night-{number}.csv")
    site.night()


@pytest.fixture(scope="module")
def two_nights(nights, tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("warm")).create()
    site.configure(*SETTINGS)
    deliver(site, nights, 0)
    site.first = site.last("irt")
    deliver(site, nights, 1)
    return site


@pytest.fixture
def home(two_nights, tmp_path):
    return two_nights.copy(tmp_path / "home")


def why_cold(site):
    """Empty for a warm fit, as MLflow has it."""
    params = site.mlflow_run("irt").data.params
    assert (params["start"] == "warm") == site.last("irt").facts["warm"] == ("-" in site.last("irt").fingerprint)
    return params.get("why_cold", "")


def test_a_warm_fit_names_its_parent_and_is_reused_while_nothing_is_new(two_nights, home):
    first, second = two_nights.first, home.last("irt")
    assert not first.facts["warm"] and why_cold(home) == ""
    assert second.fingerprint.endswith(f"-{first.digest[:12]}") and second.lineage["warm_nights"] == 1
    assert home.mlflow_run("irt").data.params["parent_run_id"] == first.facts["mlflow_run_id"]
    assert home.registry.champion().tags["start"] == "warm" and 1_000 <= home.last("split").facts["added_rows"] < 1_500
    home.night()
    assert not home.built() & {"split", "irt"} and home.registry.champion().number == 2


def edit(site):
    log = pl.read_csv(file := site.home.logs / "night-1.csv")
    log.with_columns(correct=(pl.col("correct") + (pl.int_range(pl.len()) == 0)) % 2).write_csv(file)


def refuse(site):
    (file := site.home.logs / "night-0.csv").rename(aside := site.root / "aside")
    site.configure(*SETTINGS, "min_responses = 1")
    site.night()
    assert site.last("champion").facts["decision"] == "refused"
    aside.rename(file)
    site.configure(*SETTINGS)


def damage(site):
    (site.last("irt").folder / "evaluation" / "model.safetensors").write_bytes(b"")


def age(site, days=31):
    for seal in site.home.store.glob("*/*/seal.json"):
        if (about := json.loads(seal.read_text()))["lineage"]:
            about["lineage"]["cold_on"] = (datetime.now(UTC) - timedelta(days=days)).isoformat()
            seal.write_text(json.dumps(about))


@pytest.mark.parametrize(
    ("act", "cause"),
    [
        (lambda site: age(site, 30), ""),
        (age, "It is due"),
        (lambda site: site.configure(*SETTINGS, "warm_nights = 1"), "It is due"),
        (lambda site: site.configure(*SETTINGS, "[training]", "patience = 5"), "Its settings or code"),
        (lambda site: site.configure(*SETTINGS, "min_responses = 10"), "Settings or code"),
        (lambda site: site.configure(*SETTINGS, 'exclude_learners = ["sim-00003"]'), "removed or changed"),
        (lambda site: site.ok("logs", "--remove", "night-1.csv"), "removed or changed"),
        (edit, "removed or changed"),
        (lambda site: site.ok("rollback"), "rolled back"),
        (refuse, "refused"),
        (damage, "damaged"),
    ],
)
def test_it_starts_cold_where_warm_would_be_wrong_and_goes_on_from_there(home, nights, act, cause):
    act(home)
    deliver(home, nights, 2)
    assert cause in why_cold(home) and bool(cause) == bool(why_cold(home))
    if cause == "rolled back":
        deliver(home, nights, 3)
        assert why_cold(home) == ""


def test_a_change_of_code_or_twice_the_answers_start_cold(home, nights, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("vpdm_pipeline.pipeline.code._library_version", lambda name: "0" if name == "torch" else "1")
        deliver(home, nights, 2)
    assert "code" in why_cold(home)
    home.night()
    nights[0].with_columns(pl.col("learner") + "b").write_csv(home.home.logs / "b.csv")
    nights[0].with_columns(pl.col("learner") + "c").write_csv(home.home.logs / "c.csv")
    home.night()
    assert "doubled" in why_cold(home)


def test_full_gives_what_a_new_home_would(home, nights, tmp_path):
    assert "Cold start. `--full` asks for it." in home.ok("run", "--full").out
    fresh = Site(tmp_path / "fresh").create()
    fresh.configure(*SETTINGS)
    pl.concat(nights[:2]).write_csv(fresh.home.logs / "all.csv")
    fresh.night()
    ours, theirs = (load(each.root, "irt").predict(nights[2])["probability"] for each in (home, fresh))
    assert ours.equals(theirs)
    home.night()
    assert not home.built() & {"split", "irt"}


def test_answers_of_learners_who_are_not_fitted_to_refit_nothing(home, nights):
    nights[2].head(3).with_columns(learner=pl.lit("passer-by")).write_csv(home.home.logs / "few.csv")
    home.night()
    assert "irt" not in home.built() and home.last("split").lineage["warm_nights"] == 1
    deliver(home, nights, 2)
    assert why_cold(home) == ""


def test_forget_goes_on_without_the_learner_and_a_cold_fit_follows_even_with_nothing_new(home, nights):
    home.ok("forget", learner := "sim-00003")
    home.ok("forget", other := "sim-00004")
    assert holding(home.root, learner) == holding(home.root, other) == []
    deliver(home, nights, 2)
    assert why_cold(home) == "" and home.last("irt").lineage["warm_nights"] == 2
    assert home.last("champion").facts["decision"] == "promoted" and learner not in load(home.root).learners
    age(home)
    home.night()
    assert "It is due" in why_cold(home) and home.registry.champion().number == 4
    assert [entry.name for entry in (home.home.store / "irt").glob("*/")] == [home.last("irt").fingerprint]


def test_the_diagnoser_takes_in_such_a_learner_after_a_cold_night_without_being_fitted_again(site, nights):
    before = load(site.root).predict(nights[1])["probability"]
    nights[2].head(3).with_columns(learner=pl.lit("passer-by")).write_csv(site.home.logs / "few.csv")
    site.night()
    assert site.built() & {*MODELS} == {"lexical_irt"} and site.last("lexical_irt").facts["warm"]
    after = load(site.root)
    assert after.diagnose("passer-by")[0]["answers"] == 3
    np.testing.assert_allclose(after.predict(nights[1])["probability"], before, atol=1e-6)


@pytest.mark.parametrize("small_log", [0, warm.SMALL_LOG])
def test_every_model_takes_in_new_learners_and_words_and_the_diagnoser_holds_each_answer_once(
    site, cohort, small_log, monkeypatch
):
    monkeypatch.setattr(warm, "SMALL_LOG", small_log)
    monkeypatch.setattr(scored, "MOST_TEST_ROWS", 2_000)
    log = cohort.log()
    later = log.sort("timestamp").tail(900).with_columns(pl.col("timestamp") + timedelta(days=1))
    newcomer = log.filter(learner="sim-00005").with_columns(learner=pl.lit("a newcomer"))
    new_word = later.unique("learner").with_columns(word=pl.lit("aardvark"), correct=pl.lit(0, pl.Int8))
    files = [pl.concat([later, newcomer.head(20), new_word]), newcomer[20:]]
    site.ok("forget", "sim-00006")
    for number, rows in enumerate(files):
        rows.write_csv(site.home.logs / f"more-{number}.csv")
        site.night(in_full=True)
        assert all(site.last(name).facts["warm"] for name in MODELS)
        assert site.last("champion").facts["decision"] == "promoted"
    model, everything = load(site.root), pl.concat([log, *files]).filter(pl.col("learner") != "sim-00006")
    held = answers_of(model.diagnoser, model.learners).select(log.columns)
    assert sorted(held.rows()) == sorted(everything.rows())
    twins = model.sizes().filter(pl.col("learner").is_in(["a newcomer", "sim-00005"]))["vocabulary_size"].to_numpy()
    assert abs(np.log(twins[0] / twins[1])) < 0.25
