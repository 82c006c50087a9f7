"""Servers that start together and stop together."""

import os
import signal
import socket
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from ..errors import VpdmError

LOOPBACK = "127.0.0.1"


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


def require_free(port: int, remedy: str) -> None:
    if is_listening(port):
        raise VpdmError(f"Port {port} is in use. {remedy}")


class Servers:
    """Each server's output goes to `<logs>/<name>.log`. Leaving the block stops them all, last first."""

    def __init__(self, logs: Path, environment: Mapping[str, str]) -> None:
        self._logs, self._environment = logs, {**os.environ, **environment}
        self._running: dict[str, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> Self:
        self._logs.mkdir(parents=True, exist_ok=True)
        for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(stop, signal.default_int_handler)
        return self

    def start(self, name: str, command: Sequence[str | Path], user: str | None = None) -> None:
        with (self._logs / f"{name}.log").open("wb") as log:
            self._running[name] = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=self._environment,
                cwd=self._logs,
                user=user,
                start_new_session=True,
            )

    def await_port(self, port: int) -> None:
        while not is_listening(port):
            self._check()

    def watch(self) -> None:
        """Return never: raise when a server stops."""
        while True:
            self._check()

    def _check(self) -> None:
        for name, process in self._running.items():
            if process.poll() is not None:
                raise VpdmError(f"{name} stopped with status {process.returncode}. See {self._logs / f'{name}.log'}.")
        time.sleep(0.2)

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> bool:
        for process in reversed(self._running.values()):
            with suppress(ProcessLookupError, subprocess.TimeoutExpired, KeyboardInterrupt):
                process.send_signal(signal.SIGINT)
                process.wait(timeout=20)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        return kind is KeyboardInterrupt
