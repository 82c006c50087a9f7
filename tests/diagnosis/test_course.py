"""A course with a catalogue: its new words, its units and its levels. The answers are simulated."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import vpdm_pipeline
from benchmarks.course import level_shares, take_test
from vpdm_pipeline.errors import RequestError
from vpdm_pipeline.lexicon.ranks import build_ranks

UNIT, UNITS, TAUGHT = 20, 12, 200
VERB = -2.0  # logits of ease
ENTRIES = ["kettle (n)", "to borrow", "look after"]
WORDS = [*ENTRIES, *build_ranks([], "en").headwords[1_000:][: UNIT * UNITS - len(ENTRIES)]]
CATALOGUE = pl.DataFrame({"word": WORDS}).with_columns(
    pos=pl.Series(np.random.default_rng(0).choice(["noun", "verb"], len(WORDS))),
    unit=pl.format("Unit {}", pl.row_index() // UNIT + 1),
    level=pl.when(pl.row_index() < 100).then(pl.lit("A1")).otherwise(pl.lit("A2")),
)
EASE = 3 - np.arange(len(WORDS)) / 60 + VERB * (CATALOGUE["pos"] == "verb").to_numpy()
START = 1_700_000_000
NEW = build_ranks([], "en").headwords[999]


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    """Learners take a unit a day. Nobody has got to the last two."""
    rng, rows = np.random.default_rng(0), []
    for learner, level in enumerate(rng.normal(0, 1.5, 80)):
        for at in range(int(rng.integers(60, TAUGHT + 40).clip(max=TAUGHT))):
            rows.append(
                (f"u{learner}", WORDS[at], rng.random() < expit(level + EASE[at]), START + at // UNIT * 86_400 + at)
            )
    log, folder = (
        pl.DataFrame(rows, ["learner", "word", "correct", "timestamp"], orient="row"),
        tmp_path_factory.mktemp("course"),
    )
    (folder / "words.vec").write_text("".join(f"{word} 1 {at % 3}\n" for at, word in enumerate(WORDS[3:])))
    catalogue = CATALOGUE.sort("unit", descending=True, maintain_order=True)
    vpdm_pipeline.fit(log, catalogue=catalogue, vectors=folder / "words.vec").save(folder / "model")
    return vpdm_pipeline.load(folder / "model")


def test_a_new_word_is_as_hard_as_its_entry_suggests(course):
    noun, verb, bare, known = course.words(
        [{"word": NEW.upper(), "pos": "noun"}, {"word": NEW, "pos": "verb"}, NEW, WORDS[5]]
    ).to_dicts()
    assert verb["difficulty"] - noun["difficulty"] == pytest.approx(-VERB, abs=0.7)
    assert noun["difficulty_sd"] < bare["difficulty_sd"]
    assert [each["word_seen"] for each in (noun, verb, bare, known)] == [False, False, False, True]
    assert course.metrics["held_out_pearson"] > 0.7


def test_the_catalogues_words_are_known_before_anyone_has_answered_them(course):
    late = course.words(WORDS[TAUGHT:])
    assert np.corrcoef(-late["difficulty"], EASE[TAUGHT:])[0, 1] > 0.8 and not late["word_seen"].any()
    assert not course.predict([{"learner": "u0", "word": WORDS[-1]}])["word_seen"].item()
    studied = [{"word": word, "correct": 1} for word in WORDS[:TAUGHT]]
    assert {each["word"] for each in course.session(answers=studied, size=40)} <= {*WORDS[TAUGHT:]}
    assert course.diagnose(answers=studied)[0]["unit"] in ("Unit 11", "Unit 12")


@pytest.mark.parametrize("words", ["kettle", [{"pos": "noun"}], [""]])
def test_malformed_words_are_refused(course, words):
    with pytest.raises(RequestError, match="`words"):
        course.words(words)


def test_a_beginner_is_placed_at_the_start_soon_and_the_test_makes_no_cards(course):
    answers = take_test(course, 0)
    assert len(answers) <= 20 and course.diagnose(answers=answers)[0]["unit"] == "Unit 1"
    assert [(each["word"], each["kind"]) for each in course.session(answers=answers, size=5)] == [
        (word, "new") for word in WORDS[:5]
    ]
    assert [each["word"] for each in course.recommend(answers=answers, count=5)] == WORDS[:5]
    assert course.review(answers=answers) == [] and course.workload(answers=answers)["reviews"].sum() == 0
    again = [*answers, {"word": answers[0]["word"], "correct": 0}]
    assert [each["word"] for each in course.review(answers=again)] == [answers[0]["word"]]


def test_whoever_knows_everything_gets_none_of_the_first_words(course):
    answers = take_test(course, 1)
    assert {*WORDS[: 4 * UNIT]}.isdisjoint(each["word"] for each in course.session(answers=answers, size=500))
    assert {*WORDS[: 4 * UNIT]}.isdisjoint(each["word"] for each in course.recommend(answers=answers, count=500))


def test_misses_in_a_late_unit_place_nobody_there(course):
    assert course.diagnose(answers=[{"word": word, "correct": 0} for word in WORDS[160:180]])[0]["unit"] == "Unit 1"


def test_without_a_test_nobody_skips_a_unit(course):
    for studied in (0, 15, 30):
        answers = [{"word": word, "correct": 1} for word in WORDS[:studied]]
        assert course.diagnose("new", answers)[0]["unit"] == f"Unit {studied // UNIT + 1}"
        assert course.session("new", answers)[0]["word"] == WORDS[studied]
    assert course.diagnose("new", [*answers, {"word": WORDS[190], "correct": 1}])[0]["unit"] == "Unit 2"


def test_a_test_in_the_logs_makes_no_cards_either(served, small_log):
    learner, other = small_log["learner"].unique().sort()[:2]
    vpdm = served(small_log.with_columns(placement=(pl.col("learner") == other).cast(pl.Int8))).without([learner])
    assert vpdm.review(other) == [] and vpdm.diagnose(other)[0]["answers"] > 50
    assert all(vpdm.review(each) for each in vpdm.learners[1:3])


def test_on_a_course_a_level_is_told_once_it_is_studied(course):
    first, second = course.diagnose(answers=[{"word": word, "correct": 1} for word in WORDS[:100]])[0]["levels"]
    assert (first["level"], first["words"], second["level"], second["words"]) == ("A1", 100, "A2", 140)
    assert 0.6 < first["low"] < first["share_known"] < first["high"] <= 1
    assert (second["supported"], second["share_known"]) == (False, None)
    assert not any(each["supported"] for each in course.diagnose("new")[0]["levels"])


def test_entries_and_studied_phrases_count_in_coverage(course):
    text, studied = "borrowed kettles looked after", [{"word": word, "correct": 1} for word in ENTRIES] * 3
    assert course.coverage(text, answers=studied)["unknown_words"] == []
    apart = course.coverage("after kettles look", answers=studied)["unknown_words"]
    assert {each["word"] for each in apart} == {"look", "after"}


@pytest.mark.slow
def test_each_levels_share_is_near_the_truth():
    found = level_shares(200, 600, 60_000, seed=3).drop_nulls()
    assert len(found) > 900 and (found["share_known"] - found["true"]).abs().mean() < 0.05
    assert 0.82 < found.select(pl.col("true").is_between("low", "high").mean()).item() < 0.97


@pytest.mark.slow
def test_translations_tell_the_difficulty_of_real_words(real_data):
    known, new = (
        pl.read_csv(real_data / f"kvl_es/{part}.csv.gz").unique("word", maintain_order=True)
        for part in ("train", "dev")
    )
    known, new, rng = known[:600], new[:300], np.random.default_rng(0)
    word, learner = np.divmod(np.arange(len(known) * 50), 50)
    correct = rng.random(len(word)) < expit(rng.normal(size=50)[learner] + known["ease"].to_numpy()[word])
    log = pl.DataFrame({"learner": learner, "word": known["word"].gather(word), "correct": correct})
    vpdm = vpdm_pipeline.fit(log, catalogue=known.drop("ease"))
    translated, alone = (np.corrcoef(-vpdm.words(each)["difficulty"], new["ease"])[0, 1] for each in (new, new["word"]))
    assert translated > max(0.68, alone + 0.1)
