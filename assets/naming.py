"""What a home's definitions are called: plainly in vpdm's own Dagster, and with a prefix in a host's."""

from dataclasses import dataclass

import dagster as dg


@dataclass(frozen=True)
class Naming:
    prefix: str | None = None

    @property
    def in_host(self) -> bool:
        return self.prefix is not None

    def key(self, asset: str) -> dg.AssetKey:
        return dg.AssetKey([self.prefix, asset] if self.prefix else asset)

    def name(self, plain: str) -> str:
        """Of a group, an op, a resource, a job, a schedule or a sensor."""
        return f"{self.prefix.replace('-', '_')}_{plain}" if self.prefix else plain


PLAIN = Naming()
