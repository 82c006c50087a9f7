import io

import polars as pl
import pytest

from tests.logs.test_forms import workbook
from vpdm_pipeline.errors import VpdmError
from vpdm_pipeline.lexicon.catalogue import Catalogue, in_order
from vpdm_pipeline.lexicon.language import language_of
from vpdm_pipeline.lexicon.ranks import build_ranks

TABLE = pl.DataFrame(
    {
        "Lesson": [10, 2, 2, 10],
        "Word": ["<b>Árbol</b>", "perro (m)", "null", "perro (m)"],
        "Translation": ["tree", "dog", None, "hound"],
        "Notes": ["a, b", None, None, None],
    }
)


def test_any_kind_of_table_gives_the_words_in_the_order_of_their_units(tmp_path):
    TABLE.write_parquet(parquet := io.BytesIO())
    texts = [TABLE.write_csv().encode("cp1252"), f"My course\n\n{TABLE.write_csv(separator=';')};;;\n".encode("utf-16")]
    for content in (*texts, TABLE.write_json().encode(), parquet.getvalue(), workbook(notes=TABLE[:, 3:], words=TABLE)):
        (tmp_path / "words").write_bytes(content)
        entries = Catalogue.read(tmp_path / "words", "es").entries
        expected = [("perro (m)", "dog", "2"), ("null", None, "2"), ("árbol", "tree", "10")]
        assert entries.select("word", "translation", "unit").rows() == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("spanish,english\nperro,dog\n", 'no column is called "word"'),
        ("word,unit\n", "no words"),
        ("word,unit\na,1\nb,1,2\n", "line 3"),
    ],
)
def test_a_catalogue_that_cannot_be_read_is_refused(tmp_path, content, cause):
    (tmp_path / "words").write_text(content)
    with pytest.raises(VpdmError, match=cause):
        Catalogue.read(tmp_path / "words", "es")


@pytest.mark.parametrize(
    ("given", "ordered"),
    [
        ("B1,A2,Pre-A1,A1", "Pre-A1,A1,A2,B1"),
        ("HSK 10,HSK 2", "HSK 2,HSK 10"),
        ("N3,N5,N4", "N5,N4,N3"),
        ("2,1b,1a", "1a,1b,2"),
        ("Numbers 11-20,Top 10 verbs,The 4 seasons", "Numbers 11-20,Top 10 verbs,The 4 seasons"),
        ("2.1,1.10,1.9", "1.9,1.10,2.1"),
        ("Greetings,Food,Animals", "Greetings,Food,Animals"),
        ("Basics 1,Basics 2,Animals 1", "Basics 1,Basics 2,Animals 1"),
    ],
)
def test_labels_are_ordered_as_they_are_numbered_or_else_as_they_come(given, ordered):
    assert in_order(pl.Series(given.split(","))) == ordered.split(",")


def test_labels_are_one_whatever_their_case_and_other_columns_are_named():
    found = Catalogue.of(pl.DataFrame({"word": [*"abc"], "level": ["A1", "a1", "NA"], "Week": [*"123"]}), "en")
    assert Catalogue.of(pl.DataFrame({"word": [*"abc"], "unit": ["1.0", "１", "1.10"]}), "en").units == ["1", "1.10"]
    assert (found.entries["level"].to_list(), found.ignored) == (["A1", "A1", None], ["Week"])


def test_entries_find_the_rank_and_lemma_of_their_word():
    entries = {
        "perro (m)": "perro",
        "el perro": "perro",
        "perro, el": "perro",
        "levantarse": "levantar",
        "amigo/a": "amigo",
        "clase": "clase",
    }
    ranks = build_ranks([], "es")
    assert ranks.lookup([*entries])[:, 1:].equals(ranks.lookup([*entries.values()])[:, 1:])
    assert ranks.lookup([*entries])["headword"].to_list() == [*entries.values()]
    assert [language_of("es").stem(word) for word in ("sí", "ella", "fue")] == ["sí", "ella", "ser"]
    assert ranks.lookup(["sí"])["headword"].item() == "sí"
