"""The shared files that release 1 misread or could not read."""

import polars as pl
import pytest

from vpdm_pipeline.errors import VpdmError
from vpdm_pipeline.lexicon.ranks import build_ranks
from vpdm_pipeline.logs.files import log_files

COUNTS = {"word": "term_key", "correct": "n_correct", "total": "n_seen"}
# The settings, then the counts of answers, right answers, learners, words, formats and times.
READ = {
    "wide_three_levels.csv": ({"outcomes": {"correct": [1, 2]}}, (160, 96, 20, 8, 1, 0)),
    "grades_1_to_4.csv": ({"outcomes": {"wrong": [1], "correct": [2, 3, 4]}}, (8, 6, 1, 4, 1, 8)),
    "named_outcomes.csv": (
        {"outcomes": {"correct": "typo", "wrong": "timeout", "skip": "skipped"}},
        (7, 5, 2, 4, 1, 0),
    ),
    "counts_unnamed_index.csv": ({"columns": COUNTS}, (14, 10, 2, 4, 1, 0)),
    "id_in_file_name": ({"learner_from_file_name": True}, (8, 5, 2, 4, 1, 0)),
    "long_not_wide.csv": ({"columns": {"learner": "ids", "word": "itemNo"}}, (6, 3, 2, 3, 1, 0)),
    "question_ids_beside_lemma.csv": ({"columns": {"word": "lemma", "question": "item"}}, (6, 4, 2, 3, 2, 0)),
    "flag_among_words.csv": ({}, (16, 8, 4, 4, 1, 0)),
    "correct_and_incorrect.csv": ({}, (6, 3, 2, 3, 1, 0)),
    "subj.csv": ({}, (6, 3, 2, 3, 1, 0)),
    "quiz_report.csv": ({}, (8, 6, 4, 2, 1, 8)),
    "partitioned": ({}, (5, 3, 2, 3, 2, 0)),
    "two_courses.csv": ({"where": {"course": "en"}}, (3, 2, 2, 3, 1, 0)),
}
REFUSED = {
    "wide_three_levels.csv": r"\[outcomes\]",
    "option_codes.csv": "must be scored first",
    "long_not_wide.csv": "usual name for `learner` or `word`",
    "question_ids_beside_lemma.csv": '"lemma" and "item"',
}


@pytest.fixture
def cases(real_data):
    return real_data.parent / "cases"


@pytest.mark.parametrize("name", READ)
def test_a_case_is_read(exports, cases, name):
    settings, expected = READ[name]
    rows, _ = exports.merge(*log_files(cases / name), **settings)
    counts = pl.len(), pl.sum("correct"), pl.n_unique("learner", "word", "format"), pl.count("timestamp")
    assert rows.select(*counts).row(0) == expected


@pytest.mark.parametrize("name", REFUSED)
def test_a_case_is_refused_without_settings(exports, cases, name):
    with pytest.raises(VpdmError, match=REFUSED[name]) as refusal:
        exports.read(cases / name)
    assert "layout" not in str(refusal.value)


def test_the_frequency_lists(cases):
    headwords = build_ranks([cases / "list_per_million.csv"], "en").headwords
    assert (len(headwords), headwords[0], headwords[-1]) == (8, "kettle", "door")
    with pytest.raises(VpdmError, match="no column of counts"):
        build_ranks([cases / "list_rank_band_word.csv"], "en")
