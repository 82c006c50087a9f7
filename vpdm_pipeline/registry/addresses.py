"""Where a home's MLflow and its two UIs are. Nothing here imports MLflow, which takes seconds."""

import os
import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, urlsplit
from urllib.request import url2pathname

from ..errors import VpdmError
from ..pipeline.home import Home
from ..settings import Ui
from ..storage import read_json, write_json

# Unless it is percent-encoded, parts of a password pass for a port or a path, and are quoted as such.
_LOGIN = re.compile(r"((?<=^http://)|(?<=^https://))[^/:]*:(?!\d+/).*(?=@)")


def embedded_database(home: Home) -> Path:
    return home.root / "mlflow" / "mlflow.db"


def sqlite_uri(path: Path) -> str:
    return f"sqlite:///{path.as_posix().replace('%', '%25').replace('?', quote('?'))}"


def tracking_uri(home: Home) -> str:
    """A demo stays out of whatever registry the shell names."""
    from_shell = None if home.demo_marker.exists() else os.environ.get("MLFLOW_TRACKING_URI")
    uri = from_shell or home.settings().cluster.tracking or sqlite_uri(embedded_database(home))
    if "@" in uri and not re.match(r"[\w+.-]+:/|/", uri):  # MLflow would quote it, and it is no URL to redact
        raise VpdmError("MLFLOW_TRACKING_URI has a password but no scheme. Begin it with https:// or http://.")
    return re.sub(_LOGIN, lambda found: quote(found[0], safe=":%"), uri, count=1)


def is_embedded(home: Home) -> bool:
    return tracking_uri(home) == sqlite_uri(embedded_database(home))


def local_folder(uri: str) -> Path | None:
    return Path(url2pathname(urlsplit(uri).path)) if uri.startswith("file:") else None


def is_served(uri: str) -> bool:
    return uri.startswith(("http://", "https://", "databricks"))


def ui_ports(home: Home) -> Ui:
    """Those that `vpdm ui` last listened on, else those under [ui]."""
    with suppress(FileNotFoundError, ValueError, KeyError):
        return Ui(**read_json(_ports_file(home)))
    return home.settings().ui


def record_ui_ports(home: Home, ports: Ui) -> None:
    write_json(_ports_file(home), ports.model_dump(exclude_none=True))


def mlflow_url(home: Home, page: str = "") -> str:
    """Without any password, since links are stored and shown."""
    uri = tracking_uri(home)
    base = re.sub("//[^/]*@", "//", uri).rstrip("/") if is_served(uri) else _on_loopback(ui_ports(home).mlflow_port)
    return f"{base}/#/{page}" if page else base


def dagster_url(home: Home, run_id: str) -> str:
    base = home.settings().ui.dagster_url or _on_loopback(ui_ports(home).dagster_port)
    return f"{base.rstrip('/')}/runs/{run_id}"


def _on_loopback(port: int) -> str:
    return f"http://127.0.0.1:{port}"


def _ports_file(home: Home) -> Path:
    return home.root / "servers" / "ports.json"
