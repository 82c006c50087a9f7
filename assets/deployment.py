"""What differs between one machine and a cluster: Dagster's instance and its executor."""

import os
import shutil
from pathlib import Path
from typing import Any

import dagster as dg
import yaml

from vpdm_pipeline.home.layout import Home
from vpdm_pipeline.settings import Settings
from vpdm_pipeline.storage import replacing


def executor(settings: Settings) -> dg.ExecutorDefinition:
    # One process: a step that reuses its result takes milliseconds, and a new process takes seconds.
    return dg.in_process_executor


def instance_config(settings: Settings) -> dict[str, Any]:
    return {
        "telemetry": {"enabled": False},
        "nux": {"enabled": False},
        "concurrency": {"pools": {"default_limit": settings.cluster.gpus, "granularity": "op"}},
        "run_monitoring": {"enabled": True, "free_slots_after_run_end_seconds": 10},
        "retention": {"sensor": {"purge_after_days": 7}},
        # Capturing output would take the terminal away from the progress bars. Errors are in the event log.
        "compute_logs": {"module": "dagster._core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"},
    }


def dagster_home(home: Home, settings: Settings) -> Path:
    """`DAGSTER_HOME` as it is, where that is set. Else the home's own instance, made on first use."""
    folder = home.root / "dagster"
    given = Path(os.environ.get("DAGSTER_HOME") or folder).expanduser().resolve()
    if given != folder:
        given.mkdir(parents=True, exist_ok=True)
        return given
    with home.lock("dagster"):
        if folder.exists():
            _configure(folder, settings)
            return folder
        # Built under another name, since a database killed halfway through its schema never opens again.
        draft = home.root / ".dagster-draft"
        shutil.rmtree(draft, ignore_errors=True)
        _configure(draft, settings)
        dg.DagsterInstance.from_config(str(draft)).dispose()
        return draft.rename(folder)


def _configure(folder: Path, settings: Settings) -> None:
    text = "# Written from vpdm.toml at each start. For an instance of your own, set DAGSTER_HOME.\n"
    with replacing(folder / "dagster.yaml") as draft:
        draft.write_text(text + yaml.safe_dump(instance_config(settings)), encoding="utf-8")
