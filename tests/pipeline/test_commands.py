import json

import polars as pl
import pytest

from vpdm_pipeline import load
from vpdm_pipeline.cli import demo
from vpdm_pipeline.models.catalog import MODELS


@pytest.fixture
def learner(cohort):
    return cohort.truth["learner"][0]


@pytest.fixture
def newcomer(tmp_path, cohort):
    path = tmp_path / "answers.csv"
    pl.DataFrame({"learner": "007", "word": cohort.words[:10], "format": "F1", "correct": [1, 0] * 5}).write_csv(path)
    return path


@pytest.mark.parametrize("model", MODELS)
def test_each_model_predicts_for_the_seen_and_the_unseen(trained, tmp_path, learner, cohort, model):
    word = cohort.words[0]
    rows = [(learner, word, "F1"), ("=1+1", word, "F1"), (learner, "zymurgy", "F2"), ("new", "new word", "new format")]
    pl.DataFrame(rows, ["learner", "word", "format"], orient="row").write_csv(tmp_path / "queries.csv")
    trained.ok("predict", tmp_path / "queries.csv", "--model", model, "--out", tmp_path / "out.jsonl")
    reply = pl.read_ndjson(tmp_path / "out.jsonl")
    assert reply.select("learner", "word", "format").rows() == rows
    assert reply.select("learner_seen", "word_seen").rows() == [
        (True, True),
        (False, True),
        (True, False),
        (False, False),
    ]
    assert reply["probability"].is_between(0.01, 0.999).all()
    assert set(reply["model"]) == {model}
    for table, columns in {"proficiency": ["learner", "concept", "proficiency"], "items": ["word", "format"]}.items():
        assert trained.ok("export", table, "--model", model).out.startswith(",".join(columns))


def test_sizes_and_words_are_exported(trained, tmp_path, cohort):
    trained.ok("export", "sizes", "--out", tmp_path / "sizes.parquet")
    sizes = pl.read_parquet(tmp_path / "sizes.parquet").join(cohort.truth, on="learner", suffix="_true")
    assert sizes.height == 80
    assert sizes.select(pl.corr("vocabulary_size", "vocabulary_size_true", method="spearman")).item() > 0.8
    assert trained.ok("export", "words").out.startswith("word,difficulty,estimated_rank")


def test_the_command_line_gives_the_same_answers_as_python(trained, learner, newcomer):
    vpdm, answers = load(trained.root), pl.read_csv(newcomer, schema_overrides={"learner": pl.String})
    text = "The committee postponed its deliberations."
    requests = {
        ("diagnose", learner): vpdm.diagnose(learner),
        ("diagnose", "--responses", newcomer): vpdm.diagnose(answers=answers),
        ("recommend", learner, "--count", 3): vpdm.recommend(learner, count=3),
        ("coverage", learner, "--text", text): vpdm.coverage(text, learner),
        ("next", "--responses", newcomer): vpdm.next(answers),
        ("review", learner, "--at", "2024-01-09", "--retention", 0.8): vpdm.review(learner, None, "2024-01-09", 0.8),
    }
    for arguments, expected in requests.items():
        assert json.loads(trained.ok(*arguments, "--json").out) == expected
        assert "From lexical_irt, version 1" in trained.ok(*arguments).out


def test_progress_and_everyones_reviews_are_tables(trained, learner, tmp_path):
    vpdm, out = load(trained.root), tmp_path / "out.parquet"
    trained.ok("progress", learner, "--out", out)
    assert pl.read_parquet(out).equals(vpdm.progress(learner))
    trained.ok("export", "reviews", "--count", 2, "--out", out)
    assert pl.read_parquet(out).equals(vpdm.reviews(count=2))
    last = vpdm.progress(learner).row(-1, named=True)
    assert f"{last['low']:,.0f} to {last['high']:,.0f}" in trained.ok("progress", learner).out


def test_candidates_come_from_a_file(trained, learner, tmp_path):
    (tmp_path / "words.txt").write_text("word\nObfuscate\ngive up\n")
    reply = json.loads(trained.ok("next", "--candidates", tmp_path / "words.txt", "--json").out)
    assert reply["word"] in ("obfuscate", "give up")


def test_simulate_writes_a_log_and_its_truth(empty_site, tmp_path):
    empty_site.ok("simulate", "--learners", 5, "--words", 20, "--answers", 300, "--out", tmp_path / "log.csv")
    assert pl.read_csv(tmp_path / "log.csv").height == 300
    assert pl.read_csv(tmp_path / "log.truth.csv").height == 5
    assert "300" in empty_site.ok("inspect", tmp_path / "log.csv").out


@pytest.mark.slow
def test_demo_and_real_logs_never_share_a_home(site, empty_site, newcomer, monkeypatch):
    monkeypatch.setattr(demo, "DEMO_SIZE", {"learners": 40, "words": 60, "answers": 6_000})
    assert "real logs" in site.vpdm("demo").err
    empty_site.configure('models = ["irt"]')
    shown = empty_site.ok("demo").out
    assert all(part in shown for part in ("item_mean", "Champion: irt", "vpdm ui --home", "simulated"))
    assert "is a demo" in empty_site.vpdm("run", newcomer).err


def test_an_empty_reply_is_written_with_its_header(trained, tmp_path):
    trained.ok("review", "nobody", "--out", tmp_path / "due.csv")
    table = pl.read_csv(tmp_path / "due.csv")
    assert table.is_empty() and {"word", "due"} <= set(table.columns)
