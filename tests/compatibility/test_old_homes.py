"""Today's code is held to what each older release stored, and to what it said of it."""

import json
import subprocess
import sys

import mlflow.pyfunc
import numpy as np
import pandas as pd
import polars as pl
import pytest
from safetensors.numpy import load_file

from tests.compatibility import surface
from tests.erasure.searching import holding
from vpdm_assets.build import build_definitions
from vpdm_pipeline import load
from vpdm_pipeline.evaluation.metrics import losses
from vpdm_pipeline.pipeline.digests import content_digest
from vpdm_pipeline.registry.addresses import tracking_uri


def assert_predicts_as_it_did(model, old, name="champion"):
    """A lexical_irt is fitted again: all of format 1's, and the memory of format 2's."""
    then, now = np.array(old.expected["probabilities"][name]), np.array(surface.probabilities(model, old.next_log))
    if model.predictor.name == "lexical_irt":
        assert np.corrcoef(then, now)[0, 1] > 0.9
    else:
        assert now == pytest.approx(then, abs=1e-6)


def statuses(site):
    return dict(line.split()[:2] for line in site.ok("logs").out.splitlines()[2:])


def test_every_public_name_and_field_is_kept(old, opened):
    assert len(old.expected["names"]) > 250
    assert set(old.expected["names"]) - set(surface.names(load(opened.root), build_definitions(opened.home))) == set()


@pytest.mark.parametrize("name", surface.MODELS)
def test_each_model_predicts_as_it_did(old, opened, name):
    assert_predicts_as_it_did(load(opened.root, name), old, name)


def test_the_champion_has_every_answer_and_is_as_good_on_later_ones(old, opened):
    model, log = load(opened.root), pl.read_csv(old.next_log)
    then, now = old.expected["probabilities"]["champion"], model.predict(log, log)["probability"]
    correct = log["correct"].to_numpy()
    assert losses(correct, np.array(now)).mean() < losses(correct, np.array(then)).mean() + 0.01
    assert surface.counts(model) == old.expected["answers"] and model.learners[-1] == "newcomer"


def test_only_what_is_gone_is_fitted_again_and_only_once(old, opened):
    assert ("Fitting a lexical_irt" if old.format == 1 else "Fitting the memory") in opened.first_command.err
    assert "Migrating" in opened.first_command.err and opened.ok("diagnose", "sim-00001").err == ""


def test_the_level_of_format_2_is_kept(olds):
    then, now = (
        load_file(olds[2].saved / "predictor" / "model.safetensors"),
        load(olds[2].saved).diagnoser.model.state(),
    )
    for name in ("learners.mean", "words.ease", "history.residual", "scale.ease"):
        assert np.array_equal(then[name], now.arrays[name])


def test_the_commands_read_it_before_any_run(old, opened, tmp_path):
    for table, then in old.expected["tables"].items():
        opened.ok("export", table, "--out", tmp_path / "table.parquet")
        now = pl.read_parquet(tmp_path / "table.parquet")
        assert len(now) == then["rows"] and set(then["columns"]) <= set(now.columns), table
    files = {"first.csv": "passed", "second.csv": "passed", "held.csv": "held", "accepted.csv": "accepted"}
    assert files.items() <= statuses(opened).items()


@pytest.mark.slow
def test_the_next_night_faces_the_old_champion_and_can_be_rolled_back_to_every_version(old, site):
    site.configure(site.home.settings_file.read_text().replace('"irt", "vpdm_word", "lexical_irt"', '"irt"'))
    (site.home.logs / "second.csv").write_text("half an export")  # so that only the store has its answers
    done = site.ok("run", old.next_log)
    assert ("Fetched 0 new rows from app" in done.err) == (old.format > 1)
    assert statuses(site)["next.csv"] == "passed" and "second.csv" in site.last("screened_logs").facts["admitted"]
    assert "New logs: accepted.csv, next.csv." in (site.home.reports / "index.html").read_text(encoding="utf-8")
    new, *versions = site.registry.versions()
    assert new.figures["rows"] > 0 and new.figures["answers_lost"] == 0 and len(versions) == 3

    site.ok("promote", new.number)
    promoted = [str(version.number) for version in versions if version.decision == "promoted"]
    assert promoted[0] == old.expected["version"] and promoted[-1] == "1"
    for number in promoted:
        site.ok("rollback")
        assert json.loads(site.ok("diagnose", "sim-00001", "--json").out)[0]["version"] == number


def test_the_versions_stay_as_they_were_registered_and_load_in_a_process_that_has_todays_code(old, opened):
    assert content_digest(opened.root / "mlflow" / "artifacts") == content_digest(old.home / "mlflow" / "artifacts")
    model = mlflow.pyfunc.load_model(opened.registry.get(1).source)
    assert model.predict(pd.DataFrame({"learner": ["sim-00001"]}), params={"task": "diagnose"})["version"][0] == "1"


@pytest.mark.slow
def test_forgetting_leaves_versions_that_load_with_their_own_code(old, site, tmp_path):
    (site.root / "app.db").unlink(missing_ok=True)  # the app's own
    before = load(site.root).without({"sim-00002"})
    site.registry.prune(keep=0)  # the refused version would only cost two more fits
    assert "versions 1, 2:" in site.ok("forget", "sim-00002").out and holding(site.root, "sim-00002") == []
    after = load(site.root)
    assert surface.probabilities(after, old.next_log) == pytest.approx(surface.probabilities(before, old.next_log))
    assert all(site.registry.incumbent(version).evidence.trained_on.size for version in site.registry.versions())
    if old.format == 1:  # one is enough, since a new process takes seconds
        script = f"""
import mlflow, pandas, sys
mlflow.set_tracking_uri({tracking_uri(site.home)!r})
model = mlflow.pyfunc.load_model("models:/vpdm/1")
assert "/artifacts/model/" in sys.modules["vpdm_pipeline"].__file__
print(model.predict(pandas.DataFrame({{"learner": ["sim-00001"]}}), params={{"task": "diagnose"}})["version"][0])
"""
        assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True).strip() == "1"


def test_a_saved_model_loads_and_is_not_written_to(olds):
    old, before = olds[2], content_digest(olds[2].saved)
    assert_predicts_as_it_did(load(old.saved), old)
    assert content_digest(old.saved) == before


def test_a_home_that_may_only_be_read_gives_its_models(olds, tmp_path):
    if subprocess.run(
        ["sh", "-c", 'mount --bind -o ro "$0" "$1"', olds[2].home, tmp_path], capture_output=True
    ).returncode:
        pytest.skip("this user may not mount a folder")
    try:
        for name in ("champion", "irt"):
            assert_predicts_as_it_did(load(tmp_path, name), olds[2], name)
    finally:
        subprocess.run(["umount", "--lazy", tmp_path], check=True)
