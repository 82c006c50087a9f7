"""Exports of forms, platforms and flash-card apps, which are easily taken for something else."""

import json
import re

import polars as pl
import pytest

from vpdm_pipeline.cli.inspecting import inspect_log
from vpdm_pipeline.errors import VpdmError
from vpdm_pipeline.lexicon.ranks import build_ranks
from vpdm_pipeline.logs.cells import parse_words
from vpdm_pipeline.settings import Settings

ANSWERS = [("ann@school.test", "oak", 1), ("ann@school.test", "elm", 0), ("bob@school.test", "oak", 0)]


def answers(log):
    return log.select("learner", "word", "correct").rows()


@pytest.mark.parametrize(
    ("score", "right", "wrong"),
    [("{} [Score]", "2.00 / 2", "0.00 / 2"), ("Points - {}", "1", "0"), ("{}_correct", 1, 0)],
)
def test_a_score_beside_the_chosen_option_is_the_outcome(exports, score, right, wrong):
    header = f"Email,Total score,oak,{score.format('oak')},oak [Feedback],elm,{score.format('elm')}\n"
    rows = f"ann@school.test,1.00 / 2,False,{right},,True,{wrong}\nbob@school.test,0.00 / 2,True,{wrong},,,\n"
    assert answers(exports.read(header + rows)) == ANSWERS


def test_a_form_loses_no_question_and_names_learners_by_their_address(exports):
    header = "ID,Email,Name,Class,Points - Class,oak,Points - oak,elm,Points - elm,ash,Points - ash\n"
    form = header + "1,ann@school.test,Ann,x,,a,1,b,0,c,2\n2,bob@school.test,Bob,x,,a,0,b,1,c,0\n"
    with pytest.raises(VpdmError, match='the outcome "2" for "ash"'):
        exports.read(form)
    log = exports.read(form, outcomes={"correct": [1, 2]})
    assert answers(log)[:4] == [*ANSWERS[:2], ("ann@school.test", "ash", 1), ANSWERS[2]] and len(log) == 6
    nameless = re.sub(r"\w+@school.test,\w+", "anonymous,", form)
    assert {"1", "anonymous"}.isdisjoint(exports.read(nameless, outcomes={"correct": [1, 2]})["learner"])


@pytest.mark.parametrize(
    "words",
    [
        "voc_oak,voc_elm",
        "oak_correct,elm_correct",
        "actor,verb,object",
        "high,high score,starting,starting point,oak,elm,ash",
    ],
)
def test_a_row_for_each_learner_is_wide_whatever_its_words(exports, words):
    rows = "".join(f"{learner},30{f',{learner % 2}' * len(words.split(','))}\n" for learner in range(4))
    assert exports.read(f"id,age,{words}\n{rows}")["word"].unique(maintain_order=True).to_list() == words.split(",")


def test_a_table_of_true_and_false_says_how_it_was_taken(exports, capsys):
    path = exports.save("Username,oak,elm\nann@school.test,True,False\nbob@school.test,False,\n")
    assert answers(exports.read(path)) == ANSWERS
    assert "options that learners chose" in exports.parse(path)[0].warnings[0]
    inspect_log(path, Settings(), None)
    shown = " ".join(capsys.readouterr().out.split())
    assert (
        'layout wide, CSV columns learner <- Username a word each <- "oak", "elm" right "true" wrong "false"' in shown
    )


def statement(number, learner, word, right, verb="answered", **definition):
    return {
        "id": f"s{number}",
        "actor": {"name": "A pupil", "mbox": f"mailto:{learner}"},
        "verb": {"id": f"http://adlnet.gov/expapi/verbs/{verb}", "display": {"de": "beantwortete"}},
        "object": {
            "id": f"https://school.test/{number}",
            "definition": {"name": {"de": "Baum", "es-ES": word}} | definition,
        },
        "result": {"success": bool(right), "completion": True},
        "timestamp": f"2024-05-01T10:00:0{number}Z",
    }


def test_statements_nested_or_flat_give_their_answers_and_nothing_else(exports):
    ann = ANSWERS[0][0]
    statements = [statement(number, *answer) for number, answer in enumerate(ANSWERS)]
    statements += [statement(3, ann, "unit 1", 1, "passed"), statement(4, ann, "quiz", 1, interactionType="compound")]
    statements += [statement(5, ann, "ash", 1), statement(6, ann, "", 0, "voided") | {"object": {"id": "s5"}}]
    columns = pl.json_normalize(statements, separator="_").write_csv()
    flat = "id,actor,verb,object,success,completion\n" + "".join(
        f"s{number},{learner},answered,{word},{bool(right)},true\n"
        for number, (learner, word, right) in enumerate(ANSWERS)
    )
    for form in ("\n".join(map(json.dumps, statements)), json.dumps({"statements": statements}), columns, flat):
        assert answers(exports.read(form)) == ANSWERS
    assert exports.parse(columns)[0].rows_unselected == 4
    assert exports.merge(columns, json.dumps(statements[:2]))[1].counted_once == 2


def test_statements_of_one_quiz_go_by_their_questions_and_points_or_by_the_settings(exports):
    def scored(number, learner, word, right):
        about = {"name": {"en": "Untitled"}, "description": {"en": word}}
        return statement(number, learner, word, right, **about) | {"result": {"score": {"raw": 2 * right, "max": 2}}}

    content = json.dumps(
        [*(scored(at, *each) for at, each in enumerate(ANSWERS)), scored(3, "x", "ash", 1) | {"voided": True}]
    )
    assert answers(exports.read(content)) == ANSWERS
    assert answers(exports.read(content, {"word": "object.id"}))[1] == (ANSWERS[0][0], "https://school.test/1", 0)


def test_statements_without_an_answer_are_refused(exports):
    with pytest.raises(VpdmError, match='"verb" has "passed", and not "answered"'):
        exports.read(json.dumps([statement(0, "a", "unit 1", 1, "passed")]))


@pytest.mark.parametrize(
    "content",
    [
        "id,created_at,subject_id,incorrect_meaning,incorrect_reading\n1,2024-05-01,8,0,0\n2,2024-05-02,9,1,0\n",
        '{"who":"a","card":{"n":8},"result":{"success":true,"completion":true}}\n' * 2,
        "id,card,remembered,hint\n1,8,1,0\n2,9,0,0\n",
        "date,kanji,meaning ok,reading ok\n2024-05-01,月,1,0\n2024-05-02,火,0,0\n",
        "user,card,sense,sense_correct,sound,sound_correct\nu,oak,x,1,y,0\nu,elm,x,1,y,1\n",
    ],
)
def test_the_fields_of_an_event_are_no_words(exports, content):
    with pytest.raises(VpdmError, match="no column has a usual name"):
        exports.read(content)


def test_counts_of_misses_are_refused_as_not_wide_whatever_the_setting(exports):
    content = "id,subject_id,incorrect_meaning,incorrect_reading\n1,8,0,0\n2,9,1,0\n"
    for layout in (None, "wide"):
        with pytest.raises(VpdmError, match="not a wide table") as refusal:
            exports.read(content, layout=layout)
        assert "vpdm.toml:" not in str(refusal.value)


@pytest.mark.parametrize(("first", "learners"), [("112", 2), ("012", 3)])
def test_a_column_without_a_header_names_learners_unless_it_numbers_the_rows(exports, first, learners):
    log = exports.read(",oak,elm\n" + "".join(f"{each},1,0\n" for each in first))
    assert (len(log), log["learner"].n_unique(), "1" in log["learner"]) == (6, learners, learners == 2)


SPELLINGS = {
    "oak": ["<b>Oak</b>", "oak&nbsp;", "<div>oak</div>", "oak[sound:oak.mp3]", "oak<br>", '<i class="x">o</i>ak'],
    "don't": ["don’t", "don&#39;t", "DON&amp;rsquo;T"],
    "look after": ["look  after", "look<br/>after", "{{c1::look::verb}} after"],
    "木": ["<ruby>木<rt>き</rt></ruby>"],
    "r&d": ["R&D", "r&amp;d"],
    "<unk> a<b": ["<unk> a<b"],
    '<img src="oak.jpg">': ['<img src="oak.jpg">'],
}


@pytest.mark.parametrize("word", SPELLINGS)
def test_a_word_has_one_spelling(exports, word):
    assert set(parse_words(pl.Series([word, *SPELLINGS[word]]))) == {word}


def test_an_entry_keeps_its_spelling_and_has_the_rank_of_its_word(exports):
    entries = exports.read("user,word,correct\nu,to borrow,1\nu,kettle (n),1\n")["word"].to_list()
    found = build_ranks([], "en").lookup([*entries, "borrow", "kettle"])
    assert entries == ["to borrow", "kettle (n)"] and found[:2, 1:].equals(found[2:, 1:])


def test_punctuation_in_a_frequency_list_is_no_word(exports):
    path = exports.save('1\t"\t50\n2\t,\t700\n3\t.\t900\n4\tthe\t800\n5\tof\t400\n6\t<i>The</i>\t9\n7\toak\t5\n')
    assert build_ranks([path], "en").headwords == ["the", "of", "oak"]


def test_a_zero_byte_spoils_its_row_alone(exports):
    summary, folder = exports.parse("user,word,correct\n" + "u,oak,1\n" * 30 + "u,e\0lm,1\n" + "u,ash,0\n")
    assert summary.rows_kept == 31
    assert pl.read_parquet(folder / "set_aside.parquet")["line", "reason"].rows() == [(32, "it holds a zero byte")]


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1251", "яблоко дерево окно"),
        ("cp1250", "żółty łąka książka"),
        ("gbk", "苹果 学校 老师 朋友"),
        ("cp949", "사과 학교 선생님"),
        ("cp1252", "città perché più"),
    ],
)
def test_files_from_windows_are_read_in_their_code_page(exports, encoding, words):
    content = "learner;word;correct\r\n" + "".join(f"u;{word};1\r\n" for word in words.split())
    assert exports.read(content.encode(encoding))["word"].to_list() == words.split()
