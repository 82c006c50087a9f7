"""Many nights on one home: simulated ones that mix faults with honest change, and real logs cut into nights."""

import re
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import polars as pl
import pytest

from tests.pipeline import faults
from tests.pipeline.conftest import Site
from vpdm_pipeline import load
from vpdm_pipeline.evaluation.metrics import log_loss
from vpdm_pipeline.simulation.cohort import START, simulate

pytestmark = pytest.mark.soak
HOMES, NIGHTS, FIRST_DAY = 4, 25, 15
FAULT_SHARE, QUIET_SHARE = 0.35, 0.12
DAY = (pl.col("timestamp") - START).dt.total_days()


def honest_log(seed, rng):
    """Learners grow and shrink. A format, a course of further words and a rush of learners each start on some night."""
    log = simulate(learners=150, words=300, answers=50_000, days=45, growth=(2, 1, 0.7), seed=seed).log()
    format_day, course_day, rush_day = (FIRST_DAY + rng.integers(2, NIGHTS - 2, size=3)).tolist()
    course, rush = log["word"].unique().sort()[::3].implode(), log["learner"].unique().sort()[::2].implode()
    return log.filter(
        (pl.col("format") != "F5") | (format_day <= DAY),
        ~pl.col("word").is_in(course) | (course_day <= DAY),
        ~pl.col("learner").is_in(rush) | (rush_day <= DAY),
    )


def spoil(files, today, rng):
    """A fault of a random kind and size: its name, and the files that it writes. `today` names tonight's file."""
    old, new = files["main"], files[today]
    tonight = new.select(DAY.max() == DAY).to_series()

    def some(log, low, high):
        return pl.Series(rng.random(len(log)) < rng.uniform(low, high))

    formats = pl.col("format").is_in(rng.choice(["F1", "F2", "F3", "F4"], rng.integers(1, 3), replace=False).tolist())
    kinds = {
        "stray dates": lambda: {
            today: faults.misdated(new.reverse(), int(rng.integers(2026, 2100)), int(rng.integers(1, 15)))
        },
        "old labels flipped": lambda: {"main": faults.flipped(old, some(old, 0.03, 0.5))},
        "new labels flipped": lambda: {today: faults.flipped(new, some(new, 0.1, 1) & tonight)},
        "formats inverted": lambda: {today: faults.flipped(new, formats & tonight)},
        "overwritten": lambda: {"main": faults.flipped(old, some(old, 0.4, 1)).filter(some(old, 0.05, 1))},
        "cut short": lambda: {"main": old.head(int(len(old) * rng.uniform(0.05, 0.7)))},
        "a bot": lambda: {"bot": faults.with_bot(new.filter(tonight), n := int(10 ** rng.uniform(2.7, 5))).tail(n)},
        "seconds dropped": lambda: {"excel": faults.without_seconds(old.filter(some(old, 0.2, 1)))},
        "a column renamed": lambda: {today: new.rename({rng.choice(["correct", "timestamp", "format", "word"]): "zz"})},
    }
    kind = str(rng.choice(list(kinds)))
    return kind, kinds[kind]()


def prepare(root, words, *settings):
    site, rng = Site(root), np.random.default_rng(0)
    vectors = [f"{word} " + " ".join(map(str, rng.normal(size=4))) for word in words]
    (site.root / "words.vec").write_text("\n".join([f"{len(vectors)} 4", *vectors]), encoding="utf-8")
    site.configure('models = ["irt", "lexical_irt"]', 'vectors = "words.vec"', "keep_versions = 2", *settings)
    site.home.create()
    return site


def stopped_by(site, result):
    """What needs a person."""
    logs, gate = site.last("screened_logs").facts, site.last("champion").facts
    refusal = [gate["reason"]] if gate["decision"] == "refused" else [result.err] if result.status else []
    return [*logs["held"].values(), *logs["refused"].values(), *refusal]


def replay(seed, root):
    """Even seeds export a file a day, and odd ones one growing file. The operator mends what they are told of."""
    rng = np.random.default_rng(seed)
    log = honest_log(seed, rng)
    site, files = prepare(root, log["word"].unique().sort()), {"main": log.filter(DAY < FIRST_DAY)}
    files["main"].write_csv(site.home.logs / "main.csv")
    site.ok("run")
    records = []
    for day in range(FIRST_DAY, FIRST_DAY + NIGHTS):
        new, today = log.filter(day == DAY), "main" if seed % 2 else f"day {day}"
        is_quiet = rng.random() < QUIET_SHARE
        new = new.head(int(rng.choice([0, 5, 40]))) if is_quiet else new
        files[today] = pl.concat([files.get(today, new.clear()), new])
        kind, spoilt = spoil(files, today, rng) if not is_quiet and rng.random() < FAULT_SHARE else (None, {})
        for name, rows in ({today: files[today]} | spoilt).items():
            if len(rows):
                rows.write_csv(site.home.logs / f"{name}.csv")
        before, result = load(site.root), site.vpdm("run")
        after, causes = load(site.root), stopped_by(site, result)
        later = log.filter(DAY.is_between(day + 1, day + 5))
        old, now = (
            log_loss(later["correct"].to_numpy(), each.predict(later)["probability"].to_numpy())
            for each in (before, after)
        )
        merged, kept = site.last("responses").facts, site.last("filtered_responses").facts
        counted_once = kind == "seconds dropped" and merged["rows"] <= sum(map(len, files.values()))
        set_aside = merged["stray_rows"] or kept["random_learners"]
        outcome = "stopped" if causes else "made harmless" if kind and (set_aside or counted_once) else "served"
        records.append((kind, outcome, now - old))
        print(
            f"home {seed}, day {day}: {kind or 'good'}, {outcome}, {now - old:+.4f}",
            *(c[:150] for c in causes),
            flush=True,
        )
        if kind and outcome != "served":
            for name in spoilt:
                path = site.home.logs / f"{name}.csv"
                files[name].write_csv(path) if name in files else path.unlink()
        elif causes:
            for name in site.last("screened_logs").facts["held"]:
                site.ok("logs", "--accept", name)
            site.ok("promote", site.registry.versions()[0].number)
    return records


def test_a_hundred_nights_of_faults_and_honest_change(tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        homes = pool.map(replay, range(HOMES), [tmp_path / str(seed) for seed in range(HOMES)])
        records = [record for home in homes for record in home]
    bad, good = (Counter(outcome for kind, outcome, _ in records if bool(kind) == is_bad) for is_bad in (True, False))
    worst = max(rise for *_, rise in records)
    print(f"\n{bad.total()} bad nights: {dict(bad)}. {good['stopped']} of {good.total()} good nights were stopped.")
    print(f"The worst step in clean log loss was {worst:+.4f}.")
    assert worst < 0.005 and good["stopped"] <= 0.05 * good.total()


def replay_real(file, language, root, nights=8):
    log = pl.read_csv(file, try_parse_dates=True)
    site, stops = prepare(root, log["word"].unique().sort(), f'language = "{language}"'), []
    # A third of the log on the first night. No cut falls inside a timestamp.
    place = pl.col("timestamp").rank("min") / pl.len()
    log = log.with_columns(night=((place - 1 / 3).clip(0) * 1.5 * (nights - 1)).ceil())
    for (night,), rows in sorted(log.partition_by("night", as_dict=True).items()):
        rows.drop("night").write_csv(site.home.logs / f"{night:.0f}.csv")
        result = site.vpdm("run")
        stops += stopped_by(site, result) + re.findall("dated far|do not follow", result.err)
        print(file.parent.name, f"night {night:.0f}:", site.last("champion").facts["reason"], flush=True)
    return stops


def test_real_logs_replayed_as_nights_are_never_stopped(real_data, tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    names = {"slam_es_en": "es", "colt": "en"}
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        files, roots = [real_data / name / "earlier.csv.gz" for name in names], [tmp_path / name for name in names]
        assert list(pool.map(replay_real, files, names.values(), roots)) == [[], []]
