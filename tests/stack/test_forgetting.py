"""`vpdm forget` and `exclude_learners` on homes that have versions."""

import shutil
import signal
from contextlib import suppress
from datetime import timedelta
from itertools import count
from pathlib import Path

import polars as pl
import pytest
from mlflow import MlflowClient

from tests.erasure.searching import holding
from tests.operations.conftest import Command, wait_for
from tests.pipeline.conftest import Site
from vpdm_pipeline import load
from vpdm_pipeline.dataset.split import Part, unsplit
from vpdm_pipeline.fitting.diagnoser import answers_of
from vpdm_pipeline.logs.schema import SCHEMA
from vpdm_pipeline.pipeline.inbox import Inbox
from vpdm_pipeline.pipeline.ledger import Ledger

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def original(english, tmp_path_factory):
    """Two versions and a held night. The id is in a log's name, a bad row, a warning and a server's output."""
    site, learner = english.site(tmp_path_factory.mktemp("to forget")), english.learner
    theirs = english.nights[0].filter(learner=learner)
    stray = theirs.head(1).with_columns(pl.col("timestamp") + timedelta(days=3000))
    english.deliver(site, 0)
    (site.home.logs / "night-0.csv").write_text(
        pl.concat([english.nights[0], stray]).write_csv() + f"{learner},cat,F1,perhaps,\n"
    )
    site.ok("run")
    english.deliver(site, 1)
    theirs.head(3).write_csv(site.home.logs / f"{learner}.csv")
    english.nights[2].with_columns(correct=1 - pl.col("correct")).write_csv(site.home.logs / "inverted.csv")
    site.ok("run")
    (site.root / "servers").mkdir()
    (site.root / "servers" / "dagster.log").write_text(f"Started\nOne by {learner} on Monday\nStopped\n")
    assert site.registry.champion().number == 2 and statuses(site)["inverted.csv"] == "held"
    assert {"dagster", "logs", "mlflow", "monitoring", "reports", "screening.json", "servers", "store"} == {
        Path(path).parts[0] for path in holding(site.root, learner)
    }
    site.state = state(site, english)
    return site


@pytest.fixture
def site(original, tmp_path):
    return original.copy(tmp_path / "a home [é]")


def statuses(site):
    verdicts = Ledger(site.home).read()
    return {
        name: verdicts[reading].status for name, reading in Inbox(site.home, site.home.settings()).readings().items()
    }


def state(site, english):
    """Of each version: what it says of the other learners, and how many answers it holds and is judged by."""
    registry, found = site.registry, {}
    queries = english.nights[2].filter(pl.col("learner") != english.learner)
    for version in registry.versions():
        model, evidence = registry.load(version), registry.incumbent(version).evidence
        found[version.number] = {
            "decision": version.decision,
            "chances": model.predict(queries)["probability"].to_list(),
            "sizes": model.sizes().filter(pl.col("learner") != english.learner).rows(),
            "answers": len(answers_of(model.diagnoser, model.learners)),
            "identities": sum(map(len, evidence.parts)),
        }
    return found


def assert_erased(site, original, english):
    theirs = [night.filter(learner=english.learner) for night in english.nights[:2]]
    expected = {}
    for number, gone in ((1, len(theirs[0])), (2, len(theirs[0]) + len(theirs[1]))):
        before = original.state[number]
        expected[number] = before | {key: before[key] - gone for key in ("answers", "identities")}
        expected[number]["chances"] = pytest.approx(before["chances"], abs=1e-6)
    assert holding(site.root, english.learner) == []
    assert state(site, english) == expected
    assert statuses(site) == {"night-0.csv": "passed", "night-1.csv": "passed", "inverted.csv": "held"}
    champion, inbox = site.registry.incumbent(site.registry.champion()).evidence, Inbox(site.home, site.home.settings())
    logs = [inbox.parse(site.home.logs / name).facts for name in ("night-0.csv", "night-1.csv")]
    assert champion.origin.files == {log["content"]: log["rows_kept"] for log in logs}
    identities = unsplit(pl.concat(theirs).cast(SCHEMA).lazy()).identities(Part.TEST)
    assert not champion.has(identities).any() and len(champion.chances["predictor"]) == len(champion.tested_on)


def test_nothing_of_the_learner_stays_and_nothing_else_changes(site, original, english, serving, tmp_path):
    def is_known(learner):
        return server.ask("/diagnose", {"learner": learner})[1][0]["known"]

    with serving(site.root) as server:
        assert is_known(english.learner)
        assert "versions 1, 2" in site.ok("forget", english.learner).out
        wait_for(lambda: not is_known(english.learner), "the server to follow")
        assert is_known("english-00001") and server.ask("/health")[1]["version"] == "2"
    assert_erased(site, original, english)
    with site.instance() as instance:
        assert [len(instance.all_logs(run)) > 50 for run in instance.get_run_ids()] == [True] * 2

    (old := tmp_path / "old exports").mkdir()
    for name in ("night-0.csv", "inverted.csv", f"{english.learner}.csv"):
        shutil.copy(original.home.logs / name, old)
    shutil.copy(original.home.logs / "night-1.csv", site.home.logs / "once more.csv")
    shutil.copy(original.home.logs / "night-1.csv", site.home.logs)
    assert "inverted.csv is held" in site.vpdm("run", old).err
    assert site.registry.champion().number == 3 and site.registry.champion().figures["answers_lost"] == 0
    assert holding(site.root, english.learner) == []
    for number in (2, 1):
        site.ok("rollback")
        assert (load(site.root).version, len(load(site.root).learners)) == (str(number), 39)


def test_answers_that_only_the_store_and_the_versions_have_are_erased_and_the_others_kept(site, english):
    (site.home.logs / "night-0.csv").write_text("half an export")
    site.night()
    site.ok("forget", english.learner)
    site.night(in_full=True)
    others = pl.concat(english.nights[:2]).filter(pl.col("learner") != english.learner)
    assert site.last("responses").facts["rows"] == len(others) and site.registry.champion().number == 3
    assert holding(site.root, english.learner) == []

    for folder in (site.home.logs, site.home.store):
        shutil.rmtree(folder)
    before = state(site, english)[3]["identities"]
    site.ok("forget", "english-00001")
    assert state(site, english)[3]["identities"] == before - len(others.filter(learner="english-00001"))


def test_damaged_and_deleted_versions_lose_the_learner_too(site, english):
    first, second = reversed(site.registry.versions())
    (weights,) = site.root.glob(f"mlflow/artifacts/{second.run_id}/**/predictor/model.safetensors")
    weights.write_bytes(weights.read_bytes()[:-100])
    site.registry._client.delete_model_version("english", "1")
    site.registry._client.delete_run(first.run_id)
    site.ok("forget", english.learner)
    assert holding(site.root, english.learner) == [] and weights.read_bytes() == b""
    site.night()
    assert load(site.root).version == "3"


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_version_that_knows_nobody_else_is_deleted(site, english):
    model = load(site.root)
    assert not model.without(model.learners).diagnose(english.learner)[0]["known"]
    assert "versions 1, 2: deleted" in site.ok("forget", *model.learners).out
    assert site.registry.versions() == [] and holding(site.root, "english-000") == []
    assert not [*site.root.glob("mlflow/**/*.safetensors")]


class Killed(BaseException):
    pass


@pytest.mark.parametrize("stride", [61, pytest.param(1, marks=pytest.mark.soak)])
def test_an_erasure_that_stops_at_any_write_is_finished_by_the_same_command(stride, original, english, tmp_path):
    def stopping(write):
        def counted(*arguments, **keywords):
            if next(writes) >= point:  # nothing that is cleared up on the way out gets done either
                raise Killed
            return write(*arguments, **keywords)

        return counted

    for point in count(stride // 2, stride):
        site, writes = original.copy(tmp_path / str(point)), count()
        with pytest.MonkeyPatch.context() as patch, suppress(Killed):
            for owner, name in ((Path, "replace"), (Path, "unlink"), (shutil, "rmtree")):
                patch.setattr(owner, name, stopping(getattr(owner, name)))
            patch.setattr(MlflowClient, "set_model_version_tag", stopping(MlflowClient.set_model_version_tag))
            site.ok("forget", english.learner)
            break
        assert load(site.root).version == "2"
        site.ok("forget", english.learner)
        assert_erased(site, original, english)
        shutil.rmtree(site.root)
    assert point > 50


def test_a_run_finishes_an_erasure_that_was_killed(site, english, tmp_path):
    command = Command(["forget", english.learner, "--home", site.root], tmp_path / "output.txt")
    wait_for(lambda: [*site.root.glob("mlflow/erasing/*/plan.json")], "a version to change", pause=0.001)
    assert command.stop(signal.SIGKILL) == -signal.SIGKILL
    assert english.learner not in load(site.root).learners
    assert "Finishing a `vpdm forget`" in site.ok("run").err
    assert holding(site.root, english.learner) == [] and statuses(site)["inverted.csv"] == "held"
    assert "Already forgotten" in site.ok("forget", english.learner).out


def test_a_registry_of_ones_own_is_rid_of_the_learner_and_its_servers_follow(
    serving, mlflow_server, original, english, tmp_path
):
    site = english.deliver(english.site(tmp_path / "home", mlflow_server.setting), 0)
    site.night()
    shutil.copytree(original.root / "mlflow", site.root / "mlflow", dirs_exist_ok=True)  # from before it had a server
    elsewhere = Site(tmp_path / "server")
    elsewhere.configure('name = "english"', mlflow_server.setting)
    with serving(elsewhere.root) as server:
        site.ok("forget", english.learner)
        wait_for(lambda: not server.ask("/diagnose", {"learner": english.learner})[1][0]["known"], "the server")
    assert holding(site.root, english.learner) == holding(mlflow_server._folder, english.learner) == []
    assert site.registry.incumbent(site.registry.champion()) and len(load(elsewhere.root).learners) == 39


def test_an_excluded_learner_is_a_stranger_to_every_model_until_let_in_again(site, english, serving):
    def is_known():
        return server.ask("/diagnose", {"learner": english.learner})[1][0]["known"]

    settings, queries = site.home.settings_file.read_text(), english.nights[2]
    before = load(site.root).predict(queries)
    with serving(site.root) as server:
        site.configure(f'exclude_learners = ["{english.learner}", "English-00001"]', settings)
        wait_for(lambda: not is_known(), "the server to follow")
        for model in ("champion", "lexical_irt"):
            after, is_other = load(site.root, model).predict(queries), queries["learner"] != english.learner
            assert (after["learner_seen"] == is_other).all()
            assert (after["probability"] - before["probability"]).filter(is_other).abs().max() < 1e-6
        assert english.learner in site.registry.incumbent(site.registry.champion()).fitted.learners
        site.configure(settings)
        wait_for(is_known, "the server to follow")
    site.configure(f'exclude_learners = ["{english.learner}", "English-00001"]', settings)
    assert "'English-00001' in `exclude_learners` matches nobody" in site.night()
