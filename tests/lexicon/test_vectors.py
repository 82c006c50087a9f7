import gzip
import json
import os
import subprocess
import sys
from pathlib import Path

import fasttext
import numpy as np
import pytest
from huggingface_hub import constants

from vpdm_pipeline.errors import VpdmError
from vpdm_pipeline.lexicon import encoder
from vpdm_pipeline.lexicon.vectors import Vectors, word_vectors

LINES = "Apple 0 9 \ngive 2 0 \napple 3 4 \nup 0 2 \nHaus 0 5 \nHAUS 5 0 \n"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.vec", f"6 2\n{LINES}".encode()),
        ("a.vec", LINES.replace("\n", "\r\n").encode("utf-8-sig")),
        ("a.vec.gz", gzip.compress(f"6 2\n{LINES}".encode(), mtime=0)),
    ],
    ids=["plain", "no header", "gzip"],
)
def test_a_vec_file(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    word_vectors(["apple", "haus", "give up", "pear"], tmp_path / name, "en").save(tmp_path)
    vectors = Vectors.load(tmp_path)
    np.testing.assert_allclose(vectors.matrix, [[0.6, 0.8], [0, 1], [0.5**0.5] * 2, [0, 0]], rtol=1e-6)
    assert (vectors.source, vectors.matrix.any(axis=1).mean(), vectors.matrix.dtype) == (name, 0.75, np.float32)


def test_only_the_lines_needed_are_parsed(tmp_path):
    (tmp_path / "a.vec").write_bytes(b"3 2\n\xff\xfe not numbers\ncat 1 0\n")
    assert word_vectors(["cat"], tmp_path / "a.vec", "en").matrix.any(axis=1).mean() == 1


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.vec", b"", "line 1"),
        ("a.vec", b"word,count\n", "line 1"),
        ("a.vec", b"2 3\ndog 1 2 3\ncat 1 2", "line 3"),
        ("a.vec", b"1 2\ncat nan 1\n", "line 2"),
        ("a.vec.gz", gzip.compress(LINES.encode(), mtime=0)[:-12], "gzip"),
        ("a.bin", b"not a model" * 10, "fastText model"),
        ("a.bin.gz", b"", "Unpack"),
    ],
    ids=range(7),
)
def test_a_faulty_file_is_refused_with_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(VpdmError, match=message):
        word_vectors(["cat"], tmp_path / name, "en")


def test_a_bin_model_gives_unseen_words_a_vector(tmp_path):
    (tmp_path / "text").write_text("the cat sat on the mat\n" * 50)
    model = fasttext.train_unsupervised(str(tmp_path / "text"), dim=8, bucket=500, epoch=1, thread=1, verbose=0)
    model.save_model(str(tmp_path / "a.bin"))
    vectors = word_vectors(["cat", "cats"], tmp_path / "a.bin", "en")
    assert vectors.matrix.any(axis=1).mean() == 1
    np.testing.assert_allclose(vectors.matrix[0], model["cat"] / np.linalg.norm(model["cat"]), atol=1e-6)


def test_the_real_fasttext_sample(real_data):
    source = real_data / "fasttext" / "cc.en.300.sample.vec.gz"
    he, she, of = word_vectors(["he", "she", "of"], source, "en").matrix
    assert len(he) == 300 and he @ she > he @ of


def require_encoder(name):
    try:
        encoder.encode(["cat"], name)
    except VpdmError as error:
        pytest.skip(str(error))


REFERENCE = """
import json, sys
from transformers import AutoModel, AutoTokenizer

name, revision, *words = sys.argv[1:]
tokenizer = AutoTokenizer.from_pretrained(name, revision=revision)
model = AutoModel.from_pretrained(name, revision=revision, use_kernels=False)
print(json.dumps([model(**tokenizer(word, return_tensors="pt"))[0][0].mean(dim=0).tolist() for word in words]))
"""


@pytest.mark.slow
@pytest.mark.parametrize("name", [encoder.ENGLISH, encoder.MULTILINGUAL])
def test_the_encoder_equals_transformers(name):
    reference = Path(__file__).parents[2] / "build" / "reference"
    if not reference.exists():
        pytest.skip("`make test-slow` installs transformers")
    require_encoder(name)
    words = ["cat", "unbelievably", "give up", "don't", "árbol", "straße", "学生"]
    command = [sys.executable, "-c", REFERENCE, name, encoder.REVISIONS[name], *words]
    expected = json.loads(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(reference)}))
    np.testing.assert_allclose(encoder.encode(words, name), expected, atol=1e-4)


def test_the_encoder_puts_like_meanings_together():
    require_encoder(encoder.ENGLISH)
    words = ["doctor", "physician", "banana", "give up", "🜚"]
    vectors = word_vectors(words, None, "en")
    cosines = vectors.matrix @ vectors.matrix.T
    assert cosines[0, 1] > 0.7 and cosines[0, 2] < 0.4 and vectors.matrix.any(axis=1).mean() == 0.8
    np.testing.assert_allclose(word_vectors(["give up"], None, "en").matrix[0], vectors.matrix[3], atol=1e-5)


def test_without_network_or_cache_the_remedy_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(VpdmError, match="set `vectors`"):
        word_vectors(["gato"], None, "es")


@pytest.fixture(scope="module")
def cased_model(tmp_path_factory):
    text = tmp_path_factory.mktemp("fasttext") / "text"
    text.write_text("".join(f"__label__{n % 2} das Haus ist w{n}\n" for n in range(300)), encoding="utf-8")
    return fasttext.train_supervised(str(text), dim=4, minn=2, maxn=3, bucket=300, thread=1, verbose=0)


def test_a_bin_finds_a_word_that_it_has_with_a_capital(cased_model, tmp_path):
    cased_model.save_model(str(tmp_path / "a.bin"))
    vector = cased_model.get_word_vector("Haus")
    found = word_vectors(["haus"], tmp_path / "a.bin", "de").matrix[0]
    np.testing.assert_allclose(found, vector / np.linalg.norm(vector), rtol=1e-5)


@pytest.mark.parametrize("quantised", [False, True])
def test_a_bin_that_is_cut_off_anywhere_is_refused(cased_model, tmp_path, quantised):
    path = tmp_path / "a.bin"
    cased_model.save_model(str(path))
    if quantised:
        model = fasttext.load_model(str(path))
        model.quantize(qnorm=True)
        model.save_model(str(path))
    assert word_vectors(["das"], path, "de").matrix.any()
    whole = path.read_bytes()
    for size in [*range(0, len(whole), 97), len(whole) - 1]:
        path.write_bytes(whole[:size])
        with pytest.raises(VpdmError, match="cut off"):
            word_vectors(["das"], path, "de")
