"""`vpdm serve`, in another process."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.operations.conftest import wait_for
from tests.pipeline.conftest import Site
from tests.stack.conftest import PROGRAMS
from vpdm_pipeline import RequestError, load
from vpdm_pipeline.requests.tables import as_json
from vpdm_pipeline.serving.answering import answer, answer_all
from vpdm_pipeline.serving.guard import MAX_BODY

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def server(serving, two_nights):
    with serving(two_nights.root) as server:
        yield server


def test_each_route_gives_pythons_reply(server, two_nights, english):
    model, learner = load(two_nights.root), english.learner
    answers = [{"word": word, "correct": i % 2} for i, word in enumerate(english.words[:12])]
    requests = [
        ("predict", {"queries": [{"learner": 2**63 + 1, "word": "null", "timestamp": "2024-03-01T10:00:00Z"}]}),
        ("predict", {"queries": [{"word": "cat"}], "answers": answers}),
        ("diagnose", {"learner": learner}),
        ("diagnose", {"answers": answers, "at": "2024-06-01"}),
        ("recommend", {"learner": learner, "count": 3}),
        ("coverage", {"text": "Seven cats.", "learner": learner}),
        ("next", {"answers": answers, "candidates": ["cat", {"word": "sloth", "format": "F1"}]}),
        ("review", {"learner": learner, "retention": 0.8}),
        ("progress", {"learner": learner}),
        ("group", {"learners": [*model.learners[:5], "nobody"]}),
    ]
    for name, arguments in requests:
        expected = as_json(getattr(model, name)(**arguments))
        assert server.ask(f"/{name}", arguments) == (200, expected)
        last = english.nights[1]["timestamp"].max()
        assert (expected[0] if isinstance(expected, list) else expected)["trained_through"] == f"{last:%FT%T}Z"
    assert server.ask("/predict", requests[0][1])[1][0]["learner"] == str(2**63 + 1)


@pytest.mark.parametrize(
    ("path", "body", "message"),
    [
        ("/diagnose", {"lerner": "ann"}, "`lerner` is not a field. Did you mean `learner`?"),
        ("/diagnose", {"answers": [{"word": "a", "correct": 1, "fromat": "F1"}]}, "`answers[0].fromat`"),
        ("/diagnose", {"answers": [{"word": "a", "correct": 7}]}, "answers.correct"),
        ("/diagnose", {"answers": [{"word": "a", "correct": 1, "tags": []}]}, "`answers[0]` has a column `tags`"),
        ("/diagnose", {"learner": 1e19}, "`learner`"),
        ("/diagnose", {}, "`learner` is missing"),
        ("/diagnose", b"learner,word\nann,cat\n", "JSON object"),
        ("/diagnose", b'{"learner": "\\ud800"}', "learner"),
        ("/predict", {"queries": [{"learner": "a", "word": "a" * 1_001}]}, "the limit is 1,000"),
        ("/recommend", {"learner": "a", "count": 10**7}, "`count`"),
        ("/review", {"learner": "a", "at": "0001-01-01"}, "`at`"),
    ],
)
def test_a_malformed_request_is_told_its_field(server, path, body, message):
    status, reply = server.ask(path, body)
    assert status == 422 and message in reply["detail"]


def test_a_body_over_the_limit_is_refused_unread(server):
    assert server.ask("/diagnose", b"", {"Content-Length": str(MAX_BODY + 1)})[0] == 413


def test_requests_that_are_answered_together_get_their_own_replies(server, two_nights, english):
    model, log = load(two_nights.root), english.nights[0].select("learner", "word", "format").sample(90, seed=0)
    kinds = {
        "predict": [{"queries": log[i : i + 1 + i % 3].to_dicts(), "answers": None} for i in range(80)],
        "diagnose": [{"learner": each, "answers": None} for each in [*log["learner"], " new ", "new", 7]],
    }
    for name, requests in kinds.items():
        with ThreadPoolExecutor(16) as pool:
            replies = list(pool.map(server.ask, [f"/{name}"] * len(requests), requests))
        for request, (status, reply) in zip(requests, replies, strict=True):
            alone = pl.json_normalize(answer(model, name, request)).drop("weakest_words", strict=False)
            assert status == 200
            assert_frame_equal(pl.json_normalize(reply).select(alone.columns), alone, abs_tol=1e-5)
    sound, faulty = answer_all(model, "diagnose", [{"learner": each, "answers": None} for each in ("ann", " ")])
    assert sound == model.diagnose("ann") and isinstance(faulty, RequestError)


def test_schemathesis_finds_no_error_and_no_reply_outside_the_schema(server, tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    command = [PROGRAMS / "schemathesis", "run", f"http://127.0.0.1:{server.port}/openapi.json", f"--checks={checks}"]
    options = ["--max-examples=40", "--seed=0", "--suppress-health-check=all", "--no-color"]
    done = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and "Tested: 12" in done.stdout, done.stdout


def test_only_localhost_is_answered_without_a_token(server, two_nights):
    assert server.ask("/next", {}, {"Host": "app.example"})[0] == 403
    refused = two_nights.vpdm("serve", "--host", "0.0.0.0")
    assert refused.status == 2 and "VPDM_TOKEN" in refused.err


def test_a_named_version_is_served_in_place_of_the_champion(serving, two_nights):
    with serving(two_nights.root, "--version", 1) as server:
        assert (server.ask("/next", {})[1]["version"], load(two_nights.root).version) == ("1", "2")


def test_a_token_guards_all_but_health_and_a_saved_model_can_be_served(serving, two_nights, tmp_path):
    load(two_nights.root).save(tmp_path / "saved")
    with serving(tmp_path / "saved", "--token", "open sesame") as server:
        given = [{}, {"Authorization": "Bearer open"}, {"Authorization": "Bearer open sesame"}]
        assert [server.ask("/next", {}, headers)[0] for headers in given] == [401, 401, 200]
        assert [server.ask(path)[0] for path in ("/openapi.json", "/health")] == [401, 200]


def test_it_follows_the_alias_under_load_and_outlasts_the_registry(serving, mlflow_server, english, tmp_path):
    mlflow_server.share_a_disk(english)
    site = english.deliver(english.site(tmp_path / "home", mlflow_server.setting), 0)
    site.night()
    elsewhere = Site(tmp_path / "server")  # as on another machine, which has only the settings
    elsewhere.configure('name = "english"', mlflow_server.setting)
    with serving(elsewhere.root) as server, server.under_load(english.learner, english.words[0], pause=0.1) as seen:
        english.deliver(site, 1).night()
        server.await_version("2")
        mlflow_server.stop()
        assert wait_for(lambda: server.ask("/health")[1]["problem"], "the server to notice")
        mlflow_server.start()
        site.ok("rollback")
        server.await_version("1")
    assert set(seen) == {"1", "2"} and seen[-1] == "1"
