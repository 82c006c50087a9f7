import numpy as np
import pytest

from vpdm_pipeline.concepts import builders
from vpdm_pipeline.concepts.builders import format_q, semantic_q, word_q
from vpdm_pipeline.concepts.qmatrix import QMatrix
from vpdm_pipeline.concepts.skills import skill_q, unlisted_formats
from vpdm_pipeline.errors import VpdmError
from vpdm_pipeline.logs.cells import DEFAULT_FORMAT

WORDS = [f"w{index}" for index in range(60)]


@pytest.fixture
def vectors():
    matrix = np.random.default_rng(0).normal(size=(len(WORDS), 4)).astype(np.float32)
    matrix /= np.linalg.norm(matrix, axis=1, keepdims=True)
    matrix[7] = 0
    return matrix


def test_words_and_formats_are_their_own_concepts():
    for q, axis in [(word_q(["a", "b"]), "word"), (format_q(["a", "b"]), "format")]:
        assert (q.axis, q.concepts, q.matrix.toarray().tolist()) == (axis, ["a", "b"], [[1, 0], [0, 1]])


@pytest.mark.parametrize("alpha", [0, 0.5, 0.9])
def test_the_semantic_q_is_the_thresholded_cosine(vectors, alpha, monkeypatch, tmp_path):
    monkeypatch.setattr(builders, "_COSINES_AT_ONCE", 7 * len(WORDS))
    semantic_q(WORDS, vectors, alpha, 0).save(tmp_path)
    expected = (vectors @ vectors.T > alpha) | np.eye(len(WORDS), dtype=bool)
    np.testing.assert_array_equal(QMatrix.load(tmp_path).matrix.toarray(), expected)


def test_only_the_nearest_neighbours_are_kept(vectors):
    q = semantic_q(WORDS, vectors, 0, 3)
    assert set(q.matrix[[0]].indices) == set(np.argsort(-vectors @ vectors[0])[:4])
    assert q.matrix[[7]].indices.tolist() == [7]


def test_alpha_one_gives_the_word_q_even_for_equal_vectors(vectors):
    twins = np.repeat(vectors[:30], 2, axis=0)
    assert (semantic_q(WORDS, twins, 1, 0).matrix != word_q(WORDS).matrix).nnz == 0


def test_skills_follow_the_papers_table():
    q = skill_q(["F1", "f2", "F3", "F4", "F5"], {})
    assert q.concepts == ["recognition", "listening", "spelling", "reading"]
    assert q.matrix.toarray().tolist() == [[1, 0, 0, 0], [1, 0, 0, 0], [1, 1, 0, 0], [1, 0, 1, 0], [0, 0, 0, 1]]


def test_a_skill_that_no_format_needs_is_left_out():
    assert skill_q(["listen", "reverse_tap"], {}).concepts == ["recognition", "listening", "spelling"]
    assert skill_q([DEFAULT_FORMAT], {}).concepts == ["recognition"]


def test_the_users_table_overrides_and_an_unlisted_format_is_its_own_skill():
    formats, skills = ["F5", "Cloze", "essay"], {"f5": ["Recognition", "recognition"], "cloze": ["grammar"]}
    q = skill_q(formats, skills)
    assert q.concepts == ["recognition", "essay", "grammar"]
    assert q.matrix.toarray().tolist() == [[1, 0, 0], [0, 0, 1], [0, 1, 0]]
    assert unlisted_formats(formats, skills) == ["essay"]
    with pytest.raises(VpdmError, match="no skill for 'F1'"):
        skill_q(formats, {"F1": []})
