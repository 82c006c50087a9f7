"""The private parts of other libraries that vpdm leans on are where it expects them."""

import inspect
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import dagster as dg
import pytest

from tests.operations.conftest import wait_for
from vpdm_assets.internals import reusing_sqlite_engines
from vpdm_pipeline.pipeline.home import Home
from vpdm_pipeline.registry.addresses import embedded_database
from vpdm_pipeline.registry.internals import ARTIFACT_COLUMNS, delete_artifacts
from vpdm_pipeline.registry.tracking import Tracking

ROOT = Path(__file__).parents[2]


def test_only_three_files_import_private_parts():
    private = re.compile(r"^\s*(from|import) (dagster\._|dagster_celery|mlflow\.(store|utils|\S*\._))", re.MULTILINE)
    files = [path for folder in ("assets", "vpdm_pipeline") for path in (ROOT / folder).rglob("*.py")]
    found = {path.relative_to(ROOT).as_posix() for path in files if private.search(path.read_text(encoding="utf-8"))}
    assert found == {"assets/internals.py", "assets/cluster/internals.py", "vpdm_pipeline/registry/internals.py"}


def test_dagsters_celery_executor_has_not_moved():
    pytest.importorskip("dagster_celery", reason="the `cluster` extra is not installed")
    from kombu.transport import redis, virtual

    from vpdm_assets.cluster import internals

    def parameters(function):
        return list(inspect.signature(function).parameters)

    assert parameters(internals.core_celery_execution_loop) == ["job_context", "execution_plan", "step_execution_fn"]
    assert parameters(internals._submit_task)[:3] == ["app", "plan_context", "step"]
    assert {"run_id", "step_keys_to_execute", "instance_ref"} <= set(internals.ExecuteStepArgs._fields)
    app = internals.CeleryBase("redis://127.0.0.1:1", {"task_acks_late": True}).app()
    assert app.conf.task_acks_late
    task = internals.create_task(app)
    assert parameters(task.run) == ["execute_step_args_packed", "executable_dict"]
    assert "_delivered" in inspect.getsource(virtual.QoS.__init__)
    assert redis.Channel.unacked_index_key and redis.Channel.conn_or_acquire


def test_dagsters_databases_stay_open_during_a_run_whose_events_still_reach_the_file_that_the_ui_watches(tmp_path):
    """SQLite has a write-ahead log for as long as a connection is open."""
    job = dg.GraphDefinition("nothing").to_job()
    with dg.DagsterInstance.local_temp(str(tmp_path), {"telemetry": {"enabled": False}}) as instance:
        with reusing_sqlite_engines():
            log = f"{job.execute_in_process(instance=instance).run_id}.db"
            assert {path.name for path in tmp_path.rglob("*-wal")} == {"index.db-wal", "runs.db-wal", f"{log}-wal"}
            wait_for(lambda: b"PIPELINE_SUCCESS" in next(tmp_path.rglob(log)).read_bytes(), "a checkpoint")
        assert instance.get_runs()[0].is_success and not [*tmp_path.rglob("*-wal")]


def test_mlflows_tables_and_artifact_stores_have_not_moved(tmp_path):
    tracking = Tracking(home := Home(tmp_path))
    run = tracking.client.create_run(tracking.experiment_id).info
    tracking.client.log_text(run.run_id, "text", "file.txt")
    delete_artifacts(run.artifact_uri, tracking.uri)
    assert tracking.client.list_artifacts(run.run_id) == []
    with closing(sqlite3.connect(embedded_database(home))) as database:
        for table, column in ARTIFACT_COLUMNS:
            assert column in [row[1] for row in database.execute(f"PRAGMA table_info({table})")]
