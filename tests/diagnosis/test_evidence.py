"""Learners are told only what their answers show."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from benchmarks import advice
from benchmarks.diagnosis import adaptive
from tests.diagnosis.test_memory import LATER
from tests.diagnosis.test_requests import KNOWN, answers, size
from vpdm_pipeline.cli import readable
from vpdm_pipeline.diagnosis.parameters import proficiency_table
from vpdm_pipeline.diagnosis.service import Vpdm
from vpdm_pipeline.fitting.fits import final_fit
from vpdm_pipeline.lexicon.language import language_of
from vpdm_pipeline.lexicon.teachable import is_ordinary, is_unfit

TWELVE = "house river water bread table window garden doctor winter paper money animal".split()  # noqa: SIM905


@pytest.fixture(scope="module")
def course_log(small_log):
    """The words change names, so that their difficulty has nothing to do with their rank."""
    words = small_log["word"].unique().sort()
    return small_log.with_columns(pl.col("word").replace(words, words.shuffle(seed=0)))


@pytest.fixture(scope="module")
def course(served, course_log):
    return served(course_log)


def listed(entries):
    return [entry["word"] for entry in entries]


def test_on_a_course_a_size_is_the_words_shown_to_be_known(course, fit, course_log):
    told = course.diagnose()
    for each in told:
        found, met = each["vocabulary_size"], each["words_met"]
        assert found["low"] <= found["estimate"] == found["high"] == met["known"] <= met["count"]
        assert (found["supported"], found["bound"]) == (False, "at least") and "course" in found["reason"]
    assert course.sizes()["vocabulary_size"].to_list() == [each["words_met"]["known"] for each in told]
    assert (course.progress(KNOWN)["high"] == course.progress(KNOWN)["words_known"]).all()
    assert size(course, [])["high"] == size(course, answers(TWELVE, 0))["high"] == 0
    assert "not measured" in readable.diagnosis(told[0])
    ehara = final_fit(fit(course_log, "vocab_size"))
    assert not Vpdm(ehara, None).sizes()["supported"].any()
    assert Vpdm(ehara, course.diagnoser).sizes().equals(course.sizes())


def test_on_a_course_coverage_and_bands_count_only_words_answered_rightly(course):
    text, log = "the houses by the river", answers(["house", "river"], [1, 0])
    assert course.coverage(text, answers=[])["coverage"] == 0 == course.bands(answers=[])["share_known"].sum()
    found = course.coverage(text, answers=log)
    assert 0.05 < found["coverage"] <= 0.2 and not found["supported"]
    assert course.coverage("ran", answers=answers(["runs", "ran", "running"], [1, 0, 0]))["coverage"] < 0.34
    assert 1_000 * course.bands(answers=log)["share_known"].sum() == pytest.approx(5 * found["coverage"], abs=0.01)


@pytest.mark.parametrize(
    ("log", "bound", "reason", "shown"),
    [
        ([], None, "no answers", "anything from"),
        (answers(TWELVE[:3], [1, 0, 1]), None, "too few", "anything from"),
        (answers(TWELVE, 1), "at least", "Every answer was right", "at least {low:,}"),
        (answers(TWELVE, 0), "at most", "Every answer was wrong", "at most {high:,}"),
    ],
)
def test_answers_that_cannot_carry_a_size_are_said_not_to(vpdm, log, bound, reason, shown):
    [told] = vpdm.diagnose(answers=log)
    for found in (told["vocabulary_size"], vpdm.coverage("a fragile anchor", answers=log), vpdm.bands(answers=log)[0]):
        found = found if isinstance(found, dict) else found.row(0, named=True)
        assert (found["supported"], found["bound"]) == (False, bound) and reason in found["reason"]
    assert shown.format(**told["vocabulary_size"]) in readable.diagnosis(told)


def test_a_skill_comes_with_its_answers_and_an_untested_one_is_never_named(vpdm):
    words = vpdm.words().filter(pl.col("rank") < 3_000)["word"].to_list()[:63]
    log = [*answers(words[:30], 1, format="F1"), *answers(words[30:60], 0, format="F3")]
    [told] = vpdm.diagnose(answers=log + answers(words[60:], 1, format="F4"))
    assert told["skill_answers"] == {"recognition": 63, "listening": 30, "spelling": 3, "reading": 0}
    assert (told["weakest_skill"], told["strongest_skill"]) == ("listening", None)
    evidence = told["skill_evidence"]
    assert [each["verdict"] for each in evidence.values()][1:] == ["weakest", "too few answers", "untested"]
    assert all(each["low"] < told["skills"][name] < each["high"] for name, each in evidence.items())
    assert "listening: 0 of 30 right" in (text := readable.diagnosis(told)) and "reading: untested" in text
    counts = proficiency_table(vpdm.diagnoser).filter(learner=KNOWN)
    assert dict(counts["concept", "answers"].rows()) == vpdm.diagnose(KNOWN)[0]["skill_answers"]
    for outcome in (0, 1):
        [told] = vpdm.diagnose(answers=[each | {"correct": outcome} for each in log])
        assert told["weakest_skill"] is None and (outcome or told["strongest_skill"] is None)


def test_a_named_weakest_skill_is_the_true_one(vpdm, simulated):
    named, true = advice.named_skills(vpdm, simulated.truth)
    assert named > 0.3 and true >= 0.9


def test_missed_words_come_first_and_stay_until_they_are_known(vpdm):
    new = listed(vpdm.recommend("new"))
    missed = answers(new, 0, timestamp=LATER)
    reviews = {each["word"]: each for each in vpdm.review(KNOWN, missed)}
    assert all(
        reviews[word]["missed"] and not reviews[word]["correct"] for word in listed(vpdm.recommend(KNOWN, missed))
    )
    assert set(listed(vpdm.recommend("new", missed))) == set(new)
    again = [answers(new[:1], 1, timestamp=LATER + timedelta(days=day))[0] for day in (1, 3, 7, 15, 30, 45)]
    assert listed(vpdm.recommend("new", missed + again[:1], at=LATER + timedelta(days=20)))[-1] == new[0]
    assert new[0] not in listed(vpdm.recommend("new", missed + again))


def test_a_missed_word_is_due_at_once_however_likely(vpdm):
    [word] = vpdm.review(answers=answers(["the"] * 9, [1] * 8 + [0]), retention=0.5)
    assert word["missed"] and word["chance"] > 0.5 and word["due"] == word["last_met"]


def test_a_list_has_one_entry_a_lemma_and_no_weakest_word_was_always_right(vpdm):
    log = answers(["runs", "ran", "running", "solemn", "ubiquitous"], [0, 0, 0, 0, 1])
    assert len(weakest := listed(vpdm.diagnose(answers=log)[0]["weakest_words"])) == 2 and "solemn" in weakest
    assert len({"runs", "ran", "running", "run"} & set(listed(vpdm.recommend(answers=log, count=500)))) == 1


def test_the_table_of_recommendations_has_each_learners_list(course):
    table = course.recommendations(count=4)
    assert len(table) == 4 * len(course.diagnoser.learners)
    assert table.filter(learner=KNOWN)["word"].to_list() == listed(course.recommend(KNOWN, count=4))


@pytest.mark.parametrize(
    ("language", "fit_words", "unfit_words"),
    [
        ("en", "the we borrow green tables", "taipei hp nov thou ralph km fucking gangbang"),
        ("es", "y casa comimos", "méxico pedro mierda sra"),
        ("de", "haus und straße", "scheiße usw"),
    ],
)
def test_names_abbreviations_archaisms_and_obscenities_are_not_teachable(language, fit_words, unfit_words):
    words, language = f"{fit_words} {unfit_words}".split(), language_of(language)
    assert [word for word in words if is_ordinary(word, language) and not is_unfit(word, language)] == fit_words.split()


@pytest.mark.slow
def test_only_teachable_words_that_the_logs_know_are_offered(served, small_log):
    first, second, third = small_log["word"].unique().sort()[:3]
    lone = small_log.head(1).with_columns(word=pl.lit("harbour"))
    vpdm = served(
        pl.concat([small_log.with_columns(pl.col("word").replace([first, second], ["thou", "taipei"])), lone])
    )
    barring = Vpdm(vpdm.predictor, vpdm.diagnoser, never_ask=[third, "run"])
    offered = set(listed(vpdm.recommend("new", count=999)))
    assert len(offered) > 150 and not offered & {"thou", "taipei", "harbour"}
    assert offered - set(listed(barring.recommend("new", count=999))) == {third}
    assert barring.recommend(answers=answers(["ran"], 0), candidates=["ran", third]) == []
    assert vpdm.next(candidates=["thou", "the"])["word"] == "the" and vpdm.next(candidates=["thou"])["word"] == "thou"
    assert barring.next(candidates=[third, "runs"])["word"] is None


def test_a_placement_test_has_a_least_length_and_varies_between_learners_but_not_for_one(vpdm):
    firsts = [vpdm.next(learner=f"new {number}")["word"] for number in range(20)]
    assert len(set(firsts)) >= 10 and vpdm.next(learner="new 3")["word"] == firsts[3]
    table = vpdm.sizes()
    surest, log = table["learner"][(table["high"] / table["low"]).arg_min()], []
    while not (question := vpdm.next(log, learner=surest))["stop"]:
        log.append(question | {"correct": len(log) % 2})
    assert len(log) == 15


@pytest.mark.slow
def test_what_the_learners_of_a_real_course_are_told(real):
    found = advice.course_figures(*real("slam_es_en")[:2])
    assert found["share of the lists with the commonest word"] <= 0.5 and found["share of them told so"] >= 0.8
    assert (
        found["share of a list that stays once missed"] >= 0.9 and found["fewest answers to a new word of a list"] > 4
    )
    never = ("sizes over the words met", "study lists with a lemma twice", "lists of weakest words with a lemma twice")
    assert not any(found[name] for name in (*never, "weakest words never missed", "told so without a listening answer"))


@pytest.mark.slow
def test_twenty_adaptive_questions_count_a_real_childs_words(children):
    vpdm, _, new = children
    errors = [
        size(vpdm, adaptive(vpdm, lambda word, _, says=says: says[word], 20, learner=f"new {child}"))["estimate"]
        - sum(says.values())
        for child, says in enumerate(new[:80])
    ]
    assert np.sqrt(np.mean(np.square(errors))) <= 40
