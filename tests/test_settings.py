import pytest

from vpdm_pipeline.errors import VpdmError
from vpdm_pipeline.settings import read_settings


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "vpdm.toml").write_bytes(text.encode(encoding))
    return read_settings(tmp_path / "vpdm.toml")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("min_response = 5", "Did you mean `min_responses`"),
        ("[training]\nbatchsize = 5", "Did you mean `batch_size`"),
        ("[columns]\nalpha = 0.5", "Move it above"),
        ("[skills]\nalpha = 0.5", "skills.alpha"),
        ('models = ["vpdm-word"]', "Did you mean `vpdm_word`"),
        ("models = []", "models"),
        ("alpha = 1.5", "less than or equal to 1"),
        ("alpha = 0,5", "not valid TOML"),
        ("language = “en”", "straight quotes"),
        ('vectors = "C:\\Users\\me\\cc.vec"', "backslashes"),
        ('schedule.timezone = "Asia/Tokio"', "Asia/Tokyo"),
        ('device = "gpu"', "cuda"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, said):
    with pytest.raises(VpdmError, match=said):
        read(tmp_path, text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_file_as_notepad_saves_it(tmp_path, encoding):
    settings = read(tmp_path, 'exclude_learners = ["007", 7, "José"]\r\ntest_logs = "a.csv"\r\n', encoding)
    assert (settings.exclude_learners, settings.test_logs) == (("007", "7", "José"), ("a.csv",))


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_named_as_the_cause(tmp_path, encoding):
    with pytest.raises(VpdmError, match="UTF-8"):
        read(tmp_path, 'exclude_learners = ["José"]', encoding)


def test_the_papers_training_settings_are_reachable(tmp_path):
    options = read(
        tmp_path, "seed = 3\n[training]\nbatch_size = 256\nlearning_rate = 0.001\ndropout = 0.2"
    ).training_options()
    assert (options.seed, options.batch_size, options.learning_rate, options.dropout) == (3, 256, 0.001, 0.2)
