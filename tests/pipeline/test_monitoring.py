"""Two nights on a home with groups. On the second, a platform marks right answers wrong."""

import json
import re
from datetime import date

import dagster as dg
import numpy as np
import polars as pl
import pytest

from benchmarks.monitoring import marked_wrong
from tests.erasure.searching import holding
from tests.pipeline.conftest import Site
from tests.reports.reading import text_of
from vpdm_pipeline import VpdmError, load
from vpdm_pipeline.registry.tracking import Tracking
from vpdm_pipeline.simulation.cohort import simulate

pytestmark = pytest.mark.slow

ODD, PUPIL, MAIL = "=1+1 <script>alert(1)</script>", "pupil-7f3a9", "only.theirs@example.org"
SETTINGS = ('models = ["lexical_irt"]', 'vectors = "words.vec"', '[columns]\ngroups = ["platform", "class"]')
DAY, BAD_DAY = pl.col("timestamp").dt.day(), date(2024, 1, 9)


@pytest.fixture(scope="module")
def log():
    log, number = (
        simulate(learners=60, words=80, answers=18_000, days=10, seed=4).log(),
        pl.col("learner").rank("dense"),
    )
    return log.with_columns(
        pl.col("learner").replace("sim-00003", PUPIL),
        pl.when(pl.col("learner") == "sim-00003")
        .then(pl.lit(MAIL))
        .otherwise((number % 3).cast(pl.String))
        .alias("class"),
        platform=pl.when(number % 4 == 1).then(pl.lit(ODD)).otherwise(pl.lit("web")),
    )


@pytest.fixture(scope="module")
def first(tmp_path_factory, log):
    site = Site(tmp_path_factory.mktemp("first")).create()
    (site.root / "words.vec").write_text("".join(f"{word} {len(word)} 1\n" for word in log["word"].unique()))
    site.configure(*SETTINGS)
    log.filter(DAY <= 7).write_csv(site.home.logs / "first.csv")
    site.night()
    return site


@pytest.fixture(scope="module")
def second_log(log):
    is_faulty = (pl.col("platform") == ODD) & (BAD_DAY.day == DAY)
    return marked_wrong(log.filter(DAY.is_between(8, 9)), 0.45 * is_faulty, np.random.default_rng(0))


@pytest.fixture(scope="module")
def second(tmp_path_factory, first, second_log):
    site = first.copy(tmp_path_factory.mktemp("second") / "a home [é]")
    second_log.write_csv(site.home.logs / "second.csv")
    site.said = site.night(in_full=True)
    return site


def series(site, *options):
    site.ok("export", "monitoring", "--out", (file := site.root.parent / "series.parquet"), *options)
    return pl.read_parquet(file)


def test_each_day_is_scored_by_the_champion_that_had_not_seen_it(second, second_log):
    fitted = load(second.root, version=1).predictor
    scored = second_log.with_columns(
        chance=fitted.forecast(fitted.encode(second_log)), day=pl.col("timestamp").dt.date()
    )
    expected = scored.group_by("day", "platform").agg(pl.len(), pl.mean("chance", "correct")).sort("day", "platform")
    found = series(second).filter(group="platform")
    assert found["day", "value", "answers"].rows() == expected["day", "platform", "len"].rows()
    assert found["expected", "observed"].to_numpy() == pytest.approx(expected["chance", "correct"].to_numpy(), abs=1e-3)
    assert set(found["version"]) == {1} and (found["reviews"] > 0).all() and series(second, "--version", 2).is_empty()


def test_the_alert_names_the_group_and_its_day_in_the_check_the_export_and_the_report(second):
    assert series(second).filter("alert", pl.col("group") != "")["day", "value", "began"].rows() == [
        (BAD_DAY, ODD, BAD_DAY)
    ]
    told = f'The answers with platform "{ODD}" have been right less often than expected since {BAD_DAY}'
    page = (second.home.reports / "index.html").read_text()
    box = page[page.index('id="worries"') : page.index('id="changes"')]
    assert told in second.said and told in text_of(box) and "<script" not in page
    assert (places := re.findall('href="#(.*?)"', box)) and all(f'id="{place}"' in page for place in places)
    assert f"'{ODD}" in second.ok("export", "monitoring").out


def test_mlflow_has_a_point_for_each_day_and_the_groups_as_a_table(second):
    client, days = Tracking(second.home).client, series(second).filter(group="")
    [run] = [run.info.run_id for run in second.mlflow_runs() if run.data.tags.get("key") == "monitoring"]
    points = [(point.step, point.value) for point in client.get_metric_history(run, "observed")]
    assert sorted(points) == days.select(pl.col("day").dt.epoch("d"), "observed").rows()
    table = client.download_artifacts(second.last("champion").facts["mlflow_run_id"], "report/monitoring.csv")
    assert f"'{ODD}" in pl.read_csv(table, infer_schema=False)["value"]


def test_a_run_fills_the_partitions_and_tells_the_webhook_once(first, second_log, webhook, tmp_path):
    site = first.copy(tmp_path / "home")
    site.configure(webhook.setting, *SETTINGS)
    second_log.write_csv(site.home.logs / "second.csv")
    for _ in range(2):
        result = site.materialise("raw_logs", "screened_logs", "daily_scores")
        assert "as_expected" in {check.check_name for check in result.get_asset_check_evaluations() if not check.passed}
    [event] = [event for event in webhook.events if event["event"] == "departure"]
    assert ODD in event["message"] and str(BAD_DAY) in event["message"]
    with site.instance() as instance:
        records = instance.fetch_materializations(dg.AssetKey("monitoring"), 10, ascending=True).records
    days = {record.partition_key: record.asset_materialization.metadata for record in records}
    assert len(records) == 2 and [bool(day["alerts"].value) for day in days.values()] == [False, True]
    assert days[str(BAD_DAY)]["observed"].value == pytest.approx(
        second_log.filter(BAD_DAY.day == DAY)["correct"].mean()
    )


def test_an_inverted_group_is_held_and_the_mended_export_takes_its_place(first, log, tmp_path):
    site, sound = first.copy(tmp_path / "home"), log.filter(DAY == 8)
    sound.with_columns(pl.col("correct") ^ (pl.col("class") == "1").cast(pl.Int8)).write_csv(
        site.home.logs / "second.csv"
    )
    site.materialise("raw_logs", "screened_logs", "daily_scores")
    assert 'its answers with class "1"' in site.last("screened_logs").facts["held"]["second.csv"]
    assert ("class", "1") in series(site).filter("alert")["group", "value"].rows()
    sound.write_csv(site.home.logs / "second.csv")
    sound.head(900).write_csv(site.home.logs / "overlap.csv")
    site.materialise("raw_logs", "screened_logs", "daily_scores")
    assert series(site).filter(group="")["answers", "alert"].rows() == [(len(sound), False)]


def test_a_log_that_is_read_anew_after_a_rollback_counts_once_and_a_stray_date_hides_nothing(second, log, tmp_path):
    site, last = second.copy(tmp_path / "home"), log.filter(DAY == 10)
    stray = last.head(1).with_columns(pl.col("timestamp").dt.offset_by("200d"))
    pl.concat([last, stray]).write_csv(site.home.logs / "third.csv")
    site.materialise("raw_logs", "screened_logs", "daily_scores")
    site.ok("rollback")
    site.configure(*SETTINGS, '[logs]\ntimezone = "Asia/Tokyo"')
    site.materialise("raw_logs", "screened_logs", "daily_scores")
    assert series(site).filter(group="")["answers"].sum() == len(log.filter(DAY > 7)) + 1
    assert pl.read_parquet(site.last("daily_scores").folder / "recent.parquet")["day"].min() == date(2024, 1, 8)


@pytest.mark.parametrize(("since", "days"), [(10, [10]), (9, [9, 10])])
def test_a_removed_log_leaves_only_the_scores_that_the_next_brings_back(second, second_log, log, tmp_path, since, days):
    site, again = second.copy(tmp_path / "home"), pl.concat([second_log, log.filter(DAY == 10)]).filter(since <= DAY)
    site.ok("logs", "--remove", "second.csv")
    again.write_csv(site.home.logs / "third.csv")
    site.materialise("raw_logs", "screened_logs", "daily_scores")
    found = series(site).filter(group="")
    assert found["day"].dt.day().to_list() == days and found["answers"].sum() == len(again)


def test_a_version_is_asked_by_its_number(second):
    assert [load(second.root, version=number).version for number in (1, 2)] == ["1", "2"]
    assert json.loads(second.ok("diagnose", PUPIL, "--json", "--version", 1).out)[0]["version"] == "1"
    with pytest.raises(VpdmError, match=r"There is no version 9\. The versions are 2, 1"):
        load(second.root, version=9)
    assert "There is no version 9" in second.vpdm("export", "monitoring", "--version", 9).err


def test_a_class_is_named_by_ids_a_file_or_a_value(second, log, tmp_path):
    pupils = log.filter(pl.col("class") == "1")["learner"].unique().sort().to_list()
    (tmp_path / "ids.csv").write_text("\r\n".join(["\ufeffName;Student ID", *(f"x;{each}" for each in pupils)]))
    ways = (pupils, ["--file", tmp_path / "ids.csv"], ["--of", "Class=1"])
    replies = [json.loads(second.ok("group", *way, "--json").out) for way in ways]
    assert replies == [load(second.root).group(pupils)] * 3 and len(replies[0]["learners"]) == len(pupils)
    assert 'The values: "0", "1", "2"' in second.vpdm("group", "--of", "class=9").err


def test_forgetting_reaches_the_scores_the_series_and_the_class_page(second, second_log, tmp_path):
    site = second.copy(tmp_path / "home")
    site.ok("run")
    site.ok("group", PUPIL, "sim-00004", "nobody", "--out", page := site.home.reports / "5b.html")
    links = [page.parent / link for link in {*re.findall('href="(5b-pupils.*?)"', page.read_text())}]
    assert "No answers are known of nobody" in text_of(page) and [link.exists() for link in links] == [True, True]
    assert any(name.startswith("monitoring/") for name in holding(site.root, PUPIL) + holding(site.root, MAIL))

    site.ok("forget", PUPIL)
    assert holding(site.root, PUPIL) == holding(site.root, MAIL) == []
    assert sorted(link.exists() for link in links) == [False, True] and "(forgotten)" not in text_of(page)
    assert series(site).filter(group="")["answers"].sum() == len(second_log.filter(pl.col("learner") != PUPIL))
