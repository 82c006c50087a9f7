import ast
import re
import subprocess
import sys
from collections import Counter
from importlib.util import resolve_name
from pathlib import Path

import pytest

LIBRARY = Path(__file__).parents[1] / "vpdm_pipeline"


@pytest.mark.parametrize(
    ("module", "allowed"), [("mlflow", {"registry"}), ("dagster", set()), ("vpdm_assets", {"cli"})]
)
def test_a_framework_is_imported_only_in_its_place(module, allowed):
    importing = re.compile(rf"^\s*(from|import) {module}\b", re.MULTILINE)
    files = (path for path in LIBRARY.rglob("*.py") if importing.search(path.read_text(encoding="utf-8")))
    assert {path.relative_to(LIBRARY).parts[0] for path in files} == allowed


@pytest.mark.parametrize(
    ("module", "spared"),
    [
        ("vpdm_pipeline.cli.main", {"numpy", "polars", "pydantic", "dagster", "torch", "mlflow"}),
        ("vpdm_assets.definitions", {"torch", "mlflow", "matplotlib"}),
    ],
)
def test_starting_up_loads_nothing_heavy(module, spared, tmp_path):
    script = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True, cwd=tmp_path)
    assert not spared & set(loaded.stdout.split())
    assert not any(tmp_path.iterdir())


# Lowest first. Each imports only from those before it, also inside a function or for a type.
# A module belongs to the longest name that holds it, so `pipeline` is its core: the home, the store and the step.
LAYERS = [
    "redaction",
    "errors",
    "messages",
    "setting_types",
    "spreadsheets",
    "storage",
    "object_stores",
    "cleaning",
    "logs",
    "concepts",
    "models",
    "lexicon",
    "dataset",
    "simulation",
    "settings",
    "fitting",
    "requests",
    "diagnosis",
    "evaluation",
    "monitoring",
    "promotion",
    "pipeline",
    "migrations",
    "reports",
    "registry",
    "migrations.repackaging",
    "erasure",
    "pipeline.admission",
    "pipeline.turns",
    "pipeline.steps",
    "pipeline.graph",
    "pipeline.runner",
    "pipeline.staleness",
    "study",
    "fit_frame",
    "api",
    "serving",
    "__init__",
    "cli",
    "__main__",
]


def module_of(path):
    return ".".join(path.relative_to(LIBRARY).with_suffix("").parts)


def own_imports(path):
    """The dotted name, below the library, of each thing that a file imports from it."""
    package = ".".join(path.relative_to(LIBRARY.parent).parent.parts)
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            source = "." * node.level + (node.module or "") if isinstance(node, ast.ImportFrom) else None
            for alias in node.names:
                name = f"{resolve_name(source, package)}.{alias.name}" if source else alias.name
                library, _, below = name.partition(".")
                if library == LIBRARY.name:
                    yield below


def layer_of(name):
    """What is in no module, such as `load`, is in `__init__`."""
    holding = [layer for layer in LAYERS if f"{name}.".startswith(f"{layer}.")]
    return LAYERS.index(max(holding, key=len, default="__init__"))


def test_every_package_has_a_layer():
    packages = {module_of(path).partition(".")[0] for path in LIBRARY.rglob("*.py")}
    assert packages == {layer.partition(".")[0] for layer in LAYERS}


def test_imports_point_down():
    imports = {(module_of(path), name) for path in LIBRARY.rglob("*.py") for name in own_imports(path)}
    assert ("pipeline.turns", "registry.tracking.Tracking") in imports, "an import inside a function counts"
    upward = {(module, name) for module, name in imports if layer_of(name) > layer_of(module)}
    assert upward == {("diagnosis.bundle", "migrations.models.current_bundle")}, "older versions call `load_bundle`"


def test_lexical_irt_is_used_only_through_its_interface():
    from vpdm_pipeline.models import lexical_irt

    outside = [path for path in LIBRARY.rglob("*.py") if "lexical_irt" not in path.parts]
    used = {name for path in outside for name in own_imports(path) if name.startswith("models.lexical_irt.")}
    assert used == {f"models.lexical_irt.{name}" for name in lexical_irt.__all__}
    assert [path for path in outside if re.search(r"\._posterior\b", path.read_text(encoding="utf-8"))] == []


def test_no_two_classes_share_a_name():
    trees = (ast.parse(path.read_bytes()) for path in [*LIBRARY.rglob("*.py"), *LIBRARY.parent.glob("assets/**/*.py")])
    names = Counter(node.name for tree in trees for node in tree.body if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []
