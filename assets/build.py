"""The one function that builds the definitions, for the UI, the commands and the tests alike."""

import dagster as dg

from vpdm_pipeline.errors import VpdmError
from vpdm_pipeline.pipeline.graph import STEPS
from vpdm_pipeline.pipeline.home import Home
from vpdm_pipeline.settings import Settings

from . import automation, study
from .deployment import executor
from .resources import HomeResource
from .sources import source_specs
from .steps import asset_of


def build_definitions(home: Home) -> dg.Definitions:
    try:
        settings = home.settings()
    except VpdmError:
        settings = Settings()  # the graph still loads, and a run's first step reports the mistake
    return dg.Definitions(
        assets=[*source_specs(), *(asset_of(step, settings) for step in STEPS.values())],
        jobs=[automation.nightly, study.job(settings)],
        schedules=[automation.schedule(settings.schedule)],
        sensors=automation.sensors(home, settings),
        resources={
            "home": HomeResource(root=str(home.root), whole_run=not settings.cluster.broker),
            "design": study.StudyDesign(),
        },
        executor=executor(home, settings),
    )


def job_of_home(root: str, name: str) -> dg.JobDefinition:
    """How any process, here or on a worker, rebuilds a job that a command launched."""
    return build_definitions(Home.locate(root)).resolve_job_def(name)
