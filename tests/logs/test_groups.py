import pytest

from vpdm_pipeline import VpdmError

ROWS = "ann,cat,1,2024-01-01T00:00:00Z,{}\nbob,dog,0,2024-01-01T00:00:00Z,{}\n"
LOG = "learner,word,correct,timestamp,School Class\n" + ROWS


@pytest.mark.parametrize(
    ("cells", "values"),
    [(("007", "7"), ["007", "7"]), ((" 5b ", ""), ["5b", None]), (("=1+1", "<b>é</b>"), ["=1+1", "<b>é</b>"])],
)
def test_a_group_is_kept_as_text(exports, cells, values):
    rows = exports.read(LOG.format(*cells), {"groups": ["school_class"]})
    assert rows["group:school_class"].to_list() == values


def test_a_country_called_na_is_a_value(exports):
    assert exports.read(LOG.format("NA", "US"), {"groups": "school class"})["group:school class"].to_list() == [
        "NA",
        "US",
    ]


def test_a_wide_table_keeps_a_group_of_zeros_and_ones_out_of_its_words(exports):
    rows = exports.read("learner,arm,cat,dog,sun\nann,0,1,0,1\nbob,1,1,1,0\n", {"groups": ["arm"]})
    assert set(rows["word"]) == {"cat", "dog", "sun"}
    assert set(rows.select("learner", "group:arm").rows()) == {("ann", "0"), ("bob", "1")}


def test_a_file_without_the_column_is_read_with_a_warning(exports):
    summary, _ = exports.parse(LOG.format("a", "b"), {"groups": ["platform"]})
    assert summary.rows_kept == 2 and "platform" in " ".join(summary.warnings)


def test_the_learners_column_is_no_group(exports):
    with pytest.raises(VpdmError, match="is read as `learner`, so it is no group"):
        exports.read(LOG.format("a", "b"), {"groups": ["learner"]})


def test_an_answer_in_two_exports_counts_once_whatever_its_groups(exports):
    rows, _ = exports.merge(LOG.format("a", "b"), LOG.format("", "b"), columns={"groups": ["school class"]})
    assert rows["group:school class"].to_list() == ["a", "b"]
