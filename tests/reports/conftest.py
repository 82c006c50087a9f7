import shutil

import numpy as np
import polars as pl
import pytest

from tests.pipeline.conftest import Site
from vpdm_pipeline.simulation.cohort import simulate

SCRIPT, FORMULA, JAPANESE, ACCENTED = "<script>alert(1)</script>", "=1+1", "日本語", "crème"
WORDS = (SCRIPT, FORMULA, JAPANESE, ACCENTED)
FORMATS = {"F1": SCRIPT, "F2": "=$x_1$ & 50%", "F3": "聞き取り"}


@pytest.fixture(scope="session")
def cohort():
    return simulate(learners=150, words=60, answers=36_000, days=10, seed=2)


@pytest.fixture(scope="session")
def awkward(tmp_path_factory, cohort):
    """A night on learners, words and formats whose names are code in some language, or not ASCII."""
    log, rng = cohort.log(), np.random.default_rng(0)
    commonest = log["word"].value_counts().sort("count", "word", descending=True)["word"][: len(WORDS)]
    log = log.with_columns(
        pl.col("word").replace(commonest, WORDS),
        pl.col("format").replace(FORMATS),
        pl.col("learner").replace(log["learner"].unique().sort()[: len(WORDS)], WORDS),
    )
    # Their keys are wrong: the weaker a learner, the likelier a "right" answer.
    score = pl.col("correct").filter(~pl.col("word").is_in(WORDS)).mean().over("learner")
    strong = score > score.median()
    miskeyed = (strong ^ pl.Series(rng.random(log.height) < 0.9)) & (pl.col("learner") != SCRIPT)
    log = log.with_columns(
        correct=pl.when(pl.col("word").is_in(WORDS)).then(miskeyed).otherwise("correct").cast(pl.Int8)
    )

    site = Site(tmp_path_factory.mktemp("awkward")).create()
    vectors = [f"{word} " + " ".join(map(str, rng.normal(size=4))) for word in log["word"].unique().sort()]
    (site.root / "words.vec").write_text("\n".join([f"{len(vectors)} 4", *vectors]), encoding="utf-8")
    site.configure('vectors = "words.vec"', 'models = ["irt", "vocab_size", "lexical_irt"]')
    log.write_csv(site.home.logs / "first.csv")
    site.night(in_full=True)
    site.ok("diagnose", SCRIPT, "--out", site.root / "learner.html")
    return site


@pytest.fixture(scope="session")
def awkward_study(awkward, tmp_path_factory):
    site = awkward.copy(tmp_path_factory.mktemp("study") / "a home [é]")
    site.configure('vectors = "words.vec"', 'models = ["irt", "vpdm_semantic"]', "[training]", "max_epochs = 1")
    site.ok("study", "--seeds", 1)
    return site


@pytest.fixture(scope="session")
def watched(awkward, tmp_path_factory):
    """A later night, on which the learners are in groups with such names."""
    site = awkward.copy(tmp_path_factory.mktemp("watched") / "home")
    log = pl.read_csv(site.home.logs / "first.csv", try_parse_dates=True).filter(pl.col("timestamp").dt.day() > 7)
    group = pl.lit(pl.Series(WORDS)).gather(pl.col("learner").rank("dense") % len(WORDS)).alias(FORMULA)
    log.with_columns(pl.col("timestamp").dt.offset_by("3d"), group).write_csv(site.home.logs / "second.csv")
    site.configure(site.home.settings_file.read_text(), f'[columns]\ngroups = ["{FORMULA}"]')
    site.night(in_full=True)
    site.ok("group", *WORDS, "nobody", "--out", site.root / "class.html")
    return site


def plain_site(root, cohort):
    """One format, no timestamps, and ids that are not the simulator's."""
    site = Site(root).create()
    log = cohort.log().filter(format="F1").drop("format", "timestamp")
    log.with_columns(pl.col("learner").str.replace("sim-", "u")).write_csv(site.home.logs / "plain.csv")
    return site


@pytest.fixture
def plain(tmp_path, cohort):
    return plain_site(tmp_path / "plain", cohort)


@pytest.fixture(scope="session")
def with_coca(tmp_path_factory, awkward, cohort):
    """A night on a plain home, with made-up ranks in COCA's layout."""
    site = plain_site(tmp_path_factory.mktemp("coca"), cohort)
    rows = [f"{rank},{word},n,{10**6 // rank}" for rank, word in enumerate(cohort.words, 1)]
    (site.home.corpora / "coca.csv").write_text("\n".join(["rank,lemma,PoS,freq", *rows]), encoding="utf-8")
    shutil.copy(awkward.root / "words.vec", site.root)
    site.configure('models = ["vocab_size", "lexical_irt"]', "min_responses = 20", 'vectors = "words.vec"')
    site.night(in_full=True)
    return site
