"""Whether a challenger may be served. Each check reads the trial and gives its figures, and any cause for refusal."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from ..evaluation.metrics import Z_95, losses
from ..settings import Gate
from .trial import PREDICTOR, Contest, Pair, Trial

FINAL_FIT_ALLOWANCE, STANDARD_ERRORS = 0.02, 3
# How much one learner's log loss differs between two sound fits; as much was seen on a real Anki collection.
LEARNER_SD = 0.03
MOST_LEARNER_SHARE = 0.02  # of a comparison's weight, or else five learners' worth


@dataclass(frozen=True)
class Decision:
    promoted: bool
    reason: str
    figures: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class GateCheck:
    """`text` is the cause of a refusal, or else what speaks for the challenger, if anything does."""

    passed: bool
    figures: dict[str, float]
    text: str = ""


def decide(trial: Trial, rules: Gate) -> Decision:
    """Every check runs, whatever the operator has done. The first that fails gives the reason."""
    findings = [_is_not_broken(role, pair, rules) for role, pair in trial.own.items()]
    findings += _against_the_champion(trial.contest, rules) if trial.contest else []
    figures = {name: float(value) for found in findings for name, value in found.figures.items() if np.isfinite(value)}
    if refusal := next((found for found in findings if not found.passed), None):
        return Decision(False, refusal.text, figures)
    if trial.contest is None:
        return Decision(True, "It has no champion to face.", figures)
    too_few = "Too few test rows are new to the champion, so the two cannot be compared."
    return Decision(True, next((found.text for found in reversed(findings) if found.text), too_few), figures)


def _against_the_champion(contest: Contest, rules: Gate) -> Iterator[GateCheck]:
    if contest.lacks_diagnoser:
        yield GateCheck(
            False, {}, "lexical_irt failed tonight, so this version could not diagnose as the champion does."
        )
    if contest.repeats:
        yield GateCheck(False, {}, f"It has the logs and settings of version {contest.repeats}, which was rolled back.")
    yield _keeps_answers(contest, rules)
    # Tonight's own rows would favour a model that has learnt their faults, so the trusted ones come first.
    for role, pair in contest.trusted.items():
        yield _is_no_worse(f"trusted_{role}_", "the champion was tested on too", pair, rules)
    if contest.unseen:
        yield _is_no_worse("", "neither trained on", contest.unseen, rules)
    # Answers that come or go rightly move a model, the more so the more of them there are.
    limit = rules.max_shift * (1 + 4 * contest.changed)
    if contest.served:
        yield _predicts_alike(contest.served, contest.trusted.get(contest.served_role), limit / 2)
    if contest.size_ratio is not None:
        yield _sizes_alike(contest.size_ratio, limit)


def _is_not_broken(role: str, pair: Pair, rules: Gate) -> GateCheck:
    """The final fit has more answers than the evaluation fit. It may differ at will, so long as it is no worse."""
    if not np.isfinite(pair.new).all():
        return GateCheck(False, {}, f"The final fit of {pair.model} gives probabilities that are not numbers.")
    rises = losses(pair.correct, pair.new) - losses(pair.correct, pair.old)
    rise, error = float(rises.mean()), float(rises.std() / np.sqrt(len(rises)))
    correlation = float(np.corrcoef(pair.old, pair.new)[0, 1]) if pair.old.std() > 0 and pair.new.std() > 0 else 0.0
    prefix = "" if role == PREDICTOR else f"{role}_"
    figures = {f"{prefix}final_correlation": correlation, f"{prefix}final_log_loss_difference": rise}
    if rise <= STANDARD_ERRORS * error or (rise <= FINAL_FIT_ALLOWANCE and correlation >= rules.min_agreement):
        return GateCheck(True, figures)
    cause = (
        f"The final fit of {pair.model} is worse than its evaluation fit: log loss rises by {rise:.4f} "
        f"(at most {FINAL_FIT_ALLOWANCE}), and their predictions correlate at {correlation:.2f} "
        f"(at least {rules.min_agreement})."
    )
    return GateCheck(False, figures, cause)


def _keeps_answers(contest: Contest, rules: Gate) -> GateCheck:
    lost = contest.losses
    figures = {"margin": rules.margin, "answers_lost": lost.answers, "learners_lost": lost.learners}
    if max(lost.answers, lost.learners) <= rules.max_lost:
        return GateCheck(True, figures)
    cause = (
        f"It lacks {lost.answers:.0%} of the champion's answers, and {lost.learners:.0%} of its learners; "
        f"`max_lost` allows {rules.max_lost:.0%}. A log may have been deleted, cut short, overwritten or held back: "
        "if so, restore it."
    )
    return GateCheck(False, figures, cause)


def _is_no_worse(prefix: str, which: str, pair: Pair, rules: Gate) -> GateCheck:
    weight, ours, theirs = _weights(pair), losses(pair.correct, pair.new), losses(pair.correct, pair.old)
    new, old = (float(np.average(each, weights=weight)) for each in (ours, theirs))
    # A learner's answers are not independent. A few learners cannot show their own spread, so one is added.
    residuals = weight * (ours - theirs - (new - old)) / weight.sum()
    measured = max(np.linalg.norm(residuals), np.linalg.norm(np.bincount(pair.learner, residuals)))
    error = float(np.hypot(measured, LEARNER_SD / len(np.unique(pair.learner))))
    low, high = new - old - Z_95 * error, new - old + Z_95 * error
    figures = {"challenger_log_loss": new, "champion_log_loss": old, "difference": new - old, "rows": len(weight)}
    figures |= {"difference_low": low, "difference_high": high}
    passed = low <= rules.margin
    text = (
        f"On {len(weight):,} test rows that {which}, the log loss of {pair.model} is {new:.4f} against the "
        f"champion's {old:.4f}: a difference of {new - old:+.4f} (95% interval {low:+.4f} to {high:+.4f})"
    )
    text += "." if passed else f", but at most {rules.margin:+g} is allowed."
    return GateCheck(passed, {prefix + name: value for name, value in figures.items()}, text)


def _predicts_alike(served: Pair, tested: Pair | None, limit: float) -> GateCheck:
    """The newest answers are mostly test rows, so only the final fit shows what they do.

    What the evaluation fits move by, as under other settings, has been judged by its log loss, and is allowed on top.
    """
    shift, limit = _shift(served), limit + (_shift(tested) if tested else 0)
    cause = f"Its probabilities for old answers move by {shift:.1%} on average; at most {limit:.1%} may."
    return GateCheck(shift <= limit, {"chance_shift": shift, "chance_shift_limit": limit}, cause * (shift > limit))


def _sizes_alike(ratio: float, limit: float) -> GateCheck:
    passed = bool(abs(np.log(ratio)) <= np.log1p(limit))
    most = limit if ratio > 1 else limit / (1 + limit)
    cause = f"Vocabulary sizes move by {ratio - 1:+.0%} as a rule; at most {most:.0%} may."
    return GateCheck(passed, {"size_ratio": ratio}, "" if passed else cause)


def _shift(pair: Pair) -> float:
    return float(np.average(np.abs(pair.new - pair.old), weights=_weights(pair)))


def _weights(pair: Pair) -> np.ndarray:
    """So that no one learner decides."""
    _, learner, counts = np.unique(pair.learner, return_inverse=True, return_counts=True)
    most = 5 * np.median(counts)
    most = max(most, MOST_LEARNER_SHARE * np.minimum(counts, most).sum())
    return np.minimum(most / counts, 1)[learner]
