"""The private parts of Dagster and Kombu that the cluster cannot do without.

Dagster's own Celery executor loses the step of a dead worker, and has no public hook to mend that.
tests/operations/test_internals.py fails when one of these moves.
"""

import time
from collections.abc import Callable, Iterator
from typing import Any

import dagster as dg
from celery import Celery, Task
from dagster._core.execution.retries import RetryMode
from dagster._grpc.types import ExecuteStepArgs
from dagster._serdes import unpack_value
from dagster_celery.core_execution_loop import core_celery_execution_loop
from dagster_celery.executor import CeleryExecutor, _submit_task
from dagster_celery.make_app import make_app
from dagster_celery.tasks import create_task


class CeleryBase(CeleryExecutor):
    def __init__(self, broker: str, options: dict[str, Any]) -> None:
        super().__init__(RetryMode.ENABLED, broker, broker, config_source=options)

    def app(self) -> Celery:
        return make_app(self.app_args())


def execute_plan(plan_context: Any, plan: Any, submit: Callable[..., Any]) -> Iterator[dg.DagsterEvent]:
    """`submit` takes the arguments of `submit_step`, and gives what has `ready`, `get` and `revoke`."""
    yield from core_celery_execution_loop(plan_context, plan, submit)


def submit_step(app: Celery, *step: Any) -> str:
    """Returns the task's id."""
    return str(_submit_task(app, *step).id)


def declare_step_task(app: Celery, base: type[Task]) -> None:
    # Dagster logs each event itself, and Celery would log them all again as the task's result.
    create_task(app, base=base, resultrepr_maxsize=1)


def run_and_step(packed: dict[str, Any]) -> tuple[dg.DagsterRun | None, str]:
    """What a task's first argument asks for."""
    step = unpack_value(packed, as_type=ExecuteStepArgs)
    assert step.instance_ref and step.step_keys_to_execute
    with dg.DagsterInstance.from_ref(step.instance_ref) as instance:
        return instance.get_run_by_id(step.run_id), step.step_keys_to_execute[0]


def renew_claims(channel: Any) -> None:
    """Set the time at which Redis handed out each message that this channel holds to now."""
    if held := list(channel.qos._delivered):
        with channel.conn_or_acquire() as client:
            client.zadd(channel.unacked_index_key, dict.fromkeys(held, time.time()), xx=True)
