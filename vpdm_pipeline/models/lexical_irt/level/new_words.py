"""The ease of a word that nobody has answered, from its meaning: Gaussian process regression on the answered words.

    kernel = linear(dense) + rbf(dense) + linear(n-grams) + rbf(each vector) + rbf(all vectors) * rbf(dense) + residual

`dense` is a word's frequencies and length, with its tags and its likeness to its translation. The weight of each term
is learnt by MacKay's rule. A word takes the first regression for which it has every block.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.linalg.lapack import spotrf, spotri

from ...words import LIKENESS, PAIR, TAGS, VECTOR, WordFeatures
from .regression import Scaling, mackay

# What each regression needs, the best first. All but the last also read the tags, where a word has them.
NEEDS = ((LIKENESS, PAIR), (LIKENESS,), (VECTOR,), (TAGS,))
FEWEST_WORDS, TUNING_WORDS, MOST_WORDS = 100, 1_500, 6_500  # the cost grows with the cube of the words
LEAST_GAIN = 0.02  # the share of the error that a regression must remove, beyond a word's form, to be kept
# Shares of the variance in ease, from which the weights start.
START = {"linear": 0.4, "dense": 0.4, "ngrams": 0.12, "vector": 0.2, "both": 0.3, "residual": 0.25}
DENSE_SHARPNESS, VECTOR_SHARPNESS = 0.6, 1.5
ROUNDS, ROWS_AT_ONCE = 6, 1_000


class HeldOut(NamedTuple):
    """How well the ease of each of some answered words is told from the others."""

    words: int = 0
    pearson: float = 0.0
    error: float = 0.0  # the mean square, beyond what the answers leave unsure


@dataclass(frozen=True)
class Points:
    dense: np.ndarray
    vectors: np.ndarray  # (parts, words, dimensions), each of length 1

    def __getitem__(self, chosen: np.ndarray | slice) -> "Points":
        return Points(self.dense[chosen], self.vectors[:, chosen])

    def kernels(self, other: "Points") -> Iterator[tuple[str, np.ndarray]]:
        ours, theirs = self.dense.astype(np.float32), other.dense.astype(np.float32)
        yield "linear", (linear := ours @ theirs.T)
        distance = ((ours**2).sum(axis=1)[:, None] + (theirs**2).sum(axis=1)) / 2 - linear
        yield "dense", (near := np.exp(-DENSE_SHARPNESS * distance))
        parts = zip(self.vectors.astype(np.float32), other.vectors.astype(np.float32), strict=True)
        if alike := [np.exp(VECTOR_SHARPNESS * (one @ two.T - 1)) for one, two in parts]:
            yield "vector", sum(alike[1:], alike[0])
            yield "both", near * np.prod(alike, axis=0) ** (1 / len(alike))


@dataclass(frozen=True)
class Regression:
    needs: list[str]
    centres: np.ndarray  # of the vectors
    mean: np.ndarray  # of the dense columns
    scale: np.ndarray
    dense: np.ndarray  # of the answered words, like the next two
    vectors: np.ndarray
    dual: np.ndarray
    ngram_weights: np.ndarray
    weights: dict[str, float]
    intercept: float
    variance: float  # of a new word about its prediction

    def ease(self, features: WordFeatures, scaling: Scaling, chosen: np.ndarray) -> np.ndarray:
        points, known = self.points(features, scaling, chosen), Points(self.dense, self.vectors)
        by_kernels = [
            sum(
                self.weights[name] * kernel @ self.dual
                for name, kernel in points[at : at + ROWS_AT_ONCE].kernels(known)
            )
            for at in range(0, len(chosen), ROWS_AT_ONCE)
        ]
        return self.intercept + np.concatenate(by_kernels) + features.ngrams[chosen] @ self.ngram_weights

    def points(self, features: WordFeatures, scaling: Scaling, chosen: np.ndarray) -> Points:
        vectors = _unit(_vectors(features, self.needs, chosen) - self.centres)
        dense = _dense(features, scaling, self.needs, chosen, vectors)
        # Tags come last, and a word that lacks one is taken to be average.
        dense = np.pad(dense, ((0, 0), (0, len(self.mean) - dense.shape[1])), constant_values=np.nan)
        return Points(np.nan_to_num((dense - self.mean) / self.scale).astype(np.float16), vectors.astype(np.float16))

    @classmethod
    def of(
        cls,
        features: WordFeatures,
        scaling: Scaling,
        needs: list[str],
        chosen: np.ndarray,
        ease: np.ndarray,
        precision: np.ndarray,
    ) -> tuple[Self, np.ndarray]:
        """From the words that are `chosen`, each measured as `ease`. Also each one's prediction from the others."""
        raw, none = _vectors(features, needs, chosen), np.zeros(0)
        centres = raw.mean(axis=1, keepdims=True)
        dense = np.ma.masked_invalid(_dense(features, scaling, needs, chosen, _unit(raw - centres)))
        mean, sd = dense.mean(axis=0).filled(0), dense.std(axis=0).filled(0)
        scale = np.maximum(sd, 0.5)
        scale *= np.linalg.norm(sd / scale) + 1e-6  # so that the mean squared length is 1
        intercept = float(np.average(ease, weights=precision / (1 + precision)))
        self = cls(needs, centres, mean, scale, none, none, none, none, {}, intercept, 0.0)
        points, ngrams, target = self.points(features, scaling, chosen), features.ngrams[chosen], ease - intercept
        some = slice(None, None, len(chosen) // (TUNING_WORDS + 1) + 1)
        weights = _weights(points[some], ngrams[some], target[some], precision[some])
        covariance = np.diag(weights["residual"] + 1 / precision).astype(np.float32)
        for rows in (slice(at, at + ROWS_AT_ONCE) for at in range(0, len(chosen), ROWS_AT_ONCE)):
            covariance[rows] += weights["ngrams"] * (ngrams[rows] @ ngrams.T).toarray()
            covariance[rows] += sum(weights[name] * kernel for name, kernel in points[rows].kernels(points))
        dual = (inverse := _inverse(covariance)) @ target.astype(np.float32)
        ngram_weights = (weights["ngrams"] * (ngrams.T @ dual)).astype(np.float32)
        fitted = replace(self, **vars(points), dual=dual, ngram_weights=ngram_weights, weights=weights)
        return fitted, ease - dual / inverse.diagonal()


def having(features: WordFeatures, needs: list[str]) -> np.ndarray:
    found = (np.isfinite(features.meaning[name]).any(axis=1) if name in features.meaning else False for name in needs)
    return np.ones(len(features), dtype=bool) & np.all(np.broadcast_arrays(True, *found), axis=0)


def fit_regressions(
    features: WordFeatures, scaling: Scaling, ease: np.ndarray, precision: np.ndarray, answers: np.ndarray
) -> tuple[list[Regression], HeldOut]:
    """Those that beat a word's form alone, and how well the best of them does, or else the form."""

    def best_measured(needs: list[str]) -> np.ndarray:
        """By their `answers`. To choose by precision would leave out the easiest words and the hardest."""
        usable = np.random.default_rng(0).permutation(np.flatnonzero(having(features, needs) & (precision > 0)))
        return np.sort(usable[np.argsort(-answers[usable], kind="stable")[:MOST_WORDS]])

    def fit(needs: list[str], chosen: np.ndarray, of: WordFeatures = features) -> tuple[Regression, HeldOut]:
        regression, predicted = Regression.of(of, scaling, needs, chosen, ease[chosen], precision[chosen])
        held_out = _held_out(predicted, ease[chosen], precision[chosen], regression.weights["residual"])
        return replace(regression, variance=held_out.error), held_out

    kept, by_form = list[tuple[Regression, HeldOut]](), dict[bytes, HeldOut]()
    for needs in map(list, NEEDS):
        is_spare = needs == [LIKENESS] and PAIR in features.meaning  # it is for a home without the encoder
        if len(chosen := best_measured(needs)) >= FEWEST_WORDS and not is_spare:
            if (key := chosen.tobytes()) not in by_form:
                by_form[key] = fit([], chosen, replace(features, meaning={}))[1]
            if (found := fit(needs, chosen))[1].error < (1 - LEAST_GAIN) * by_form[key].error:
                kept.append(found)
    if not by_form and len(chosen := best_measured([])) >= FEWEST_WORDS:
        return [], fit([], chosen[:: len(chosen) // (TUNING_WORDS + 1) + 1], replace(features, meaning={}))[1]
    return [regression for regression, _ in kept], kept[0][1] if kept else next(iter(by_form.values()), HeldOut())


def _held_out(predicted: np.ndarray, ease: np.ndarray, precision: np.ndarray, residual: float) -> HeldOut:
    """A word counts by how well its answers measure it."""
    weight = 1 / (residual + 1 / precision)
    covariance = np.cov(predicted, ease, aweights=weight)
    error = np.average((ease - predicted) ** 2 - 1 / precision, weights=weight**2)
    pearson = covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1] + 1e-12)
    return HeldOut(len(ease), float(pearson), float(max(error, residual)))


def _weights(points: Points, ngrams: sparse.csr_array, target: np.ndarray, precision: np.ndarray) -> dict[str, float]:
    kernels = dict(points.kernels(points), ngrams=(ngrams @ ngrams.T).toarray(), residual=np.eye(len(target)))
    kernels = {name: kernel.astype(np.float32) for name, kernel in kernels.items()}
    spread = max(float(np.average(target**2 - 1 / precision, weights=(precision / (1 + precision)) ** 2)), 0.05)
    weights, noise = {name: START[name] * spread for name in kernels}, np.diag(1 / precision).astype(np.float32)
    for _ in range(ROUNDS):
        inverse = _inverse(sum((weights[name] * kernel for name, kernel in kernels.items()), noise))
        dual = inverse @ target.astype(np.float32)
        for name, kernel in kernels.items():
            squares, determined = weights[name] ** 2 * dual @ kernel @ dual, weights[name] * np.vdot(inverse, kernel)
            weights[name] = mackay(squares, determined, START[name] * spread)
    return weights


def _inverse(covariance: np.ndarray) -> np.ndarray:
    """In its place."""
    half = spotri(spotrf(covariance.T, overwrite_a=True)[0], overwrite_c=True)[0]
    half += np.triu(half, 1).T
    return half


def _vectors(features: WordFeatures, needs: list[str], chosen: np.ndarray) -> np.ndarray:
    if PAIR in needs:
        return np.stack(np.split(features.meaning[PAIR][chosen], 2, axis=1))
    return features.meaning[VECTOR][None, chosen] if VECTOR in needs else np.zeros((0, len(chosen), 1))


def _dense(
    features: WordFeatures, scaling: Scaling, needs: list[str], chosen: np.ndarray, vectors: np.ndarray
) -> np.ndarray:
    form = scaling.groups(features)
    columns = [np.asarray(form["trend"])[chosen, 1], np.asarray(form["counts"])[chosen]]
    if PAIR in needs:
        columns.append(5 * (vectors[0] * vectors[1]).sum(axis=1))  # how alike the two mean, on the scale of the rest
    names = [*[LIKENESS] * (LIKENESS in needs), *[TAGS] * (TAGS in features.meaning)]
    return np.column_stack([*columns, *(features.meaning[name][chosen] for name in names)])


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)
