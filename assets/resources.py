"""The home as a Dagster resource."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

import dagster as dg

from vpdm_pipeline.pipeline.home import Home

from .run_lock import sole_run


class HomeResource(dg.ConfigurableResource):
    root: str
    whole_run: bool = True
    """Whether this resource lives as long as the run. On a cluster it lives for one step."""

    @property
    def home(self) -> Home:
        return Home(Path(self.root))

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[Self]:
        self.home.create()
        if self.whole_run and context.instance and context.run:
            with sole_run(self.home, context.instance, context.run.run_id):
                yield self
        else:
            yield self
