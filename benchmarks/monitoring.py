"""Alerts, arms and classes, on simulated nights and on real logs played a day at a time.

python -m benchmarks.monitoring [faults] [drift] [real] [arms] [classes] [--data DATA] [--keep FOLDER]

No model reads a group, and none has seen a night's outcomes when it scores them. So groups and one night's faults are
put into the scores of sound nights. A drift is played night by night, since the models learn part of it.
"""

import argparse
import tempfile
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from vpdm_pipeline import fit
from vpdm_pipeline.monitoring.alerts import sentences
from vpdm_pipeline.monitoring.arms import compare_arms, with_reviews
from vpdm_pipeline.monitoring.departures import with_alerts
from vpdm_pipeline.monitoring.series import of_day, whole_days
from vpdm_pipeline.pipeline.home import Home
from vpdm_pipeline.pipeline.scores import Scores
from vpdm_pipeline.simulation.cohort import START, simulate

from .diagnosis import read
from .playback import play

FIRST_DAYS, SOUND_DAYS, DAYS = 28, 35, 77
GROUP = "group:g"


def simulated(seed: int) -> pl.DataFrame:
    return simulate(learners=400, words=400, answers=2_500 * DAYS, days=DAYS, seed=seed).log()


def real(data: Path, name: str) -> pl.DataFrame:
    language = "es" if name == "slam_es_en" else "en"
    return pl.concat(read(data / name / f"{part}.csv.gz", language).collect() for part in ("earlier", "later"))


def scores_of(home: Home) -> pl.DataFrame:
    return pl.concat((day for _, day in Scores(home).of_days(Scores(home).digests())), how="diagonal")


def days_of(scores: pl.DataFrame) -> pl.DataFrame:
    return pl.concat(whole_days(of_day(day)) for day in scores.partition_by("day"))


def drawn(rows: pl.DataFrame, groups: int, rng: np.random.Generator) -> pl.Series:
    """A group for each learner."""
    learner = rows["learner"].rank("dense").to_numpy()
    return pl.Series(GROUP, rng.permutation(np.arange(learner.max()) % groups)[learner - 1]).cast(pl.String)


def marked_wrong(rows: pl.DataFrame, share: pl.Expr, rng: np.random.Generator) -> pl.DataFrame:
    return rows.with_columns(pl.col("correct") * (pl.Series(rng.random(len(rows))) >= share).cast(pl.Int8))


def false_alarms(scores: pl.DataFrame, draws: int = 10) -> str:
    rng, nights = np.random.default_rng(0), draws * scores["day"].n_unique()
    alerts = [
        with_alerts(days_of(scores.with_columns(drawn(scores, 50, rng)))).drop_nulls("began") for _ in range(draws)
    ]
    counts = (sum(each.filter(rows)["day"].n_unique() for each in alerts) for rows in (True, pl.col("group") == "g"))
    return "with 50 groups and no fault, {} of {nights} nights alert, {} of them for a group".format(
        *counts, nights=nights
    )


def named(scores: pl.DataFrame, trials: int = 200, answers: int = 200) -> str:
    """The faulty group is whole learners, up to just that many answers. The others are in 49 more groups."""
    rng, found = np.random.default_rng(1), 0
    days = [day for day in scores.partition_by("day") if len(day) >= 3 * answers]
    for trial in range(trials):
        day = (
            days[trial % len(days)]
            .with_columns(drawn(days[trial % len(days)], 10**6, rng).alias("order"))
            .sort("order")
        )
        is_faulty = pl.int_range(pl.len()) < answers
        day = day.with_columns(pl.when(is_faulty).then(pl.lit("faulty")).otherwise(drawn(day, 49, rng)).alias(GROUP))
        found += with_alerts(days_of(marked_wrong(day, 0.3 * is_faulty, rng))).filter(value="faulty")["began"].count()
    return f"a fault on {answers} answers is named in {found} of {trials} nights"


def drifts(folder: Path, seed: int) -> Iterator[str]:
    """The share right falls by a point a week: of everyone, and then of a quarter of the learners."""
    log, rng, began = simulated(seed), np.random.default_rng(seed), START + timedelta(SOUND_DAYS)
    log = log.with_columns(drawn(log, 4, rng))
    points = ((pl.col("timestamp") - began).dt.total_days(fractional=True) / 700).clip(0) / pl.mean("correct")
    for name, value, share in (("all", "", points), ("one", "0", points * (pl.col(GROUP) == "0"))):
        home = play(marked_wrong(log, share, rng).drop(GROUP), FIRST_DAYS, folder / f"drift-{name}-{seed}")
        scores = scores_of(home).join(log.select("learner", GROUP).unique(), "learner")
        alerts = with_alerts(days_of(scores)).drop_nulls("began").filter(pl.col("shift") < 0, value=value)
        first = alerts.filter(pl.col("day") >= began.date())["day"].min()
        when = f"after {(first - began.date()).days + 1} days" if isinstance(first, date) else "not in six weeks"
        yield f"a drift of {'one group of four' if value else 'all'} is named {when}"


def alerts_of(scores: pl.DataFrame) -> Iterator[str]:
    alerts = (days := with_alerts(days_of(scores))).drop_nulls("began")
    yield f"{alerts['day'].n_unique()} of {days['day'].n_unique()} days alert"
    yield from (f"    {sentence}" for sentence in sentences(days, alerts.sort("day")))


def arms(log: pl.DataFrame, draws: int = 1_000) -> Iterator[str]:
    """The experiment begins with each learner's first answer, or in the middle of the log."""
    answers, rng = with_reviews(log.sort("learner", "timestamp", maintain_order=True)), np.random.default_rng(0)
    for name, start in (("from the start", answers["time"].min()), ("from the middle", answers["time"].median())):

        def assigned(start: object = start) -> pl.DataFrame:
            return answers.with_columns(value=pl.when(pl.col("time") >= start).then(drawn(answers, 2, rng)))

        found = [compare_arms(assigned())[1] for _ in range(draws)]
        for outcome in ("recall", "reviews_a_day"):
            differences = [getattr(arm, outcome).adjusted for arm in found]
            held = np.mean([each.low <= 0 <= each.high for each in differences])
            yield f"{name}, {held:.1%} of {draws:,} intervals of {outcome} hold zero"
        planted = []
        for rows in (assigned() for _ in range(draws // 10)):
            is_review = ((pl.col("gap") >= 12 * 3_600) & (pl.col("value") == "1")).fill_null(False)
            share = 0.05 / pl.col("correct").filter(is_review).mean() * is_review
            planted.append(getattr(compare_arms(marked_wrong(rows, share, rng))[1].recall, "adjusted", None))
        held = np.mean([each.low <= -0.05 <= each.high for each in planted if each])
        mean = np.mean([each.estimate for each in planted if each])
        yield f"{name}, 5 points less recall are found as {-100 * mean:.2f}, and {held:.0%} of the intervals hold them"


def classes(log: pl.DataFrame, count: int = 20) -> Iterator[str]:
    """Of 25 learners each. In half of them, a word that 8 to 14 have met has 60% of its right answers marked wrong."""
    rng, record = np.random.default_rng(0), log.group_by("learner").agg(pl.len(), pl.mean("correct")).sort("learner")
    is_modest = pl.col("correct").is_between(0.83, 0.85) & (pl.col("len") <= pl.quantile("len", 0.2))
    modest, others = record.filter(is_modest)["learner"], record.filter(~is_modest)["learner"].shuffle(0)
    pupils = [[modest[at % len(modest)], *others[24 * at : 24 * at + 24]] for at in range(2 * count)]
    planted = []
    for own in pupils[:count]:
        met = log.filter(pl.col("learner").is_in(own)).group_by("word").agg(pl.n_unique("learner"))
        planted.append(rng.choice(met.filter(pl.col("learner").is_between(8, 14))["word"].sort()))
        log = marked_wrong(log, 0.6 * (pl.col("learner").is_in(own[1:]) & (pl.col("word") == planted[-1])), rng)
    model = fit(log, language="es")
    replies = [model.group(own) for own in pupils]
    lists = [[each["word"] for each in reply["words"]] for reply in replies]
    first, listed = (sum(word in each[:most] for word, each in zip(planted, lists, strict=False)) for most in (1, None))
    yield f"the badly taught word heads {first} of {count} lists, and is in {listed}"
    yield f"a class with no such word is told of {np.mean([*map(len, lists[count:])]):.1f} words"
    places = [
        [row["learner"] for row in reply["learners"]].index(own[0]) + 1
        for own, reply in zip(pupils, replies, strict=True)
    ]
    last, median = places.count(25), np.median(places)
    yield f"a pupil with 84% right and few answers is last in {last} of {2 * count}, and typically in place {median:g}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scenarios", nargs="+", choices=["faults", "drift", "real", "arms", "classes"])
    parser.add_argument("--data", type=Path, help="the folder of real data sets")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the homes, and to find them again")
    parser.add_argument("--seeds", type=int, nargs="+", default=[2, 3])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (arguments.keep or Path(scratch)).resolve()
        for seed in arguments.seeds if "faults" in arguments.scenarios else ():
            scores = scores_of(play(simulated(seed), FIRST_DAYS, folder / f"sound-{seed}"))
            print(f"simulated, seed {seed}: {named(scores)}; {false_alarms(scores)}", flush=True)
        for seed in arguments.seeds if "drift" in arguments.scenarios else ():
            print(f"simulated, seed {seed}: {'; '.join(drifts(folder, seed))}", flush=True)
        for name, days, language in (
            (("slam_es_en", 3, "es"), ("anki_reviews", 14, "en")) if "real" in arguments.scenarios else ()
        ):
            scores = scores_of(play(real(arguments.data, name), days, folder / name, language))
            print(f"{name}: ", "\n".join(alerts_of(scores)), flush=True)
            if scores["learner"].n_unique() > 1:
                print(f"{name}: {named(scores)}; {false_alarms(scores)}", flush=True)
        if "arms" in arguments.scenarios:
            print("slam_es_en:", *arms(real(arguments.data, "slam_es_en")), sep="\n    ")
        if "classes" in arguments.scenarios:
            print("slam_es_en:", *classes(real(arguments.data, "slam_es_en")), sep="\n    ")


if __name__ == "__main__":
    main()
