"""What users change from outside. Each step has a source of its own, so a change marks as stale only what reads it."""

from typing import Any

import dagster as dg

from vpdm_pipeline.pipeline.graph import STEPS
from vpdm_pipeline.pipeline.home import Home
from vpdm_pipeline.pipeline.step import Step

from .naming import PLAIN, Naming

VERSION_TAG = "dagster/data_version"

# By step. Any other is STEP_settings.
_NAMED = {
    "raw_logs": ("inbox", "The files in `logs/`."),
    "screened_logs": ("accepted_logs", "The held files that `vpdm logs --accept` has let in."),
    "frequency_ranks": ("word_sources", "The frequency lists in `corpora/`."),
    "leaderboard": ("training_settings", "Which models are trained."),
}


def source_name(step: Step[Any]) -> str | None:
    if step.name in _NAMED:
        return _NAMED[step.name][0]
    return f"{step.name}_settings" if step.setting_keys or step.files else None


def source_specs(naming: Naming) -> list[dg.AssetSpec]:
    specs = [
        dg.AssetSpec(naming.key(name), group_name=naming.name(step.group), description=_describe(step))
        for step in STEPS.values()
        if (name := source_name(step))
    ]
    return [spec.with_io_manager_key(naming.name("io_manager")) for spec in specs] if naming.in_host else specs


def _describe(step: Step[Any]) -> str:
    keys = ", ".join(f"`{key}`" for key in (*step.settings, *step.options))
    what = _NAMED[step.name][1] if step.name in _NAMED else f"What `{step.name}` reads."
    return what + f" In vpdm.toml: {keys}." * bool(keys)


def changed_sources(home: Home, instance: dg.DagsterInstance, naming: Naming = PLAIN) -> list[dg.AssetMaterialization]:
    """Not observations: Dagster ignores those of an external asset when it works out what is stale."""
    settings, changed = home.settings(), []
    for step in STEPS.values():
        if name := source_name(step):
            version, last = step.source_version(home, settings), instance.fetch_materializations(naming.key(name), 1)
            if version != next((_version(record.asset_materialization) for record in last.records), None):
                values = {"settings": dg.MetadataValue.json(step.setting_values(settings))}
                changed.append(dg.AssetMaterialization(naming.key(name), metadata=values, tags={VERSION_TAG: version}))
    return changed


def _version(event: dg.AssetMaterialization | None) -> str | None:
    return event.tags.get(VERSION_TAG) if event and event.tags else None
