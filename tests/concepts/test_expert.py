import pytest

from vpdm_pipeline.concepts.expert import expert_q
from vpdm_pipeline.errors import VpdmError


def read(folder, text):
    (folder / "q.csv").write_text(text, encoding="utf-8")
    return expert_q(folder / "q.csv", ["give up", "null"])


@pytest.mark.parametrize(
    "text",
    [
        "word,noun,verb,unused\nnull,1,1,0\ngive up,0,1,0\npear,0,0,1\n",
        "\ufeffOur concepts;;\n\nWord;noun;verb\nNULL ;1,0;1\nGive  up;0;1\nTotal;1;2\n",
        ",item,noun,verb,remarks\n0,null,TRUE,x,checked\n1,give up,,yes,\n2,null,1,1,\n",
    ],
)
def test_a_q_matrix_however_it_is_saved(tmp_path, text):
    q = read(tmp_path, text)
    assert (q.axis, q.concepts, q.matrix.toarray().tolist()) == ("word", ["noun", "verb"], [[0, 1], [1, 1]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no `word` column"),
        ("null,1,0\ngive up,0,1\n", "no `word` column"),
        ("word,a\nnull,1\n", "no concept for 1 of the log's words: 'give up'"),
        ("word,a\nnull,0\ngive up,1\n", "no concept for 1 of the log's words: 'null'"),
        ("word,a\nnull,1\ngive up,2\n", "line 3, has '2' under 'a'"),
        ("word,a,a\nnull,1,0\n", "two columns"),
        ("word,a,\nnull,1,1\n", "without a name"),
        ("word,a,b\nnull,1,0\nNull,0,1\n", "line 3, gives 'null' other concepts"),
    ],
)
def test_a_faulty_q_matrix_is_refused_with_the_cause(tmp_path, text, message):
    with pytest.raises(VpdmError, match=message):
        read(tmp_path, text)


def test_the_ecpe_q_matrix(real_data):
    q = expert_q(real_data / "ecpe" / "q_matrix.csv", [f"e{item}" for item in range(1, 29)])
    assert dict(zip(q.concepts, q.matrix.sum(axis=0), strict=True)) == {
        "morphosyntactic": 13,
        "cohesive": 6,
        "lexical": 18,
    }
