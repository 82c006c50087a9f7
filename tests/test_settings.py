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
        ("[training.irt]\nhidden = [8, 4]", "irt does not read `hidden`"),
        ("[training.ncd]\nmax_epoch = 3", "Did you mean `max_epochs`"),
        ("[training.vpdm_words]\nmax_epochs = 3", "Did you mean `vpdm_word`"),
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


def test_a_models_own_section_wins_over_training_and_the_top_of_the_file(tmp_path):
    text = "seed = 3\n[training]\nbatch_size = 256\ndropout = 0.2\n[training.ncd]\nbatch_size = 64\nseed = 0"
    settings = read(tmp_path, text)
    for model, expected in {"ncd": [0, 64, 0.2], "vpdm_word": [3, 256, 0.2]}.items():
        assert [settings.value(f"training.{model}.{key}") for key in ("seed", "batch_size", "dropout")] == expected
