"""Laplace EM: each pass takes a Newton step for every learner, one for the item side, and updates the variances."""

from dataclasses import replace
from functools import reduce

import numpy as np

from ...protocol import Curve, Monitor
from ...threads import in_threads
from ...words import WordInputs
from ..config import DAY, START_VARIANCE, TREND_DAYS, TREND_SD
from ..history import NEVER, History
from .blocks import ERROR, LOGIT, Block, SharedParameters, Sums
from .evidence import ItemEvidence
from .formats import first_formats, step_formats
from .items import Items, Variances, Words
from .learners import LONGEST_STEP, TREND, Population, Skills
from .new_words import HeldOut, Regression, fit_regressions
from .regression import Ridge, Scaling, mackay, principal_components

SAMPLE_ROWS = 1_000_000  # a larger log is first fitted on this many rows, which settles all but the single words
BOTH_SIDES_ROWS = 400_000  # see `Block.step`
PASSES, FULL_PASSES, LARGE_PASSES = 40, 6, 3
RAMP_ROWS = 8_000  # the newest answers, whose weight rises from 0 to 1 with their age
TOLERANCE = 0.004  # logits


def _return_soon(history: History) -> bool:
    """A session's effect can be told from growth only where learners come back within days."""
    starts = np.concatenate(
        [np.diff(block.moment[block.opens_session()], prepend=-NEVER) for _, block in history.blocks()]
    )
    return bool((starts < 7 * DAY).mean() > 0.05)


def ramp(time: np.ndarray) -> np.ndarray:
    """The share of its weight that each answer has. Answers of one moment have the same."""
    ordered = np.sort(time)
    later = len(time) - (np.searchsorted(ordered, time) + np.searchsorted(ordered, time, side="right")) / 2
    return np.minimum(later / min(RAMP_ROWS, len(time) / 2), 1)


def _population(old: Population, pull: np.ndarray, curvature: np.ndarray, first: np.ndarray) -> Population:
    """From each learner's likelihood, a Gaussian in the traits. The covariance leans a little to the `first`."""
    mean, covariance = old.mean.copy(), old.covariance
    for _ in range(10):  # EM is slow for a weakly measured contrast, and these rounds read no answers
        own = np.linalg.inv(curvature + np.linalg.inv(covariance))
        # The mean trend, with each learner's traits integrated out. A course does not make its learners worse.
        kept = np.eye(len(mean))[TREND] - np.einsum("lk,lkj->lj", curvature[:, TREND], own)
        mean[TREND] = max((kept * pull).sum() / ((kept * curvature[:, TREND]).sum() + TREND_SD**-2), 0)
        apart = (own @ (pull - curvature @ mean)[:, :, None])[..., 0]
        covariance = (apart.T @ apart + own.sum(axis=0) + first) / (len(pull) + 1)
    return Population(mean, covariance)


class LaplaceEm:
    """Holds no answers between runs, so that a second run goes on from the first over other rows."""

    def __init__(
        self, words: WordInputs, skills: Skills, first: History, timed: bool, seed: int, scaling: Scaling | None = None
    ) -> None:
        self._words, self._skills, self._timed, self._seed = words, skills, timed, seed
        self._scaling = scaling or Scaling.of(words.features)
        groups = self._scaling.groups(words.features)
        vectors = None if words.vectors is None else principal_components(np.nan_to_num(words.vectors))
        self.ridge = Ridge(groups if vectors is None else {**groups, "vectors": vectors}, seed)

        (n_formats, n_traits), n_words = skills.by_format.shape, len(words.features)
        contrasts, trend = [START_VARIANCE["contrast"]] * (n_traits - 2), START_VARIANCE["trend"] if timed else 1e-12
        self._first_prior = np.diag([START_VARIANCE["level"], *contrasts, trend])
        self._shared = SharedParameters(
            ease=np.zeros((n_formats, n_words)),
            posterior_variance=np.zeros((n_formats, n_words)),
            formats=first_formats(n_formats),
            population=Population(np.zeros(n_traits), self._first_prior),
            session_variance=START_VARIANCE["session"] if timed and _return_soon(first) else 0.0,
            daily_variance=START_VARIANCE["day"] if timed else 0.0,
        )
        self._mean = np.zeros((first.n_learners, n_traits))
        self._covariance = np.zeros((first.n_learners, n_traits, n_traits))
        self._word_ease, self._expected = np.zeros((2, n_words))
        self._item_variance = np.full((n_formats, 1), START_VARIANCE["item"])
        self._meanings: tuple[list[Regression], HeldOut] | None = None

    def resume(self, items: Items, evidence: ItemEvidence, population: Population | None) -> None:
        """From a fit under the same ids, whose regressions on meaning it keeps. The learners are settled anew."""
        shared, variances = self._shared, items.variances
        self._word_ease, self._expected = evidence.word_ease.copy(), items.words.expected.copy()
        self._item_variance, self.ridge.variances = evidence.item_variance[:, None].copy(), dict(evidence.variances)
        shared.formats, shared.population = items.formats, population or shared.population
        shared.ease = items.formats.ease[:, None] + self._word_ease + items.words.by_format.T
        shared.posterior_variance = evidence.ease_variance()
        shared.session_variance = shared.session_variance and (variances.session or shared.session_variance)
        shared.daily_variance, self._mean[:] = variances.day, shared.population.mean
        self._meanings = items.regressions, items.held_out

    def run(self, history: History, passes: int, monitor: Monitor) -> tuple[Items, Curve]:
        """A small log leaves the curves and the variances unsure, and one night's answers would shift every size.

        So the newest answers enter those gradually. They then count in full for the ease of their own words.
        """
        gradual = self._timed and len(history) < SAMPLE_ROWS
        blocks = self._blocks(history, ramp(history.time) if gradual else None)
        curve, sample = Curve(), blocks[:: max(len(history) // SAMPLE_ROWS, 1)]
        if len(sample) < len(blocks) and passes > FULL_PASSES:
            self._passes(sample, passes, curve, monitor)
            self._mean[:] = self.population.mean
            self._settle(blocks, 1)
        self._settle(blocks, 2)
        if len(sample) < len(blocks):  # the more rows, the less each pass leaves for the next
            passes = min(passes, max(LARGE_PASSES, passes * len(sample) // (2 * len(blocks))))
        self._passes(blocks, passes, curve, monitor)
        if gradual:
            blocks = self._blocks(history)
            self._settle(blocks, 2)
            for _ in range(2):
                self._update_words(*self._observed(self._gather(blocks)))
        return self._items(history), curve

    def _blocks(self, history: History, share: np.ndarray | None = None) -> list[Block]:
        def block(part: tuple[slice, History]) -> Block:
            rows = slice(history.start[part[0].start], history.start[part[0].stop])
            own = 1.0 if share is None else share[rows]
            return Block(part[0], replace(part[1]), self._skills.by_format, len(self._word_ease), own)

        return list(in_threads(block, [part for part in history.blocks() if len(part[1])]))

    @property
    def population(self) -> Population:
        return self._shared.population

    @property
    def ease_variance(self) -> np.ndarray:
        """(formats, words)"""
        return self._shared.posterior_variance

    @property
    def evidence(self) -> ItemEvidence:
        return ItemEvidence(
            self._information, self._word_ease.copy(), self._item_variance[:, 0].copy(), dict(self.ridge.variances)
        )

    def _passes(self, blocks: list[Block], passes: int, curve: Curve, monitor: Monitor) -> None:
        change, rate, last, end = np.inf, 1.0, np.zeros_like(self._shared.ease), len(curve.train) + passes
        while len(curve.train) < end and change > TOLERANCE:
            sums, before = self._gather(blocks), self._shared.ease
            curve.train.append(float(sums.loss / sums.answers.sum()))
            monitor.scored(curve)
            self._update_items(sums, rate)
            self._update_population(sums)
            moved, information = self._shared.ease - before, sums.by_item[LOGIT]
            change = np.sqrt(np.average(moved**2, weights=information))
            # Steepness multiplies ease, so full steps in both can swing back and forth for ever.
            swings = np.average(moved * last, weights=information) < -0.5 * change**2
            rate, last = rate / 2 if swings else min(1.2 * rate, 1.0), moved
        curve.converged = bool(change < 10 * TOLERANCE)

    def _settle(self, blocks: list[Block], steps: int) -> None:
        def settle(block: Block) -> None:
            for _ in range(steps):
                block.settle(self._shared, self._mean[block.learners], self._covariance[block.learners])

        list(in_threads(settle, blocks))

    def _gather(self, blocks: list[Block]) -> Sums:
        both_sides = sum(map(len, blocks)) < BOTH_SIDES_ROWS

        def step(block: Block) -> Sums:
            return block.step(self._shared, self._mean[block.learners], self._covariance[block.learners], both_sides)

        return reduce(Sums.plus, in_threads(step, blocks))

    def _observed(self, sums: Sums) -> tuple[np.ndarray, np.ndarray]:
        """An item's answers act as one Gaussian observation of its word's ease plus its own residual.

        Returns that observation and its precision.
        """
        shared, information = self._shared, sums.by_item[LOGIT]
        self._information = information
        target = shared.ease + sums.per_logit[ERROR] - shared.formats.ease[:, None]
        return target, information / (1 + information * self._item_variance)

    def _update_items(self, sums: Sums, rate: float) -> None:
        shared, (target, weight) = self._shared, self._observed(sums)
        trend, word_variance = np.asarray(self.ridge.groups["trend"]), self.ridge.variances["residual"]
        step = step_formats(
            shared.formats, self._skills.reference, sums, weight, target - self._expected, trend, word_variance, rate
        )
        shared.formats, self._floor_variance = step.formats, step.floor_variance
        target -= step.explained

        self._precision = weight.sum(axis=0)
        self._target = (weight * target).sum(axis=0) / np.maximum(self._precision, 1e-12)
        self._expected = self.ridge.update(self._target, self._precision)
        self._update_words(target, weight)
        determined = (self._item_variance * weight * (1 - weight * self._word_variance)).sum(axis=1)
        for f, (squares, count) in enumerate(zip((self._residual**2).sum(axis=1), determined, strict=True)):
            self._item_variance[f] = mackay(squares, count, START_VARIANCE["item"])

    def _update_words(self, target: np.ndarray, weight: np.ndarray) -> None:
        shared, share = self._shared, self._item_variance * weight
        self._word_variance = 1 / (weight.sum(axis=0) + 1 / self.ridge.variances["residual"])
        word_ease = self._expected + self._word_variance * (weight * (target - self._expected)).sum(axis=0)
        self._residual = share * (target - word_ease)
        shared.posterior_variance = (1 - share) * (self._item_variance + (1 - share) * self._word_variance)
        self._word_ease += np.clip(word_ease - self._word_ease, -LONGEST_STEP, LONGEST_STEP)
        shared.ease = shared.formats.ease[:, None] + self._word_ease + self._residual

    def _update_population(self, sums: Sums) -> None:
        shared = self._shared
        if shared.session_variance:
            shared.session_variance = mackay(sums.sessions[0], sums.sessions[1], START_VARIANCE["session"])
        if shared.daily_variance:  # a short log determines hardly a step, and would leave this to jump about
            shared.daily_variance = mackay(sums.steps[0], sums.steps[1], START_VARIANCE["day"], made_up=4)

        pull, curvature = (np.concatenate(parts) for parts in zip(*sums.evidence, strict=True))
        answered = np.flatnonzero(curvature[:, 0, 0] > 0)
        chosen = answered[:: len(answered) // 3_000 + 1]
        shared.population = _population(shared.population, pull[chosen], curvature[chosen], self._first_prior)

        # The likelihood cannot tell abler learners from easier items, so move the learners' mean over to the items.
        moved = self._mean.any(axis=1)
        centre = self._mean[moved].mean(axis=0) if moved.any() else np.zeros(self._mean.shape[1])
        centre[TREND] = 0  # but growth is the learners' own
        self._mean[moved] -= centre
        by_format = self._skills.by_format @ centre
        shared.ease = shared.ease + by_format[:, None]
        shared.formats = replace(shared.formats, ease=shared.formats.ease + by_format - centre[0])
        for ease in (self._word_ease, self._expected, self._target):
            ease += centre[0]

    def _items(self, history: History) -> Items:
        # A new word has no vector, so it has a regression of its own, without them.
        ridge = self.ridge
        if "vectors" in ridge.groups:
            ridge = Ridge(self._scaling.groups(self._words.features), self._seed, ridge.variances)
            for _ in range(5):
                ridge.update(self._target, self._precision)
        ridge.update(self._target, self._precision)
        shared, features = self._shared, self._words.features
        words = Words(
            ease=self._word_ease.copy(),
            expected=self._expected.copy(),
            variance=self._word_variance,
            discrimination=np.ones(len(self._word_ease)),
            by_format=self._residual.T.copy(),
            log_rank=features.log_rank,
            counted=self._words.counted,
        )
        # The weights of rare n-grams and subwords stay unsure, so about half of their variance is left in a new word.
        new_word = ridge.variances["residual"] + (ridge.variances["ngrams"] + ridge.variances["subwords"]) / 2
        # A random walk with this variance goes as far as the trends do, over all the learners' spans.
        (mean, covariance), days = shared.population, np.diff(history.span()) / DAY * self._timed
        drift = (mean[TREND] ** 2 + covariance[TREND, TREND]) * (days**2).sum() / max(days.sum(), 1) / TREND_DAYS**2
        variances = Variances(
            new_word,
            float(self._item_variance.mean()),
            shared.session_variance,
            shared.daily_variance,
            float(drift),
            self._floor_variance,
        )
        answers = np.bincount(history.word, minlength=len(features))
        meanings = self._meanings or fit_regressions(features, self._scaling, self._target, self._precision, answers)
        if len(history) > SAMPLE_ROWS:  # a few more answers would not change them
            self._meanings = meanings
        return Items(words, shared.formats, variances, self._scaling, ridge.weights(), *meanings)
