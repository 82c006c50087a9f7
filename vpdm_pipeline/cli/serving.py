"""`vpdm serve`."""

import gc
import os
import signal
import socket
import sys
import threading

import uvicorn

from ..errors import VpdmError
from ..pipeline.home import Home
from ..serving.hosts import is_loopback


def serve_champion(home: Home, host: str, port: int, token: str | None, poll: float, version: int | None) -> None:
    token = (token or "").strip() or None
    if not token and not is_loopback(host):
        raise VpdmError(
            f"Anyone who can reach {host} could read what each learner knows. Set VPDM_TOKEN to a long random text, "
            "which clients then send as `Authorization: Bearer TOKEN`."
        )
    # MLflow's client would wait minutes for a registry that is down. The next look is the retry.
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "30")

    import torch

    from ..serving.app import build_app
    from ..serving.champion import Champion

    torch.set_num_threads(1)  # a request's tensors are small, and waking a second thread costs more than it saves
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # so that a temporary copy of a model is deleted
    champion, stop = Champion(home, version), threading.Event()
    config = uvicorn.Config(build_app(champion, token), log_level="warning", access_log=False, server_header=False)
    with _listening(host, port) as listener:
        gc.freeze()  # else a full collection walks all that the libraries made, in the middle of a request
        threading.Thread(target=champion.follow, args=(poll, stop), daemon=True).start()
        model, address = champion.model, f"[{host}]" if ":" in host else host
        what = f"version {model.version} ({model.predictor.name})" if model.version else model.predictor.name
        print(f"Serving {what} at http://{address}:{listener.getsockname()[1]}. Ctrl-C stops it.", flush=True)
        try:
            uvicorn.Server(config).run([listener])
        finally:
            stop.set()


def _listening(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "No such address"
        raise VpdmError(f"Cannot listen on {host}, port {port}: {cause}. Give another --host or --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # else a reply's body waits 40 ms after its head
    return listener
