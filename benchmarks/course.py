"""What vpdm says of a course: how hard its new words are, where a newcomer starts, and how much of a level is known.

    python -m benchmarks.course DATA_FOLDER [SECTION ...]

`folds` and `unseen` use only `fit` and `predict`, so they also run on an earlier release.
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit
from scipy.stats import spearmanr

import vpdm_pipeline
from vpdm_pipeline.lexicon.ranks import build_ranks
from vpdm_pipeline.simulation.cohort import simulate
from vpdm_pipeline.simulation.world import CEILING

ANSWERS_A_WORD = 80


def kvl(data: Path, part: str = "test") -> None:
    """Answers are simulated from the real difficulties of kvl_es's `train`, and the words of `part` are new."""
    train, new = (pl.read_csv(data / f"kvl_es/{name}.csv.gz", null_values=[]) for name in ("train", part))
    train, rng = train.unique("word", keep="first", maintain_order=True), np.random.default_rng(0)
    word, level = np.arange(len(train)).repeat(ANSWERS_A_WORD), rng.normal(0, 1, 2_000)
    learner = rng.integers(len(level), size=len(word))
    correct = rng.random(len(word)) < expit(level[learner] + train["ease"].to_numpy()[word])
    log = pl.DataFrame({"learner": learner, "word": train["word"].gather(word), "correct": correct})
    vpdm = vpdm_pipeline.fit(log, catalogue=train.drop("ease"))
    # Logits have no natural zero, so the two scales are lined up on the answered words.
    shift = (vpdm.words(train["word"])["difficulty"] + train["ease"]).mean()
    for name, words in (("with translations", new.drop("ease")), ("words alone", new["word"])):
        found = vpdm.words(words)
        holds = ((found["difficulty"] - shift + new["ease"]).abs() <= 1.645 * found["difficulty_sd"]).mean()
        print(f"{name}: Pearson {np.corrcoef(-found['difficulty'], new['ease'])[0, 1]:.3f}, intervals hold {holds:.1%}")
    print(f"by the report: Pearson {vpdm.metrics['held_out_pearson']:.3f}")


def kvl_dev(data: Path) -> None:
    """The same for `dev`, on which settings are chosen."""
    kvl(data, "dev")


def folds(data: Path) -> None:
    """Words of slam_es_en are held out in five folds. The truth is the share right, of 30 learners or more."""
    log = pl.read_csv(data / "slam_es_en/earlier.csv.gz", infer_schema=False).with_columns(
        pl.col("word").str.to_lowercase()
    )
    common = log.group_by("word").agg(pl.n_unique("learner")).filter(pl.col("learner") >= 30)["word"].sort()
    # Each answer is set against the mean of its format, so the truth owes nothing to either model.
    right = pl.col("correct").cast(pl.Float64)
    truth = log.with_columns(right - right.mean().over("format")).group_by("word").agg(ease=right.mean())
    fold, found = np.random.default_rng(0).permutation(len(common)) % 5, []
    for held_out in (common.filter(fold == each) for each in range(5)):
        vpdm = vpdm_pipeline.fit(log.filter(~pl.col("word").is_in(held_out.implode())), language="es")
        queries = held_out.to_frame().with_columns(learner=pl.lit("a newcomer"))
        found.append(vpdm.predict(queries).select("word", "probability"))
    both = pl.concat(found).join(truth, "word")
    print(f"{len(both)} words: Pearson {both.select(pl.corr('probability', 'ease')).item():.3f}")


def unseen(data: Path) -> None:
    """word_complexity, whose two files share no word."""
    earlier, later = (
        pl.read_csv(data / f"word_complexity/{each}_words.csv", infer_schema=False) for each in ("seen", "unseen")
    )
    print(f"AUC {vpdm_pipeline.fit(earlier, test_logs=later).metrics['auc']:.4f}")


def take_test(vpdm: vpdm_pipeline.Vpdm, correct: int) -> list[dict]:
    answers: list[dict] = []
    while not (question := vpdm.next(answers))["stop"]:
        answers.append({"word": question["word"], "format": question["format"], "correct": correct, "placement": True})
    return answers


def placement(data: Path) -> None:
    """slam_es_en. A third of its learners are held out, and placed by 20 of their answers."""
    log = pl.concat(
        pl.read_csv(data / f"slam_es_en/{part}.csv.gz", infer_schema=False) for part in ("earlier", "later")
    )
    learners = log["learner"].unique().sort()
    is_held_out = pl.col("learner").is_in(learners.gather_every(3, offset=1).implode())
    vpdm = vpdm_pipeline.fit(log.filter(~is_held_out), language="es")
    for correct in (0, 1):
        answers = take_test(vpdm, correct)
        unit, words = (
            vpdm.diagnose(answers=answers)[0]["unit"],
            [each["word"] for each in vpdm.session(answers=answers)],
        )
        print(f"all {('wrong', 'right')[correct]}: {len(answers)} questions, unit {unit}, then {' '.join(words)}")
    log = log.filter(is_held_out).with_columns(pl.col("correct").cast(pl.Int8))
    log = log.sort("learner", "timestamp", maintain_order=True).with_row_index()
    first = log.unique(["learner", "word"], keep="first", maintain_order=True)
    drawn = log.filter(pl.col("index").rank().over("learner") <= 0.8 * pl.len().over("learner"))
    for name, pool in (
        ("drawn from the first four fifths", drawn.sample(fraction=1, shuffle=True, seed=0)),
        ("first", first),
    ):
        test = pool.group_by("learner", maintain_order=True).head(20).filter(pl.len().over("learner") == 20)
        shown = test.group_by("learner").agg(share=pl.mean("correct"), end=pl.max("index"))
        later = (
            log.join(shown, "learner").filter(pl.col("index") > pl.col("end")).filter(pl.len().over("learner") >= 15)
        )
        later = later.group_by("learner").agg(pl.first("share"), later=pl.mean("correct"))
        places = vpdm.diagnose(later["learner"], test.select("learner", "word", "format", "correct", placement=True))
        units = [int(each["unit"] or 0) for each in places]
        by_place, by_share = (spearmanr(each, later["later"])[0] for each in (units, later["share"]))
        print(f"{name}, {len(later)} learners: Spearman with the later share {by_place:.3f}, by share {by_share:.3f}")
        print(f"  their units: {np.quantile(units, [0.1, 0.5, 0.9])} at 10%, 50% and 90%")


def level_shares(learners: int, words: int, answers: int, seed: int = 0) -> pl.DataFrame:
    """Of simulated learners, in five levels by rank, with the truth. Nearly half of the words are never asked."""
    cohort = simulate(learners=learners, words=words, answers=answers, seed=seed)
    ranked, asked = build_ranks([], "en").headwords[:CEILING], set(cohort.words)
    listed = [word for at, word in enumerate(ranked) if word in asked or ranked[at - 1] in asked]
    names = np.array(["A1", "A2", "B1", "B2", "C1"])[np.arange(len(listed)) * 5 // len(listed)]
    vpdm = vpdm_pipeline.fit(cohort.log(), catalogue=pl.DataFrame({"word": listed, "level": names}))
    truth = cohort.knowledge(listed)
    return pl.DataFrame(
        [
            level | {"true": own[names == level["level"]].mean()}
            for found, own in zip(vpdm.diagnose(cohort.truth["learner"]), truth, strict=True)
            for level in found["levels"]
        ],
        infer_schema_length=None,
    )


def levels(_: Path) -> None:
    """Simulated learners, whose knowledge of each word is known."""
    for size in ((60, 400, 18_000), (300, 600, 60_000), (300, 1_500, 200_000)):
        found = pl.concat(level_shares(*size, seed=seed) for seed in range(2))
        error = pl.col("share_known") - pl.col("true")
        figures = [
            error.abs().mean().alias("error"),
            error.mean().alias("bias"),
            pl.col("true").is_between("low", "high").mean().alias("hold"),
            pl.mean("supported"),
        ]
        print(size, found.select(figures).to_dicts()[0])


def main() -> None:
    sections = {each.__name__: each for each in (kvl, kvl_dev, folds, unseen, placement, levels)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("sections", nargs="*", default=list(sections), help=f"any of {', '.join(sections)}")
    arguments = parser.parse_args()
    for name in arguments.sections:
        print(f"\n## {name}: {sections[name].__doc__}", flush=True)
        sections[name](arguments.data)


if __name__ == "__main__":
    main()
