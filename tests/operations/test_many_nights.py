"""Many nights on one home: simulated ones that mix faults with honest change, and real logs cut into nights."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import polars as pl
import pytest

from tests.pipeline.conftest import Site
from tests.promotion.app import APPS, App, Record, assert_a_safe_year
from vpdm_pipeline import VpdmError
from vpdm_pipeline.fitting.diagnoser import answers_of

pytestmark = pytest.mark.soak
SETTINGS = ('models = ["irt", "lexical_irt"]', 'vectors = "words.vec"', "keep_versions = 2")


def prepare(root, words, *settings):
    site, rng = Site(root), np.random.default_rng(0)
    vectors = [f"{word} " + " ".join(map(str, rng.normal(size=4))) for word in words]
    (site.root / "words.vec").write_text("\n".join([f"{len(vectors)} 4", *vectors]), encoding="utf-8")
    site.configure(*SETTINGS, *settings)
    return site.create()


def needs_a_person(site):
    """Runs a night, and returns what in it does."""
    try:
        site.night(in_full=True)
    except VpdmError as error:
        return [str(error)]
    logs, gate = site.last("screened_logs").facts, site.last("champion").facts
    return [*logs["held"].values(), *logs["refused"].values(), *[gate["reason"]] * (gate["decision"] == "refused")]


def replay(seed, root):
    """The operator erases or excludes each learner who leaves, mends what they are told of, and overrules a false
    alarm. An exclusion makes the night cold, and an erasure leaves it warm.
    """
    app, records, erases, warm = App(seed), [], seed % 4 > 0, 0
    site = prepare(root, app.words)

    def write(files):
        for name, rows in files.items():
            site.ok("logs", "--remove", f"{name}.csv") if rows is None else rows.write_csv(
                site.home.logs / f"{name}.csv"
            )

    def served():
        model = site.registry.load(site.registry.champion())
        return lambda log: model.predict(log)["probability"].to_numpy(), answers_of(model.diagnoser, app.members)

    write(app.files)
    assert needs_a_person(site) == []
    for night in app.nights():
        if erases:
            said = site.vpdm("forget", night.deleted)
            assert said.status == 0 or "matches nobody" in said.err, said.err
        else:
            site.configure(*SETTINGS, f"exclude_learners = {app.deleted}")
        write(night.files)
        (before, had), causes = served(), needs_a_person(site)
        after, has = served()
        lost = len(had.join(has, had.columns, "anti")) / len(had)
        records.append(Record(night, causes, app.rise(night, before, after), lost))
        warm += (is_warm := site.last("lexical_irt").facts["warm"])
        print(f"app {seed}, {'warm' if is_warm else 'cold'}, {records[-1]}", flush=True)
        if night.fault:
            write(app.mended(night, causes))
        elif causes:
            for name in site.last("screened_logs").facts["held"]:
                site.ok("logs", "--accept", name)
            site.ok("promote", site.registry.versions()[0].number)
    assert warm > len(records) / 2 or not erases
    return records


def test_a_year_of_faults_and_honest_change(tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        homes = pool.map(replay, range(APPS), [tmp_path / str(seed) for seed in range(APPS)])
        assert_a_safe_year([record for home in homes for record in home])


def replay_real(file, language, root, nights=8):
    log = pl.read_csv(file, try_parse_dates=True, schema_overrides={"word": pl.String})
    site, stops = prepare(root, log["word"].unique().sort(), f'language = "{language}"'), []
    # A third of the log on the first night. No cut falls inside a timestamp.
    place = pl.col("timestamp").rank("min") / pl.len()
    log = log.with_columns(night=((place - 1 / 3).clip(0) * 1.5 * (nights - 1)).ceil())
    for (night,), rows in sorted(log.partition_by("night", as_dict=True).items()):
        rows.drop("night").write_csv(site.home.logs / f"{night:.0f}.csv")
        stops += needs_a_person(site)
        set_aside = site.last("responses").facts["strays"], site.last("filtered_responses").facts.get("random")
        stops += filter(None, set_aside)
        print(file.parent.name, f"night {night:.0f}:", site.last("champion").facts["reason"], flush=True)
    return stops


def test_real_logs_replayed_as_nights_are_never_stopped(real_data, tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    names = {"slam_es_en": "es", "colt": "en", "anki_reviews": "en"}
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        files, roots = [real_data / name / "earlier.csv.gz" for name in names], [tmp_path / name for name in names]
        assert list(pool.map(replay_real, files, names.values(), roots)) == [[], [], []]
