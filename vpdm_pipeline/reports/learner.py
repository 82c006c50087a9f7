"""One learner's page, for someone who knows no statistics."""

from collections.abc import Sequence
from datetime import date
from typing import Any
from zoneinfo import ZoneInfo

import polars as pl

from ..diagnosis.service import Vpdm
from ..diagnosis.skills import TOO_FEW, UNTESTED
from ..errors import VpdmError
from ..fitting.diagnoser import catalogue_of, model_of, ranks_of
from ..fitting.fitted import Fitted
from ..requests.replies import Diagnosis, Review
from . import learner_charts as charts
from .pages import from_simulator, local_day, render

WORDS_TO_STUDY = 10
# The periods of the review plan, by how many days ahead each ends.
PERIODS, LATER = {"By tomorrow": 1, "Within a week": 7, "Within a month": 30}, "Later"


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
    reviews, zone = vpdm.review(learner, answers, at), vpdm.locale.zone
    at = reviews[0]["as_of"] if reviews else at  # so that the whole page is of one time
    (diagnosis,) = vpdm.diagnose(learner, answers, at)
    assert vpdm.diagnoser is not None
    design, size = model_of(vpdm.diagnoser).design, diagnosis["vocabulary_size"]
    skills, today = _skills(diagnosis), local_day(diagnosis["as_of"], zone)
    progress = vpdm.progress(learner, answers, at).drop_nulls("time")
    progress = progress.with_columns(pl.col("time").dt.convert_time_zone(vpdm.timezone))
    shows_size = size["supported"] and progress["supported"].all()
    has_radar = 3 <= len(skills) <= charts.MOST_SPOKES and all(skill["measured"] for skill in skills)
    return render(
        "learner.html",
        simulated=simulated or from_simulator(vpdm.diagnoser.learners),
        diagnosis=diagnosis,
        size=size,
        is_course=design.is_course,
        is_list=design.is_list,
        has_units=bool(catalogue_of(vpdm.diagnoser).units),
        at_given=at is not None,
        skills=skills,
        radar=charts.radar(skills, _trait(irt, diagnosis["learner"])) if has_radar else None,
        progress=progress.to_dicts(),
        shows_size=shows_size,
        progress_chart=charts.progress(progress, shows_size) if len(progress) > 1 else None,
        bands_chart=charts.bands(vpdm.bands(learner, answers, at))
        if size["supported"] and not design.is_list
        else None,
        study=vpdm.recommend(learner, answers, WORDS_TO_STUDY, at=at),
        due=[entry | {"last_met": local_day(entry["last_met"], zone)} for entry in reviews if entry["is_due"]],
        names_formats=len(vpdm.diagnoser.vocabulary.formats) > 1,
        ahead=_ahead(reviews, today, zone),
        today=today,
        sources=ranks_of(vpdm.diagnoser).sources,
    )


def _skills(diagnosis: Diagnosis) -> list[dict[str, Any]]:
    return [
        {"name": name, "answers": diagnosis["skill_answers"][name], **found}
        | {"measured": found["verdict"] not in (UNTESTED, TOO_FEW)}
        for name, found in diagnosis["skill_evidence"].items()
    ]


def _ahead(reviews: Sequence[Review], today: str | None, zone: ZoneInfo) -> dict[str, list[Review]]:
    """The words that are not due yet, by when they will be."""
    ahead: dict[str, list[Review]] = {name: [] for name in (*PERIODS, LATER)}
    for entry in sorted((entry for entry in reviews if not entry["is_due"]), key=lambda entry: entry["due"] or ""):
        due = local_day(entry["due"], zone)
        days = (date.fromisoformat(due) - date.fromisoformat(today)).days if due and today else float("inf")
        ahead[next((name for name, end in PERIODS.items() if days <= end), LATER)].append(entry)
    return {when: words for when, words in ahead.items() if words}


def _trait(irt: Fitted | None, learner: str | None) -> float | None:
    """The share of learners below this one by `irt`, which has one figure for all skills."""
    if irt is None or learner not in irt.learners:
        return None
    traits = irt.model.proficiencies().value
    return float(((traits < traits[irt.learners.index(learner)]).sum() + 0.5) / (len(traits) + 1))
