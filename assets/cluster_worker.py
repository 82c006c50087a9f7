"""A Celery worker that takes one step at a time, and gives it up only by dying."""

import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import dagster as dg
from celery import Task, bootsteps
from dagster._grpc.types import ExecuteStepArgs
from dagster._serdes import unpack_value
from dagster_celery.tasks import create_task
from redis import RedisError

from vpdm_pipeline.errors import VpdmError
from vpdm_pipeline.home.digests import code_version
from vpdm_pipeline.home.layout import Home
from vpdm_pipeline.settings import Cluster

from .cluster import CODE_TAG, ClusterExecutor

DELIVERIES = 3


class Step(Task):
    def __call__(self, execute_step_args_packed: dict[str, Any], executable_dict: dict[str, Any]) -> list[str]:
        step = unpack_value(execute_step_args_packed, as_type=ExecuteStepArgs)
        assert step.instance_ref and step.step_keys_to_execute
        with dg.DagsterInstance.from_ref(step.instance_ref) as instance:
            run = instance.get_run_by_id(step.run_id)
        if run is None or run.is_finished:
            return []  # left in the queue by a run that was killed
        if run.tags.get(CODE_TAG) != code_version():
            raise VpdmError(
                f"The worker {self.request.hostname} has another version of vpdm than this run. "
                "Install the same version on every machine, then restart the workers and `vpdm ui`."
            )
        if self._count_delivery() > DELIVERIES:
            raise VpdmError(
                f"`{step.step_keys_to_execute[0]}` lost its worker {DELIVERIES} times. "
                "If the workers ran out of memory, give them more, or take that model out of `models`."
            )
        try:
            return self.run(execute_step_args_packed, executable_dict)
        finally:
            if torch := sys.modules.get("torch"):
                torch.cuda.empty_cache()  # the next training may go to another worker on the same GPU

    def _count_delivery(self) -> int:
        key = f"vpdm-deliveries-{self.request.id}"
        return int(self.backend.client.pipeline().incr(key).expire(key, 7 * 86_400).execute()[0])


class Lease(bootsteps.StartStopStep):
    """Redis hands a step out again once it has been out for `worker_timeout`, whether or not its worker lives.

    A live worker keeps moving that time forward, so the timeout can be seconds and a training hours.
    """

    requires = ("celery.worker.consumer.tasks:Tasks",)
    _timer: Any = None

    def start(self, consumer: Any) -> None:
        channel = consumer.task_consumer.channel
        self._timer = consumer.timer.call_repeatedly(channel.visibility_timeout / 5, self._renew, (channel,))

    def stop(self, consumer: Any) -> None:
        if self._timer:
            self._timer.cancel()

    @staticmethod
    def _renew(channel: Any) -> None:
        if held := list(channel.qos._delivered):
            with suppress(RedisError), channel.conn_or_acquire() as client:
                client.zadd(channel.unacked_index_key, dict.fromkeys(held, time.time()), xx=True)


def work(home: Home, cluster: Cluster, name: str, queues: Sequence[str]) -> None:
    code_version()  # of the code as it is now, which an upgrade may replace under a running worker
    app = ClusterExecutor(home, cluster).app()
    app.steps["consumer"].add(Lease)
    # Dagster logs each event itself, and Celery would log them all again as the task's result.
    create_task(app, base=Step, resultrepr_maxsize=1)
    options = [f"--hostname={name}", f"--queues={','.join(queues)}", "--concurrency=1", "--loglevel=INFO"]
    app.worker_main(["--quiet", "worker", *options, "--without-gossip", "--without-mingle"])
