"""Items' response curves, and the M step that IRT and DINA share."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from ..items import Sizes
from ..renumbering import carried
from ..training.device import to_tensor

PRIOR_COUNT = 2.0  # how many effects' worth of belief stands behind a starting width


class Pooled(nn.Module):
    """One number an item: its format's effect + its word's + its own, the last two with widths that are learnt."""

    value: Tensor
    variances: Tensor
    # What the answers say of each value, as a Gaussian: its precision, and that times its mean.
    evidence: Tensor

    def __init__(self, sizes: Sizes, start: float, width: float, bounds: tuple[float, float]) -> None:
        super().__init__()
        self.shape, self.width, self.bounds = (sizes.formats, sizes.words + 1), width, bounds
        self.register_buffer("value", torch.full((sizes.items,), start))
        self.register_buffer("variances", torch.full((2,), width**2))
        self.register_buffer("evidence", torch.zeros(2, sizes.items))
        self.earlier: Tensor | float = 0.0  # that of the answers that a warm fit does not read

    def step(self, score: Tensor, information: Tensor, priors: bool) -> None:
        """One step of Fisher scoring. With no priors, they still place the items that have no answers."""
        self.evidence = self.earlier + torch.stack([information, information * self.value + score])
        target = self._posterior_mean()
        if not priors:
            target = torch.where(information > 0, self.value + score / information, target)
        self.value = (self.value + (target - self.value).clamp(-1, 1)).clamp(*self.bounds)

    def shift(self, by: Tensor) -> None:
        self.value, (information, observed) = self.value + by, self.evidence
        self.evidence = torch.stack([information, observed + information * by])

    def carry(self, old: "Pooled", format_: np.ndarray, word: np.ndarray) -> None:
        """From the ids of `old` to these. A new word starts as an unseen one."""
        value = old.value.numpy().reshape(old.shape)
        unseen = carried(value[:, -1], np.full(self.shape[0], value.mean()), format_)
        value = carried(value, np.tile(unseen[:, None], self.shape[1]), format_, word)
        evidence = np.zeros((2, *self.shape), dtype=np.float32)
        carried(old.evidence.numpy().reshape(2, *old.shape), evidence, None, format_, word)
        self.value, self.evidence = to_tensor(value).flatten(), to_tensor(evidence).flatten(1)
        self.variances = old.variances

    def _posterior_mean(self) -> Tensor:
        """Exact for the likelihood's Gaussian approximation: items are integrated out, then words."""
        of_word, of_item = self.variances.double()
        information, observed = self.evidence.double().view(2, *self.shape)
        weight = information / (1 + of_item * information)
        pull = observed / (1 + of_item * information)
        word_variance = 1 / (weight.sum(0) + 1 / of_word)
        # Formats differ from their mean by a standard normal, and that mean is all but free.
        identity = torch.eye(len(weight), dtype=weight.dtype, device=weight.device)
        prior = identity - 0.99 / len(weight)
        system = weight.sum(1).diag() - (weight * word_variance) @ weight.T + prior
        format_ = torch.linalg.solve(system, pull.sum(1) - weight @ (word_variance * pull.sum(0)))[:, None]
        word = word_variance * (pull - weight * format_).sum(0)
        item = of_item * (pull - weight * (format_ + word))
        # MacKay's update: a variance is the sum of squares over the number of effects that the data determine.
        squares = torch.stack([word.square().sum(), item.square().sum()])
        determined = torch.stack(
            [(1 - word_variance / of_word).sum(), of_item * (weight - weight.square() * word_variance).sum()]
        )
        self.variances = ((squares + PRIOR_COUNT * self.width**2) / (determined + PRIOR_COUNT)).float()
        return (format_ + word + item).flatten().float()


class Curves(nn.Module):
    """logit P = intercept + slope × node, with slope > 0. A node is an ability in IRT, and ∓1 in DINA."""

    def __init__(self, sizes: Sizes, intercept: float = 0.0) -> None:
        super().__init__()
        self.intercept = Pooled(sizes, intercept, 0.5, (-12.0, 12.0))
        self.log_slope = Pooled(sizes, -0.3, 0.2, (-4.0, 2.0))

    @property
    def parts(self) -> tuple[Pooled, Pooled]:
        return self.intercept, self.log_slope

    @property
    def slope(self) -> Tensor:
        return self.log_slope.value.exp()

    def logits(self, nodes: Tensor) -> Tensor:
        """[items, nodes]"""
        return torch.addr(self.intercept.value[:, None], self.slope, nodes)

    def log_chances(self, nodes: Tensor) -> Tensor:
        """[2 × items, nodes]: of a wrong answer to each item, then of a right one."""
        logits = self.logits(nodes)
        right = logsigmoid(logits)
        return torch.cat([right - logits, right])

    def maximise(self, expected: Tensor, nodes: Tensor, priors: bool) -> None:
        """`expected` counts the answers at each node, laid out like `log_chances`."""
        wrong, right = expected.chunk(2)
        answers, chance = wrong + right, self.logits(nodes).sigmoid_()
        powers = torch.stack([torch.ones_like(nodes), nodes, nodes**2], dim=1)
        score, moment, _ = (torch.addcmul(right, answers, chance, value=-1) @ powers).T
        information, cross, second = ((answers * chance * (1 - chance)) @ powers).T
        before, slope = self.intercept.value, self.slope
        self.intercept.step(score, information, priors)
        moment = moment - cross * (self.intercept.value - before)
        self.log_slope.step(slope * moment, slope**2 * second, priors)

    def standardise(self, mean: Tensor, deviation: Tensor) -> None:
        """The same curves, on the scale where abilities of this mean and deviation become standard."""
        self.intercept.shift(self.slope * mean)
        self.log_slope.shift(deviation.log())

    def widths(self) -> dict[str, float]:
        word, item = self.intercept.variances.sqrt().tolist()
        return {"word_width": word, "item_width": item}
