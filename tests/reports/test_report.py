import re

import polars as pl
import pytest

from tests.reports.conftest import ACCENTED, JAPANESE, SCRIPT
from tests.reports.reading import text_of
from vpdm_pipeline import VpdmError
from vpdm_pipeline.registry.tracking import Tracking


def report(site):
    return text_of(site.home.reports / "index.html")


def night_with_a_failed_model(site):
    with pytest.raises(VpdmError, match="vpdm_semantic failed"):
        site.night(in_full=True)


def test_it_opens_with_the_verdict_and_names_its_sources(awkward):
    text, champion = report(awkward), awkward.last("champion").facts
    assert text.index(f"{champion['champion_model']}, version 1, is the champion") < text.index("Leaderboard")
    for row in pl.read_parquet(awkward.last("leaderboard").folder / "leaderboard.parquet").to_dicts():
        assert f"{row['model']} {row['auc']:.3f} {row['auc_low']:.3f} to {row['auc_high']:.3f}" in text
    assert "wordfreq, standing in" in text and "Vectors: words.vec" in text
    assert "feature and its target are the same thing" in text


def test_it_is_logged_to_mlflow(awkward):
    logged = Tracking(awkward.home).client.list_artifacts(awkward.last("champion").facts["mlflow_run_id"], "report")
    assert {file.path: file.file_size for file in logged} == {
        f"report/{name}": (awkward.home.reports / name).stat().st_size
        for name in ("index.html", "items_to_check.csv", "monitoring.csv")
    }


def test_the_items_are_safe_in_a_spreadsheet(awkward):
    items = pl.read_csv(awkward.home.reports / "items_to_check.csv")
    assert set(items.filter(finding="key looks inverted")["word"]) == {SCRIPT, "'=1+1", JAPANESE, ACCENTED}
    assert not items["format"].str.starts_with("=").any()
    page = (awkward.home.reports / "index.html").read_text(encoding="utf-8")
    assert '<a href="items_to_check.csv">' in page and re.search(r"\d+ were judged", text_of(page))


@pytest.mark.slow
def test_nights_with_one_model_one_format_and_no_timestamps(plain):
    plain.configure('models = ["irt"]', "min_responses = 20")
    plain.night(in_full=True)
    text = report(plain)
    for said in ("irt, version 1, is the champion", "one format", "no timestamps", "neither was trained", "no earlier"):
        assert said in text
    assert "Simulated" not in text and not re.search(r"\b(nan|None|inf)\b", text)

    log = pl.read_csv(plain.home.logs / "plain.csv").with_columns(pl.col("learner") + "b")
    (plain.home.logs / "more.csv").write_text(log.write_csv() + "u1,cat,perhaps\n")
    log.with_columns(pl.col("learner") + "c", correct=1 - pl.col("correct")).write_csv(plain.home.logs / "inverted.csv")
    (plain.home.logs / "notes.csv").write_text("a,b\nx,y\n")
    plain.configure(
        'models = ["irt", "vpdm_semantic"]', "min_responses = 20", 'vectors = "gone.vec"', "gate.margin = 1"
    )
    night_with_a_failed_model(plain)
    text = report(plain)
    for said in (
        "It replaced version 1",
        "The champion was version 1 (irt), and is now version 2 (irt)",
        "New logs: more.csv.",
        "Changed settings: models, margin",
        "inverted.csv was held back",
        "notes.csv was refused",
        "vpdm_semantic failed",
        "1 could not be used",
    ):
        assert said in text
    ledger = re.search(r"Read from the files (.*) Kept ([\d,]+)", text)
    read, *dropped = (int(count.replace(",", "")) for count in re.findall(r"(?:^|−)([\d,]+)", ledger[1]))
    assert read - sum(dropped) == int(ledger[2].replace(",", "")) and log.height in dropped

    (plain.home.reports / "index.html").unlink()
    night_with_a_failed_model(plain)
    assert plain.last("report").state == "reused" and report(plain) == text

    plain.ok("rollback")
    night_with_a_failed_model(plain)
    assert "irt, version 1, is the champion The newest model, version 2 (irt), was rolled back" in report(plain)


@pytest.mark.slow
def test_with_coca_the_ranks_are_compared_but_not_printed(with_coca):
    text = report(with_coca)
    assert "gives no word's rank" in text and "Spearman" in text and "the same thing" not in text
    assert "rank" not in (with_coca.home.reports / "items_to_check.csv").read_text().splitlines()[0]
