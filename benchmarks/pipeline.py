"""`vpdm run` on simulated logs, from CSV to champion and report: each step's time and peak memory. Linux only.

python -m benchmarks.pipeline [paper] [lexical] [sparse] [tenfold]
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import dagster as dg
import polars as pl
from tabulate import tabulate

from vpdm_pipeline.pipeline.home import Home
from vpdm_pipeline.pipeline.store import Store
from vpdm_pipeline.simulation.cohort import simulate

VPDM = [sys.executable, "-m", "vpdm_pipeline"]


@dataclass(frozen=True)
class Scenario:
    learners: int
    words: int
    answers: int
    settings: str = ""


SCENARIOS = {
    "paper": Scenario(2_014, 1_900, 9_969_991),
    "lexical": Scenario(2_014, 1_900, 9_969_991, 'models = ["lexical_irt"]'),
    # These learners average 50 answers, so the usual filter would drop a third of the log.
    "sparse": Scenario(200_000, 20_000, 10_000_000, "min_responses = 1"),
    "tenfold": Scenario(20_000, 1_900, 100_000_000, 'models = ["vpdm_word", "lexical_irt"]'),
}


def resident_gb(pid: int) -> float:
    found = re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) * 1024 / 1e9 if found else 0.0


def timed_run(title: str, home: Home, *logs: Path) -> None:
    began, memory = time.time(), []
    process = subprocess.Popen([*VPDM, "run", *logs, "--home", home.root], stdout=subprocess.DEVNULL)
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        memory.append((time.time(), resident_gb(process.pid)))
        time.sleep(0.1)
    seconds, (_, status, usage) = time.time() - began, ended
    if status:
        raise SystemExit(f"{title}: vpdm run failed")
    with dg.DagsterInstance.from_config(str(home.root / "dagster")) as instance:
        run = instance.get_runs(limit=1)[0]
        steps = [
            (step.step_key.partition(".")[0], step.start_time or 0, step.end_time or 0)
            for step in instance.get_run_step_stats(run.run_id)
            if not step.step_key.endswith("allow_start")
        ]
    steps.sort(key=lambda step: step[1])
    results, rows = Store(home).in_run(run.run_id), []
    for name, start, end in [("start-up, parsing and copying", began, steps[0][1]), *steps]:
        stored = results.get(name)
        if stored is None or stored.state == "built":
            peak = max((gb for moment, gb in memory if start <= moment <= end + 0.1), default=None)
            rows.append((name, end - start, peak, stored and stored.facts.get("auc")))
    print(f"\n{title}: {seconds:.1f} s, peak {usage.ru_maxrss * 1024 / 1e9:.2f} GB")
    print(tabulate(rows, ["step", "s", "peak GB", "test AUC"], floatfmt=("", ".1f", ".2f", ".4f")))
    print(
        "Reused:",
        ", ".join(name for name, stored in results.items() if stored.state == "reused") or "nothing",
        flush=True,
    )


def measure(name: str, scenario: Scenario, folder: Path) -> None:
    log = folder / f"simulated-{scenario.learners}-{scenario.answers}.csv"
    if not log.exists():
        simulate(learners=scenario.learners, words=scenario.words, answers=scenario.answers).write(log)
    home = Home(Path(tempfile.mkdtemp(prefix=f"{name}-", dir=folder)))
    home.settings_file.write_text(scenario.settings)
    timed_run(f"{name}, {scenario.answers:,} simulated answers", home, log)
    if name == "paper":
        timed_run("paper, nothing new", home)
    if name == "lexical":
        later = pl.col("timestamp") + timedelta(days=100)
        pl.scan_csv(log, try_parse_dates=True).gather_every(100).with_columns(later).sink_csv(folder / "more.csv")
        timed_run("lexical, 1% more answers", home, folder / "more.csv")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", default=["paper", "lexical"], help=", ".join(SCENARIOS))
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the logs and homes")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (arguments.keep or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        for name in arguments.scenarios:
            measure(name, SCENARIOS[name], folder)


if __name__ == "__main__":
    main()
