"""What every step is given."""

import logging
from dataclasses import dataclass
from functools import cached_property

from ..home.layout import Home
from ..home.store import Store
from ..settings import Settings

progress = logging.getLogger("vpdm")


@dataclass(frozen=True)
class Run:
    home: Home
    settings: Settings
    id: str

    @cached_property
    def store(self) -> Store:
        return Store(self.home)

    def dagster_tags(self, asset: str) -> dict[str, str]:
        """What leads from an MLflow run back to its materialisation."""
        url = f"http://127.0.0.1:{self.settings.ui.dagster_port}/runs/{self.id}"
        note = f"Made by the asset `{asset}` in [Dagster run {self.id[:8]}]({url})."
        return {"dagster.run_id": self.id, "dagster.asset_key": asset, "dagster.url": url, "mlflow.note.content": note}
