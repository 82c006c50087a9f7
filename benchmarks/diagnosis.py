"""The accuracy of `vocab_size`, `lexical_irt` and the requests, and the requests' speed.

    python -m benchmarks.diagnosis DATA_FOLDER [SECTION ...]

DATA_FOLDER holds slam_es_en/, word_complexity/ and corpora/lemma.al. The sections `sizes`, `placement`
and `speed` use simulated learners, and do not read it.
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from scipy.optimize import brentq
from scipy.special import expit
from scipy.stats import spearmanr

from benchmarks.band_test import BandTest
from vpdm_pipeline.concepts.skills import skill_q
from vpdm_pipeline.dataset.split import Dataset, Part, split
from vpdm_pipeline.diagnosis.service import Vpdm
from vpdm_pipeline.evaluation.metrics import log_loss, point_metrics
from vpdm_pipeline.fitting.fits import Ingredients, evaluation_fit, final_fit
from vpdm_pipeline.fitting.fitted import Fitted
from vpdm_pipeline.lexicon.catalogue import Catalogue
from vpdm_pipeline.lexicon.features import Lexicon
from vpdm_pipeline.lexicon.meanings import Meanings
from vpdm_pipeline.lexicon.ranks import build_ranks
from vpdm_pipeline.lexicon.subwords import Subwords
from vpdm_pipeline.lexicon.vectors import word_vectors
from vpdm_pipeline.logs.options import Columns, LogOptions
from vpdm_pipeline.logs.read import read_log
from vpdm_pipeline.models.catalog import build
from vpdm_pipeline.models.options import TrainingOptions
from vpdm_pipeline.models.protocol import Inputs
from vpdm_pipeline.models.words import VECTOR
from vpdm_pipeline.simulation.cohort import Cohort, simulate
from vpdm_pipeline.simulation.world import CONTRASTS, GUESS

COHORT = {"learners": 500, "words": 1_900, "answers": 500_000}
PAPER = {"learners": 2_014, "words": 1_900, "answers": 10_000_000}


def read(path: Path, language: str = "en") -> pl.LazyFrame:
    return read_log(path, columns=Columns(), options=LogOptions(), language=language).lazy()


@cache
def lexicon(language: str) -> Lexicon:
    return Lexicon(build_ranks([], language), Subwords.train(language))


def ingredients(dataset: Dataset, language: str = "en", vectors: bool = False) -> Ingredients:
    words, q = lexicon(language), skill_q(dataset.vocabulary.formats, {})
    if not vectors:
        return Ingredients(q, words.ranks, words.subwords)
    found = word_vectors(dataset.vocabulary.words, None, language)
    (meanings := Meanings.of(language, Catalogue(), found.source)).learn(VECTOR, dataset.vocabulary.words, found.matrix)
    return Ingredients(q, words.ranks, words.subwords, found.matrix, meanings=meanings)


def served(log: pl.LazyFrame, language: str = "en", size_words: tuple[str, ...] = ()) -> Vpdm:
    dataset = split(log)
    parts = replace(ingredients(dataset, language), size_words=size_words)
    fitted = final_fit(evaluation_fit("lexical_irt", dataset, parts, TrainingOptions()))
    return Vpdm(fitted, fitted)


@cache
def simulated() -> tuple[Cohort, Vpdm]:
    cohort = simulate(**COHORT)
    return cohort, served(cohort.log().lazy())


def figures(log: pl.DataFrame, chance: np.ndarray) -> str:
    found = point_metrics(log["correct"].to_numpy(), chance)
    return "AUC {auc:.4f}, log loss {log_loss:.4f}, calibration error {calibration_error:.4f}".format(**found)


def slam(data: Path) -> None:
    """slam_es_en, the evaluation fit: the whole model, and the model without each of its parts."""
    dataset = split(
        read(data / "slam_es_en/earlier.csv.gz", "es"), test_log=read(data / "slam_es_en/later.csv.gz", "es")
    )
    validation, test, parts = dataset.log(Part.VALIDATION), dataset.log(Part.TEST), ingredients(dataset, "es", True)

    def report(name: str, fitted: Fitted) -> None:
        on_validation, on_test = (figures(log, fitted.forecast(fitted.encode(log))) for log in (validation, test))
        print(f"{name:28} test: {on_test} | validation: {on_validation}")

    def fit(dataset: Dataset, parts: Ingredients) -> Fitted:
        return evaluation_fit("lexical_irt", dataset, parts, TrainingOptions()).fitted

    report("the whole model", fit(dataset, parts))
    report("without skills", fit(dataset, replace(parts, q=None)))
    report("without timestamps", fit(replace(dataset, rows=replace(dataset.rows, time=None)), parts))
    report("without subwords", fit(dataset, replace(parts, subwords=None)))
    report("without vectors", fit(dataset, replace(parts, vectors=None)))


def ehara(data: Path, draws: int = 20) -> None:
    """Ehara's experiment on word_complexity: 33 training words and 100 others, BNC ranks, wordfreq as the feature."""
    log, bnc = (
        read(data / "word_complexity/seen_words.csv").collect(),
        Lexicon(build_ranks([data / "corpora/lemma.al"], "en")),
    )
    found = bnc.ranks.lookup(log["word"].unique().sort().to_list())
    listed = found.filter("listed", pl.col("word") == pl.col("headword"))["word"].to_list()
    scores = log.group_by("learner").agg(pl.col("correct").mean())
    results = []
    for draw in range(draws):
        words = np.random.default_rng(draw).choice(listed, 133, replace=False).tolist()
        own = log.filter(pl.col("word").is_in(words[:33]))
        dataset = split(own.lazy())
        inputs, others = bnc.inputs(dataset.vocabulary.words, None, 20_000), bnc.describe(words[33:])
        # The paper has the one feature, so length is left out.
        seen, others = (replace(each, general=each.general[:, :1]) for each in (inputs.features, others))
        given = Inputs(len(dataset.learners), 33, 1, words=replace(inputs, features=seen))
        model = build("vocab_size", TrainingOptions())
        model.fit(given, dataset.only(Part.TRAIN), dataset.only(Part.VALIDATION))
        model.refit(given, dataset.rows)
        estimate = model.log_ranks(replace(dataset.rows, word=np.arange(33, 133), new_words=others))
        direct = np.polyval(np.polyfit(seen.general[:, 0], seen.log_rank, 1), others.general[:, 0])
        sizes = pl.DataFrame({"learner": dataset.learners, "size": model.sizes()[0]})
        sizes = sizes.join(scores, "learner").join(own.group_by("learner").agg(own=pl.col("correct").mean()), "learner")
        errors = [np.sqrt(np.mean((each - others.log_rank) ** 2)) for each in (estimate, direct)]
        follow = [spearmanr(sizes["size"], sizes[column])[0] for column in ("own", "correct")]
        results.append([spearmanr(estimate, others.log_rank)[0], *errors, errors[0] / errors[1], *follow])
    names = ["Spearman of ranks", "RMSE in log rank", "a direct regression's", "their ratio"]
    names += ["Spearman of sizes with scores on the 33 words", "with scores on all words"]
    for name, values in zip(names, np.array(results).T, strict=True):
        low, median, high = np.nanquantile(values, [0, 0.5, 1])
        print(f"{name}: median {median:.3f} of {draws} draws, {low:.3f} to {high:.3f}")


def recovery(cohort: Cohort, vpdm: Vpdm) -> None:
    sizes, truth = vpdm.sizes(), cohort.truth
    estimate, true = sizes["vocabulary_size"], truth["vocabulary_size"]
    ratio = estimate.median() / true.median()
    print(f"sizes: Spearman {spearmanr(estimate, true)[0]:.3f}, median {ratio:.3f} of the true")
    print(f"the 90% intervals hold the truth for {((sizes['low'] <= true) & (true <= sizes['high'])).mean():.1%}")
    found = vpdm.diagnoser.model.proficiencies()
    logits = dict(zip(found.concepts, np.log(found.value / (1 - found.value)).reshape(len(true), -1).T, strict=True))
    for skill in CONTRASTS:
        print(f"{skill} contrast: r = {np.corrcoef(logits[skill] - logits['recognition'], truth[skill])[0, 1]:.3f}")


def sizes(_: Path) -> None:
    """Simulated learners: sizes and skill contrasts against the truth."""
    recovery(*simulated())


def adaptive(
    vpdm: Vpdm, ask: Callable[[str, str], int], count: int, candidates: list | None = None, learner: str | None = None
) -> list[dict]:
    answers: list[dict] = []
    for _ in range(count):
        question = vpdm.next(answers, candidates, learner)
        item = {"word": question["word"], "format": question["format"]}
        answers.append({**item, "correct": ask(*item.values())})
    return answers


def placement(_: Path, count: int = 200) -> None:
    """Simulated new learners: 30 adaptive questions against the classical 100."""
    cohort, vpdm = simulated()
    newcomers, estimates, held = cohort.newcomers(count), [], []
    for i, (learner, true) in enumerate(newcomers.truth.select("learner", "vocabulary_size").iter_rows()):
        answers = adaptive(
            vpdm, partial(lambda who, word, format_: newcomers.ask(who, [word], format_)[0], learner), 30
        )
        size, test = vpdm.next(answers)["vocabulary_size"], BandTest.draw(newcomers.words, seed=i)
        correct = newcomers.ask(learner, test.words, "F1")
        estimates.append([size["estimate"], test.size(correct), test.size(correct, guess=GUESS[0])])
        held.append(size["low"] <= true <= size["high"])
    true = newcomers.truth["vocabulary_size"].to_numpy()
    for name, found in zip(("adaptive 30", "classical 100", "guess-corrected 100"), np.array(estimates).T, strict=True):
        rmse, relative = np.sqrt(np.mean((found - true) ** 2)), np.median(np.abs(found / true - 1))
        print(f"{name}: RMSE {rmse:,.0f} words, median error {relative:.1%}, Spearman {spearmanr(found, true)[0]:.3f}")
    print(f"the adaptive test's 90% intervals hold the truth for {np.mean(held):.1%}")


def raters(data: Path, draws: int = 15) -> None:
    """word_complexity: 20 adaptive answers against 20 random ones, for raters whom the model never saw."""
    log, results = read(data / "word_complexity/seen_words.csv").collect(), defaultdict(list)
    everyone, rng = log["learner"].unique().sort().to_list(), np.random.default_rng(0)
    for fold in range(3):
        vpdm = served(log.lazy().filter(~pl.col("learner").is_in(everyone[fold::3])))
        words = vpdm.words()
        for rater in everyone[fold::3]:
            own = log.filter(learner=rater).join(words.select("word", "difficulty"), "word").sort("word")
            # The same words, answered as the model has it: by one level, at which as many are right.
            logit = -own["difficulty"].to_numpy()
            level = brentq(lambda level, x, y: expit(x + level).mean() - y, -9, 9, (logit, own["correct"].mean()))
            redrawn = own.with_columns(correct=pl.Series(rng.random(len(own)) < expit(logit + level), dtype=pl.Int8))
            for name, ratings in (("real ratings", own), ("ratings simulated from one level", redrawn)):
                results[name].append(size_errors(vpdm, ratings.drop("difficulty"), draws))
    for name, errors in results.items():
        for method, error in zip(("20 adaptive", "20 random", "no answers"), np.moveaxis(errors, 2, 0), strict=True):
            total, bias = (np.sqrt(np.mean(each**2)) for each in (error, error.mean(axis=1)))
            print(
                f"{name}, {method}: RMSE {total:,.0f} words, of which {bias:,.0f} is each rater's own bias "
                f"and {np.sqrt(total**2 - bias**2):,.0f} scatter"
            )


def size_errors(vpdm: Vpdm, ratings: pl.DataFrame, draws: int) -> np.ndarray:
    """(draws, 3): the size by 20 adaptive, 20 random and no answers, less the size by all of them."""
    outcomes, sizes = dict(ratings["word", "correct"].rows()), []
    for draw in range(draws):
        pool = ratings.sample(300, seed=draw, shuffle=True)
        chosen = adaptive(vpdm, lambda word, _: outcomes[word], 20, pool["word"].to_list())
        sizes.append([vpdm.next(each)["vocabulary_size"]["estimate"] for each in (chosen, pool.head(20), pool.head(0))])
    return np.array(sizes) - vpdm.next(ratings)["vocabulary_size"]["estimate"]


def newcomers(data: Path) -> None:
    """slam_es_en: 20 adaptive answers against 20 random ones, for a quarter of the learners, left out of the fit."""
    log, test = (read(data / f"slam_es_en/{name}.csv.gz").collect() for name in ("earlier", "later"))
    held_out = log["learner"].unique().sort().to_list()[::4]
    vpdm, losses, scored = served(log.lazy().filter(~pl.col("learner").is_in(held_out)), "es"), [], []
    for learner in held_out:
        pool = log.filter(learner=learner).sample(fraction=1, seed=0, shuffle=True).unique("word", maintain_order=True)
        pool, queries = pool.select("word", "format", "correct"), test.filter(learner=learner).drop("timestamp")
        if len(pool) < 40 or queries.is_empty():
            continue
        outcomes = dict(pool.select("word", "correct").iter_rows())
        chosen = adaptive(vpdm, lambda word, _, outcomes=outcomes: outcomes[word], 20, pool.drop("correct").to_dicts())
        chances = [vpdm.predict(queries, answers)["probability"] for answers in (chosen, pool.head(20), pool.head(0))]
        losses.append([log_loss(queries["correct"].to_numpy(), chance.to_numpy()) for chance in chances])
        scored.append(queries.with_columns(adaptive=chances[0], random=chances[1], none=chances[2]))
    rows, gain = pl.concat(scored), np.diff(np.array(losses)[:, :2]).ravel()
    for name in ("adaptive", "random", "none"):
        print(f"{name}, on the later answers of {len(scored)} learners: {figures(rows, rows[name].to_numpy())}")
    print(f"a learner's log loss, random less adaptive: {gain.mean():.4f} ± {1.96 * gain.std() / len(gain) ** 0.5:.4f}")


def speed(_: Path) -> None:
    """Simulated learners at the first paper's size: both fits, then requests to the saved and loaded model."""
    cohort = simulate(**PAPER)
    log = cohort.log()
    dataset = split(log.lazy())
    parts, rng = ingredients(dataset), np.random.default_rng(0)

    def timed(name: str, work: Callable[[], object], repeats: int = 1) -> object:
        seconds = []
        for _ in range(repeats):
            began = time.perf_counter(), time.process_time()
            result = work()
            seconds.append([time.perf_counter() - began[0], time.process_time() - began[1]])
        print("{}: {:.4f} s, {:.4f} s of CPU".format(name, *np.median(seconds, axis=0)))
        return result

    timed("both fits of vocab_size", lambda: final_fit(evaluation_fit("vocab_size", dataset, parts, TrainingOptions())))
    fitted = timed(
        "both fits of lexical_irt", lambda: final_fit(evaluation_fit("lexical_irt", dataset, parts, TrainingOptions()))
    )
    with TemporaryDirectory() as folder:
        fitted.save(Path(folder))
        print(f"stored: {(Path(folder) / 'model.safetensors').stat().st_size / len(log):.1f} bytes an answer")
        fitted = Fitted.load(Path(folder))
    vpdm = Vpdm(fitted, fitted)
    answers = log.head(50).drop("learner").to_dicts()
    timed("a new learner's diagnosis from 50 answers", lambda: vpdm.diagnose(answers=answers), 51)
    counts = log["learner"].value_counts().filter(pl.col("count") >= 10_000)
    busy, count = counts.sort("count", "learner").row(0)
    for sent in (0, 20):
        session = partial(vpdm.session, busy, [each | {"timestamp": "2024-03-31T09:00:00Z"} for each in answers[:sent]])
        timed(f"a session after {count:,} answers and {sent} sent", partial(session, at="2024-04-01"), 51)
    names = {"learner": dataset.learners, "word": dataset.vocabulary.words, "format": dataset.vocabulary.formats}
    queries = pl.DataFrame(
        {name: pl.Series(of).gather(rng.integers(len(of), size=10**6)) for name, of in names.items()}
    )
    timed("a million predictions", lambda: vpdm.predict(queries), 3)
    recovery(cohort, vpdm)


def run_sections(description: str, *all_sections: Callable[[Path], None]) -> None:
    sections = {each.__name__: each for each in all_sections}
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(sections)}; all by default")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(sections):
        parser.error(f"there is no section {min(unknown)}")
    for name in arguments.sections or sections:
        print(f"\n## {name}: {sections[name].__doc__}", flush=True)
        sections[name](arguments.data)


if __name__ == "__main__":
    run_sections(__doc__, slam, ehara, sizes, placement, raters, newcomers, speed)
