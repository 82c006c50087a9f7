"""The home as a Dagster resource, and the I/O manager that hands stored results from step to step."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

import dagster as dg

from vpdm_pipeline.home.layout import Home
from vpdm_pipeline.home.store import Store, Stored

from .ownership import sole_run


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


class StoreIOManager(dg.ConfigurableIOManager):
    """Only a pointer moves. The result itself is already in the store."""

    root: str

    def handle_output(self, context: dg.OutputContext, obj: Stored) -> None:
        Store(Home(Path(self.root))).record(obj, context.run_id)

    def load_input(self, context: dg.InputContext) -> Stored:
        asset = context.asset_key.to_user_string()
        stored = Store(Home(Path(self.root))).latest(asset, context.step_context.run_id)
        if stored is None or (stored.usable and not stored.folder.is_dir()):
            raise dg.Failure(f"`{asset}` has no stored result. Materialise it first.", allow_retries=False)
        return stored
