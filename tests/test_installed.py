"""vpdm as users get it: installed apart from the checkout, and led by the tutorial."""

import os
import re
import signal
import subprocess
import sys
import sysconfig
import venv
from contextlib import suppress
from pathlib import Path

import pytest

from vpdm_pipeline.cli.processes import free_port

ROOT = Path(__file__).parents[1]

pytestmark = pytest.mark.slow


def installed(folder, source):
    """The environment of a shell with vpdm installed afresh. The other libraries are borrowed, to save minutes."""
    venv.create(folder / "venv", symlinks=True)
    programs = folder / "venv" / "bin"
    (next(folder.glob("venv/lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment["PATH"] = f"{programs}{os.pathsep}{environment['PATH']}"
    shell(f"python -m pip install --quiet --no-deps --ignore-installed '{source}'", folder, environment)
    where = shell("python -c 'import vpdm_assets, vpdm_pipeline; print(vpdm_pipeline.__file__)'", folder, environment)
    assert where.startswith(str(folder))
    return environment


def shell(script, folder, environment):
    with (folder / "output.txt").open("w") as output:
        options = {"cwd": folder, "env": environment, "stdout": output, "stderr": output, "start_new_session": True}
        with subprocess.Popen(["bash", "-ec", script], **options) as process:
            status = process.wait()
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    said = (folder / "output.txt").read_text(encoding="utf-8")
    assert status == 0, said
    return said


def test_the_tutorial_works_from_a_wheel(tmp_path):
    subprocess.run([sys.executable, "-m", "build", "--outdir", tmp_path, ROOT], check=True, capture_output=True)
    environment = installed(tmp_path, next(tmp_path.glob("*.whl")))
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8"), re.DOTALL)
    said = shell("".join(blocks).replace("8000", str(free_port())), tmp_path, environment)
    assert re.findall(r'"version":"(\d)"[^}]*"status":"ok"', said) == ["1", "2"]
    assert '"probability":0.' in said and '"stop":false' in said
    assert "sim-00001" in (tmp_path / "learner.html").read_text(encoding="utf-8")


def test_fit_and_its_server_work_from_a_git_url(tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("this copy of the project is no git repository")
    environment = installed(tmp_path, f"git+{ROOT.as_uri()}")
    fit = "vpdm_pipeline.fit(polars.read_csv('simulated.csv'), 'irt')"
    script = f"""
vpdm simulate --learners 30 --words 50 --answers 3000
python -c "import polars, vpdm_pipeline; {fit}.save('fitted')"
vpdm serve --home fitted --port {(port := free_port())} &
curl -fsS --retry 60 --retry-delay 1 --retry-connrefused http://127.0.0.1:{port}/health
"""
    said = shell(script, tmp_path, environment)
    assert '"status":"ok"' in said
