import json

import polars as pl
import pytest

from vpdm_pipeline import load

HOSTILE = "<script>A1</script>"


@pytest.mark.slow
def test_a_catalogue_redoes_only_what_reads_it_and_reaches_the_commands(site, cohort, tmp_path):
    words = pl.DataFrame({"word": [*cohort.words[:60], "thimble (n)"], "level": HOSTILE, "English": "x"})
    words.with_columns(unit=pl.row_index() // 20 + 1).write_csv(site.root / "course.csv")
    site.configure('vectors = "words.vec"', 'catalogue = "course.csv"')
    assert "English went unused" in site.night(in_full=True)
    assert site.built() == {"catalogue", "catalogue_vectors", "lexical_irt", "leaderboard", "champion", "report"} | (
        site.built() & {"raw_logs", "screened_logs"}
    )
    assert "thimble (n)" in load(site.root).words()["word"]

    (tmp_path / "new.csv").write_text("word,pos\nThimble (n),noun\nzither,noun\n")
    for given in (["Thimble (n)", "zither"], [tmp_path / "new.csv"]):
        found = json.loads(site.ok("words", *given, "--json").out)
        assert [(each["word"], each["word_seen"]) for each in found] == [("thimble (n)", False), ("zither", False)]
    assert "cannot be opened" in site.vpdm("words", "missing.csv").err

    site.ok("diagnose", "sim-00001", "--out", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;A1" in page and HOSTILE not in page and "Go on at" in page
