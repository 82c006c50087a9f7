import random
import signal
import sqlite3
import time
from contextlib import closing

import pytest

from vpdm_pipeline.registry.tracking import Tracking
from vpdm_pipeline.registry.versions import Registry

UNFINISHED = "SELECT count(*) FROM runs WHERE status NOT IN ('SUCCESS', 'FAILURE')"


def seals(site):
    return {
        path: path.stat().st_mtime_ns for path in site.home.store.glob("*/*/seal.json") if "draft" not in path.parts
    }


def mlflow_runs(site):
    tracking = Tracking(site.home)
    runs = tracking.client.search_runs([tracking.experiment_id])
    assert {run.info.status for run in runs} <= {"FINISHED", "KILLED"}
    return {
        (run.info.run_name.rsplit(" ", 2)[0], run.data.tags.get("data_fingerprint"))
        for run in runs
        if run.info.status == "FINISHED"
    }


def kill_and_recover(nights, night, folder, after, delay):
    """Kill a night's run `delay` seconds after it has printed `after`. Returns whether it was still running."""
    before, undisturbed = [(nights.blank, nights.first), (nights.first, nights.second)][night]
    site = before.copy(folder)
    command = site.start("run", nights.logs[night])
    command.await_output(after)
    time.sleep(delay)
    was_killed = command.stop(signal.SIGKILL) == -signal.SIGKILL

    # Asking an untouched home for its champion would create the database that the next run must cope with.
    if night or ((site.root / "mlflow" / "mlflow.db").exists() and Registry(site.home).champion()):
        assert site.predictions() in (nights.first.predictions(), undisturbed.predictions())
    finished = seals(site)

    site.run(nights.logs[night])
    site.assert_same_results(undisturbed)
    assert mlflow_runs(site) == mlflow_runs(undisturbed)
    now = seals(site)
    assert all(now[path] == written for path, written in finished.items() if path in now)
    assert {path.parts[-3] for path in finished} <= {path.parts[-3] for path in now}
    with closing(sqlite3.connect(site.root / "dagster" / "history" / "runs.db")) as history:
        assert history.execute(UNFINISHED).fetchone() == (0,)
    return was_killed


@pytest.mark.slow
def test_a_run_killed_while_it_registers(nights, tmp_path):
    assert kill_and_recover(nights, 1, tmp_path, "Registering", 0.1)


@pytest.mark.soak
def test_runs_killed_at_twenty_random_moments(nights, tmp_path):
    """For the first night and a later one: a moment in each seventh of the run, and in each third of registering."""
    rng = random.Random(0)
    for night, before in enumerate([nights.blank, nights.first]):
        site = before.copy(tmp_path / f"timed-{night}")
        command, began = site.start("run", nights.logs[night]), time.time()
        command.await_output("Registering")
        registering = time.time()
        assert command.wait() == 0
        spans = {"": time.time() - began, "Registering": (site.home.store / "champion").stat().st_mtime - registering}
        for after, parts in (("", 7), ("Registering", 3)):
            for part in range(parts):
                delay = spans[after] * (part + rng.random()) / parts
                while not kill_and_recover(nights, night, tmp_path / f"{night}-{after}-{delay}", after, delay):
                    delay *= 0.85  # this run was quicker than the timed one, and ended before its kill
                print(f"night {night + 1}: killed {delay:.2f} s after {after or 'the start'}, and recovered")
