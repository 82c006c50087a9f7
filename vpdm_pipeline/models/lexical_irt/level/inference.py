"""Learners' levels from their answers, with the item side frozen: smoothed for a diagnosis, filtered for a replay."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...threads import in_threads
from ..config import DAY, TREND_DAYS
from ..earlier import repetition
from ..history import NEVER, History, ranges
from ..keys import pack, starts_run, unpack
from .items import Items
from .learners import TREND, Learners, Population, Skills, age, newton_step
from .response import Response, Shape
from .sessions import Sessions

TOLERANCE = 1e-3  # logits; the step that falls below it is still taken
COARSE_TOLERANCE, MANY_ROWS = 1e-2, 1_000_000  # it holds for the worst of thousands of sessions
# The filter moves after each of a learner's first answers, and then after each batch.
SINGLE_STEPS, BATCH = 32, 8


@dataclass(frozen=True)
class Likelihood:
    """Of each answer, as a function of what the learner adds to its logit."""

    ease: np.ndarray
    gain: np.ndarray  # less for a word whose ease is unsure: its curve, averaged over that, is flatter
    shape: np.ndarray
    rehearsal: np.ndarray
    weight: np.ndarray
    correct: np.ndarray

    @classmethod
    def of(cls, items: Items, history: History) -> Self:
        word, format_, (weight, rehearsed) = history.word, history.format, repetition(history)
        rehearsal = (items.formats.rehearsal.take(format_, axis=1) * rehearsed).sum(axis=0)
        gain = items.words.gain(slice(None))[word] if len(word) > len(items.words) else items.words.gain(word)
        return cls(
            items.ease(word, format_),
            gain,
            items.formats.shape.take(format_, axis=1),
            rehearsal,
            weight,
            history.correct,
        )

    @classmethod
    def at(cls, items: Items, history: History, places: np.ndarray) -> Self:
        """Of the answers at these rising places, on which only their learners' others to the same words bear."""
        is_chosen, bears = np.zeros((2, len(history)), dtype=bool)
        is_chosen[places] = True

        def mark(part: tuple[slice, History]) -> None:
            rows, block = slice(*history.start[[part[0].start, part[0].stop]]), replace(part[1])
            if is_chosen[rows].any():
                pair = block.learner * len(items.words) + block.word
                bears[rows] = np.isin(pair, pair[is_chosen[rows]])

        list(in_threads(mark, list(history.blocks())))
        return cls.of(items, history.where(bears))[is_chosen[bears]]

    def single(self) -> Self:
        """In single precision, which halves the cost of training. It is too coarse for the effect of one answer."""
        return type(self)(
            *(each.astype(np.float32) if each.dtype.kind == "f" else each for each in vars(self).values())
        )

    def __getitem__(self, chosen: np.ndarray | slice) -> Self:
        return type(self)(*(values[..., chosen] for values in vars(self).values()))

    def response(self, logit: np.ndarray) -> Response:
        return Response.at((self.ease + logit) * self.gain, Shape(*self.shape), self.rehearsal)

    def derivatives(self, logit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        score, information = self.response(logit).derivatives(self.correct)
        return self.weight * self.gain * score, self.weight * self.gain**2 * information


class Smoothed:
    """The posterior's mode and curvature, given all of a history that is not empty."""

    def __init__(self, likelihood: Likelihood, sessions: Sessions, mean: np.ndarray, covariance: np.ndarray) -> None:
        self.likelihood, self.sessions, self.mean, self.covariance = likelihood, sessions, mean, covariance

    def logits(self, *, effect: bool) -> np.ndarray:
        return (
            self.sessions.logits(self.mean, effect=effect).astype(self.likelihood.ease.dtype).take(self.sessions.cell)
        )

    def chances(self) -> np.ndarray:
        """Of each answer, leaving the session's effect unexplained."""
        return self.likelihood.response(self.logits(effect=False)).chance

    def latest(self) -> tuple[np.ndarray, np.ndarray]:
        """Each learner's traits as of the last session."""
        mean, covariance, sessions = self.mean.copy(), self.covariance.copy(), self.sessions
        last = np.flatnonzero(~np.r_[sessions.follows[1:], False])
        answered = sessions.learner[last]
        mean[answered], covariance[answered] = sessions.traits_at(last, self.mean, self.covariance)
        return mean, covariance


def smooth(
    items: Items,
    skills: Skills,
    prior: Population,
    history: History,
    trained: Learners | None = None,
    tolerance: float = TOLERANCE,
) -> Smoothed:
    """Learners who were `trained` keep their trends and spans. Otherwise these answers set them."""
    mean, span, held = np.tile(prior.mean, (history.n_learners, 1)), history.span(), np.zeros_like(prior.covariance)
    if trained is not None:
        span, mean[:, TREND], held[TREND, TREND] = trained.span, trained.mean[:-1, TREND], 1e12
    sessions = Sessions(history, skills.by_format, span, items.variances.drift)
    likelihood = Likelihood.of(items, history)
    start = Smoothed(likelihood.single() if trained is None else likelihood, sessions, mean, prior.covariance)
    return _at_mode(start, items, prior, held, tolerance)


def smooth_further(items: Items, skills: Skills, known: Learners, answers: History, likelihood: Likelihood) -> Smoothed:
    """New answers of each learner, with what is `known` as the prior. The trend now holds up to the last of them."""
    own, covariance = answers.span(), known.covariance[:-1].copy()
    last = np.where(known.span[:-1, 1] > 0, known.span[:-1, 1], own[:, 0])
    sessions = Sessions(answers, skills.by_format, np.column_stack([last, np.maximum(own[:, 1], last)]))
    covariance[:, 0, 0] += items.variances.day * np.maximum(sessions.end[~sessions.follows] - last, 0) / DAY
    start = Smoothed(likelihood, sessions, known.mean[:-1].copy(), covariance)
    return _at_mode(start, items, Population(known.mean[:-1], covariance), 0.0, TOLERANCE)


def _at_mode(found: Smoothed, items: Items, prior: Population, held: np.ndarray | float, tolerance: float) -> Smoothed:
    """In place. The prior may be each learner's own. `held` is a curvature that keeps a trait from moving."""
    mean, sessions, precision = found.mean, found.sessions, np.linalg.inv(prior.covariance)
    caution, last = np.ones(len(mean)), np.zeros_like(mean)
    for _ in range(60):
        derivatives = found.likelihood.derivatives(found.logits(effect=True))
        gradient, curvature = sessions.evidence(*derivatives, items.variances.session, items.variances.day)
        step, rate, _ = newton_step(gradient, curvature + held, mean - prior.mean, precision)
        # Answers that the model finds very unlikely make scoring swing about the mode; shorter steps settle it.
        caution[(step * last).sum(axis=1) < -0.5 * (last**2).sum(axis=1)] /= 2
        mean += (caution * rate)[:, None] * step
        if max(sessions.follow(step, caution * rate), np.abs(last := step).max()) < tolerance:
            break
    found.covariance = np.linalg.inv(curvature + precision)
    return found


def learners_of(
    items: Items, skills: Skills, prior: Population, history: History, trained: Learners | None = None
) -> Learners:
    """Smooth every learner, and write the history's residuals."""
    learners = replace(prior.before(history), history=history)
    tolerance = COARSE_TOLERANCE if trained is None and len(history) > MANY_ROWS else TOLERANCE

    def settle(part: tuple[slice, History]) -> None:
        some, block = part[0], replace(part[1])  # a copy, whose cached keys go with it
        own = None if trained is None else trained.take(np.arange(some.start, some.stop))
        smoothed = smooth(items, skills, prior, block, own, tolerance)
        learners.mean[some], learners.covariance[some] = smoothed.latest()
        block.record(slice(None), smoothed.chances())

    list(in_threads(settle, [part for part in history.blocks() if len(part[1])]))
    return learners if trained is None else replace(learners, span=trained.span)


def wandering(items: Items, days: np.ndarray) -> np.ndarray:
    """The mean square of the distance that a level moves in these days."""
    return (items.variances.day + items.variances.drift) * days


@dataclass(frozen=True)
class Path:
    """Traits as the answers up to each `moment` show them, in order of moment. A moment is a learner and a tick."""

    moment: np.ndarray
    mean: np.ndarray
    covariance: np.ndarray
    since: np.ndarray  # for each learner, the tick of the last answer behind their prior, or 0

    def before(self, learner: np.ndarray, time: np.ndarray) -> np.ndarray:
        """The place of the learner's last entry from before this tick. Each learner's first entry is their prior."""
        prior = np.searchsorted(self.moment, pack(learner, 0))
        return np.maximum(np.searchsorted(self.moment, pack(learner, time)) - 1, prior)


def filtered(items: Items, skills: Skills, start: Learners, answers: History, likelihood: Likelihood) -> Path:
    """An extended Kalman filter from each learner's posterior so far. Its cost is linear in the answers."""
    count = np.arange(1, len(answers) + 1) - answers.start[answers.learner]
    ends = np.flatnonzero(np.diff(answers.moment, append=-1))
    batch = np.minimum(count[ends], SINGLE_STEPS) + np.maximum(count[ends] - SINGLE_STEPS, 0) // BATCH
    ends = ends[starts_run(pack(answers.learner[ends], batch))]
    learner, tick = answers.learner[ends], answers.time[ends].astype(np.int64)
    turn = np.arange(len(ends)) - np.searchsorted(learner, learner)
    first = np.where(turn == 0, answers.start[learner], np.roll(ends, 1) + 1)
    since = np.r_[start.history.latest(NEVER), NEVER]
    previous = np.where(turn == 0, since[learner], np.roll(tick, 1))
    # The prior already holds the growth up to its own time, which backdated answers must not add again.
    previous = np.minimum(np.maximum(previous, since[learner] % NEVER), tick)
    days, aged = (tick - previous) / DAY, age(start.span[learner], tick) - age(start.span[learner], previous)
    step_variance = wandering(items, days) - items.variances.drift * aged * TREND_DAYS

    # Entry 0 of each learner is the prior; so is that of one more, who stands for any stranger.
    everyone, entry = np.arange(len(start) + 1), np.arange(len(ends)) + learner + 1
    moment = np.sort(np.r_[pack(everyone, 0), answers.moment[ends]])
    owner = unpack(moment)[0]
    mean, covariance = start.mean[owner], start.covariance[owner]
    by_turn = np.argsort(turn, kind="stable")
    for chosen in np.split(by_turn, np.bincount(turn).cumsum()[:-1]) if len(ends) else ():
        sizes, here = ends[chosen] + 1 - first[chosen], entry[chosen]
        rows, onward = ranges(first[chosen], sizes), np.tile(np.eye(mean.shape[1]), (len(chosen), 1, 1))
        onward[:, 0, TREND] = aged[chosen]
        expected = (onward @ mean[here - 1, :, None])[..., 0]
        prior = onward @ covariance[here - 1] @ onward.swapaxes(1, 2)
        prior[:, 0, 0] += step_variance[chosen]
        needs = skills.by_format[answers.format[rows]]
        mean[here], covariance[here] = _update(likelihood[rows], needs, sizes, expected, prior, items.variances.session)
    return Path(moment, mean, covariance, start.history.latest(0))


def _update(
    likelihood: Likelihood, needs: np.ndarray, sizes: np.ndarray, start: np.ndarray, prior: np.ndarray, session: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each learner's Gaussian after `sizes` more answers. Only a large batch can take it far, and needs more steps.

    `session` is the variance of the effect that they share.
    """
    mean, covariance, precision, first = start.copy(), prior, np.linalg.inv(prior), sizes.cumsum() - sizes
    steps = np.where(sizes > 2 * BATCH, 6, 2)
    for done in range(steps.max()):
        score, information = likelihood.derivatives((np.repeat(mean, sizes, axis=0) * needs).sum(axis=1))
        gradient = np.add.reduceat(score[:, None] * needs, first)
        curvature = np.add.reduceat(information[:, None, None] * needs[:, :, None] * needs[:, None, :], first)
        by_effect = curvature[:, 0] * (session / (1 + session * curvature[:, :1, 0]))
        gradient, curvature = (
            gradient - by_effect * gradient[:, :1],
            curvature - by_effect[:, :, None] * curvature[:, :1],
        )
        step, rate, found = newton_step(gradient, curvature, mean - start, precision)
        mean += (rate * (done < steps))[:, None] * step
        covariance = np.where((done < steps)[:, None, None], found, covariance)
    return mean, covariance
