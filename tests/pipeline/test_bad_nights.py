"""After each bad night the served model is no worse, the operator knows, and the next good night is promoted."""

import os
import re
import shlex
import signal
import sqlite3
from collections import Counter
from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from tests.pipeline.conftest import Site
from tests.promotion import faults
from vpdm_pipeline import VpdmError, load
from vpdm_pipeline.evaluation.metrics import log_loss
from vpdm_pipeline.models.baselines.irt import Irt
from vpdm_pipeline.simulation.cohort import START, simulate

pytestmark = pytest.mark.slow
SETTINGS = ('models = ["lexical_irt"]', 'vectors = "words.vec"')
IRT = 'models = ["irt"]'  # which trains in a fifth of the time, where a test needs no diagnoser
COHORT = simulate(learners=80, words=120, answers=20_000, days=20, seed=4)


def days(first, last=None):
    day = (pl.col("timestamp") - START).dt.total_days()
    return COHORT.log().filter(day.is_between(first, first if last is None else last))


def clean_loss(site):
    later = days(17, 19)
    return log_loss(later["correct"].to_numpy(), load(site.root).predict(later)["probability"].to_numpy())


def new_home(root, log, *settings):
    site, rng = Site(root).create(), np.random.default_rng(0)
    vectors = [f"{word} " + " ".join(map(str, rng.normal(size=4))) for word in COHORT.words]
    (site.root / "words.vec").write_text("\n".join([f"{len(vectors)} 4", *vectors]), encoding="utf-8")
    site.configure(*settings)
    night(site, main=log)
    return site


@pytest.fixture(scope="module")
def first_night(tmp_path_factory):
    return new_home(tmp_path_factory.mktemp("first night"), days(0, 12), *SETTINGS)


@pytest.fixture(scope="module")
def first_night_of_irt(tmp_path_factory):
    return new_home(tmp_path_factory.mktemp("first night"), days(0, 12), IRT)


@pytest.fixture
def site(first_night, tmp_path, webhook):
    site = first_night.copy(tmp_path / "home")
    site.configure(*SETTINGS, webhook.setting)
    return site


@pytest.fixture
def irt_site(first_night_of_irt, tmp_path, webhook):
    site = first_night_of_irt.copy(tmp_path / "home")
    site.configure(IRT, webhook.setting)
    return site


def deliver(site, **logs):
    for name, log in logs.items():
        log.write_csv(site.home.logs / f"{name}.csv")
    return site


def night(site, **logs):
    return deliver(site, **logs).night()


def follow(site, message, command):
    """Run the command that a message names."""
    arguments = shlex.split(re.search(rf"`\S*vpdm ({command}[^`]*)`", message)[1])
    return site.ok(*arguments[: arguments.index("--home")])


def marks(site):
    """What Dagster's list of runs shows of the last one."""
    with site.instance() as instance:
        return {key: value for key, value in instance.get_runs(limit=1)[0].tags.items() if "dagster/" not in key}


def is_promoted(site, **logs):
    before = site.registry.champion()
    night(site, **logs)
    return site.registry.champion().number > (before.number if before else 0)


NIGHTS = {
    "a row in 2099": (lambda: {"bad": faults.misdated(days(13), 2099)}, "answers_set_aside", "2099-01-01"),
    "a row in 2034": (lambda: {"bad": faults.misdated(days(13), 2034)}, "answers_set_aside", "2034-01-01"),
    "every third label": (lambda: {"main": faults.flipped(days(0, 12), faults.every(3))}, "log_held", "outcome to 33%"),
    "every fourth label": (
        lambda: {"main": faults.flipped(days(0, 12), faults.every(4))},
        "log_held",
        "outcome to 25%",
    ),
    "one format": (lambda: {"bad": faults.flipped(days(13), pl.col("format") == "F2")}, "log_held", "format F2"),
    "two formats": (lambda: {"bad": faults.flipped(days(13), pl.col("format") > "F3")}, "log_held", "bad.csv"),
    "overwritten": (lambda: {"main": faults.flipped(days(13), True), "rest": days(14)}, "log_held", "main.csv"),
    "another time zone": (lambda: {"bad": faults.shifted(days(0, 13), 9)}, "log_held", "dated 9 h later"),
    "a bot": (lambda: {"bad": faults.with_bot(days(13), 100_000)}, "answers_set_aside", "robot"),
    "the outcome renamed": (lambda: {"bad": days(13).rename({"correct": "zz"})}, "log_refused", "[columns]"),
    "the time renamed": (lambda: {"bad": days(13).rename({"timestamp": "zz"})}, "log_held", "no times"),
    "the format renamed": (lambda: {"bad": days(13).rename({"format": "zz"})}, "log_held", "no formats"),
}


@pytest.mark.parametrize(("logs", "event", "cause"), NIGHTS.values(), ids=NIGHTS)
def test_a_bad_night(site, webhook, logs, event, cause):
    loss, sizes = clean_loss(site), load(site.root).sizes()
    assert cause in night(site, **logs())
    [told] = [each for each in webhook.events if each["event"] != "departure"]
    assert told["event"] == event and cause in told["message"]
    after = load(site.root).sizes().join(sizes, "learner")
    assert clean_loss(site) < loss + 0.003 and len(after) == len(sizes)
    assert (after["vocabulary_size"] / after["vocabulary_size_right"]).median() == pytest.approx(1, abs=0.06)


def test_the_bad_files_of_all_those_nights_block_no_good_one_and_are_told_once(irt_site, webhook):
    bad = {name: files["bad"] for name, (logs, _, _) in NIGHTS.items() if "bad" in (files := logs())}
    night(irt_site, **bad, main=faults.flipped(days(0, 12), faults.every(3)))
    told = [*webhook.events]
    assert Counter(event["event"] for event in told) == {
        "log_held": 6,
        "log_refused": 1,
        "answers_set_aside": 2,
        "departure": 1,
    }
    assert is_promoted(irt_site, good=days(15)) and webhook.events == told


def test_inverted_days_are_held_night_after_night_whatever_a_stray_date(irt_site):
    site = irt_site
    assert is_promoted(site, stray=faults.misdated(days(13), 2099))
    for day in (14, 15, 16):
        night(site, main=faults.flipped(days(0, day), pl.col("timestamp") > START + timedelta(days=14)))
        assert list(site.last("screened_logs").facts["held"]) == ["main.csv"]
    assert site.registry.champion().number == 2 and is_promoted(site, main=days(0, 16))


@pytest.mark.parametrize("name", ["excel", "main"])
def test_a_re_export_without_seconds_counts_once(irt_site, name):
    assert is_promoted(irt_site, **{name: faults.without_seconds(days(0, 13))})
    assert irt_site.last("responses").facts["rows"] == len(days(0, 13))
    assert is_promoted(irt_site, good=days(14))


def test_a_whole_run_is_marked_for_a_held_and_a_refused_log_and_not_for_a_stray_row(irt_site):
    logs = {"held": faults.flipped(days(14), True), "refused": days(15).rename({"correct": "zz"})}
    said = deliver(irt_site, stray=faults.misdated(days(13), 2099), **logs).ok("run").err
    assert all(cause in said for cause in ("held.csv is held back", "[columns]", "2099-01-01"))
    assert marks(irt_site) == {"log_held": "yes", "log_refused": "yes", "departure": "yes"}


def test_lost_answers_are_refused_until_the_operator_overrules(irt_site, webhook):
    site = deliver(irt_site, main=days(0, 12).head(3_000))
    assert re.search(r"lacks 7\d% of the champion's answers", site.ok("run").err)
    assert [event["event"] for event in webhook.events] == ["challenger_refused"]
    assert marks(site) == {"not_promoted": "yes"}
    assert "by hand" in follow(site, webhook.events[0]["message"], "promote").out
    champion = site.registry.champion()
    assert (champion.number, champion.replaced, champion.decision) == (2, 1, "promoted") and "lacks" in champion.reason
    assert "refused" not in night(site) and site.registry.versions()[0].number == 2
    site.ok("rollback")
    assert "no version 9" in site.vpdm("promote", 9).err and is_promoted(site, main=days(0, 13))


@pytest.mark.parametrize("setting", ["logs.max_bad_share = 0.08", 'exclude_learners = ["sim-00007"]'])
def test_a_changed_setting_does_not_excuse_a_log_that_was_cut_short(site, setting):
    site.configure(*SETTINGS, setting)
    assert "lacks 7" in night(site, main=days(0, 12).head(3_000)) and site.registry.champion().number == 1


def test_excluded_learners_excuse_their_own_answers_and_can_be_rolled_back_over(site):
    gone = days(0, 12)["learner"].unique().sort()[:30].to_list()
    site.configure(*SETTINGS, f"exclude_learners = {gone}")
    assert is_promoted(site, main=days(0, 13).filter(~pl.col("learner").is_in(gone[:20])))
    site.ok("rollback")
    assert site.registry.versions()[0].figures["answers_lost"] == 0
    assert load(site.root).version == "1" and not load(site.root).diagnose(gone[0])[0]["known"]


def test_forgetting_a_learner_does_not_undo_a_rollback(site):
    assert is_promoted(site, second=days(13))
    site.ok("rollback")
    site.ok("forget", "sim-00007")
    assert "version 2, which was rolled back" in night(site) and site.registry.champion().number == 1


def test_removing_a_champions_logs_lets_in_no_held_one(irt_site):
    site = irt_site
    assert is_promoted(site, second=days(13))
    night(site, bad=faults.flipped(days(14), True))
    site.ok("logs", "--remove", "main.csv", "--remove", "second.csv")
    with pytest.raises(VpdmError, match=r"bad\.csv is held back"):
        night(site)
    assert site.registry.champion().number == 2


def test_removing_a_held_file_does_not_excuse_the_one_that_it_overwrote(irt_site):
    site = irt_site
    night(site, main=faults.flipped(days(0, 13), pl.col("timestamp") > START + timedelta(days=13)))
    site.ok("logs", "--remove", "main.csv")
    assert "lacks 100%" in night(site, good=days(14, 19)) and site.registry.champion().number == 1


def test_bad_answers_that_pass_screening_meet_the_gate(site):
    (site.home.root / "screening.json").unlink()
    loss = clean_loss(site)
    site.configure(*SETTINGS, "set_aside.random_learners = false", "min_responses = 1", "warm_nights = 0")
    night(site)
    bots = pl.concat(
        faults.with_bot(days(13), 3_000, seed).tail(3_000).with_columns(learner=pl.lit(f"bot {seed}"))
        for seed in range(3)
    )
    said = night(site, bots=pl.concat([days(13), bots]))
    assert "was refused" in said and clean_loss(site) < loss + 0.003
    follow(site, said[said.index("New since") :], "logs")
    assert is_promoted(site, good=days(13))


def test_sound_logs_of_new_learners_are_not_held(tmp_path):
    log = simulate(learners=120, words=400, answers=24_000).log()
    learners = log["learner"].unique().sort(descending=True)
    site = Site(tmp_path / "home").create()
    site.configure('models = ["lexical_irt"]', 'vectors = "words.vec"')
    (site.root / "words.vec").write_text("".join(f"{word} 1 {len(word)}\n" for word in log["word"].unique().sort()))
    assert is_promoted(site, main=log.filter(pl.col("learner").is_in(learners[:72].implode())))
    classes = {f"class{at}": learners[at : at + 8].implode() for at in range(72, 120, 8)}
    night(site, **{name: log.filter(pl.col("learner").is_in(ids)) for name, ids in classes.items()})
    assert site.last("screened_logs").facts["held"] == {} and site.registry.champion().number == 2


def test_a_bad_first_night_locks_nobody_out(tmp_path):
    site = new_home(tmp_path / "home", faults.flipped(days(0, 6), True), IRT)
    said = night(site, good=days(0, 13))
    assert "good.csv is held back" in said and said.index("--accept") < said.index("--remove")
    assert "the earlier logs that are wrong" in said
    site.ok("logs", "--remove", "main.csv")
    assert is_promoted(site) and clean_loss(site) < 0.62 and is_promoted(site, more=days(14))


def test_a_change_to_a_lesser_model_is_refused_with_a_way_through(site):
    site.configure('models = ["dina"]')
    said = night(site)
    assert "Version 2 was refused" in said and site.registry.champion().number == 1
    follow(site, said, "promote")
    assert site.registry.champion().model == "dina" and is_promoted(site, good=days(13))


def test_a_change_of_skills_is_promoted_unaided(site):
    before = load(site.root).diagnose("sim-00007")[0]["skills"]
    site.configure(*SETTINGS, "[skills]", 'F3 = ["recognition", "grammar"]')
    assert is_promoted(site) and is_promoted(site, good=days(13))
    assert "grammar" in load(site.root).diagnose("sim-00007")[0]["skills"].keys() - before.keys()


@pytest.mark.parametrize("signal_", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_stops(irt_site, signal_, monkeypatch):
    site, calls = deliver(irt_site, good=days(13)), []
    with monkeypatch.context() as patched:
        patched.setattr(Irt, "expectation", lambda *_: (calls.append(1), os.kill(os.getpid(), signal_), signal.pause()))
        result = site.vpdm("run")
    assert (result.status, len(calls), site.registry.champion().number) == (1, 1, 1) and "was stopped" in result.err
    assert site.mlflow_run("irt").info.status == "KILLED" and is_promoted(site)


def test_the_webhook_hears_of_a_stale_champion_and_of_a_refused_argument(site, webhook, tmp_path):
    with sqlite3.connect(site.root / "mlflow" / "mlflow.db") as database:
        database.execute("UPDATE model_versions SET creation_time = creation_time - 8 * 86400000")
    night(site)
    (tmp_path / "bad.csv").write_text("a,b\nx,y\n")
    assert site.vpdm("run", tmp_path / "bad.csv").status == 2
    assert [event["event"] for event in webhook.events] == ["champion_stale", "log_refused"]
