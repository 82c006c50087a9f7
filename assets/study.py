"""The job `study`. Its steps are ops rather than assets, so that materialising the graph never starts it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import dagster as dg
from pydantic import Field

from vpdm_pipeline.errors import VpdmError
from vpdm_pipeline.evaluation.study_plan import EXPERIMENTS
from vpdm_pipeline.steps.run import Run

from .models import GPU, ON_GPU
from .resources import HomeResource
from .stage import RETRIES, user_failure

if TYPE_CHECKING:
    from vpdm_pipeline.steps.study import Study

STUDY = "study"
AFTER = {"after": dg.In(dg.Nothing)}


class StudyDesign(dg.ConfigurableResource):
    seeds: int = Field(default=3, ge=1, description="How many times each model is fitted.")
    neighbours: int | None = Field(default=None, ge=0, description="The most in the sweep of alpha; 0 for no limit.")


@contextmanager
def _study(context: dg.OpExecutionContext, home: HomeResource, design: StudyDesign) -> Iterator["Study"]:
    from vpdm_pipeline.steps.study import Study

    try:
        yield Study(Run(home.home, home.home.settings(), context.run.run_id), design.seeds, design.neighbours)
    except VpdmError as error:
        raise user_failure(str(error)) from None


def _experiment(name: str) -> dg.OpDefinition:
    @dg.op(
        name=name,
        description=EXPERIMENTS[name],
        ins=AFTER,
        out=dg.Out(dg.Nothing),
        retry_policy=RETRIES,
        pool=GPU,
        tags=ON_GPU["op_tags"],
    )
    def fit(context: dg.OpExecutionContext, home: HomeResource, design: StudyDesign) -> None:
        with _study(context, home, design) as study:
            context.add_output_metadata(study.fit(name))

    return fit


@dg.op(ins=AFTER, out=dg.Out(dg.Nothing), retry_policy=RETRIES)
def study_page(context: dg.OpExecutionContext, home: HomeResource, design: StudyDesign) -> None:
    """The page with its CSV and LaTeX tables, in `reports/study/` and in MLflow. It fails if any fit did."""
    with _study(context, home, design) as study:
        facts = study.write()
        if facts["failures"]:
            raise VpdmError(" ".join([*facts["failures"], f"The rest is in {facts['page']}."]))
    links = {"page": dg.MetadataValue.path(facts["page"]), "mlflow_url": dg.MetadataValue.url(facts["mlflow_url"])}
    context.add_output_metadata(links | {"fits": facts["fits"]})


@dg.job(name=STUDY)
def study() -> None:
    """The experiments of Ma et al. 2023 on the home's data. It resumes where it was stopped."""
    first, *others = map(_experiment, EXPERIMENTS)
    done = first()
    for experiment in others:  # in turn, since they share fits
        done = experiment(done)
    study_page(done)
