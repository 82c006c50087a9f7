"""DINA's E step: from the evidence that a learner has all the concepts of a requirement, to the chance of it.

A requirement is a distinct row of the Q-matrix. A cell is a learner and a requirement that have answers, and its
evidence is the log-likelihood ratio of those answers, with the requirement met against not.
"""

from collections.abc import Callable

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import logsigmoid

from ..incidence import Incidence
from ..pairs import Pairs, observed_pairs, pairs_without, renumbered, united
from ..protocol import Proficiencies
from ..renumbering import carried, inserted
from ..training.device import to_array, to_tensor
from ..training.network import every_concept, strictly_inside
from .em import Beliefs

# Takes the beliefs and each cell's evidence. Gives new beliefs, each cell's chance, and the gain in log-likelihood.
Inference = Callable[[Beliefs, Tensor], tuple[Beliefs, Tensor, Tensor]]

PRIOR_LEARNERS = 20.0  # pulls a concept's rate of mastery towards the rate over all concepts


class Patterns:
    """Exact, over all 2^K patterns of mastery, each with its own share of the learners."""

    def __init__(self, requirements: sparse.csr_array, n_learners: int, device: torch.device) -> None:
        self.n_learners, self.device = n_learners, device
        needs = to_tensor(requirements.toarray()[:-1, :-1], device).float()
        bits = torch.arange(needs.shape[1], device=device)
        self.has = (torch.arange(2 ** len(bits), device=device)[:, None] >> bits & 1).float()  # [patterns, concepts]
        meets = (needs @ (1 - self.has).T == 0).float()
        self.meets = torch.cat([meets, meets.mean(0, keepdim=True)])  # [requirements, patterns]; last, the unseen word

    def prior(self) -> Beliefs:
        return {"shares": torch.full((len(self.has),), 1 / len(self.has), device=self.device)}

    def inference(
        self, learner: np.ndarray, requirement: np.ndarray, priors: bool, earlier: Beliefs | None
    ) -> Inference:
        cell = to_tensor(learner.astype(np.int64) * len(self.meets) + requirement, self.device)
        answered = to_tensor(np.unique(learner).astype(np.int64), self.device)

        def infer(beliefs: Beliefs, evidence: Tensor) -> tuple[Beliefs, Tensor, Tensor]:
            table = evidence.new_zeros((self.n_learners + 1, len(self.meets)))
            table.view(-1)[cell] = evidence
            joint = table @ self.meets + (earlier["log_posterior"] if earlier else beliefs["shares"].log())
            posterior = joint.softmax(dim=1)
            counts = posterior[answered].sum(0) + priors / len(self.has)
            met = posterior @ self.meets.T
            beliefs = {"shares": counts / counts.sum(), "met": met, "mastered": posterior @ self.has}
            beliefs["log_posterior"] = joint.log_softmax(dim=1)
            return beliefs, met.view(-1)[cell], joint.logsumexp(dim=1).double().sum()

        return infer

    def met(self, beliefs: Beliefs, learner: Tensor, requirement: Tensor) -> Tensor:
        return beliefs["met"][learner, requirement]

    def without(self, beliefs: Beliefs, learners: np.ndarray) -> dict[str, np.ndarray]:
        return {key: np.delete(to_array(beliefs[key]), learners, axis=0) for key in beliefs.keys() - {"shares"}}

    def carried(self, old: Beliefs, learner: np.ndarray, concept: np.ndarray) -> Beliefs:
        table = old["log_posterior"].numpy()
        log_posterior = to_tensor(carried(table, table[[-1] * (self.n_learners + 1)], learner))
        by_learner = {"met": log_posterior.exp() @ self.meets.T, "mastered": log_posterior.exp() @ self.has}
        return {"shares": old["shares"], "log_posterior": log_posterior, **by_learner}

    def merged(self, earlier: Beliefs, new: Beliefs) -> Beliefs:
        return new | {"shares": earlier["shares"]}

    def proficiencies(self, beliefs: Beliefs, concepts: list[str]) -> Proficiencies:
        return every_concept(concepts, beliefs["mastered"][:-1])


class Independent:
    """Concepts are mastered independently, and only the observed pairs of learner and concept are kept.

    Exact where each item has one concept. Otherwise mean-field, and the log-likelihood is a lower bound.
    """

    def __init__(self, requirements: sparse.csr_array, n_learners: int, device: torch.device) -> None:
        self.requirements, self.n_learners, self.device = requirements, n_learners, device
        self.incidence = Incidence(requirements).to(device)
        self._pairs: Pairs | None = None

    def prior(self) -> Beliefs:
        """The usual requirement starts with an even chance of being met."""
        rate = 0.5 ** (self.requirements.shape[0] / self.requirements.nnz)
        return {"rates": torch.full((self.requirements.shape[1],), rate, device=self.device)}

    def inference(
        self, learner: np.ndarray, requirement: np.ndarray, priors: bool, earlier: Beliefs | None
    ) -> Inference:
        keys = observed_pairs(learner, requirement, self.n_learners, self.requirements).to(self.device)
        pairs, entries = (
            self.pairs(keys) if earlier else self.pairs(keys).index(),
            self.incidence(to_tensor(requirement, self.device).long()),
        )
        slots = pairs.slots(entries.spread(to_tensor(learner, self.device).long()), entries.concept).long()
        concept = keys % pairs.n_concepts
        n_learners = torch.bincount(concept, minlength=pairs.n_concepts)
        known = self._mastered(earlier, keys).logit(1e-6) if earlier else None

        def infer(beliefs: Beliefs, evidence: Tensor) -> tuple[Beliefs, Tensor, Tensor]:
            prior = beliefs["rates"].logit().index_select(0, concept) if known is None else known
            if self.incidence.one_each:  # cells and pairs are then the same things
                logit = prior.scatter_add(0, slots, evidence)
                mastered = logit.sigmoid()
                met = mastered.index_select(0, slots)
                gain = (logsigmoid(-prior) - logsigmoid(-logit)).sum(dtype=torch.float64)
            else:
                before = beliefs["mastered"].logit(1e-6) if beliefs.get("keys") is keys else prior
                own = logsigmoid(before).index_select(0, slots)
                others = (entries.spread(entries.total(own)) - own).exp()
                # Half a step, because all of a learner's concepts move at once.
                logit = (before + prior.scatter_add(0, slots, entries.spread(evidence) * others)) / 2
                mastered = logit.sigmoid()
                met = entries.total(logsigmoid(logit).index_select(0, slots)).exp()
                divergence = mastered * (logit - prior) + logsigmoid(-logit) - logsigmoid(-prior)
                gain = (met * evidence).sum(dtype=torch.float64) - divergence.sum(dtype=torch.float64)
            rates = _rates(concept, mastered, n_learners, PRIOR_LEARNERS if priors else 1e-6)
            return {"rates": rates, "keys": keys, "mastered": mastered}, met, gain

        return infer

    def carried(self, old: Beliefs, learner: np.ndarray, concept: np.ndarray) -> Beliefs:
        keys, slots = renumbered(old["keys"].numpy(), learner, concept, n_concepts := self.requirements.shape[1])
        rates = carried(old["rates"].numpy(), old["rates"].numpy()[[-1] * n_concepts], concept)
        return {"rates": to_tensor(rates), "keys": to_tensor(keys), "mastered": old["mastered"][slots]}

    def merged(self, earlier: Beliefs, new: Beliefs) -> Beliefs:
        """`new` has only the pairs of the rows that were added."""
        keys, gaps = united(earlier["keys"].numpy(), new["keys"].numpy())
        mastered, n_concepts = inserted(earlier["mastered"].numpy(), gaps, 0), len(new["rates"])
        mastered[np.searchsorted(keys, new["keys"].numpy())] = new["mastered"].numpy()
        concept = to_tensor(keys - keys // n_concepts * n_concepts)
        rates = _rates(concept, to_tensor(mastered), torch.bincount(concept, minlength=n_concepts), PRIOR_LEARNERS)
        return {"rates": rates, "keys": to_tensor(keys), "mastered": to_tensor(mastered)}

    def _mastered(self, beliefs: Beliefs, keys: Tensor) -> Tensor:
        slots = torch.searchsorted(beliefs["keys"], keys).clamp_(max=len(beliefs["keys"]) - 1)
        rate = beliefs["rates"][keys % len(beliefs["rates"])]
        return torch.where(beliefs["keys"][slots] == keys, beliefs["mastered"][slots], rate)

    def pairs(self, keys: Tensor) -> Pairs:
        if self._pairs is None or self._pairs.keys is not keys:
            self._pairs = Pairs(keys, self.n_learners, self.requirements.shape[1])
        return self._pairs

    def met(self, beliefs: Beliefs, learner: Tensor, requirement: Tensor) -> Tensor:
        pairs, entries = self.pairs(beliefs["keys"]), self.incidence(requirement)
        slots = pairs.slots(entries.spread(learner), entries.concept)
        mastered, is_observed = beliefs["rates"][entries.concept], slots < len(pairs)
        mastered[is_observed] = beliefs["mastered"].index_select(0, slots[is_observed])
        return entries.total(mastered.log()).exp()

    def without(self, beliefs: Beliefs, learners: np.ndarray) -> dict[str, np.ndarray]:
        keys, gone = pairs_without(to_array(beliefs["keys"]), self.requirements.shape[1], learners)
        return {"keys": keys, "mastered": np.delete(to_array(beliefs["mastered"]), gone)}

    def proficiencies(self, beliefs: Beliefs, concepts: list[str]) -> Proficiencies:
        return Proficiencies(
            concepts, *self.pairs(beliefs["keys"]).ids(), to_array(strictly_inside(beliefs["mastered"]))
        )


def _rates(concept: Tensor, mastered: Tensor, n_learners: Tensor, weight: float) -> Tensor:
    masters = mastered.new_zeros(len(n_learners)).scatter_add_(0, concept, mastered)
    return strictly_inside((masters + weight * mastered.mean()) / (n_learners + weight))
