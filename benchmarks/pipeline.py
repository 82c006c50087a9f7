"""Whole commands beside those of an earlier release, in the same run. Linux only, and in a clone with its history.

python -m benchmarks.pipeline [paper] [tenfold] [groups] [sparse] [busy] [diagnose] [--data DATA]

paper     a cold run on simulated answers, a run with nothing new, and a night with 1% more
tenfold   that night again, after ten times the history
groups    that night with monitoring and three group columns, beside the last commit without either
sparse    a cold run and a night with 200,000 learners
busy      the demo's CPU time, alone and beside two busy processes
diagnose  one learner of DATA/slam_es_en
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import dagster as dg
import polars as pl
from tabulate import tabulate

from vpdm_pipeline.models.catalog import MODELS
from vpdm_pipeline.simulation.cohort import simulate

ROOT = Path(__file__).parents[1]
EARLIER, UNMONITORED = "ff78b0e", "a302a8a"
PAPER = {"learners": 2_014, "words": 1_900, "answers": 9_969_991}
# It runs under either release.
LOG_LOSSES = """
import json, sys, numpy, polars, vpdm_pipeline
home, log, *models = sys.argv[1:]
log = polars.read_csv(log, try_parse_dates=True).unique(["learner", "word"], keep="first", maintain_order=True)
chances = (vpdm_pipeline.load(home, model).predict(log.drop("correct"))["probability"] for model in models)
print(json.dumps([-numpy.log((log["correct"] - 1 + chance).abs().to_numpy()).mean().item() for chance in chances]))
"""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    gb: float


def median(costs: Iterable[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


@dataclass(frozen=True)
class Release:
    source: Path

    @classmethod
    def of_commit(cls, commit: str, folder: Path) -> "Release":
        folder.mkdir()
        archive = subprocess.run(["git", "archive", commit], cwd=ROOT, check=True, capture_output=True).stdout
        subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
        (folder / "vpdm_assets").symlink_to("assets")
        subprocess.run([sys.executable, "-m", "compileall", "-q", "vpdm_pipeline", "assets"], cwd=folder, check=True)
        return cls(folder)

    def vpdm(self, home: Path, *arguments: str | Path) -> Cost:
        command, began = [sys.executable, "-m", "vpdm_pipeline", *arguments, "--home", home], time.perf_counter()
        with tempfile.TemporaryFile() as said:
            _, status, usage = os.wait4(subprocess.Popen(command, cwd=self.source, stdout=said, stderr=said).pid, 0)
            if status:
                said.seek(0)
                raise SystemExit(said.read().decode())
        return Cost(time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9)

    def median(self, home: Path, *arguments: str, runs: int = 3) -> Cost:
        return median(self.vpdm(home, *arguments) for _ in range(runs))

    def log_losses(self, home: Path, log: Path) -> list[float]:
        command = [sys.executable, "-c", LOG_LOSSES, home, log, *MODELS]
        return list(json.loads(subprocess.run(command, cwd=self.source, check=True, capture_output=True).stdout))


def show(title: str, cost: Cost, beside: str, other: Cost) -> None:
    figures = f"{cost.seconds:.1f} s and {cost.gb:.2f} GB"
    print(f"{title}: {figures}, {cost.seconds / other.seconds:.2f} of {beside} ({other.seconds:.1f} s)", flush=True)


def show_steps(home: Path) -> None:
    with dg.DagsterInstance.from_config(str(home / "dagster")) as instance:
        steps = instance.get_run_step_stats(instance.get_runs(limit=1)[0].run_id)
    times = ((step.step_key.partition(".")[0], (step.end_time or 0) - (step.start_time or 0)) for step in steps)
    print("   ", ", ".join(f"{name} {seconds:.1f}" for name, seconds in times if seconds > 0.5), flush=True)


class Bench:
    def __init__(self, folder: Path, data: Path | None) -> None:
        self._folder, self._data, self._ours = folder, data, Release(ROOT)
        self._night: Cost | None = None

    @cached_property
    def _earlier(self) -> Release:
        return Release.of_commit(EARLIER, self._folder / EARLIER)

    @cached_property
    def _paper_logs(self) -> tuple[Path, Path]:
        return self._history_and_night("paper", simulate(**PAPER).log())

    def _history_and_night(self, name: str, log: pl.DataFrame) -> tuple[Path, Path]:
        """The night is the last hundredth by time."""
        files = self._folder / f"{name}.csv", self._folder / f"{name}-night.csv"
        is_history = pl.col("timestamp") <= log["timestamp"].sort()[int(len(log) / 1.01)]
        for file, rows in zip(files, (is_history, ~is_history), strict=True):
            log.filter(rows).write_csv(file, datetime_format="%Y-%m-%dT%H:%M:%SZ")
        return files

    def _home(self, name: str, settings: str = "") -> Path:
        (home := self._folder / name).mkdir()
        (home / "vpdm.toml").write_text(settings)
        return home

    def paper(self) -> None:
        (history, night), theirs, ours = self._paper_logs, self._home("paper-earlier"), self._home("paper")
        cold = self._earlier.vpdm(theirs, "run", history)
        show("A cold run", self._ours.vpdm(ours, "run", history), f"{EARLIER}'s", cold)
        show_steps(ours)
        before, after = self._earlier.log_losses(theirs, night), self._ours.log_losses(ours, night)
        rows = [(name, old, new - old) for name, old, new in zip(MODELS, before, after, strict=True)]
        print(tabulate(rows, ["log loss on the next night", EARLIER, "ours less that"], floatfmt=("", ".4f", "+.4f")))
        show("Nothing new", self._ours.median(ours, "run"), f"{EARLIER}'s", self._earlier.median(theirs, "run"))
        self._night = self._ours.vpdm(ours, "run", night)
        show("A night of 1% more", self._night, f"{EARLIER}'s cold run", cold)
        show_steps(ours)

    def tenfold(self) -> None:
        """Nine earlier terms, each of other learners. Its cold fit is cut short, which changes no warm night's cost."""
        if self._night is None:
            raise SystemExit("Name `paper` before `tenfold`.")
        (history, night), home = self._paper_logs, self._home("tenfold", "[training]\nmax_epochs = 1")
        log, terms = pl.read_csv(history, try_parse_dates=True), self._folder / "terms"
        terms.mkdir()
        for term in range(10):
            learner, time_ = (
                pl.col("learner") + f"-{term}" * (term > 0),
                pl.col("timestamp") - timedelta(days=91 * term),
            )
            log.with_columns(learner, time_).write_parquet(terms / f"term-{term}.parquet")
        del log
        self._ours.vpdm(home, "run", terms)
        show("The same night after ten times the history", self._ours.vpdm(home, "run", night), "that", self._night)
        show_steps(home)

    def groups(self, runs: int = 5) -> None:
        """The two take turns, each from a copy of its home, since the difference is about as small as the noise."""
        sizes, learner = {"platform": 3, "arm": 2, "class": 50}, pl.col("learner")
        history, night = (self._folder / f"groups-{file.name}" for file in self._paper_logs)
        for file, grouped in zip(self._paper_logs, (history, night), strict=True):
            values = (pl.format("g{}", learner.hash(size) % size).alias(name) for name, size in sizes.items())
            pl.scan_csv(file).with_columns(values).sink_csv(grouped)
        homes = {
            self._ours: self._home("groups", f"[columns]\ngroups = {json.dumps([*sizes])}"),
            Release.of_commit(UNMONITORED, self._folder / UNMONITORED): self._home("unmonitored"),
        }
        for release, home in homes.items():
            release.vpdm(home, "run", history)
            shutil.copytree(home, home.with_suffix(".cold"), symlinks=True)

        def again(release: Release, home: Path) -> Cost:
            shutil.rmtree(home)
            shutil.copytree(home.with_suffix(".cold"), home, symlinks=True)
            os.sync()
            return release.vpdm(home, "run", night)

        ours, theirs = map(median, zip(*([again(*each) for each in homes.items()] for _ in range(runs)), strict=True))
        show("A night with monitoring and three groups", ours, f"{UNMONITORED}'s", theirs)
        print(f"    and {ours.cpu_seconds / theirs.cpu_seconds:.2f} of its CPU time", flush=True)

    def sparse(self) -> None:
        """These learners average 50 answers, so the usual filter would drop a third of the log."""
        log, home = (
            simulate(learners=200_000, words=20_000, answers=10**7).log(),
            self._home("sparse", "min_responses = 1"),
        )
        cold, night = (self._ours.vpdm(home, "run", file) for file in self._history_and_night("sparse", log))
        show("A night of 1% more, of 200,000 learners", night, "the cold run", cold)
        show_steps(home)

    def busy(self) -> None:
        alone = self._ours.vpdm(self._folder / "demo-alone", "demo")
        others = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(2)]
        try:
            beside = self._ours.vpdm(self._folder / "demo-beside", "demo")
        finally:
            for process in others:
                process.kill()
        ratio = beside.cpu_seconds / alone.cpu_seconds
        print(f"The demo beside two busy processes: {ratio:.2f} times its CPU time alone ({alone.cpu_seconds:.1f} s)")

    def diagnose(self) -> None:
        if self._data is None:
            raise SystemExit("`diagnose` needs --data.")
        log, costs = self._data.resolve() / "slam_es_en" / "earlier.csv.gz", []
        for name, release in (("slam", self._ours), ("slam-earlier", self._earlier)):
            release.vpdm(home := self._home(name, 'language = "es"'), "run", log)
            costs.append(release.median(home, "diagnose", pl.read_csv(log)["learner"][0], runs=5))
        show("One diagnosis", costs[0], f"{EARLIER}'s", costs[1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scenarios", nargs="*")
    parser.add_argument("--data", type=Path, help="the folder of real data sets")
    parser.add_argument("--keep", type=Path, help="a new folder in which to keep the logs and homes")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (folder := (arguments.keep or Path(scratch)).resolve()).mkdir(parents=True, exist_ok=True)
        bench = Bench(folder, arguments.data)
        for name in arguments.scenarios or ["paper", "tenfold", "groups", "busy", *["diagnose"] * bool(arguments.data)]:
            getattr(bench, name)()


if __name__ == "__main__":
    main()
