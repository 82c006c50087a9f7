import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vpdm_pipeline.errors import VpdmError
from vpdm_pipeline.lexicon.ranks import Ranks, build_ranks

BNC = "sort-order frequency word word-class\n1 900 be v\n2 300 run v\n4 200 run n\n3 400 cat n\n5 50 queue n\n"
COCA = "rank,lemma,PoS,freq,perMil\n1,be,v,9000,1.5\n2,cat,n,700,1.2\n3,sidewalk,n,600,1.1\n4,run,v,100,0.1\n"
NATION = (
    'List ,Headword ,Related forms,Total frequency\n1k,run,"run (5), runner (2)",7\n2k,cat,"cat (9), cats (1)",10\n'
)


@pytest.fixture(scope="module")
def stand_in():
    return build_ranks([], "en")


@pytest.fixture
def ranks_of(tmp_path):
    def build(language="en", **files):
        for name, text in files.items():
            (tmp_path / f"{name}.txt").write_text(text, encoding="utf-8")
        return build_ranks([tmp_path / f"{name}.txt" for name in files], language)

    return build


def test_the_stand_in_lists_lemmas_under_its_own_name(stand_in):
    assert (stand_in.sources, stand_in.unit, stand_in.printable) == (["wordfreq"], "lemmas", True)
    assert stand_in.headwords[:2] == ["the", "be"]
    assert {"i", "her", "child", "ox"} <= set(stand_in.headwords)
    assert not {"went", "london", "michael", "2", "don't", "bbc", "b", "fuck"} & set(stand_in.headwords)
    assert stand_in.lookup(stand_in.headwords)["rank"].to_list() == list(range(1, 25_001))


def test_forms_are_found_under_their_lemma(stand_in):
    found = stand_in.lookup(["went", "Children", "don’t", "won't", "dog's"])
    assert found.columns == ["word", "headword", "rank", "listed"]
    assert found["headword"].to_list() == ["go", "child", "do", "will", "dog"]
    assert found["listed"].all()


def test_a_phrase_is_as_rare_as_its_rarest_word(stand_in):
    phrase, word = stand_in.lookup(["kicked the bucket", "bucket"])["rank"]
    assert phrase == word


def test_the_stand_in_places_a_name_by_its_frequency(stand_in):
    monday, nonsense = stand_in.lookup(["monday", "xqzzt"]).iter_rows(named=True)
    assert not monday["listed"] and monday["rank"] < 3000
    assert not nonsense["listed"] and nonsense["rank"] > len(stand_in.headwords)


@given(st.lists(st.text()))
def test_any_text_has_a_rank_and_a_frequency(stand_in, words):
    found = stand_in.lookup(words)
    assert found["word"].to_list() == words and (found["rank"] >= 1).all() and not found["rank"].has_nulls()
    assert np.isfinite(stand_in.log_frequencies(words)["wordfreq"]).sum() == len(words)


def test_corpora_are_joined_by_adding_frequencies(ranks_of):
    assert ranks_of(a=BNC).headwords == ["be", "run", "cat", "queue"]
    joint = ranks_of(a=BNC, b=COCA)
    assert joint.headwords[:2] == ["be", "cat"] and joint.headwords[-1] == "queue"
    assert sum(joint.counts.values())[joint.headwords.index("run")] == 600
    assert (joint.sources, joint.unit, joint.printable) == (["BNC", "COCA"], "lemmas", False)


def test_each_corpus_has_its_own_frequencies(ranks_of):
    logs = ranks_of(a=BNC, b=COCA).log_frequencies(["cats", "queue", "xqzzt"])
    assert list(logs) == ["BNC", "COCA", "wordfreq"]
    assert logs["BNC"] == pytest.approx(np.log(np.array([400, 50, 25]) / 1850 * 1e6))
    assert logs["COCA"][1] == logs["COCA"][2] < logs["COCA"][0]


def test_a_corpus_counts_once(ranks_of):
    assert ranks_of(a=BNC, again=BNC).counts["BNC"].tolist() == [900, 500, 400, 50]
    assert ranks_of(a=BNC, b=NATION).counts["BNC"].tolist() == [7, 10]


def test_bands_lead_until_coca_itself_is_given(ranks_of):
    assert ranks_of(a=NATION).lookup(["runner", "cats"])["rank"].to_list() == [1, 2]
    joint = ranks_of(a=NATION, b=COCA)
    assert (joint.unit, joint.headwords) == ("word families", ["be", "cat", "sidewalk", "run"])


def test_bands_without_counts_are_ordered_by_wordfreq(tmp_path):
    (tmp_path / "basewrd1.txt").write_text("ZOO 0\n\tZOOS 0\nTRUE 0\n")
    (tmp_path / "basewrd2.txt").write_text("THE 0\n")
    (tmp_path / "basewrd31.txt").write_text("LONDON 0\n")
    (tmp_path / "README.txt").write_text("Word family lists")
    ranks = build_ranks([tmp_path], "en")
    assert ranks.headwords == ["true", "zoo", "the"]
    assert list(ranks.log_frequencies(["zoos"])) == ["wordfreq"]


def test_word_forms_join_a_lemma_list_under_their_lemma(ranks_of):
    assert ranks_of(own="cats 500\nqueue 1\n").unit == "word forms"
    assert ranks_of(a=BNC, own="cats 600\nqueue 1\n").headwords == ["cat", "be", "run", "queue"]


def test_words_beyond_the_lists_follow_in_wordfreqs_order(ranks_of):
    found = ranks_of(a=BNC).lookup(["the", "houses", "london", "pelican", "xqzzt"])
    assert found["rank"][0] == 5 and (found["rank"].diff().drop_nulls() > 0).all()
    assert not found["listed"].any()


def test_saving_changes_nothing_and_file_order_does_not_matter(ranks_of, tmp_path):
    ranks, words = ranks_of(a=NATION, b=COCA), ["runner", "sidewalks", "pelican", "london"]
    ranks.save(tmp_path / "one")
    ranks_of(b=COCA, a=NATION).save(tmp_path / "two")
    for file in (tmp_path / "one").iterdir():
        assert file.read_bytes() == (tmp_path / "two" / file.name).read_bytes()
    loaded = Ranks.load(tmp_path / "one")
    assert loaded.lookup(words).equals(ranks.lookup(words)) and not loaded.printable
    np.testing.assert_equal(loaded.log_frequencies(words), ranks.log_frequencies(words))


def test_japanese_needs_no_tokeniser():
    ranks = build_ranks([], "ja")
    assert ranks.unit == "word forms" and ranks.lookup(["猫", "食べる"])["listed"].all()


def test_a_language_that_wordfreq_lacks_needs_a_list(ranks_of):
    with pytest.raises(VpdmError, match="frequency list"):
        build_ranks([], "mi")
    assert ranks_of("mi", own="te 90\nwhare 7\n").lookup(["whare", "kai"])["rank"].to_list() == [2, 3]


def test_the_real_bnc_list(real_data):
    ranks = build_ranks([real_data / "corpora" / "lemma.al"], "en")
    assert (ranks.sources, ranks.headwords[:3]) == (["BNC"], ["the", "be", "of"])
    assert ranks.lookup(["abbeys", "meetings"])["headword"].to_list() == ["abbey", "meeting"]


@pytest.mark.parametrize("name", ["BNC_COCA_lists.csv", "nation_range"])
def test_nations_real_lists(real_data, name):
    ranks = build_ranks([real_data / "corpora" / name], "en")
    found = ranks.lookup(["inability", "true", "false", "null"])
    assert found["headword"].to_list() == ["able", "true", "false", "null"]
    assert ((found["rank"] - 1) // 1000 + 1).to_list() == [1, 1, 3, 7]
    assert ranks.counts["BNC"][ranks.headwords.index("a")] == 2_525_253
