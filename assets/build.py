"""The one function that builds the definitions, for the UI, the commands and the tests alike."""

import dagster as dg

from vpdm_pipeline.errors import VpdmError
from vpdm_pipeline.home.layout import Home
from vpdm_pipeline.settings import Settings

from . import automation, data, models, results, sources, study, words
from .deployment import executor
from .resources import HomeResource, StoreIOManager


def build_definitions(home: Home) -> dg.Definitions:
    try:
        settings = home.settings()
    except VpdmError:
        settings = Settings()  # the graph still loads, and a run's first step reports the mistake
    root = str(home.root)
    return dg.Definitions(
        assets=dg.load_assets_from_modules([sources, data, words, models, results], include_specs=True),
        jobs=[automation.nightly, study.study],
        schedules=[automation.schedule(settings.schedule)],
        sensors=automation.sensors(home, settings),
        resources={
            "home": HomeResource(root=root, whole_run=not settings.cluster.broker),
            "io_manager": StoreIOManager(root=root),
            "design": study.StudyDesign(),
        },
        executor=executor(home, settings),
    )


def job_of_home(root: str, name: str) -> dg.JobDefinition:
    """How any process, here or on a worker, rebuilds a job that a command launched."""
    return build_definitions(Home.locate(root)).resolve_job_def(name)
