import gc
import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

with suppress(ImportError):  # tests/models also runs where only torch, numpy, scipy and pytest are installed
    from hypothesis import settings

    settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
    settings.load_profile("seeded")


# With torch, MLflow and Dagster loaded, the default of 700 spends a tenth of the time looking for cycles.
gc.set_threshold(50_000)

# A worker takes the next group when it is free, so the two end together only if the short ones come last.
LONGEST_FIRST = ["stack", "pipeline", "test_forgetting", "operations", "tests", "diagnosis", "reports"]


def group_of(item):
    """Its folder, whose tests share costly fixtures, unless its file is long enough to be a group."""
    return item.path.stem if item.path.stem in LONGEST_FIRST else item.path.parent.name


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    places = {name: place for place, name in enumerate(LONGEST_FIRST)}
    items.sort(key=lambda item: places.get(group_of(item), len(places)))
    for item in items:
        if group_of(item) != "tests":  # those at the top share no costly fixture
            item.add_marker(pytest.mark.xdist_group(group_of(item)))


@pytest.fixture(scope="session")
def real_data():
    """Third-party data sets, which are not part of the project; docs/results.md lists them."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the third-party data sets are not in ../shared/data")
    return folder


@pytest.fixture
def webhook():
    """A loopback server that keeps the events posted to it, once it has given each (status, headers) in `replies`."""
    events, replies = [], []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status, headers = replies.pop(0) if replies else (204, {})
            if status == 204:
                events.append(body)
                self.server.last_headers = self.headers
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        server.events, server.replies, server.url = events, replies, f"http://127.0.0.1:{server.server_port}"
        server.setting = f'webhook = "{server.url}/"'
        yield server
        server.shutdown()
