"""Requests a second of `vpdm serve` beside `mlflow models serve`: one process each, in turn, on the same champion.

python -m benchmarks.serving [HOME]

Without a home it makes the demo, which is simulated. Every request is about another learner or word.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import numpy as np
from tabulate import tabulate

from vpdm_pipeline import Vpdm, load
from vpdm_pipeline.cli.processes import LOOPBACK, free_port, is_listening
from vpdm_pipeline.pipeline.home import Home
from vpdm_pipeline.registry.addresses import tracking_uri

SECONDS, CLIENTS = 6, (1, 16)
Request = tuple[str, bytes]


def requests_of(model: Vpdm) -> dict[str, dict[str, list[Request]]]:
    """By kind, and then by server."""
    rng, fit = np.random.default_rng(0), model.predictor
    learners = rng.choice(fit.learners, 500).tolist()

    def item() -> dict[str, Any]:
        return {"word": str(rng.choice(fit.vocabulary.words)), "format": str(rng.choice(fit.vocabulary.formats))}

    bodies: dict[str, list[dict[str, Any]]] = {
        "predict": [{"queries": [{"learner": learner, **item()} for _ in range(10)]} for learner in learners],
        "diagnose": [{"learner": learner} for learner in learners],
        "diagnose a newcomer": [
            {"answers": [{**item(), "correct": int(rng.random() < 0.7)} for _ in range(30)]} for _ in learners
        ],
    }
    found = {}
    for kind, some in bodies.items():
        task = kind.split()[0]
        rows = [{"dataframe_records": body.get("queries", [body]), "params": {"task": task}} for body in some]
        found[kind] = {
            "vpdm": [(f"/{task}", json.dumps(body).encode()) for body in some],
            "mlflow": [("/invocations", json.dumps(body).encode()) for body in rows],
        }
    return found


@contextmanager
def serving(server: str, home: Home) -> Iterator[int]:
    port, model = free_port(), f"models:/{home.settings().name}@champion"
    commands = {
        "vpdm": ["vpdm", "serve", "--home", str(home.root), "--port", str(port)],
        "mlflow": ["mlflow", "models", "serve", "-m", model, "--env-manager", "local", "--port", str(port)],
    }
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"MLFLOW_TRACKING_URI": tracking_uri(home), "PATH": path}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(commands[server], env=environment, cwd=home.root, start_new_session=True, **quiet)
    try:
        while not is_listening(port):
            assert process.poll() is None, f"{server} did not start"
            time.sleep(0.2)
        yield port
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def measure(port: int, requests: list[Request], clients: int, seconds: float) -> tuple[float, float, float]:
    """Requests a second, and the median and 99th percentile in milliseconds. Each client waits for its reply."""

    def client(first: int) -> list[float]:
        taken: list[float] = []
        with closing(HTTPConnection(LOOPBACK, port)) as connection:
            while (sent := time.perf_counter()) < began + seconds or not taken:
                path, body = requests[(first + clients * len(taken)) % len(requests)]
                connection.request("POST", path, body, {"Content-Type": "application/json"})
                reply = connection.getresponse()
                assert (content := reply.read()) and reply.status == 200, content
                taken.append(time.perf_counter() - sent)
        return taken

    began = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        taken = np.concatenate(list(pool.map(client, range(clients))))
    median, slow = 1000 * np.percentile(taken, [50, 99])
    return len(taken) / (time.perf_counter() - began), median, slow


def compare(home: Home) -> None:
    model, found = load(home.root), {}
    requests = requests_of(model)
    for server in ("mlflow", "vpdm"):
        with serving(server, home) as port:
            for kind in requests:
                measure(port, requests[kind][server], 1, 0)
                measure(port, requests[kind][server], 1, 1)
                found |= {(kind, n, server): measure(port, requests[kind][server], n, SECONDS) for n in CLIENTS}
    rows = [
        (kind, n, *(ours := found[kind, n, "vpdm"]), *(theirs := found[kind, n, "mlflow"]), ours[0] / theirs[0])
        for kind in requests
        for n in CLIENTS
    ]
    figures = [f"{server} {figure}" for server in ("vpdm", "MLflow") for figure in ("a second", "median", "99%")]
    print(f"{model.predictor.name}, {len(model.predictor.learners):,} learners; times in ms")
    print(tabulate(rows, ["request", "clients", *figures, "ratio"], floatfmt=".1f"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        if not sys.argv[1:]:
            subprocess.run([sys.executable, "-m", "vpdm_pipeline", "demo", "--home", scratch], check=True)
        compare(Home.locate(sys.argv[1] if sys.argv[1:] else scratch))
