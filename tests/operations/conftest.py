"""Real processes on small simulated homes.

Each command is forked from a process that has imported the libraries. That saves ten seconds a command,
and makes a kill land in the pipeline's work and not in its imports.
"""

import json
import multiprocessing
import os
import runpy
import shutil
import signal
import time
from contextlib import suppress
from pathlib import Path
from urllib.request import Request, urlopen

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import vpdm_pipeline
from vpdm_pipeline.cli.processes import free_port
from vpdm_pipeline.pipeline.home import Home
from vpdm_pipeline.pipeline.store import Store
from vpdm_pipeline.registry.versions import Registry
from vpdm_pipeline.simulation.cohort import simulate

PRELOADED = [
    *("vpdm_assets.launch", "vpdm_pipeline.cli.main", "vpdm_pipeline.cli.running", "vpdm_pipeline.registry.packaging"),
    *("vpdm_pipeline.fitting.fits", "vpdm_pipeline.reports.evaluation", "torch._dynamo", "wordfreq"),
    *("mlflow.store.tracking.sqlalchemy_store", "mlflow.store.model_registry.sqlalchemy_store"),
    *("vpdm_pipeline.cli.serving", "vpdm_pipeline.serving.app", "vpdm_pipeline.promotion.trial"),
]
SETTINGS = ['models = ["irt", "vpdm_word"]', 'corpora = "words.csv"']
PATIENCE = 300


def wait_for(condition, what, pause=0.05, patience=PATIENCE):
    deadline = time.monotonic() + patience
    while not (found := condition()):
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(pause)
    return found


class Command:
    def __init__(self, arguments, output):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(PRELOADED)
        self._output = output
        output.touch()
        given = {"ARGUMENTS": list(map(str, arguments)), "OUTPUT": str(output)}
        self.process = context.Process(
            target=runpy.run_path, args=(str(Path(__file__).with_name("launched.py")), given)
        )
        self.process.start()

    @property
    def output(self):
        return self._output.read_text(encoding="utf-8")

    def await_output(self, text):
        wait_for(lambda: text in self.output or not self.process.is_alive(), repr(text), pause=0.01)
        assert text in self.output, self.output

    def wait(self):
        self.process.join(PATIENCE)
        return self.process.exitcode

    def stop(self, how=signal.SIGTERM):
        if self.process.is_alive():
            with suppress(ProcessLookupError):
                os.kill(self.process.pid, how)
        return self.wait()


class Ui:
    """A running `vpdm ui`, asked through Dagster's GraphQL interface."""

    def __init__(self, site):
        self.port = free_port()
        self.command = site.start("ui", "--port", self.port, "--mlflow-port", free_port())
        self.command.await_output("Ctrl-C")

    def ask(self, query):
        body, headers = json.dumps({"query": query}).encode(), {"Content-Type": "application/json"}
        with urlopen(Request(f"http://127.0.0.1:{self.port}/graphql", body, headers), timeout=PATIENCE) as answer:
            return json.load(answer)["data"]

    def stale(self):
        nodes = self.ask("{ assetNodes { assetKey { path } staleStatus } }")["assetNodes"]
        return {node["assetKey"]["path"][0] for node in nodes if node["staleStatus"] == "STALE"}

    def ended_runs(self):
        """Newest first."""
        query = "{ runsOrError(filter: {statuses: [SUCCESS, FAILURE]}) { ... on Runs { results { %s } } } }"
        return self.ask(query % "runId status tags { key value }")["runsOrError"]["results"]

    def launch(self):
        where = 'repositoryLocationName: "vpdm_assets.definitions", repositoryName: "__repository__"'
        launch = f'launchRun(executionParams: {{selector: {{{where}, jobName: "nightly"}}}})'
        launched = self.ask("mutation {" + launch + "{ ... on LaunchRunSuccess { run { runId } } } }")
        return launched["launchRun"]["run"]["runId"]

    def materialise_all(self):
        """Returns the run's status once it has ended."""
        run_id = self.launch()
        return wait_for(lambda: [run["status"] for run in self.ended_runs() if run["runId"] == run_id], "a run", 1)[0]


class Site:
    def __init__(self, root, sites):
        self.root, self.home, self._sites = root, Home(root), sites

    def configure(self, *lines):
        self.home.settings_file.write_text("\n".join([*SETTINGS, *lines]), encoding="utf-8")

    def start(self, *arguments):
        return self._sites.start([*arguments, "--home", self.root])

    def run(self, *logs):
        command = self.start("run", *logs)
        assert command.wait() == 0, command.output
        return command

    def ui(self):
        return Ui(self)

    def copy(self, root):
        return Site(shutil.copytree(self.root, root, dirs_exist_ok=True), self._sites)

    def versions(self):
        return [(each.number, each.model, each.decision, each.reason) for each in Registry(self.home).versions()]

    def leaderboard(self):
        board = pl.read_parquet(Store(self.home).require("leaderboard").folder / "leaderboard.parquet")
        return board.drop("seconds", strict=False)

    def predictions(self):
        return vpdm_pipeline.load(self.root).predict(self._sites.queries)["probability"].to_list()

    def drafts(self):
        patterns = ("*.tmp*", "draft", ".dagster-draft", ".fetched-*", "registering", "owner-*", "training-*")
        return [path for pattern in patterns for path in self.root.rglob(pattern)]

    def assert_same_results(self, undisturbed):
        assert_frame_equal(self.leaderboard(), undisturbed.leaderboard(), check_exact=True)
        assert self.predictions() == undisturbed.predictions()
        assert self.versions() == undisturbed.versions()
        assert self.drafts() == []


class Nights:
    """Two nights' logs, and undisturbed homes: `blank`, and after the `first` and the `second` night."""

    def __init__(self, folder):
        self._folder, self.commands = folder, []
        cohort = simulate(learners=40, words=60, answers=6_000, days=10, seed=2)
        log = cohort.log().sort("timestamp")
        self.queries = log.drop("correct", "timestamp").gather_every(100)
        self.logs = [folder / "first.csv", folder / "second.csv"]
        log.head(4_500).write_csv(self.logs[0])
        log.tail(1_500).write_csv(self.logs[1])

        self.blank = Site(folder / "blank", self)
        self.blank.root.mkdir()
        self.blank.configure()
        counts = {"word": cohort.words, "count": [90_000 // rank for rank in range(1, 61)]}
        pl.DataFrame(counts).write_csv(self.blank.root / "words.csv")  # quicker to read than wordfreq's list
        self.first = self.blank.copy(folder / "first")
        self.first.run(self.logs[0])
        self.second = self.first.copy(folder / "second")
        self.second.run(self.logs[1])
        (_, _, decision, reason), _ = self.second.versions()
        assert decision == "promoted" and "neither trained on" in reason
        assert Store(self.second.home).require("split").facts["warm"]

    def start(self, arguments):
        self.commands.append(Command(arguments, self._folder / f"output-{len(self.commands)}.txt"))
        return self.commands[-1]


@pytest.fixture(scope="session")
def undisturbed(tmp_path_factory):
    return Nights(tmp_path_factory.mktemp("nights"))


@pytest.fixture
def nights(undisturbed):
    yield undisturbed
    for command in reversed(undisturbed.commands):
        command.stop()


@pytest.fixture(name="wait_for")
def _wait_for():
    return wait_for


@pytest.fixture
def processes_on():
    """The live processes that a `vpdm ui` or `vpdm cluster` on a home started, found by their working folder."""
    if not Path("/proc/self/cwd").exists():
        pytest.skip("there is no /proc to find processes in")

    def find(site):
        found = {}
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if (process / "cwd").readlink().is_relative_to(site.root):
                    found[int(process.name)] = (process / "cmdline").read_text().replace("\0", " ")
        return found

    return find
