"""A step's declaration is true: its fingerprint covers all that it uses, and an edit redoes little else."""

import shutil
from dataclasses import dataclass

import dagster as dg
import polars as pl
import pytest

from tests.pipeline.usage import files_used, functions_run, libraries_used
from vpdm_assets.build import build_definitions
from vpdm_pipeline import load
from vpdm_pipeline.pipeline import code
from vpdm_pipeline.pipeline.execution import obtain
from vpdm_pipeline.pipeline.graph import STEPS
from vpdm_pipeline.pipeline.home import Home
from vpdm_pipeline.pipeline.inbox import Inbox
from vpdm_pipeline.pipeline.run import Run
from vpdm_pipeline.pipeline.steps.champion import SERVING_CODE
from vpdm_pipeline.pipeline.steps.training import TRAININGS
from vpdm_pipeline.registry.tracking import Tracking
from vpdm_pipeline.settings import Settings
from vpdm_pipeline.simulation.cohort import simulate

pytestmark = pytest.mark.slow

# These carry settings, results and messages about, and change no result. What erasure makes of a log is digested.
PLUMBING = (
    *("errors.py", "messages.py", "redaction.py", "setting_types.py", "settings.py", "erasure/", "registry/"),
    *(f"pipeline/{name}.py" for name in ("alerts", "code", "digests", "disk", "execution", "home", "ledger")),
    *(f"pipeline/{name}.py" for name in ("lineage", "run", "step", "store")),
    "models/threads.py",
)
PLUMBING_LIBRARIES = {"huggingface-hub", "tqdm", "typing-extensions", "xxhash"}

# Māori has no general word list, so the subwords take no time to train.
SETTINGS = """
language = "mi"
vectors = "words.vec"
q_matrix = "q.csv"
size_words = "size.txt"
[training]
max_epochs = 2
[training.lexical_irt]
max_epochs = 2
"""


@dataclass
class Night:
    run: Run
    results: dict
    functions: dict  # that ran in each step


def run_steps(run, steps):
    night = Night(run, {}, {})
    for step in steps:
        inputs = {source.name: night.results[source.name] for source in step.all_inputs}
        with functions_run() as night.functions[step.name]:
            night.results[step.name] = obtain(run, step, inputs)
    return night


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    """Every step, on a tiny simulated log and with every kind of file that a user can give."""
    home, cohort = Home(tmp_path_factory.mktemp("traced")), simulate(learners=30, words=40, answers=2_500, seed=2)
    home.create()
    cohort.write(home.logs / "answers.csv")
    words = pl.DataFrame({"word": cohort.words}).with_row_index("at")
    words.select("word", count=9_000 // (pl.col("at") + 1)).write_csv(home.corpora / "words.csv")
    words.select("word", odd=pl.col("at") % 2, any=1).write_csv(home.root / "q.csv")
    words.select("word").write_csv(home.root / "size.txt")
    (home.root / "words.vec").write_text("".join(f"{word} {at % 7} {at % 3} 1\n" for at, word in words.rows()))
    home.settings_file.write_text(SETTINGS)
    Tracking(home)  # MLflow makes its tables much sooner untraced
    return run_steps(Run(home, home.settings(), "traced"), STEPS.values())


def undeclared(functions, declared):
    files = files_used(functions, PLUMBING)
    return (files - {*declared.file_digests()}) | (libraries_used(files) - PLUMBING_LIBRARIES - {*declared.libraries})


@pytest.mark.parametrize("name", STEPS)
def test_a_step_declares_all_the_code_that_it_uses(night, name):
    assert night.results[name].state == "built" and STEPS[name].make.__code__ in night.functions[name]
    assert undeclared(night.functions[name], STEPS[name].all_code) == set()


def test_a_parsed_log_depends_on_all_the_code_that_reads_it(night, tmp_path):
    with functions_run() as functions:
        Inbox(Home(tmp_path), night.run.settings).parse(night.run.home.logs / "answers.csv")
    assert undeclared(functions, code.EVERY_STEP + code.READER) == set()


def test_a_version_depends_on_all_the_code_that_answers_its_requests(night):
    model, answers = load(night.run.home.root), pl.read_csv(night.run.home.logs / "answers.csv").head(5)
    with functions_run() as functions:
        model.predict(answers.drop("correct"), answers)
        model.diagnose(model.learners[0])
        model.recommend(model.learners[0])
    assert undeclared(functions, SERVING_CODE) == set()


def test_a_file_is_missed_even_where_it_only_gives_a_constant(night):
    without_limits = STEPS["split"].all_code  # `vocabulary` reads MAX_FORMATS, and calls nothing there
    assert not any(function.co_filename.endswith("limits.py") for function in night.functions["vocabulary"])
    assert "logs/limits.py" in undeclared(night.functions["vocabulary"], without_limits)


def forget_versions():
    code._digests_at.cache_clear()
    code._library_version.cache_clear()


@pytest.fixture
def edit(tmp_path, monkeypatch):
    """Changes a file in a copy of the package, from which code versions are then taken."""
    copy = shutil.copytree(code.PACKAGE, tmp_path / "vpdm_pipeline", ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(code, "PACKAGE", copy)

    def edit(file):
        (copy / file).write_bytes((copy / file).read_bytes() + b"\n")
        forget_versions()

    yield edit
    forget_versions()


def versions():
    return {(name, step.all_code.version) for name, step in STEPS.items()}


@pytest.mark.parametrize(
    ("file", "steps"),
    [
        ("cli/main.py", set()),
        ("reports/templates/page.css", {"report"}),
        ("models/lexical_irt/model.py", {"lexical_irt", "screened_logs", "champion", "report"}),
        ("logs/times.py", {"raw_logs", "responses", "catalogue", "champion"}),
    ],
)
def test_an_edit_moves_only_the_steps_that_declare_it(edit, file, steps):
    before = versions()
    edit(file)
    assert {name for name, _ in versions() - before} == steps


@pytest.mark.parametrize("file", ["logs/times.py", "pipeline/inbox.py"])
def test_an_edit_of_the_reader_reads_the_logs_again_and_the_same_rows_retrain_nothing(night, edit, file):
    steps = [step for step in STEPS.values() if step.group != "results"]
    assert run_steps(night.run, steps).results["raw_logs"].facts["parsed_now"] == []
    edit(file)
    results = run_steps(night.run, steps).results
    assert results["raw_logs"].facts["parsed_now"] == ["answers.csv"]
    assert {results[name].state for name in TRAININGS} == {"reused"}


def test_a_new_wordfreq_redoes_the_ranks(tmp_path, monkeypatch, request):
    before = versions()
    (tmp_path / "wordfreq-99.dist-info").mkdir()
    (tmp_path / "wordfreq-99.dist-info" / "METADATA").write_text("Name: wordfreq\nVersion: 99\n")
    monkeypatch.syspath_prepend(tmp_path)
    request.addfinalizer(forget_versions)
    forget_versions()
    redone = {name for name, _ in versions() - before}
    assert {"frequency_ranks", "word_ranks"} <= redone and not {"split", "irt", "vpdm_word"} & redone


def test_a_path_that_names_nothing_is_an_error():
    with pytest.raises(FileNotFoundError, match="logs/gone/"):
        code.Code("logs/gone/").file_digests()


def test_an_asset_shows_the_code_that_it_declares(tmp_path):
    shown = build_definitions(Home(tmp_path)).resolve_asset_graph().get(dg.AssetKey("raw_logs")).description
    assert "`logs/`, `pipeline/inbox.py`" in shown and f"polars {pl.__version__}" in shown


def test_a_step_cannot_read_a_setting_that_it_does_not_declare():
    settings = STEPS["semantic_q"].declared(Settings(alpha=0.3))
    assert settings.alpha == 0.3
    with pytest.raises(AttributeError, match="Add that to its `settings`"):
        _ = settings.seed
