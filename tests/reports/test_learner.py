import re

import polars as pl
import pytest

from tests.reports.conftest import FORMULA
from tests.reports.reading import text_of
from vpdm_pipeline.api import load
from vpdm_pipeline.errors import VpdmError
from vpdm_pipeline.reports.learner import learner_page


@pytest.fixture(scope="module")
def vpdm(awkward):
    return load(awkward.root)


def test_the_page_says_what_the_requests_say(awkward, vpdm):
    text = text_of(learner_page(vpdm, FORMULA, None, load(awkward.root, "irt").predictor, False))
    (diagnosis,) = vpdm.diagnose(FORMULA)
    size = diagnosis["vocabulary_size"]
    assert f"{size['estimate']:,} {size['unit']}; 90% interval {size['low']:,} to {size['high']:,}" in text
    for skill, value in diagnosis["skills"].items():
        assert re.search(rf"{re.escape(skill)} \d+% {value:.2f}", text)
    for word in vpdm.recommend(FORMULA):
        assert f"{word['word']} {word['reason']}" in text
    assert f"1–1,000 {vpdm.bands(FORMULA)[0, 'share_known']:.0%}" in text
    assert "IRT's single trait" in text and "Simulated data" in text


def test_a_new_learner_and_an_unknown_id(vpdm, cohort):
    answers = pl.DataFrame({"word": cohort.words[:3], "correct": [1, 0, 1]})
    text = text_of(learner_page(vpdm, None, answers, None, False))
    assert "A new learner From 3 answers" in text and "That is few" in text and "irt was not trained" in text
    text = text_of(learner_page(vpdm, "nobody", None, None, False))
    assert "no answers by this learner" in text and "Weakest skill" not in text


@pytest.mark.parametrize("answers", [None, pl.DataFrame({"learner": ["a", "b"], "word": "cat", "correct": 1})])
def test_a_page_is_about_one_learner(vpdm, answers):
    with pytest.raises(VpdmError, match="about one learner"):
        learner_page(vpdm, None, answers, None, False)


@pytest.mark.slow
def test_one_skill_is_a_bar(with_coca):
    text = text_of(learner_page(load(with_coca.root), "u00007", None, None, False))
    assert "recognition" in text and "Share of learners below" in text
    assert "Strongest skill" not in text and "Simulated" not in text
