"""What the UI shows of a result."""

import json
import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import dagster as dg
import polars as pl
from tabulate import tabulate

from vpdm_pipeline.pipeline.graph import STEPS
from vpdm_pipeline.pipeline.home import Home
from vpdm_pipeline.pipeline.step import Step
from vpdm_pipeline.pipeline.store import Store, Stored
from vpdm_pipeline.registry.addresses import is_served, mlflow_url, tracking_uri

LONGEST_JSON = 20_000


def metadata_of(home: Home, stored: Stored[Any], in_host: bool) -> dict[str, Any]:
    """A home's own MLflow store has a UI only under `vpdm ui`, which does not run beside a host."""
    shown: dict[str, Any] = {} if in_host and not is_served(tracking_uri(home)) else {**links(home, stored.facts)}
    shown |= {"state": stored.state, "reused": stored.state == "reused", **(stored.lineage or {})}
    if stored.asset == "leaderboard":
        shown["table"] = _leaderboard_table(stored)
    for key, value in {**stored.facts, "settings": stored.made_with}.items():
        if isinstance(value, dict | list):
            if value and len(json.dumps(value)) < LONGEST_JSON:
                shown[key] = dg.MetadataValue.json(value)
        elif not (value is None or key.endswith("_page") or (isinstance(value, float) and not math.isfinite(value))):
            shown[key] = value
    return shown | {"path": dg.MetadataValue.path(stored.folder)}


def description_of(step: Step[Any]) -> str:
    """With what is behind its code version."""
    code = step.all_code
    folders = tuple(path for path in code.paths if path.endswith("/"))
    paths = ", ".join(f"`{path}`" for path in code.paths if not path.removesuffix("/").startswith(folders))
    libraries = ", ".join(f"{name} {version}" for name, version in code.library_versions().items())
    return f"{step.description}\n\n**Code:** {paths}\n\n**Libraries:** {libraries}"


def links(home: Home, facts: Mapping[str, Any]) -> dict[str, dg.UrlMetadataValue]:
    """A fact `NAME_page` is a page of MLflow's UI, and shows as the link `NAME_url`."""
    return {
        f"{key.removesuffix('_page')}_url": dg.MetadataValue.url(mlflow_url(home, page))
        for key, page in facts.items()
        if key.endswith("_page")
    }


def refresh_links(home: Home, dagster_home: Path) -> None:
    """Point each asset's links at where MLflow now is. The UI shows only those of its last materialisation."""
    with dg.DagsterInstance.from_config(str(dagster_home)) as instance:
        for stored in filter(None, map(Store(home).latest, STEPS)):
            current = links(home, stored.facts)
            event = instance.get_latest_materialization_event(dg.AssetKey(stored.asset))
            last = event.asset_materialization if event else None
            if last and any(last.metadata.get(link) != url for link, url in current.items()):
                note = "The same result, with links to MLflow's new address."
                same = dg.AssetMaterialization(last.asset_key, note, {**last.metadata, **current}, tags=last.tags)
                instance.report_runless_asset_event(same)


def as_markdown(text: str) -> str:
    """Dagster reads a description as Markdown. This keeps its lines and its `code`, and makes no other mark-up."""
    escaped = re.sub(r"(?<!`)(`[^`\n]+`)(?!`)|([!-/:-@[-`{-~])", lambda found: found[1] or f"\\{found[2]}", text)
    return re.sub(r"(?<=.)\n(?=.)", "  \n", escaped)


def _leaderboard_table(stored: Stored[Any]) -> dg.MarkdownMetadataValue:
    columns = ["model", "auc", "log_loss", "acc", "mae", "rmse", "online_auc", "online_log_loss"]
    rows = pl.read_parquet(stored.folder / "leaderboard.parquet", columns=columns, glob=False).rows()
    return dg.MetadataValue.md(tabulate(rows, columns, "pipe", floatfmt=".4f"))
