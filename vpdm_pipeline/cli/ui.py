"""`vpdm ui`: Dagster's web server and daemon, and MLflow's."""

import os
import sys
from pathlib import Path

from ..home.layout import Home
from .processes import LOOPBACK, Servers, require_free


def serve(home: Home, port: int | None, mlflow_port: int | None) -> int:
    from vpdm_assets.deployment import dagster_home

    from ..registry.tracking import Tracking

    settings = home.settings()
    port, mlflow_port = port or settings.ui.dagster_port, mlflow_port or settings.ui.mlflow_port
    home.create()
    tracking = Tracking(home)
    require_free(port, "Give --port, or set `dagster_port` under [ui] in vpdm.toml.")
    if not tracking.served:
        require_free(mlflow_port, "Give --mlflow-port, or set `mlflow_port` under [ui] in vpdm.toml.")
    environment = server_environment(home) | {"DAGSTER_HOME": str(dagster_home(home, settings))}
    with Servers(home.root / "servers", environment) as servers:
        servers.start("dagster", dagster_command(port))
        if not tracking.served:
            servers.start("mlflow", mlflow_command(tracking.uri, mlflow_port, home))
            servers.await_port(mlflow_port)
        servers.await_port(port)
        when = settings.schedule
        print(f"Dagster: http://{LOOPBACK}:{port}")
        print(f"MLflow:  {tracking.ui_url if tracking.served else f'http://{LOOPBACK}:{mlflow_port}'}")
        print(f"The nightly run is at {when.hour:02}:{when.minute:02} {when.timezone}. Ctrl-C stops both.", flush=True)
        servers.watch()
    return 0


def server_environment(home: Home) -> dict[str, str]:
    return {
        "VPDM_HOME": str(home.root),
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ.get('PATH', '')}",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # workers for LLM jobs, which would only take memory
    }


def dagster_command(port: int) -> list[str]:
    return [
        sys.executable,
        "-m",
        "dagster",
        "dev",
        "-m",
        "vpdm_assets.definitions",
        "--host",
        LOOPBACK,
        "--port",
        str(port),
    ]


def mlflow_command(store: str, port: int, home: Home) -> list[str]:
    options = {"backend-store-uri": store, "artifacts-destination": home.root / "mlflow" / "artifacts"}
    options |= {"host": LOOPBACK, "port": str(port), "workers": "1"}
    return [sys.executable, "-m", "mlflow", "server", *(f"--{name}={value}" for name, value in options.items())]
