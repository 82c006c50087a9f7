"""The questions that an app asks of a trained model, each declared once; requests/ says what follows from that.

The command line reads these declarations as it starts, so each method imports what answers it.
"""

import os
from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from zoneinfo import ZoneInfo

from ..errors import RequestError
from ..models.catalog import DIAGNOSER
from ..requests import replies
from ..requests.declaration import reads_fields, request, requests_of
from ..requests.fields import Answers, At, Candidates, Count, Field, Learner, Learners, Locale, MostWords, Retention

if TYPE_CHECKING:
    import polars as pl

    from ..fitting.fitted import Fitted
    from .glossary import Glossary
    from .group import Group


class Vpdm:
    """A trained model: `predictor` gives probabilities, and `diagnoser`, a `lexical_irt`, answers the other requests.

    `queries` and `answers` are Polars or pandas frames, or lists of dicts. `answers` are ones that
    the model has not seen: each has `word` and `correct`, and may have `learner`, `format`,
    `timestamp`, `question`, `response_time`, `event` and `placement`. They count for that request only. One with a time
    that the model holds already counts once, as do copies under one `event`. `at` is the time that a request is
    about; later answers are left out. A malformed request raises `RequestError`.
    """

    def __init__(
        self,
        predictor: "Fitted",
        diagnoser: "Fitted | None",
        version: str | None = None,
        never_ask: Sequence[str] = (),
        language: str = "",
        metrics: Mapping[str, float] | None = None,
        timezone: str = "UTC",
    ) -> None:
        self.predictor, self.diagnoser, self.version, self.never_ask = predictor, diagnoser, version, never_ask
        # By whose rules the logs' words were put in lower case.
        self.language = language
        self.metrics = dict(metrics or {})  # of the predictor's evaluation fit, on the test rows
        self.timezone = timezone  # the logs', in which a day ends

    @property
    def locale(self) -> Locale:
        return Locale(self.language, ZoneInfo(self.timezone))

    @cached_property
    def trained_through(self) -> str | None:
        """The time of the last answer that the model holds, cut to the second. None where the logs had no times."""
        from ..fitting.diagnoser import model_of

        last = model_of(self.diagnoser).last_time() if self.diagnoser else self.predictor.last_time
        return None if last is None else f"{datetime.fromtimestamp(last, UTC):%Y-%m-%dT%H:%M:%SZ}"

    @property
    def learners(self) -> list[str]:
        """Those that it knows. The diagnoser also knows the ones under `min_responses`."""
        return (self.diagnoser or self.predictor).learners

    def save(self, folder: str | os.PathLike[str]) -> None:
        """For `vpdm_pipeline.load(folder)`, and for the `--home` of the commands that ask a model."""
        from .bundle import save_bundle

        save_bundle(self, Path(folder))

    def without(self, learners: Collection[str]) -> "Vpdm":
        """A model to which these learners are strangers, and which holds none of their answers."""
        if set(learners).isdisjoint(self.learners):
            return self
        predictor, diagnoser = self.predictor.without(learners), self.diagnoser
        diagnoser = predictor if diagnoser is self.predictor else diagnoser and diagnoser.without(learners)
        return Vpdm(predictor, diagnoser, self.version, self.never_ask, self.language, self.metrics, self.timezone)

    @request(rows=replies.Prediction)
    def predict(
        self,
        queries: Annotated[Any, Field("queries", "Rows of learner, word, format and, optionally, timestamp.")],
        answers: Answers = None,
    ) -> "pl.DataFrame":
        """Give the chance of a right answer for each query, in order. Each uses the answers from before its time."""
        from .predictions import prediction_table

        fitted = self.predictor if answers is None or answers.is_empty() else self._diagnoser("predict with `answers`")
        return self._signed(prediction_table(fitted, queries, answers), fitted)

    @request()
    def diagnose(self, learner: Learners = None, answers: Answers = None, at: At = None) -> list[replies.Diagnosis]:
        """Give vocabulary size, skills and weakest words: of the learner named, of those in the answers, or of all.

        `learner` is one id or several.
        """
        from .summary import diagnoses

        everyone = learner is None and answers is None
        group = self._group("diagnose", self.learners if everyone else learner, answers, at)
        return diagnoses(group, self._glossary, self._signature(group))

    @request()
    def recommend(
        self,
        learner: Learner = None,
        answers: Answers = None,
        count: Count = 10,
        candidates: Candidates = None,
        at: At = None,
    ) -> list[replies.Recommendation]:
        """List the words most worth studying now, each with its reason.

        They are among `candidates`, or else among the words of the logs and of `answers`.
        """
        from .advice import recommend

        words = [] if candidates is None else candidates["word"].unique().sort().to_list()
        group = self._one_learner("recommend", learner, answers, at, words)
        (advised,) = recommend(group, self._glossary, None if candidates is None else group.asked, count)
        return [{**word, **self._signature(group)} for word in advised]

    @request()
    def coverage(
        self,
        text: Annotated[str, Field("text", "The text to be read.")],
        learner: Learner = None,
        answers: Answers = None,
        at: At = None,
    ) -> replies.Coverage:
        """Say what share of a text's running words the learner knows, and what to learn to read it."""
        from ..fitting.diagnoser import ranks_of
        from .coverage import RunningWords, coverage

        words = RunningWords.read(text, ranks_of(self._diagnoser("coverage")), self._glossary.spellings)
        group = self._one_learner("coverage", learner, answers, at, list(words.lemmas), by_form=True)
        return {**coverage(group, self._glossary, words), **self._signature(group)}

    @request()
    def next(
        self, answers: Answers = None, candidates: Candidates = None, learner: Learner = None
    ) -> replies.NextQuestion:
        """Pick the most informative next question of a placement test, give the size so far, and say when to stop."""
        from .placement import next_question

        words = [] if candidates is None else candidates["word"].to_list()
        group = self._one_learner("next", learner, answers, None, words)
        return {**next_question(group, self._glossary, candidates), **self._signature(group)}

    @request()
    def review(
        self,
        learner: Learner = None,
        answers: Answers = None,
        at: At = None,
        retention: Retention = 0.9,
        count: MostWords = None,
    ) -> list[replies.Review]:
        """List the words that the learner has met, most urgent first, with when each is due."""
        from ..requests.tables import as_json
        from .over_time import review_table

        group = self._one_learner("review", learner, answers, at)
        words = as_json(review_table(group, retention, count).drop("learner"))
        return [word | self._signature(group) for word in words]

    @request()
    def session(
        self,
        learner: Learner = None,
        answers: Answers = None,
        at: At = None,
        size: Annotated[int, Field("count", "The most words to ask.")] = 20,
        max_new: Annotated[int | None, Field("limit", "The most new words. By default, as many as fit.")] = None,
        retention: Retention = 0.9,
        formats: Annotated[Any, Field("formats", "The formats to choose among. By default, all.")] = None,
    ) -> list[replies.SessionItem]:
        """Say what to ask now, in order: missed words, reviews that are due, and new words, each in a format."""
        from .daily import session

        group, glossary = self._one_learner("session", learner, answers, at), self._glossary
        asked = session(
            group, glossary, self.locale.zone, size=size, max_new=max_new, retention=retention, formats=formats
        )
        return [{**exercise, **self._signature(group)} for exercise in asked]

    @request(rows=replies.WorkloadDay)
    def workload(
        self,
        learner: Learner = None,
        answers: Answers = None,
        at: At = None,
        days: Annotated[int, Field("count", "How many days, from the day of `at` on.")] = 30,
        retention: Retention = 0.9,
    ) -> "pl.DataFrame":
        """Give the number of reviews to expect on each day, if the schedule is followed. The first has the backlog."""
        from .daily import workload

        group = self._one_learner("workload", learner, answers, at)
        return self._signed(workload(group, self._glossary, self.locale.zone, days, retention), group.diagnoser)

    @request(rows=replies.ProgressPoint)
    def progress(self, learner: Learner = None, answers: Answers = None, at: At = None) -> "pl.DataFrame":
        """Show the learner's size, words and skills over time, each as all their answers now show it."""
        from .over_time import progress_table

        group = self._one_learner("progress", learner, answers, at)
        return self._signed(progress_table(group), group.diagnoser)

    @request()
    def group(
        self, learners: Annotated[Any, Field("ids", "The ids of a class's pupils.")], at: At = None
    ) -> replies.ClassReport:
        """Show a class: who is behind, who has stopped, how it has grown, and the words to teach again."""
        from .classes import class_report

        if not learners:
            raise RequestError("`learners` is empty. Give the ids of the class's pupils.")
        return {
            **class_report(self._diagnoser("group"), self._glossary, learners, at),
            **self._signature_of(self._diagnoser("group")),
        }

    @request(rows=replies.WordDifficulty)
    def words(
        self,
        words: Annotated[Any, Field("words", "Words, or entries as in a catalogue. By default, all known.")] = None,
    ) -> "pl.DataFrame":
        """Give each word's difficulty, whether or not anybody has answered it, and the rank that this amounts to."""
        from .tables import word_table

        return self._signed(word_table(fitted := self._measurer("words"), words), fitted)

    @reads_fields
    def reviews(self, at: At = None, retention: Retention = 0.9, count: MostWords = None) -> "pl.DataFrame":
        """`review` for every known learner, as one table."""
        from .over_time import review_table

        group = self._group("reviews", self.learners, None, at)
        return self._signed(review_table(group, retention, count), group.diagnoser)

    @reads_fields
    def recommendations(self, at: At = None, count: Count = 10) -> "pl.DataFrame":
        """`recommend` for every known learner, as one table."""
        from .advice import recommendation_table

        group = self._group("recommendations", self.learners, None, at)
        return self._signed(recommendation_table(group, self._glossary, count), group.diagnoser)

    def sizes(self) -> "pl.DataFrame":
        """Every known learner's vocabulary size, with its 90% interval."""
        from ..fitting.diagnoser import model_of
        from .tables import size_table

        is_course = self.diagnoser and model_of(self.diagnoser).design.is_course  # then no model has the true size
        fitted = self._diagnoser("sizes") if is_course else self._measurer("sizes")
        return self._signed(size_table(fitted), fitted)

    @reads_fields
    def bands(self, learner: Learner = None, answers: Answers = None, at: At = None) -> "pl.DataFrame":
        """The share of each frequency band that the learner is expected to know."""
        from .tables import band_table

        group = self._one_learner("bands", learner, answers, at)
        return self._signed(band_table(group, self._glossary), group.diagnoser)

    @cached_property
    def _glossary(self) -> "Glossary":
        from .glossary import Glossary

        return Glossary(self._diagnoser("advice"), self.never_ask)

    def _diagnoser(self, request: str) -> "Fitted":
        if self.diagnoser is None:
            raise RequestError(
                f"{request} needs the model {DIAGNOSER}, which was not trained. "
                f'Add "{DIAGNOSER}" to `models` in vpdm.toml or in the call of `fit`, and train again.'
            )
        return self.diagnoser

    def _measurer(self, request: str) -> "Fitted":
        return self.predictor if self.predictor.name == "vocab_size" else self._diagnoser(request)

    def _group(
        self,
        request: str,
        learners: Any,
        answers: Any,
        at: int | None,
        words: Sequence[str] = (),
        by_form: bool = False,
    ) -> "Group":
        from .group import Group

        return Group.of(self._diagnoser(request), learners, answers, words, at, by_form)

    def _one_learner(
        self, request: str, learner: Any, answers: Any, at: int | None, words: Sequence[str] = (), by_form: bool = False
    ) -> "Group":
        from .group import learners_asked_about

        if (count := len(learners_asked_about(learner, answers))) != 1:
            raise RequestError(f"{request} is about one learner, and this has {count}. Name one in `learner`.")
        return self._group(request, learner, answers, at, words, by_form)

    def _signed(self, table: "pl.DataFrame", fitted: "Fitted") -> "pl.DataFrame":
        from ..requests.tables import with_constants

        return with_constants(table, model=fitted.name, version=self.version, trained_through=self.trained_through)

    def _signature_of(self, fitted: "Fitted") -> replies.Signature:
        """Which model a reply is from."""
        return replies.Signature(model=fitted.name, version=self.version, trained_through=self.trained_through)

    def _signature(self, group: "Group") -> replies.Signature:
        signature = self._signature_of(group.diagnoser)
        if group.unknown_formats:
            stand_in = group.diagnoser.vocabulary.formats[group.design.reference_format]
            unknown = ", ".join(group.unknown_formats)
            signature["warning"] = f"The model never saw the format {unknown}, and took those answers as {stand_in}."
        return signature


REQUESTS = requests_of(Vpdm)
