"""Whether a challenger may replace the champion."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from ..dataset.split import Dataset, Part
from ..fitting.fitted import Fitted
from ..settings import Gate
from .metrics import Resampler, interval, log_loss, losses

MIN_ROWS = 30
MAX_ROWS = 1_000_000
FINAL_FIT_ALLOWANCE = 0.02


@dataclass(frozen=True)
class Decision:
    promoted: bool
    reason: str
    figures: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Incumbent:
    """The champion's evaluation fit, and the sorted identities of the rows that it was trained or stopped on."""

    fitted: Fitted
    trained_on: np.ndarray


def trained_on(dataset: Dataset) -> np.ndarray:
    identities = dataset.identities(Part.TRAIN, Part.VALIDATION)
    identities.sort()
    return identities


def fair_rows(dataset: Dataset, incumbent_rows: np.ndarray) -> np.ndarray:
    """Positions of the test rows that the champion did not train on. The challenger trained on none of them."""
    identities = dataset.identities(Part.TEST)
    positions = _thinned(np.arange(len(identities)))
    found = incumbent_rows[np.searchsorted(incumbent_rows, identities[positions]).clip(max=len(incumbent_rows) - 1)]
    return positions[found != identities[positions]]


def decide(
    dataset: Dataset,
    chance: np.ndarray,
    final: Fitted,
    incumbent: Incumbent,
    rules: Gate,
    must_go: str | None = None,
) -> Decision:
    """`chance` is the challenger's evaluation fit on the test rows, and `final` the fit that would be served.

    `must_go` is a reason why the champion cannot stay, however good it is.
    """
    test = dataset.log(Part.TEST)
    sample = _thinned(np.arange(test.height))
    figures = _agreement(test[sample], chance[sample], final)
    alike = figures["final_correlation"] >= rules.min_agreement or figures["final_mean_gap"] < 0.02
    if not (alike and figures["final_log_loss_difference"] <= FINAL_FIT_ALLOWANCE):
        reason = (
            "Its final fit disagrees with its evaluation fit: their predictions correlate at "
            f"{figures['final_correlation']:.2f} (at least {rules.min_agreement} is needed) and log loss moves by "
            f"{figures['final_log_loss_difference']:+.4f} (at most +{FINAL_FIT_ALLOWANCE})."
        )
        return Decision(False, reason, figures)
    if must_go:
        return Decision(True, must_go, figures)

    fair = fair_rows(dataset, incumbent.trained_on)
    figures["rows"] = len(fair)
    if dataset.held_out and len(fair) < MIN_ROWS <= test.height:
        return Decision(True, "The old champion was trained on what is now `test_logs`.", figures)
    if len(fair) < MIN_ROWS:
        reason = (
            f"Only {len(fair)} test rows are new to the champion, and a fair comparison needs {MIN_ROWS}. "
            "More logs will bring them; to undo the champion's last data now, use `vpdm rollback`."
        )
        return Decision(False, reason, figures)
    rows = test[fair]
    correct = rows["correct"].to_numpy()
    ours = losses(correct, chance[fair])
    theirs = losses(correct, incumbent.fitted.probability(incumbent.fitted.encode(rows)))
    difference = float((ours - theirs).mean(dtype=np.float64))
    low, high = interval(Resampler(rows["learner"].to_physical().to_numpy().astype(np.int32)).means(ours - theirs))
    figures |= {"challenger_log_loss": float(ours.mean()), "champion_log_loss": float(theirs.mean())}
    figures |= {"difference": difference, "difference_low": low, "difference_high": high, "margin": rules.margin}
    promoted = difference <= rules.margin
    reason = (
        f"On {len(fair):,} test rows that neither trained on, its log loss is {ours.mean():.4f} against the champion's "
        f"{theirs.mean():.4f}: a difference of {difference:+.4f} (95% interval {low:+.4f} to {high:+.4f}), "
        f"{'and' if promoted else 'but'} at most {rules.margin:+g} is allowed."
    )
    return Decision(promoted, reason, figures)


def _agreement(log: pl.DataFrame, chance: np.ndarray, final: Fitted) -> dict[str, float]:
    correct, served = log["correct"].to_numpy(), final.probability(final.encode(log))
    varied = served.std() > 0 and chance.std() > 0
    return {
        "final_correlation": float(np.corrcoef(chance, served)[0, 1]) if varied else 0.0,
        "final_mean_gap": float(np.abs(chance - served).mean()),
        "final_log_loss_difference": log_loss(correct, served) - log_loss(correct, chance),
    }


def _thinned(positions: np.ndarray) -> np.ndarray:
    return positions[:: len(positions) // MAX_ROWS + 1]
