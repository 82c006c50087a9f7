"""Laplace EM: each pass takes a Newton step for every learner, one for the item side, and updates the prior widths."""

from dataclasses import replace

import numpy as np
from scipy.optimize import lsq_linear

from ..protocol import Curve
from ..words import WordInputs
from .blocks import ERROR, FLOOR, LOGIT, Block, Current, Sums
from .history import N_PRACTICE, History
from .items import Formats, Items, Widths, Words
from .learners import LONGEST_STEP, Learners, Skills
from .offsets import clusters
from .regression import Ridge, Scaling, mackay, principal_components

SAMPLE_ROWS = 1_000_000  # a larger log is first fitted on this many rows, which settles all but the single words
PASSES, FULL_PASSES = 30, 6
TOLERANCE = 0.004  # logits
ITEM_VARIANCE, SITTING_VARIANCE, CONTRAST_VARIANCE = 0.05, 0.1, 0.1  # where the learnt widths start

# The prior's mean and standard deviation, the bounds, and the longest step.
FLOOR_PRIOR = (0.15, 0.12, 0.0, 0.6, 0.05)
SLIP_PRIOR = (0.02, 0.04, 0.001, 0.35, 0.03)
PRACTICE_PRIOR = (0.0, 0.3, 0.0, 2.0, 0.1)
FORMAT_VARIANCE = 4.0


class Training:
    """Holds no answers between runs, so that a second run goes on from the first over other rows."""

    def __init__(self, words: WordInputs, skills: Skills, n_learners: int, timed: bool, seed: int) -> None:
        self._words, self._skills, self._seed = words, skills, seed
        self._scaling = Scaling.of(words.features)
        groups = self._scaling.groups(words.features)
        vectors = None if words.vectors is None else principal_components(np.nan_to_num(words.vectors))
        self._cluster = clusters(vectors, len(words.features), seed)
        self.ridge = Ridge(groups if vectors is None else {**groups, "vectors": vectors}, seed)

        (n_formats, n_traits), n_words = skills.by_format.shape, len(words.features)
        self._first_prior = np.diag([1.0] + [CONTRAST_VARIANCE] * (n_traits - 1))
        self._current = Current(
            ease=np.zeros((n_formats, n_words)),
            doubt=np.zeros((n_formats, n_words)),
            floor=np.full(n_formats, FLOOR_PRIOR[0]),
            slip=np.full(n_formats, SLIP_PRIOR[0]),
            practice=np.zeros((n_formats, N_PRACTICE)),
            prior=self._first_prior,
            sitting_variance=SITTING_VARIANCE if timed else 0.0,
            repeat_correlation=0.0,
        )
        self._mean = np.zeros((n_learners, n_traits))
        self._covariance = np.zeros((n_learners, n_traits, n_traits))
        self._format_ease = np.zeros(n_formats)
        self._word_ease, self._expected = np.zeros((2, n_words))
        self._item_variance = ITEM_VARIANCE

    def run(self, history: History, passes: int) -> tuple[Items, Learners, Curve]:
        """Fit to a history, and write its scores."""
        by_format, n_words = self._skills.by_format, len(self._word_ease)
        blocks = [Block(learners, part, by_format, n_words) for learners, part in history.blocks() if len(part)]
        sample = blocks[:: max(len(history) // SAMPLE_ROWS, 1)]
        if len(sample) < len(blocks) and passes > FULL_PASSES:
            self._passes(sample, passes)
            self._mean[:] = 0
            self._settle(blocks, 2)
            passes = FULL_PASSES
        self._settle(blocks, 1)
        curve = self._passes(blocks, passes)
        self._settle(blocks, 2)
        for block in blocks:
            block.record(self._current, self._mean[block.learners])
        mean = np.concatenate([self._mean, np.zeros_like(self._mean[:1])])
        covariance = np.concatenate([self._covariance, self._current.prior[None]])
        silent = np.r_[np.diff(history.start) == 0, True]
        mean[silent], covariance[silent] = 0, self._current.prior
        return self._items(), Learners(mean, covariance, history), curve

    def _passes(self, blocks: list[Block], passes: int) -> Curve:
        curve, change = Curve(), np.inf
        while len(curve.train) < passes and change > TOLERANCE:
            sums, before = self._gather(blocks), self._current.ease
            curve.train.append(sums.loss / sums.answers)
            self._update_items(sums)
            self._update_population(sums)
            information = sums.by_item[LOGIT]
            change = np.sqrt(information @ (self._current.ease - before).ravel() ** 2 / information.sum())
        curve.converged = bool(change < 10 * TOLERANCE)
        return curve

    def _settle(self, blocks: list[Block], steps: int) -> None:
        for block in blocks:
            for _ in range(steps):
                block.settle(self._current, self._mean[block.learners], self._covariance[block.learners])

    def _gather(self, blocks: list[Block]) -> Sums:
        ease = self._current.ease
        sums = Sums(np.zeros((ERROR + 1, ease.size)), np.zeros((len(ease), ERROR + 1, ERROR + 1)))
        for block in blocks:
            block.step(self._current, self._mean[block.learners], self._covariance[block.learners], sums)
        return sums

    def _update_items(self, sums: Sums) -> None:
        """An item's answers act as one Gaussian observation, `target`, of format ease + word ease + its own residual."""
        current = self._current
        by_item = sums.by_item.reshape(ERROR + 1, *current.ease.shape)
        information = by_item[LOGIT]
        per_logit = by_item / np.maximum(information, 1e-12)
        weight = information / (1 + information * self._item_variance)
        target = current.ease + per_logit[ERROR] - self._format_ease[:, None]
        target -= self._update_shared(sums, per_logit, weight, target)

        self._precision = precision = weight.sum(axis=0)
        self._target = (weight * target).sum(axis=0) / np.maximum(precision, 1e-12)
        self._word_variance = 1 / (precision + 1 / self.ridge.variances["residual"])
        self._expected = self.ridge.update(self._target, precision)
        word_ease = self._expected + self._word_variance * precision * (self._target - self._expected)
        share = self._item_variance * weight
        residual = share * (target - word_ease)
        determined = share * (1 - weight * self._word_variance)
        current.doubt = (1 - share) * (self._item_variance + (1 - share) * self._word_variance)
        self._item_variance = mackay((residual**2).sum(), determined.sum(), ITEM_VARIANCE)

        self._word_ease += np.clip(word_ease - self._word_ease, -LONGEST_STEP, LONGEST_STEP)
        self._residual = residual
        current.ease = self._format_ease[:, None] + self._word_ease + residual

    def _update_shared(self, sums: Sums, per_logit: np.ndarray, weight: np.ndarray, target: np.ndarray) -> np.ndarray:
        """Move floors, slips, practice and format ease, and return how much of each item's target that explains.

        They are nearly collinear with each other and with the words' ease, so they take one joint,
        bounded Newton step, with the words, items and the trend in rank integrated out.
        """
        current, n_formats = self._current, len(weight)
        trend = np.asarray(self.ridge.groups["trend"])
        n_own = ERROR - FLOOR
        n_bounded = n_own * n_formats
        n = n_bounded + n_formats + trend.shape[1]
        curvature, gradient, by_word = np.zeros((n, n)), np.zeros(n), np.zeros((n + 1, len(trend)))
        columns = []
        for f in range(n_formats):
            own = np.r_[f : n_bounded + n_formats : n_formats, n_bounded + n_formats : n]
            design = np.vstack([per_logit[FLOOR:ERROR, f], np.ones(len(trend)), trend.T, target[f] - self._expected])
            gram = (design * weight[f]) @ design.T
            # What differs between the answers to one item also speaks of floor, slip and practice.
            within = sums.by_format[f] - sums.by_item.reshape(per_logit.shape)[:, f] @ per_logit[:, f].T
            gram[np.ix_(*[[*range(n_own), -1]] * 2)] += within[FLOOR:, FLOOR:]
            curvature[np.ix_(own, own)] += gram[:-1, :-1]
            gradient[own] += gram[:-1, -1]
            by_word[np.r_[own, n]] += design * weight[f]
            columns.append((own[: -trend.shape[1]], design[: -trend.shape[1] - 1]))
        shared = by_word / (weight.sum(axis=0) + 1 / self.ridge.variances["residual"]) @ by_word.T
        curvature, gradient = curvature - shared[:n, :n], gradient - shared[:n, n]

        free = (0.0, FORMAT_VARIANCE**0.5, -np.inf, np.inf, np.inf)
        priors = [FLOOR_PRIOR, SLIP_PRIOR, PRACTICE_PRIOR, free]
        centre, width, low, high, longest = np.repeat(
            priors, [n_formats, n_formats, N_PRACTICE * n_formats, n - n_bounded], 0
        ).T
        width[n_bounded + self._skills.reference] = 1e-4  # the words' ease is that of the reference format
        value = np.r_[
            current.floor, current.slip, current.practice.T.ravel(), self._format_ease, np.zeros(trend.shape[1])
        ]
        spectrum, axes = np.linalg.eigh(curvature * width * width[:, None])
        root = np.sqrt(np.maximum(spectrum, 0) + 1)
        right = axes.T @ (gradient * width - (value - centre) / width) / root
        bounds = np.maximum(low - value, -longest) / width, np.minimum(high - value, longest) / width
        step = width * lsq_linear(root[:, None] * axes.T, right, bounds, method="bvls").x
        value = np.clip(value + step, low, high)[: n_bounded + n_formats].reshape(-1, n_formats)
        current.floor, current.slip, current.practice, self._format_ease = value[0], value[1], value[2:-1].T, value[-1]
        return np.stack([step[own] @ design for own, design in columns])

    def _update_population(self, sums: Sums) -> None:
        current = self._current
        if current.sitting_variance:
            current.sitting_variance = mackay(sums.sittings[0], sums.sittings[1], SITTING_VARIANCE)
        current.repeat_correlation = float(np.clip(sums.repeats[0] / (sums.repeats[1] + 10), 0, 0.9))

        pull, curvature = (np.concatenate(parts) for parts in zip(*sums.evidence, strict=True))
        answered = np.flatnonzero(curvature[:, 0, 0] > 0)
        chosen = answered[:: len(answered) // 3_000 + 1]
        for _ in range(3):  # EM is slow for a weakly measured contrast, and these rounds read no answers
            covariance = np.linalg.inv(curvature[chosen] + np.linalg.inv(current.prior))
            mean = (covariance @ pull[chosen, :, None])[..., 0]
            current.prior = (mean.T @ mean + covariance.sum(axis=0) + self._first_prior) / (len(chosen) + 1)

        # The likelihood cannot tell abler learners from easier items, so move the learners' mean over to the items.
        moved = self._mean.any(axis=1)
        centre = self._mean[moved].mean(axis=0) if moved.any() else np.zeros(len(current.prior))
        self._mean[moved] -= centre
        by_format = self._skills.by_format @ centre
        current.ease = current.ease + by_format[:, None]
        self._format_ease = self._format_ease + by_format - centre[0]
        for ease in (self._word_ease, self._expected, self._target):
            ease += centre[0]

    def _items(self) -> Items:
        # A new word has no vector, so it has a regression of its own, without them.
        ridge = self.ridge
        if "vectors" in ridge.groups:
            ridge = Ridge(self._scaling.groups(self._words.features), self._seed, ridge.variances)
            for _ in range(5):
                ridge.update(self._target, self._precision)
        ridge.update(self._target, self._precision)
        current, features = replace(self._current), self._words.features
        words = Words(
            ease=self._word_ease.copy(),
            expected=self._expected.copy(),
            variance=self._word_variance,
            by_format=self._residual.T.copy(),
            log_rank=features.log_rank,
            family=features.family,
            cluster=self._cluster,
            counted=self._words.counted,
        )
        widths = Widths(
            ridge.variances["residual"], self._item_variance, current.sitting_variance, current.repeat_correlation
        )
        formats = Formats(self._format_ease, current.floor, current.slip, current.practice)
        return Items(words, formats, widths, self._scaling, ridge.weights())
