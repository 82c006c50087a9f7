"""One learner's page: skills, vocabulary size, frequency bands and the words to study."""

import numpy as np
import polars as pl

from ..diagnosis.service import Vpdm
from ..errors import VpdmError
from ..fitting.diagnoser import posterior_of, ranks_of
from ..fitting.fitted import Fitted
from . import learner_charts as charts
from .pages import from_simulator, render

WORDS_TO_STUDY = 10
FEW_ANSWERS = 30


def learner_page(
    vpdm: Vpdm,
    learner: str | None,
    answers: pl.DataFrame | None,
    irt: Fitted | None,
    simulated: bool,
    at: str | None = None,
) -> str:
    """`answers` are ones that the model has not seen. `irt` gives the single trait that the skills are set beside."""
    if learner is None and (answers is None or ("learner" in answers and answers["learner"].n_unique() > 1)):
        raise VpdmError("A page is about one learner. Name one, or give one learner's answers with --responses.")
    (diagnosis,) = vpdm.diagnose(learner, answers, at)
    assert vpdm.diagnoser is not None
    cohort, bands = posterior_of(vpdm.diagnoser).proficiencies()[:-1], vpdm.bands(learner, answers, at)
    skills = [
        {"name": name, **_measure(value, others)}
        for (name, value), others in zip(diagnosis["skills"].items(), cohort.T, strict=True)
    ]
    trait, size = _trait(irt, diagnosis["learner"]), diagnosis["vocabulary_size"]
    draw = charts.radar if 3 <= len(skills) <= charts.MOST_SPOKES else charts.skill_bars
    return render(
        "learner.html",
        simulated=simulated or from_simulator(vpdm.diagnoser.learners),
        diagnosis=diagnosis,
        few_answers=diagnosis["answers"] < FEW_ANSWERS,
        new_answers=answers is not None,
        size=size,
        skills=skills,
        trait=trait,
        has_irt=irt is not None,
        cohort=len(cohort),
        skills_chart=draw(skills, trait["standing"] if trait else None),
        bands=bands.to_dicts(),
        bands_chart=charts.bands(bands, size),
        study=vpdm.recommend(learner, answers, WORDS_TO_STUDY, at=at),
        sources=ranks_of(vpdm.diagnoser).sources,
    )


def _measure(value: float, cohort: np.ndarray) -> dict[str, float]:
    """Each model has a scale of its own. The share of learners below is one that they have in common."""
    return {"value": value, "standing": float(((cohort < value).sum() + 0.5) / (len(cohort) + 1))}


def _trait(irt: Fitted | None, learner: str | None) -> dict[str, float] | None:
    if irt is None or learner not in irt.learners:
        return None
    traits = irt.model.proficiencies().value
    return _measure(float(traits[irt.learners.index(learner)]), traits)
