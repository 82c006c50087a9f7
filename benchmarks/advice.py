"""Whether what learners and authors are told holds: sizes and study lists on a course, skills, and items to check.

    python -m benchmarks.advice DATA_FOLDER [SECTION ...]

`skills` uses simulated learners; the other sections read DATA_FOLDER.
"""

from pathlib import Path

import numpy as np
import polars as pl
import simplemma

from benchmarks.diagnosis import lexicon, read, run_sections, served
from vpdm_pipeline.dataset.split import split
from vpdm_pipeline.diagnosis.service import Vpdm
from vpdm_pipeline.evaluation.items import INVERTED, MIN_LEARNERS, items_to_check
from vpdm_pipeline.simulation.cohort import simulate
from vpdm_pipeline.simulation.world import CONTRASTS

PLANTED = 0.03  # of the items that can be judged

PRONOUNS = ("yo", "tú", "él")  # simplemma files other words under these


def course_figures(vpdm: Vpdm, log: pl.DataFrame) -> dict[str, float]:
    """`log` is what the model was fitted to, with Duolingo's formats."""
    told, lists = pl.DataFrame(vpdm.diagnose(), infer_schema_length=None), vpdm.recommendations()
    listens, right = pl.col("format") == "listen", pl.col("correct")
    gap = right.filter(~listens).mean() - right.filter(listens).mean()
    told = told.join(log.group_by("learner").agg(listened=listens.sum(), gap=gap), "learner")
    named, size = pl.col("weakest_skill").eq_missing("listening"), pl.col("vocabulary_size").struct
    poor = told.filter(pl.col("listened") >= 20, pl.col("gap") >= 0.35)
    weakest = told.select("learner", "weakest_words").explode("weakest_words").drop_nulls().unnest("weakest_words")
    answers = log.group_by("word").agg(times=pl.len())

    def with_a_lemma_twice(table: pl.DataFrame) -> int:
        lemmas = [simplemma.lemmatize(word, "es") for word in table["word"]]
        lemmas = [word if lemma in PRONOUNS else lemma for word, lemma in zip(table["word"], lemmas, strict=True)]
        return table.filter(table.select("learner", lemma=pl.Series(lemmas)).is_duplicated())["learner"].n_unique()

    kept = []
    for learner in told["learner"][::10]:
        words = lists.filter(learner=learner)["word"]
        again = vpdm.recommend(learner, [{"word": word, "correct": 0} for word in words])
        kept.append(words.is_in([each["word"] for each in again]).mean())
    return {
        "median words met": told["words_met"].struct["count"].median(),
        "median size": told["vocabulary_size"].struct["estimate"].median(),
        "sizes over the words met": told.filter(size["high"] > pl.col("words_met").struct["count"]).height,
        "share of the lists with the commonest word": lists["word"].unique_counts().max() / told.height,
        "fewest answers to a new word of a list": lists.filter(pl.col("reason").str.contains("not met"))
        .join(answers, "word")["times"]
        .min(),
        "share of a list that stays once missed": float(np.mean(kept)),
        "study lists with a lemma twice": with_a_lemma_twice(lists),
        "lists of weakest words with a lemma twice": with_a_lemma_twice(weakest),
        "weakest words never missed": weakest.filter(pl.col("answers") == right).height,
        "poor listeners": poor.height,
        "share of them told so": poor.select(named.mean()).item(),
        "told so without a listening answer": told.filter(named, listened=0).height,
        "share with a weakest skill": told["weakest_skill"].is_not_null().mean(),
    }


def course(data: Path) -> None:
    """slam_es_en: what every learner of `earlier` is told."""
    log = read(data / "slam_es_en/earlier.csv.gz", "es")
    for name, value in course_figures(served(log, "es"), log.collect()).items():
        print(f"{name}: {value:.3g}")


def named_skills(vpdm: Vpdm, truth: pl.DataFrame, end: str = "weakest") -> tuple[float, float]:
    """The share of learners for whom one is named, and the share of those for whom it is the true one."""
    contrasts = truth.select(*CONTRASTS, recognition=0.0)
    true = np.array(contrasts.columns)[(contrasts.to_numpy() * (1 if end == "weakest" else -1)).argmin(axis=1)]
    named = pl.Series([each[f"{end}_skill"] for each in vpdm.diagnose(truth["learner"].to_list())], dtype=pl.String)
    return named.is_not_null().mean(), (named == pl.Series(true)).mean()


def skills(_: Path) -> None:
    """Simulated learners: how often a weakest or a strongest skill is named, and is the true one."""
    for answers in (100, 300, 1_000):
        cohort = simulate(learners=500, words=1_900, answers=500 * answers)
        vpdm = served(cohort.log().lazy())
        for end in ("weakest", "strongest"):
            print(
                "{} answers each, {}: named for {:.0%}, true for {:.1%}".format(
                    answers, end, *named_skills(vpdm, cohort.truth, end)
                )
            )


def planted_items(log: pl.DataFrame, language: str, draws: int = 10, halfway: bool = False) -> dict[str, float]:
    """Invert the key of some items that can be judged; if `halfway`, of those that 40% to 60% get right."""
    log = log if "question" in log else log.with_columns(question=pl.lit("1"))
    item, found, false = ["word", "format", "question"], [], []
    judged = log.group_by(item).agg(pl.col("learner").n_unique(), pl.col("correct").mean()).sort(item)
    judged = judged.filter(pl.col("learner") >= MIN_LEARNERS)
    among = judged.filter(pl.col("correct").is_between(0.4, 0.6)) if halfway else judged
    for draw in range(draws):
        planted = among.sample(min(max(round(PLANTED * len(judged)), 1), len(among)), seed=draw).select(*item, wrong=1)
        flipped = log.join(planted, item, "left").with_columns(
            pl.col("correct") ^ pl.col("wrong").fill_null(0).cast(pl.Int8)
        )
        dataset = split(flipped.drop("wrong").lazy())
        ranks = lexicon(language).ranks.lookup(dataset.vocabulary.words)["rank"].to_numpy()
        listed = items_to_check(dataset, ranks, log["question"].unique().to_list())[0]
        inverted = listed.filter(finding=INVERTED)
        found.append([len(planted.join(each, item, "semi")) / len(planted) for each in (listed, inverted)])
        false.append([len(each.unique(item).join(planted, item, "anti")) / len(judged) for each in (listed, inverted)])
    names = ("listed", "listed as inverted", "others listed", "others listed as inverted")
    return dict(zip(names, np.r_[np.mean(found, axis=0), np.mean(false, axis=0)].tolist(), strict=True))


def items(data: Path) -> None:
    """The share of planted inverted items that "Items to check" lists, and of the other items."""
    table = pl.read_csv(data / "wordbank_es/checklists.csv.gz").unique("child", maintain_order=True).head(100)
    checklists = table.drop("months").unpivot(index="child", variable_name="word", value_name="correct")
    checklists = checklists.select(
        "word",
        pl.col("correct").cast(pl.Int8),
        learner=pl.col("child").cast(pl.String),
        format=pl.lit("default"),
        timestamp=pl.lit(None, pl.Datetime("us", "UTC")),
    )
    logs = {
        "slam_es_en": (read(data / "slam_es_en/earlier.csv.gz", "es").collect(), "es"),
        "colt": (read(data / "colt/earlier.csv.gz").collect(), "en"),
        "wordbank_es, 100 children": (checklists, "es"),
        "simulated, as the demo": (simulate(learners=200, words=900, answers=140_000).log(), "en"),
        "simulated, 500 learners": (simulate(learners=500, words=300, answers=150_000).log(), "en"),
    }
    for name, (log, language) in logs.items():
        for halfway in (False, True):
            figures = ", ".join(f"{key} {value:.1%}" for key, value in planted_items(log, language, 5, halfway).items())
            print(f"{name}{', where half are right' * halfway}: {figures}", flush=True)


if __name__ == "__main__":
    run_sections(__doc__, course, skills, items)
