"""vpdm's own definitions, for the UI, the commands and the tests alike."""

from functools import lru_cache

import dagster as dg

from vpdm_pipeline.errors import VpdmError
from vpdm_pipeline.migrations.homes import open_home
from vpdm_pipeline.pipeline.digests import cached_digest
from vpdm_pipeline.pipeline.home import Home
from vpdm_pipeline.settings import Settings

from . import automation, study
from .deployment import executor
from .naming import PLAIN
from .resources import resources_of
from .steps import assets_of


def build_definitions(home: Home) -> dg.Definitions:
    try:
        settings = open_home(home).settings()
    except VpdmError:
        settings = Settings()  # the graph still loads, and a run's first step reports the mistake
    nightly = automation.nightly(PLAIN)
    return dg.Definitions(
        assets=assets_of(settings, PLAIN),
        jobs=[nightly, study.job(settings)],
        schedules=[automation.schedule(nightly, settings.schedule, PLAIN)],
        sensors=automation.sensors(home, settings, PLAIN),
        resources={**resources_of(home, PLAIN, whole_run=not settings.cluster.broker), "design": study.StudyDesign()},
        executor=executor(home, settings),
    )


def job_of_home(root: str, name: str) -> dg.JobDefinition:
    """How any process, here or on a worker, rebuilds a job that a command launched."""
    home = Home.locate(root)
    return _job(home, name, *map(cached_digest, (home.settings_file, home.cluster_addresses)))


@lru_cache(maxsize=1)
def _job(home: Home, name: str, *settings: str) -> dg.JobDefinition:
    """Dagster asks four times in a run."""
    return build_definitions(home).resolve_job_def(name)
