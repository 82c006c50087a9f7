"""A home's way to its registry. Its own is read from the tables, and MLflow is imported only for a change."""

from functools import cached_property
from typing import TYPE_CHECKING

from ..pipeline.home import Home
from .addresses import embedded_database, is_embedded
from .internals import Tables
from .version import Version

if TYPE_CHECKING:
    from .ownership import Ownership
    from .tracking import Tracking


class Connection:
    def __init__(self, home: Home) -> None:
        self._home, self.name = home, home.settings().name
        self._tables = Tables(embedded_database(home), self.name) if is_embedded(home) else None

    @property
    def is_shared(self) -> bool:
        return self._tables is None

    @cached_property
    def tracking(self) -> "Tracking":
        from .tracking import Tracking

        return Tracking(self._home)

    @cached_property
    def ownership(self) -> "Ownership":
        from .ownership import Ownership

        return Ownership(self._home, self.tracking)

    def aliases(self) -> dict[str, int]:
        if self._tables:
            return self._tables.aliases()
        model = self.ownership.model()
        return {alias: int(number) for alias, number in model.aliases.items()} if model else {}

    def versions(self) -> list[Version]:
        """Newest first."""
        tables = self._tables
        found = tables.versions() if tables else self.tracking.client.search_model_versions(f"name = '{self.name}'")
        return sorted(map(Version.of, found), key=lambda version: -version.number)

    def get(self, number: int) -> Version:
        found = next((each for each in self.versions() if each.number == number), None) if self._tables else None
        return found or Version.of(self.tracking.client.get_model_version(self.name, str(number)))

    def has_run(self, version: Version) -> bool:
        """`mlflow gc` purges a deleted run with its files, and leaves the version."""
        return self._tables.has_run(version.run_id) if self._tables else self.tracking.has_run(version.run_id)
