"""What users change from outside. A new version of one marks what reads it as out of date."""

import dagster as dg

from vpdm_pipeline.home.layout import Home
from vpdm_pipeline.home.sources import source_versions

VERSION_TAG = "dagster/data_version"

inbox = dg.AssetSpec("inbox", group_name="logs", description="The files in `logs/`, and the settings for reading them.")
word_sources = dg.AssetSpec(
    "word_sources",
    group_name="words",
    description="Frequency lists, vectors, an expert's Q-matrix, and their settings.",
)
training_settings = dg.AssetSpec(
    "training_settings", group_name="models", description="The settings of training and the gate."
)


def changed_sources(home: Home, instance: dg.DagsterInstance) -> list[dg.AssetMaterialization]:
    """Not observations: Dagster ignores those of an external asset when it works out what is stale."""
    changed = []
    for name, version in source_versions(home, home.settings()).items():
        records = instance.fetch_materializations(dg.AssetKey(name), limit=1).records
        last = records[0].asset_materialization if records else None
        if last is None or (last.tags or {}).get(VERSION_TAG) != version:
            changed.append(dg.AssetMaterialization(name, tags={VERSION_TAG: version}))
    return changed
