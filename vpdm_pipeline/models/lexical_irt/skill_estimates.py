"""Learners' skills: their posterior, how they stand among all learners, and the answers behind them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr

from .config import Z_90
from .level.inference import Likelihood
from .level.learners import RECOGNITION, TREND, Learners, age
from .posterior import Posterior

MOST_COMPARED = 2_000  # learners


@dataclass(frozen=True)
class SkillEstimates:
    """`proficiency` and `standing` are (3, learners, skills): the estimate, and the low and high end."""

    names: list[str]
    needs: np.ndarray  # (formats, skills): whether the format tests the skill
    is_level: np.ndarray  # (skills,): whether it is recognition, which is the level itself
    mean: np.ndarray  # (learners, skills), in logits
    covariance: np.ndarray
    proficiency: np.ndarray
    standing: np.ndarray
    # (3, learners, formats): the answers, the right ones, and how many a typical learner would get right.
    tallies: np.ndarray

    @classmethod
    def of(cls, posterior: Posterior, everyone: Learners) -> Self:
        skills, learners, tallies = posterior.skills, posterior.learners, _tallies(posterior)
        mean = learners.mean[:-1] @ skills.by_skill.T
        covariance = skills.by_skill @ learners.covariance[:-1] @ skills.by_skill.T
        half_width = Z_90 * np.sqrt(np.diagonal(covariance, axis1=1, axis2=2))
        return cls(
            names=skills.names,
            needs=skills.needs,
            is_level=np.array(skills.names) == RECOGNITION,
            mean=mean,
            covariance=covariance,
            proficiency=posterior.proficiency_at(np.stack([mean, mean - half_width, mean + half_width])),
            standing=_standings(posterior, everyone, tallies[0], skills.needs),
            tallies=tallies,
        )


def overall_standing(posterior: Posterior, everyone: Learners) -> tuple[np.ndarray, np.ndarray]:
    tallies = _tallies(posterior)
    every_format = np.ones((tallies.shape[2], 1), dtype=bool)
    return _standings(posterior, everyone, tallies[0], every_format)[..., 0], tallies.sum(axis=2)


def _tallies(posterior: Posterior) -> np.ndarray:
    n_formats, population = len(posterior.skills.by_format), posterior.learners.population
    tallies = np.zeros((3, len(posterior.learners), n_formats))
    for learners, block in posterior.learners.history.blocks():
        if len(block):
            grown = population.mean[TREND] * age(posterior.learners.span[learners][block.learner], block.time)
            typical = Likelihood.of(posterior.items, block).response(grown).chance
            cell, size = block.learner * n_formats + block.format, block.n_learners * n_formats
            for tally, values in zip(tallies, (None, block.correct, typical), strict=True):
                tally[learners] = np.bincount(cell, values, size).reshape(-1, n_formats)
    return tallies


def _standings(posterior: Posterior, everyone: Learners, answers: np.ndarray, needs: np.ndarray) -> np.ndarray:
    """The share of everyone who would do worse in the skill's formats.

    Unlike a proficiency, it includes whatever else those formats need, and so goes with the plain counts.
    """
    weight = (answers[:, None] + 1e-9) * needs.T + 1e-18
    z = weight / weight.sum(axis=2, keepdims=True) @ posterior.skills.by_format
    # With everyone excluded, the one row left is the population's.
    some, own = slice(None, len(everyone) or 1, len(everyone) // MOST_COMPARED + 1), posterior.learners
    population = np.cov(everyone.mean[some].T, ddof=0) + everyone.covariance[some].mean(axis=0)
    ahead = np.einsum("lsk,lk->ls", z, own.mean[:-1] - everyone.mean[some].mean(axis=0))
    own_sd, sd = (np.sqrt(((z @ each) * z).sum(axis=2)) for each in (own.covariance[:-1], population))
    return ndtr(np.stack([ahead, ahead - Z_90 * own_sd, ahead + Z_90 * own_sd]) / sd)
