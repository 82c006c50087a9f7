"""One pass over new rows by Newton's method, in which each weight's information stands for the old rows.

Only the weights of single learners, words and items move. Those that all rows share can stand in for each other, so
steps that were each right alone would together go far too far. For that reason too, the weights that one learner,
word or item has in a tensor pool their information.
"""

from dataclasses import replace

import torch
from torch import Tensor

from .batches import Batch
from .network import Network, trainable

LONGEST_STEP = 0.5  # of a prior's width


def moving(network: Network) -> dict[str, list[int]]:
    """The weights that a pass moves, each with the axes along which information is pooled."""
    axes = network.all_axes()
    own = {name: axes[name] for name in trainable(network) if {"learner", "word", "pair"} & {*axes.get(name, ())}}
    return {name: [at for at, axis in enumerate(each) if axis is None] for name, each in own.items()}


def newton_pass(network: Network, information: dict[str, Tensor], batches: list[Batch]) -> None:
    """Change the weights and their information in place."""
    pooled = moving(network.train())
    weights = [trainable(network)[name] for name in pooled]
    for batch in batches:
        real = network.gradients(batch, weights)
        # A true outcome's gradient is also large where the weight is far off. That of a drawn one shows the curvature.
        drawn = replace(batch, packed=batch.packed & ~1 | torch.bernoulli(real.chance).long())
        curving = network.gradients(drawn, weights).of_weights
        real.learn_pairs()
        for (name, axes), weight, gradient, other in zip(
            pooled.items(), weights, real.of_weights, curving, strict=True
        ):
            own = information[name].addcmul_(other, other)
            precision = 1 + (own.sum(axes, keepdim=True) if axes else own)
            weight.detach().sub_((gradient / precision).clamp_(-LONGEST_STEP, LONGEST_STEP))
    network.eval()
