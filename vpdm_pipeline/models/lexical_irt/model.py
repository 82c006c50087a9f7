"""The model's interface: a `Model` of the pipeline, which can also say what learners know."""

from copy import copy
from dataclasses import replace
from typing import NamedTuple, Self, cast

import numpy as np

from ..protocol import NO_TIME, SILENT, Curve, Inputs, Model, Monitor, Proficiencies, Rows, State, Update
from ..training.progress import warn_unconverged
from ..words import LIKENESS, TAGS, VECTOR, WordFeatures
from .codec import evidence_of, from_state, level_of, to_state, without
from .config import DAY
from .history import NEVER, shuffled
from .keys import pack
from .level.course import usual_places
from .level.evidence import ItemEvidence
from .level.learners import TREND
from .level.response import sigmoid
from .memory.traces import OPTIONAL
from .posterior import Posterior
from .snapshot import Snapshot
from .warm import absorbed
from .words_met import pairs_met


class Design(NamedTuple):
    """What the logs were found to be, and so what a size counts."""

    timed: bool
    is_course: bool  # whether their words were chosen to be taught, and so are no sample of the language
    is_list: bool  # whether a size counts the words of `size_words`
    ceiling: int  # how many words a size counts
    reference_format: int  # in which a word is said to be known
    level_formats: np.ndarray  # those that test the level and no skill beside it
    n_trained_words: int  # the words after these are known by their features alone
    longest_gap: float  # in seconds: 99% of the logs' gaps between meetings with a word are shorter


class WordEstimates(NamedTuple):
    """In logits, in the reference format."""

    difficulty: np.ndarray
    sd: np.ndarray
    expected: np.ndarray  # from the word's features alone
    rank: np.ndarray  # where it would stand, were the ranked words in order of difficulty


class LexicalIrt(Model):
    """An answer in a format that it never saw counts as one in the reference format."""

    _posterior: Posterior
    _evidence: ItemEvidence | None = None  # which a model from an earlier release lacks

    def snapshot(
        self,
        learners: np.ndarray,
        answers: Rows | None = None,
        at: int | None = None,
        new_words: WordFeatures | None = None,
    ) -> Snapshot:
        """Of these learners, who may be new, with those `answers` that it does not hold yet and none from after `at`.

        In `answers`, a learner is a place in `learners`. One without a time comes before any time.
        """
        posterior, tick = self._posterior.of(learners), None
        if new_words is not None:
            posterior = posterior.with_words(new_words)
        if answers:
            answers = answers[posterior.lacks(answers)]
        if at is not None:
            tick = int(posterior.clock.ticks(np.array(at), np.zeros(())))
            posterior = posterior.until(tick)
            if answers:
                answers = answers[cast(np.ndarray, answers.time) <= at]
        undated = np.zeros(0, dtype=np.int64)
        if answers:
            dated = posterior.dated(answers, by=NEVER if tick is None else tick)
            moments = pack(dated.learner, posterior.clock.ticks(dated.time, np.zeros(1)))
            undated, posterior = moments[dated.time != answers.time], posterior.after(self._in_known_formats(dated))
        return Snapshot(posterior, self._posterior.learners, tick, undated)

    def given(self, rows: Rows, counts: np.ndarray, is_replay: bool) -> tuple[Self, Rows]:
        """A model that predicts each query from the answers before it, and the queries as that model takes them.

        `rows` are the answers, with `counts` saying of each whether to use it, and then the queries. In a replay the
        two are the same, and those without a time come in the order of the rows. Otherwise an answer without a time
        comes before every query, and a query without one after every answer.
        """
        posterior, rows = self._posterior.only_of(rows)
        sent, queries = rows[: len(counts)], rows[len(counts) :]
        answers = posterior.dated(self._in_known_formats(sent))
        assert answers.time is not None and queries.time is not None
        untimed, earliest = sent.time == NO_TIME, np.full(len(posterior.learners), NO_TIME)
        np.maximum.at(earliest, answers.learner[untimed], answers.time[untimed] + 1)
        time = np.where(queries.time == NO_TIME, NO_TIME, np.maximum(queries.time, earliest[queries.learner]))
        model, is_new = copy(self), counts.copy()
        is_new[counts] = posterior.lacks(sent[counts])
        model._posterior = posterior.replaying(answers[is_new]) if is_new.any() else posterior
        return model, replace(queries, time=answers.time if is_replay else time)

    def forecast_with_gaps(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """`forecast`, and at a learner's next answer to a word that they have met, the seconds since then. Else 0."""
        return self._posterior.forecast(rows)

    def holds(self, answers: Rows) -> np.ndarray:
        posterior, is_held = self._posterior, np.zeros(len(answers), dtype=bool)
        latest = np.r_[posterior.clock.seconds(posterior.learners.history.latest(0)), NO_TIME]
        time = np.full(len(answers), NO_TIME) if answers.time is None else answers.time
        if (may_be := time <= latest[answers.learner.clip(max=len(latest) - 1)]).any():
            theirs, some = posterior.only_of(answers[may_be])
            is_held[may_be] = ~theirs.lacks(some)
        return is_held

    @property
    def design(self) -> Design:
        scale, skills = self._posterior.scale, self._posterior.skills
        return Design(
            timed=self._posterior.clock.timed,
            is_course=scale.is_course,
            is_list=scale.closed,
            ceiling=scale.ceiling,
            reference_format=skills.reference,
            level_formats=np.flatnonzero(~skills.by_format[:, 1:].any(axis=1)),
            n_trained_words=self._posterior.n_answered,
            longest_gap=self._posterior.memory.horizon,
        )

    def last_time(self) -> int | None:
        """Of the latest answer that it holds."""
        clock, history = self._posterior.clock, self._posterior.learners.history
        return int(clock.seconds(history.latest(0).max(initial=0))) if clock.timed else None

    @property
    def reads_meaning(self) -> set[str]:
        regressions = self._posterior.items.regressions
        return {block for each in regressions for block in (*each.needs, TAGS)}

    def add_words(self, words: WordFeatures) -> None:
        """That nobody has answered. Their ids follow the known ones."""
        self._posterior = self._posterior.with_words(words)

    def usual_places(self) -> np.ndarray:
        """A number for each word, by which they are in the order that learners meet them."""
        posterior = self._posterior
        return usual_places(posterior.learners.history, posterior.clock.timed, len(posterior.items.words))

    def words(self, new: WordFeatures | None = None) -> WordEstimates:
        """Of the known words, or of these new ones."""
        items, scale = self._posterior.items, self._posterior.scale
        words = items.words if new is None else items.describe(new)
        return WordEstimates(-words.ease, np.sqrt(words.variance), -words.expected, scale.rank_of(words.ease))

    def learners_by_word(self) -> np.ndarray:
        """How many have met each word."""
        return np.bincount(pairs_met(self._posterior.learners.history)[1], minlength=len(self._posterior.items.words))

    def word_totals(self, learners: np.ndarray | None = None) -> np.ndarray:
        """(3, words): the answers of these learners or of all, the right ones, and how many their levels predict."""
        history, totals = self._posterior.learners.history, np.zeros((3, len(self._posterior.items.words)))
        for _, block in (history if learners is None else history.take(learners)).blocks():
            for total, values in zip(totals, (None, block.correct, block.correct - block.residual), strict=True):
                total += np.bincount(block.word, values, len(total))
        return totals

    def answers(self, learners: np.ndarray) -> Rows:
        """Those that it holds of these learners."""
        history, clock = self._posterior.learners.history.take(learners), self._posterior.clock
        time = np.where(clock.timed & (history.time != clock.start), clock.seconds(history.time), NO_TIME)
        return Rows(learners[history.learner], history.word, history.format, history.correct, time)

    def answer_counts(self, learners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How many answers it holds of each of these learners, and how many right ones."""
        history = self._posterior.learners.history
        right = np.r_[history.totals(history.correct), 0]
        return history.sizes(learners), right[learners.clip(max=history.n_learners)]

    def answers_by_skill(self) -> np.ndarray:
        """(learners, skills)"""
        history = self._posterior.learners.history
        return np.column_stack([history.totals(needs[history.format]) for needs in self._posterior.skills.needs.T])

    def admit(self, answers: Rows, n_learners: int) -> None:
        """Take in further learners, whose ids follow the known ones, and leave the item side as it is."""
        known, answers = self._posterior.learners, shuffled(self._in_known_formats(answers), self.options.seed)
        newcomers = self._posterior.of(np.arange(len(known), n_learners))
        folded = newcomers.after(replace(answers, learner=answers.learner - len(known)))
        self._posterior = replace(folded, learners=known.followed_by(folded.learners))

    def restore_level(self, state: State) -> None:
        """Take up a state that has a level alone, and learn the rest from the answers that it holds."""
        from .fit import completed

        self._posterior = completed(level_of(state), self.options.seed)

    # The rest is what every `Model` does.

    def fit(self, inputs: Inputs, train: Rows, validation: Rows, monitor: Monitor = SILENT) -> Curve:
        from .fit import Fit  # and with it torch, which no request needs

        self._fit = Fit(inputs, self.options)
        self._posterior, curve = self._fit.first(train, validation, monitor)
        self._evidence = self._fit.evidence
        if not curve.converged:
            warn_unconverged(curve, "lexical_irt")
        return curve

    def refit(self, inputs: Inputs, rows: Rows) -> None:
        del self._posterior  # its history is as large as the log
        self._posterior, self._evidence = self._fit.further(rows), self._fit.evidence

    def can_go_on(self, inputs: Inputs) -> bool:
        return self._evidence is not None

    def resume(self, inputs: Inputs, update: Update, train: Rows, validation: Rows, monitor: Monitor = SILENT) -> Curve:
        from .fit import Fit

        assert self._evidence is not None
        self._fit = Fit(inputs, self.options)
        self._posterior, curve = self._fit.resumed(self._posterior, self._evidence, update, train, monitor)
        self._evidence = self._fit.evidence
        return Curve(curve.train)

    def absorb(self, inputs: Inputs, update: Update) -> None:
        assert self._evidence is not None
        self._posterior, self._evidence = absorbed(self._posterior, self._evidence, inputs, update, self.options.seed)

    def predict(self, rows: Rows) -> np.ndarray:
        return replace(self._posterior, looks_back=True).chance(rows)

    def forecast(self, rows: Rows) -> np.ndarray:
        return self._posterior.forecast(rows)[0]

    def replay(self, rows: Rows) -> np.ndarray:
        posterior, rows = self._posterior.only_of(rows)
        rows = posterior.dated(rows)
        return posterior.replaying(rows).chance(rows)

    def proficiencies(self) -> Proficiencies:
        values = self._posterior.proficiencies()[:-1]
        learner, concept = np.indices(values.shape, dtype=np.int32).reshape(2, -1)
        return Proficiencies(self._posterior.skills.names, learner, concept, values.ravel().astype(np.float32))

    def mastery(self, rows: Rows) -> np.ndarray:
        learners = self._posterior.learners
        by_format = sigmoid(learners.mean @ self._posterior.skills.by_format.T)
        return by_format[np.minimum(rows.learner, len(learners)), rows.format]

    def item_parameters(self, items: Rows) -> dict[str, np.ndarray]:
        """Difficulties are in logits; `expected_difficulty` is what the word's features and the format predict."""
        known = self._posterior.knowing(items).items
        floor, slip, steepness, _ = known.formats.shape[:, items.format]
        return {
            "difficulty": -known.ease(items.word, items.format),
            "expected_difficulty": -known.words.expected[items.word] - known.formats.ease[items.format],
            "discrimination": steepness * known.words.discrimination[items.word],
            "guess": floor,
            "slip": slip,
        }

    def summary(self) -> dict[str, float]:
        posterior, learnt = self._posterior, self._posterior.items.variances
        variances = {
            "level": posterior.learners.covariance[-1, 0, 0],
            "new_word": learnt.new_word,
            "item": learnt.item,
            "sitting": learnt.session,  # under this name, MLflow's runs of every release compare
            "trend": posterior.learners.covariance[-1, TREND, TREND],
            "monthly_step": 30 * learnt.day,
        }
        return {
            **{f"{name}_sd": float(np.sqrt(variance)) for name, variance in variances.items()},
            **{f"uses_{name}": float(name in posterior.memory.columns) for name in OPTIONAL},
            **{f"law_{name}": value for name, value in posterior.memory.law._asdict().items()},
            "mean_trend": float(posterior.learners.mean[-1, TREND]),
            "longest_gap_days": posterior.memory.horizon / DAY,
            "is_course": float(posterior.scale.is_course),
            "held_out_words": float(posterior.items.held_out.words),
            "held_out_pearson": posterior.items.held_out.pearson,
            "held_out_sd": float(np.sqrt(posterior.items.held_out.error)),
            **{f"uses_{block}": float(block in self.reads_meaning) for block in (LIKENESS, VECTOR)},
            "rank_slope": posterior.scale.slope,
            "sizes_supported": float(posterior.scale.supports(posterior.learners.mean[:-1, 0]).mean()),
        }

    def state(self) -> State:
        return to_state(self._posterior, self._evidence)

    def state_without(self, state: State, learners: np.ndarray) -> State:
        return without(state, learners)

    def restore(self, state: State) -> None:
        self._posterior, self._evidence = from_state(state), evidence_of(state)

    def _in_known_formats(self, answers: Rows) -> Rows:
        skills = self._posterior.skills
        known = answers.format < len(skills.by_format)
        return replace(answers, format=np.where(known, answers.format, skills.reference).astype(np.int16))
