"""New answers folded into learners' posteriors, with the item side frozen."""

import numpy as np

from .earlier import Earlier, practice
from .history import UNIT, History
from .items import Items
from .learners import Learners, Sittings, Skills, discount, newton_step
from .response import Response, damping

TOLERANCE = 1e-6


def fold(items: Items, skills: Skills, learners: Learners, answers: History) -> Learners:
    """The learners after these answers of theirs. Each one's posterior so far is the prior."""
    history, places = learners.history.merged(answers)
    learner, word, format_ = answers.learner, answers.word, answers.format
    first = history.start[learner]
    same_word = Earlier(history.word, word, first, history.before(learner, answers.time))
    ease = items.ease(word, format_)
    practised = items.formats.practised(format_, practice(history, same_word, answers.time))
    repeats = Earlier(history.word, word, first, history.start[learner + 1]).count
    weight = discount(repeats, items.widths.repeat_correlation)
    # A word whose ease is unsure tells less: its curve, averaged over that uncertainty, is flatter.
    flatter = damping(items.words.variance[word])
    shape = items.formats.shapes(format_)

    def response(learner_logit: np.ndarray) -> Response:
        return Response.at((ease + learner_logit) * flatter, shape, practised)

    sittings = Sittings(answers, skills.by_format)
    prior_mean, prior_precision = learners.mean[:-1], np.linalg.inv(learners.covariance[:-1])
    mean, covariance = learners.mean.copy(), learners.covariance.copy()
    caution, last = np.ones(len(learners)), np.zeros_like(prior_mean)
    for _ in range(100 if len(answers) else 0):
        score, information = response(sittings.logits(mean)[sittings.cell]).derivatives(answers.correct)
        evidence = sittings.evidence(weight * flatter * score, weight * flatter**2 * information, items.widths.sitting)
        step, rate, covariance[:-1] = newton_step(*evidence, mean[:-1] - prior_mean, prior_precision)
        # Answers that the model finds very unlikely make scoring swing about the mode; shorter steps settle it.
        caution[(step * last).sum(axis=1) < -0.5 * (last**2).sum(axis=1)] /= 2
        mean[:-1] += (caution * rate)[:, None] * step
        sittings.follow(step, caution * rate)
        if np.abs(last := step).max() < TOLERANCE:
            break

    moved = ((mean - learners.mean) @ skills.by_format.T)[history.learner, history.format]
    history.record(slice(None), (history.score - moved * history.information) / UNIT, history.information / UNIT)
    history.record(places, *response((mean @ skills.by_format.T)[learner, format_]).unexplained(answers.correct))
    return Learners(mean, covariance, history)
