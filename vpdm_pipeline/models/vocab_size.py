"""Ehara's (2020) classifier, whose weights are word ranks and vocabulary sizes.

P(correct) = sigmoid(a1 * (ability - d)), with d linear in the word's features (Eq. 3). The loss is
gamma * cross-entropy + (1 - gamma) * (a2 * d - log rank)^2 (Eq. 4). Scaling d and the abilities
undoes any a2, so it is fixed at 1: exp(d) is a rank, and exp(ability) a size.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit

from .protocol import SILENT, Curve, Inputs, Model, Monitor, Proficiencies, Rows, State, Update
from .renumbering import carried, with_spare
from .training.progress import warn_unconverged

GAMMAS = (0.5, 0.9, 0.99)
MAX_ITERATIONS = 40
WARM_ITERATIONS = 6
FLATTEST = 0.05  # the least a1; at 0, an ability would mean nothing
Z_90 = 1.645


@dataclass(frozen=True)
class _Weights:
    """A learner's `level` is a1 * (ability - intercept). The last level and variance are the population's."""

    level: np.ndarray
    variance: np.ndarray
    slopes: np.ndarray  # of the centred features
    a1: float


class VocabSize(Model):
    _features: np.ndarray  # centred
    _intercept: float
    _losses: list[float]

    def fit(self, inputs: Inputs, train: Rows, validation: Rows, monitor: Monitor = SILENT) -> Curve:
        assert inputs.words is not None
        monitor.settled(device="cpu", max_epochs=self.options.max_epochs or MAX_ITERATIONS)
        counts = self._read(inputs, train)
        self._ceiling, self._one_corpus = inputs.words.ceiling, inputs.words.ranks_from_wordfreq
        slopes = np.linalg.lstsq(self._features[self._answered], self._log_rank - self._intercept)[0]
        self._weights = _Weights(np.zeros(inputs.n_learners + 1), np.ones(inputs.n_learners + 1), slopes, 0.5)
        curve, fits = Curve(), []
        for gamma in GAMMAS if len(validation) else GAMMAS[:1]:
            curve.converged &= self._train(*counts, gamma)
            fits.append((self._loss(validation if len(validation) else train), gamma, self._weights))
            curve.train, curve.validation = self._losses, [loss for loss, _, _ in fits] if len(validation) else []
            monitor.scored(curve)
        if not curve.converged:
            warn_unconverged(curve, "vocab_size")
        _, self._gamma, self._weights = min(fits, key=lambda fit: fit[0])
        return curve

    def refit(self, inputs: Inputs, rows: Rows) -> None:
        self._train(*self._read(inputs, rows), self._gamma)

    def can_go_on(self, inputs: Inputs) -> bool:
        return True

    def resume(self, inputs: Inputs, update: Update, train: Rows, validation: Rows, monitor: Monitor = SILENT) -> Curve:
        self.absorb(inputs, update)
        self.refit(inputs, train)
        return Curve(self._losses, [self._loss(validation)])

    def absorb(self, inputs: Inputs, update: Update) -> None:
        """Only the learners move. The few weights of the words' features are settled long before."""
        assert inputs.words is not None
        old, added, n = self._weights, update.added, inputs.n_learners + 1
        learner = with_spare(update.learner, inputs.n_learners)
        level, variance = (carried(each, np.full(n, each[-1]), learner) for each in (old.level, old.variance))
        self._weights = replace(old, level=level, variance=variance)
        self._features, self._ceiling = inputs.words.features.general - self._centre, inputs.words.ceiling
        for _ in range(WARM_ITERATIONS):
            chance, moved = self.predict(added), self._weights.level - level
            precision = 1 / variance + np.bincount(added.learner, chance * (1 - chance), n)
            step = (np.bincount(added.learner, added.correct - chance, n) - moved / variance) / precision
            self._weights = replace(old, level=level + moved + step.clip(-1, 1), variance=1 / precision)

    def predict(self, rows: Rows) -> np.ndarray:
        logit = self._level(rows) - self._weights.a1 * (self.log_ranks(rows) - self._intercept)
        return expit(np.clip(logit, -15, 15)).astype(np.float32)

    def log_ranks(self, rows: Rows) -> np.ndarray:
        """The estimated log rank of each row's word, seen or not."""
        new = [] if rows.new_words is None else [rows.new_words.general - self._centre]
        features = np.concatenate([self._features, *new, np.zeros((1, len(self._centre)))])
        return (features @ self._weights.slopes + self._intercept)[np.minimum(rows.word, len(features) - 1)]

    def sizes(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each learner, the rank at which the chance is one half, and the ends of its 90% interval."""
        weights = self._weights
        levels = weights.level[:-1] + np.outer([0, -Z_90, Z_90], np.sqrt(weights.variance[:-1]))
        estimate, low, high = np.exp(np.clip(levels / weights.a1 + self._intercept, 0, np.log(self._ceiling)))
        return estimate, low, high

    @property
    def supports_sizes(self) -> bool:
        """Not where the logs' words hardly get harder with rank, as on a course."""
        return bool(self._weights.a1 > 0.25)

    def proficiencies(self) -> Proficiencies:
        value = expit(np.clip(self._weights.level[:-1], -15, 15)).astype(np.float32)
        learner = np.arange(len(value), dtype=np.int32)
        return Proficiencies(["vocabulary"], learner, np.zeros_like(learner), value)

    def mastery(self, rows: Rows) -> np.ndarray:
        return expit(self._level(rows))

    def item_parameters(self, items: Rows) -> dict[str, np.ndarray]:
        return {"difficulty": self.log_ranks(items)}

    def summary(self) -> dict[str, float]:
        """`one_corpus` is 1 where wordfreq gave both the ranks and the feature: their agreement then shows nothing."""
        return {"gamma": self._gamma, "a1": self._weights.a1, "one_corpus": float(self._one_corpus)}

    def state(self) -> State:
        weights = self._weights
        config = {"gamma": self._gamma, "a1": weights.a1, "intercept": self._intercept}
        arrays = {"level": weights.level, "variance": weights.variance, "slopes": weights.slopes}
        return State(
            config | {"ceiling": self._ceiling, "one_corpus": self._one_corpus},
            arrays | {"features": self._features, "centre": self._centre},
        )

    def state_without(self, state: State, learners: np.ndarray) -> State:
        arrays = {key: np.delete(state.arrays[key], learners) for key in ("level", "variance")}
        return State(state.config, state.arrays | arrays)

    def restore(self, state: State) -> None:
        config, arrays = state.config, state.arrays
        self._weights = _Weights(arrays["level"], arrays["variance"], arrays["slopes"], config["a1"])
        self._features, self._centre = arrays["features"], arrays["centre"]
        self._gamma, self._intercept = config["gamma"], config["intercept"]
        self._ceiling, self._one_corpus = config["ceiling"], config["one_corpus"]

    def _level(self, rows: Rows) -> np.ndarray:
        return self._weights.level[np.minimum(rows.learner, len(self._weights.level) - 1)]

    def _loss(self, rows: Rows) -> float:
        return float(-np.log(np.abs(1 - rows.correct - self.predict(rows))).mean(dtype=np.float64))

    def _read(self, inputs: Inputs, rows: Rows) -> tuple[sparse.csr_array, np.ndarray, np.ndarray]:
        """The number of answers by each learner to each word; the right ones by learner, and by word."""
        assert inputs.words is not None
        words, right = inputs.words.features, rows.correct == 1
        self._answered = np.flatnonzero(np.bincount(rows.word))
        self._log_rank, self._losses = words.log_rank[self._answered], []
        # With centred features, the best intercept is the mean log rank.
        self._centre, self._intercept = words.general[self._answered].mean(axis=0), float(self._log_rank.mean())
        self._features = words.general - self._centre
        shape = (inputs.n_learners, inputs.n_words)
        asked = sparse.csr_array((np.ones(len(rows), dtype=np.float32), (rows.learner, rows.word)), shape)
        by_learner = np.bincount(rows.learner[right], minlength=inputs.n_learners)
        return asked, by_learner, np.bincount(rows.word[right], minlength=inputs.n_words)

    def _train(self, asked: sparse.csr_array, by_learner: np.ndarray, by_word: np.ndarray, gamma: float) -> bool:
        """Newton's method. The levels have a Gaussian prior, learnt too, which keeps a perfect score finite."""
        x, n = self._features, float(asked.sum(dtype=np.float64))
        ones = np.column_stack([np.ones(len(x)), x])
        for _ in range(self.options.max_epochs or MAX_ITERATIONS):
            weights = self._weights
            level, centre, prior_variance = weights.level[:-1], weights.level[-1], weights.variance[-1]
            v = weights.a1 * weights.slopes
            logit = (
                np.repeat(level.astype(np.float32), np.diff(asked.indptr)) - (x @ v).astype(np.float32)[asked.indices]
            )
            chance = 1 / (1 + np.exp(-np.clip(logit, -15, 15)))
            self._losses.append(float(by_word @ x @ v - by_learner @ level - asked.data @ np.log1p(-chance)) / n)
            expected, information = (
                sparse.csr_array(((asked.data * values).astype(np.float64), asked.indices, asked.indptr), asked.shape)
                for values in (chance, chance * (1 - chance))
            )
            sums = information @ ones
            variance = 1 / (sums[:, 0] + 1 / prior_variance)
            level_step = variance * (by_learner - expected.sum(axis=1) - (level - centre) / prior_variance)
            # The cross-entropy as a quadratic in v = a1 * slopes, with the levels following.
            gradient = (by_word - expected.sum(axis=0)) @ x - level_step @ sums[:, 1:]
            curvature = (x.T * information.sum(axis=0)) @ x - (sums[:, 1:].T * variance) @ sums[:, 1:]
            slopes, a1 = self._balance(gamma, gradient / n, curvature / n)

            step = np.clip(level_step + variance * (sums[:, 1:] @ (a1 * slopes - v)), -1, 1)
            level, seen = level + step, sums[:, 0] > 0
            centre = level[seen].mean()
            prior_variance = (((level[seen] - centre) ** 2 + variance[seen]).sum() + 1) / (seen.sum() + 1)
            level[~seen] = centre
            self._weights = _Weights(np.r_[level, centre], np.r_[variance, prior_variance], slopes, a1)
            if np.abs(step).max() < 0.005:
                return True
        return False

    def _balance(self, gamma: float, gradient: np.ndarray, curvature: np.ndarray) -> tuple[np.ndarray, float]:
        """The slopes and a1 that minimise Eq. 4, given the mean cross-entropy's derivatives in their product."""
        weights, x, target = self._weights, self._features[self._answered], self._log_rank - self._intercept

        def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
            slopes, a1 = values[:-1], values[-1]
            step, error = a1 * slopes - weights.a1 * weights.slopes, x @ slopes - target
            pull = gamma * (gradient + curvature @ step)
            value = gamma * (gradient + curvature @ step / 2) @ step + (1 - gamma) * (error**2).mean()
            return value, np.r_[a1 * pull + 2 * (1 - gamma) * error @ x / len(x), pull @ slopes]

        bounds = [(-np.inf, np.inf)] * len(weights.slopes) + [(max(weights.a1 - 0.5, FLATTEST), weights.a1 + 0.5)]
        start, options = np.r_[weights.slopes, weights.a1], {"ftol": 1e-14, "gtol": 1e-9}
        best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
        return best[:-1], float(best[-1])
