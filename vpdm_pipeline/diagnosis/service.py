"""The questions that an app asks of a trained model."""

from typing import Any, cast

import numpy as np
import polars as pl

from ..errors import RequestError
from ..fitting.diagnoser import posterior_of, ranks_of
from ..fitting.fitted import Fitted
from ..models.catalog import DIAGNOSER
from ..models.vocab_size import VocabSize
from . import advice, requests
from .coverage import Text, coverage
from .group import NAMELESS, Group, attributed
from .over_time import progress_table, review_table, with_text_times
from .placement import next_question
from .replies import Coverage, Diagnosis, NextQuestion, Recommendation, Review, Source
from .requests import Table
from .sequence import probability_after
from .tables import band_table, size_table, word_table


class Vpdm:
    """A trained model: `predictor` gives probabilities, and `diagnoser`, a `lexical_irt`, answers the other requests.

    `queries` and `answers` are Polars or pandas frames, or lists of dicts. `answers` are ones that
    the model has not seen: each has `word` and `correct`, and may have `learner`, `format`,
    `timestamp`, `question` and `response_time`. They count for that request only. `at` is the time that a
    request is about; later answers are left out. A malformed request raises `RequestError`.
    """

    def __init__(self, predictor: Fitted, diagnoser: Fitted | None, version: str | None = None) -> None:
        self.predictor, self.diagnoser, self.version = predictor, diagnoser, version

    def predict(self, queries: Table, answers: Table | None = None) -> pl.DataFrame:
        """The queries, in order, with the chance of a right answer. Each uses the `answers` from before its time."""
        log = requests.read_answers(answers)
        table = requests.read_queries(queries, learner_required=answers is None)
        fitted = self._diagnoser("predict with `answers`") if len(log) else self.predictor
        named = table.with_columns(pl.col("learner").fill_null(NAMELESS))
        rows = fitted.encode(named)
        if table.is_empty():
            chance = np.zeros(0, dtype=np.float32)
        elif len(log):
            given = attributed(log, named["learner"].unique().to_list())
            chance = probability_after(fitted, named, given, requests.is_replay(queries, table, log))
        else:
            chance = fitted.probability(rows)
        return table.with_columns(
            probability=pl.Series(chance, dtype=pl.Float64),
            learner_seen=rows.learner < len(fitted.learners),
            word_seen=rows.word < len(fitted.vocabulary.words),
            model=pl.lit(fitted.name),
        )

    def diagnose(self, learner: Any = None, answers: Table | None = None, at: Any = None) -> list[Diagnosis]:
        """Each learner's vocabulary size, skills and weakest words.

        `learner` is one id or several. Without it: everyone in `answers`, or with no `answers`, everyone known.
        """
        diagnoser, log = self._diagnoser("diagnose"), requests.read_answers(answers)
        everyone = learner is None and answers is None
        group = Group.of(
            diagnoser, diagnoser.learners if everyone else _learners(learner, log), log, at=requests.read_time(at)
        )
        posterior, sizes, weakest = group.posterior, group.sizes(), advice.weakest_words(group)
        skills, counts = posterior.proficiencies().round(6).tolist(), np.diff(posterior.learners.history.start).tolist()
        met, known = group.knowledge.words_met, group.knowledge.words_known
        return [
            {
                "learner": name or None,
                "vocabulary_size": sizes[i],
                "words_met": {"count": int(met[i]), "known": round(float(known[i]))},
                "skills": dict(zip(posterior.skills.names, skills[i], strict=True)),
                "weakest_words": weakest[i],
                "known": bool(group.known[i]),
                "answers": counts[i],
                "basis": "answers" if counts[i] else "population",
                **self._source(group),
            }
            for i, name in enumerate(group.learners)
        ]

    def recommend(
        self, learner: Any = None, answers: Table | None = None, count: int = 10, candidates: Any = None, at: Any = None
    ) -> list[Recommendation]:
        """The words most worth studying now, among `candidates` or else the words of the logs and of `answers`."""
        count = requests.read_count(count)
        words = [] if candidates is None else requests.read_candidates(candidates)["word"].unique().sort().to_list()
        group = self._one_learner("recommend", learner, requests.read_answers(answers), words, at)
        among = np.arange(len(group.words)) if candidates is None else group.asked
        return [{**word, **self._source(group)} for word in advice.recommend(group, among, count)]

    def coverage(self, text: str, learner: Any = None, answers: Table | None = None, at: Any = None) -> Coverage:
        """The expected share of the text's running words that the learner knows, and what to learn to read it."""
        words = Text.read(text, ranks_of(self._diagnoser("coverage")))
        group = self._one_learner("coverage", learner, requests.read_answers(answers), list(words.lemmas), at)
        return {**coverage(words, group.recognition(group.asked)), **self._source(group)}

    def next(self, answers: Table | None = None, candidates: Any = None, learner: Any = None) -> NextQuestion:
        """The most informative next question of a placement test, the size so far, and whether to stop."""
        items, log = (
            None if candidates is None else requests.read_candidates(candidates),
            requests.read_answers(answers),
        )
        group = self._one_learner("next", learner, log, [] if items is None else items["word"].to_list())
        return {**next_question(group, items, len(attributed(log, group.learners))), **self._source(group)}

    def review(
        self,
        learner: Any = None,
        answers: Table | None = None,
        at: Any = None,
        retention: float = 0.9,
        count: int | None = None,
    ) -> list[Review]:
        """The words that the learner has met, most urgent first. Each is `due` when its chance falls to `retention`."""
        group = self._one_learner("review", learner, requests.read_answers(answers), [], at)
        words = with_text_times(_reviews(group, retention, count)).drop("learner").to_dicts()
        return [cast(Review, {**word, **self._source(group)}) for word in words]

    def progress(self, learner: Any = None, answers: Table | None = None) -> pl.DataFrame:
        """The learner's size, words and skills over `time`, each as all their answers now show it."""
        group = self._one_learner("progress", learner, requests.read_answers(answers), [])
        return progress_table(group).with_columns(model=pl.lit(group.diagnoser.name))

    def reviews(self, at: Any = None, retention: float = 0.9, count: int | None = None) -> pl.DataFrame:
        """`review` for every known learner, as one table."""
        diagnoser = self._diagnoser("reviews")
        group = Group.of(diagnoser, diagnoser.learners, requests.read_answers(None), at=requests.read_time(at))
        return _reviews(group, retention, count).with_columns(model=pl.lit(diagnoser.name))

    def sizes(self) -> pl.DataFrame:
        """Every known learner's vocabulary size, with its 90% interval."""
        return size_table(self._measurer("sizes"))

    def words(self) -> pl.DataFrame:
        """Every known word's difficulty, and the rank that this amounts to."""
        return word_table(self._measurer("words"))

    def bands(self, learner: Any = None, answers: Table | None = None, at: Any = None) -> pl.DataFrame:
        """The share of each frequency band that the learner is expected to know."""
        return band_table(self._one_learner("bands", learner, requests.read_answers(answers), [], at))

    def _diagnoser(self, request: str) -> Fitted:
        if self.diagnoser is None:
            raise RequestError(
                f"{request} needs the model {DIAGNOSER}, which was not trained. "
                f'Add "{DIAGNOSER}" to `models` in vpdm.toml, and run the pipeline again.'
            )
        return self.diagnoser

    def _measurer(self, request: str) -> Fitted:
        return self.predictor if isinstance(self.predictor.model, VocabSize) else self._diagnoser(request)

    def _one_learner(
        self, request: str, learner: Any, answers: pl.DataFrame, words: list[str], at: Any = None
    ) -> Group:
        diagnoser, learners = self._diagnoser(request), _learners(learner, answers)
        if len(learners) != 1:
            raise RequestError(f"{request} is about one learner, and this has {len(learners)}. Name one in `learner`.")
        return Group.of(diagnoser, learners, answers, words, requests.read_time(at))

    def _source(self, group: Group) -> Source:
        source: Source = {"model": group.diagnoser.name, "version": self.version}
        if group.unknown_formats:
            stand_in = group.diagnoser.vocabulary.formats[posterior_of(group.diagnoser).skills.reference]
            unknown = ", ".join(group.unknown_formats)
            source["warning"] = f"The model never saw the format {unknown}, and took those answers as {stand_in}."
        return source


def _reviews(group: Group, retention: Any, count: Any) -> pl.DataFrame:
    return review_table(
        group, requests.read_retention(retention), None if count is None else requests.read_count(count)
    )


def _learners(learner: Any, answers: pl.DataFrame) -> list[str]:
    if learner is not None:
        named = requests.read_learners(learner)
        if len(answers) and attributed(answers, named).is_empty():
            raise RequestError(
                f"`answers` has none of the learner asked about: its first is by {answers['learner'][0]!r}. "
                "Check `learner`, or leave `answers` out."
            )
        return named
    return answers["learner"].drop_nulls().unique(maintain_order=True).to_list() or [NAMELESS]
