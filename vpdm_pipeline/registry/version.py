"""A version of the registered model, as its tags describe it."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Self


@dataclass(frozen=True)
class Version:
    name: str  # of the registered model
    number: int
    run_id: str
    source: str
    created: str
    model: str
    decision: str  # promoted, refused or rolled back
    reason: str
    figures: dict[str, float]
    replaced: int | None
    diagnoses: bool
    tags: dict[str, str]

    @property
    def page(self) -> str:
        return f"models/{self.name}/versions/{self.number}"

    @classmethod
    def of(cls, version: Any) -> Self:
        tags = dict(version.tags)
        return cls(
            version.name,
            int(version.version),
            version.run_id,
            version.source,
            datetime.fromtimestamp(version.creation_timestamp / 1000, UTC).isoformat(timespec="seconds"),
            tags.get("model", "unknown"),
            tags.get("decision", "unknown"),
            tags.get("reason", ""),
            {key.removeprefix("gate."): json.loads(value) for key, value in tags.items() if key.startswith("gate.")},
            int(tags["replaced"]) if "replaced" in tags else None,
            tags.get("diagnoses") == "true",
            tags,
        )
