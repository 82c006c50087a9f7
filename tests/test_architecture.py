import re
import subprocess
import sys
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
