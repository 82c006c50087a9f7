"""Real and simulated learners whom no model has met: on a home's first night, and as small classes later."""

from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest

from tests.operations.test_many_nights import needs_a_person, prepare
from tests.pipeline.conftest import Site
from tests.promotion import faults
from tests.promotion.app import classes
from vpdm_pipeline.logs.read import read_log
from vpdm_pipeline.logs.schema import SCHEMA
from vpdm_pipeline.pipeline.ledger import Ledger
from vpdm_pipeline.promotion.screening import screen
from vpdm_pipeline.settings import Settings
from vpdm_pipeline.simulation.cohort import simulate

pytestmark = pytest.mark.soak
LOGS = {
    "slam_es_en": ("earlier.csv.gz", 'language = "es"'),
    "colt": ("earlier.csv.gz", ""),
    "wordbank_es": ("checklists.csv.gz", 'language = "es"'),
    "word_complexity": ("seen_words.csv", ""),
    "ecpe": ("responses.csv", "min_responses = 20"),
    "lsat": ("responses.csv", "min_responses = 5"),
}


@pytest.mark.parametrize("name", LOGS)
def test_a_real_log_gives_a_champion_on_the_first_run(real_data, tmp_path, name):
    site = Site(tmp_path)
    site.configure(LOGS[name][1])
    site.ok("run", real_data / name / LOGS[name][0])
    assert site.registry.champion().number == 1


def test_any_stretch_of_an_anki_collection_gives_a_champion(real_data, tmp_path):
    parts = (real_data / "anki_reviews" / f"{part}.csv.gz" for part in ("earlier", "later"))
    log, rng = pl.concat(pl.read_csv(part, infer_schema=False) for part in parts), np.random.default_rng(0)
    sizes = [len(log), *[2_000] * 7, *np.exp(rng.uniform(np.log(2_000), np.log(len(log)), 12)).astype(int)]
    for number, size in enumerate(sizes):
        site, start = Site(tmp_path / str(number)), int(rng.integers(len(log) - size + 1))
        site.home.create()
        log.slice(start, size).write_csv(site.home.logs / "reviews.csv")
        assert needs_a_person(site) == [], (start, size)
        print(start, size, site.registry.champion().model, site.registry.champion().figures, flush=True)


@pytest.mark.parametrize("name", ["simulated", "slam_es_en", "colt", "wordbank_es", "ecpe"])
def test_small_classes_of_new_learners_are_not_held(request, tmp_path, name):
    if name == "simulated":
        log, setting = simulate(learners=372, words=400, answers=74_400).log(), ""
    else:
        (file, setting), folder = LOGS[name], request.getfixturevalue("real_data") / name
        log = read_log(folder / file, columns=Settings().columns, options=Settings().logs, language="")
        log = log.select(SCHEMA.names())
    learners = log["learner"].unique().sort().shuffle(0)
    is_old = pl.col("learner").is_in(learners[: min(len(learners) // 2, 72 if name == "simulated" else 300)].implode())
    site = prepare(tmp_path, log["word"].unique().sort(), setting)
    log.filter(is_old).write_parquet(site.home.logs / "main.parquet")
    assert needs_a_person(site) == []
    champion, earlier = site.registry.incumbent(site.registry.champion()), [*Ledger(site.home).read().values()]

    def held(files):
        verdicts = (screen("", rows.lazy(), earlier, champion, datetime.now(UTC))[0] for rows in files)
        return [verdict.reasons for verdict in verdicts if verdict.reasons]

    sound = held(classes(log.filter(~is_old), 200))
    inverted = held(faults.flipped(rows, True) for rows in classes(log.filter(~is_old), 50))
    print(f"\n{name}: {len(sound)} of 200 sound files were held, and {len(inverted)} of 50 inverted ones.", *sound)
    assert len(sound) <= 1 and len(inverted) >= 25
