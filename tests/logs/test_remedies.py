"""The setting that a refusal proposes, pasted as it stands, gives the right read."""

import re
import tomllib

import polars as pl
import pytest

from tests.logs.test_forms import workbook
from vpdm_pipeline.errors import VpdmError
from vpdm_pipeline.logs.files import given_logs

HEAD = "user,word,correct,timestamp\n"
SHEET = pl.DataFrame({"user": ["u"], "word": ["oak"], "correct": [1]})
# Each file, and its answers as `learner word outcome`.
FILES = {
    "day or month": (HEAD + "u,oak,1,01/02/2024\n", "u oak 1"),
    "unreadable times": (HEAD + "u,oak,1,soon\n", "u oak 1"),
    "a few bad rows": (HEAD + "u,oak,1,\nu,elm,0,\n,ash,1,\n", "u oak 1, u elm 0"),
    "empty outcomes": (HEAD + "u,oak,1,\nu,elm,,\n", "u oak 1"),
    "a label": ("user,word,label\nu,oak,1\n", "u oak 1"),
    "two columns of words": ("user,word,token,correct\nu,oak,oaks,1\n", "u oak 1"),
    "ids beside lemmas": ("user,lemma,item,correct\nu,oak,q1_0,1\nu,oak,q1_1,0\n", "u oak 1, u oak 0"),
    "a school term": ("user,term,lemma,correct\nu,2024S,oak,1\n", "u oak 1"),
    "one file a learner": ("word,correct\noak,1\n", "export oak 1"),
    "a doubtful wide table": ("student,class,oak,right\na,x,1,0\nb,x,0,0\n", "a oak 1, a right 0, b oak 0, b right 0"),
    "numbered items": ("itemNum,correct,pupilIds\n1,0,1\n2,1,1\n1,1,2\n2,1,2\n", "1 1 0, 1 2 1, 2 1 1, 2 2 1"),
    "words beside a constant": ("user,lang,front,correct\nu,en,oak,1\nu,en,elm,0\n", "u oak 1, u elm 0"),
    "counts under a row index": (
        ",user,card_term,n_right,n_shown\n0,u,oak,2.0,3.0\n1,v,elm,0.0,1.0\n",
        "u oak 1, u oak 1, u oak 0, v elm 0",
    ),
    "counts in a usual column": ("user,word,correct,attempts\nu,oak,2,2\nu,elm,0,1\n", "u oak 1, u oak 1, u elm 0"),
    "counts of right and wrong": ("user,word,correct,wrong\nu,oak,2,1\nu,elm,0,0\n", "u oak 1, u oak 1, u oak 0"),
    "a column of mistakes": ("user,word,wrong_answer\nu,oak,0\nu,elm,1\n", "u oak 1, u elm 0"),
    "counts of mistakes": ("user,word,n_incorrect,attempts\nu,oak,2,3\n", "u oak 1, u oak 0, u oak 0"),
    "both counts, oddly named": ("user,word,n_correct,n_incorrect\nu,oak,2,1\n", "u oak 1, u oak 1, u oak 0"),
    "tokens beside words": ("user,token,word_en,correct\nu,9f3a,oak,1\n", "u oak 1"),
    "flags that disagree": ("user,word,correct,wrong\nu,oak,1,0\nu,elm,1,1\n", "u oak 1, u elm 1"),
    "a format for each question": (
        "user,word,correct,format\n" + "".join(f"u,oak,1,f{n}\n" for n in range(60)),
        ", ".join(["u oak 1"] * 60),
    ),
    "rows for screens": (
        "Participant Private ID,Screen Name,Response,Correct,stimulus\n"
        "7,cross,,0,oak\n7,trial,yes,1,oak\n7,cross,,0,elm\n7,trial,no,0,elm\n8,trial,,0,oak\nEND OF FILE",
        "7 oak 1, 7 elm 0, 8 oak 0",
    ),
    "screens with a response": (
        "user,Screen,Zone Type,Response,Correct,word\n"
        "7,2,content_audio,PLAY,0,oak\n7,2,response_button,x,1,oak\n7,3,continue_button,,0,oak\n7,3,continue_button,,0,oak\n",
        "7 oak 1",
    ),
    "views among events": ("user,word,event_type,correct\nu,oak,view,0\nu,oak,answer,1\n", "u oak 1"),
    "two sheets": (workbook(march=SHEET, april=SHEET), "u oak 1, u oak 1"),
}


@pytest.mark.parametrize("kind", FILES)
def test_pasting_the_remedy_gives_the_right_read(exports, kind):
    content, expected = FILES[kind]
    path = exports.save(content, "export.csv")
    with pytest.raises(VpdmError) as refusal:
        exports.read(path)
    pasted = tomllib.loads(str(refusal.value).partition("vpdm.toml:\n\n")[2])
    rows = exports.read(path, pasted.get("columns"), outcomes=pasted.get("outcomes"), **pasted.get("logs", {}))
    assert ", ".join(f"{a} {b} {c}" for a, b, c in rows.select("learner", "word", "correct").rows()) == expected


@pytest.mark.parametrize(
    ("header", "grades", "scale", "expected"),
    [
        ("grade", [1, 3, 0, 1, 2, 4], "Anki's and", [0, 1, 0, 1, 1]),
        ("quality", [0, 1, 2, 3, 4, 5], "SM-2", [0, 0, 0, 1, 1, 1]),
        ("result", [0, 1, 2], "Part marks", [0, 1, 1]),
        ("result", [0, 1, 2], "Only full marks, of 2", [0, 0, 1]),
        ("score", [0, 0.5, 1], "Only full marks, of 1", [0, 0, 1]),
        ("score", [1, -1], "Plus and minus", [1, 0]),
        ("rating", ["Again", "Hard", "Easy"], "Anki's buttons by name", [0, 1, 1]),
    ],
)
def test_grades_are_read_by_the_scale_that_the_user_chooses(exports, header, grades, scale, expected):
    content = f"user,word,{header}\n" + "".join(f"u,oak,{grade}\n" for grade in grades)
    with pytest.raises(VpdmError) as refusal:
        exports.read(content)
    offer = str(refusal.value).partition("vpdm.toml:\n\n")[2]
    assert tomllib.loads(offer)["outcomes"] == {}, "no scale is chosen for the user"
    chosen = re.search(rf"# {scale}.*\n((# \w+ = .*\n?)+)", offer)[1].replace("# ", "")
    pasted = tomllib.loads(f"{offer}\n{chosen}")
    assert exports.read(content, pasted.get("columns"), outcomes=pasted["outcomes"])["correct"].to_list() == expected


@pytest.mark.parametrize("grades", [["hit", "miss"], ["correct", "typo", "timeout"], [0, 7, 10]])
def test_nothing_is_offered_for_grades_of_no_usual_scale(exports, grades):
    with pytest.raises(VpdmError, match=r"list each under \[outcomes\], as `correct`, `wrong` or `skip`\.$"):
        exports.read("user,word,result\n" + "".join(f"u,oak,{grade}\n" for grade in grades))


def test_a_long_log_is_not_offered_or_taken_as_wide(exports):
    content = FILES["numbered items"][0]
    with pytest.raises(VpdmError) as refusal:
        exports.read(content)
    assert "wide" not in str(refusal.value)
    with pytest.raises(VpdmError, match="not a wide table"):
        exports.read(content, layout="wide")


def test_a_word_with_many_spoilt_cells_is_still_a_word(exports):
    rows = "".join(f"s{n},{'#REF!' if n < 4 else n % 2},{n % 2},1\n" for n in range(12))
    summary, _ = exports.parse("id,oak,elm,ash\n" + rows, max_bad_share=0.2)
    assert (summary.rows_kept, summary.rows_set_aside) == (32, 4)


def test_a_folder_names_the_learner_before_a_vague_column_does(exports):
    (exports.folder / "user=ann").mkdir()
    assert exports.read(exports.save("name,word,correct\nQuiz 1,oak,1\n", "user=ann/a.csv"))["learner"].item() == "ann"


@pytest.mark.parametrize(
    ("names", "by_name", "cause"),
    [(["ann/a.csv", "bob/a.csv"], True, "learner=ID"), (["format=mc/2024/a.csv"], False, "format=mc would not")],
)
def test_a_folder_whose_names_would_be_lost_is_refused(tmp_path, names, by_name, cause):
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text("word,correct\noak,1\n")
    with pytest.raises(VpdmError, match=cause):
        given_logs(tmp_path, by_name)
