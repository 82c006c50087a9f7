import os
import shutil
import signal
import subprocess

import pytest

from vpdm_pipeline.pipeline.disk import DiskFullError
from vpdm_pipeline.pipeline.home import Home
from vpdm_pipeline.pipeline.inbox import Inbox
from vpdm_pipeline.simulation.cohort import simulate

KB = 1024


class Disk:
    def __init__(self, root):
        self.root, self._ballast = root, root / "ballast"

    def leave(self, room):
        with self._ballast.open("wb") as file:
            os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(self.root).free - room)

    def clear(self):
        self._ballast.unlink()


@pytest.fixture
def disk(tmp_path):
    mount = ["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", tmp_path]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("this user may not mount a tmpfs")
    yield Disk(tmp_path)
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def fill_and_recover(nights, night, disk, room, after=None):
    """Leave `room` bytes, from the start or once the run has printed `after`. Returns whether they ran out."""
    before, undisturbed = [(nights.blank, nights.first), (nights.first, nights.second)][night]
    site = before.copy(disk.root / f"home-{night}-{room}-{after}")
    if night:
        site.predictions()  # a copied home's first use rewrites MLflow's paths
    if not after:
        disk.leave(room)
    command = site.start("run", nights.logs[night])
    if after:
        command.await_output(after)
        os.kill(command.process.pid, signal.SIGSTOP)
        disk.leave(room)
        os.kill(command.process.pid, signal.SIGCONT)
    if status := command.wait():
        said = [line for line in command.output.splitlines() if not line.startswith(("Parsed", "Train", "Regist"))]
        assert (status, said) == (1, [f"error: {DiskFullError(site.home).strerror}"]), command.output
    if night:
        assert site.predictions() in (before.predictions(), undisturbed.predictions())
    disk.clear()
    site.run(nights.logs[night])
    site.assert_same_results(undisturbed)
    shutil.rmtree(site.root)
    return bool(status)


@pytest.mark.slow
def test_a_disk_that_fills_during_a_training(nights, disk):
    assert fill_and_recover(nights, 1, disk, 0, after="Training")


@pytest.mark.parametrize("room", [0, 8 * KB, 32 * KB])
def test_a_good_log_is_not_refused_for_want_of_room(disk, tmp_path_factory, room):
    log, home = tmp_path_factory.mktemp("logs") / "log.csv", Home(disk.root / "home")
    simulate(learners=40, words=60, answers=8_000).write(log)
    inbox = Inbox(home, home.settings())
    disk.leave(room)
    with pytest.raises(DiskFullError):
        inbox.parse(log)
    disk.clear()
    assert inbox.parse(log).facts["rows_kept"] == 8_000


@pytest.mark.soak
@pytest.mark.parametrize(
    ("night", "room", "after"),
    [
        *((0, room * KB, None) for room in (0, 400, 1_200)),
        *((1, room * KB, None) for room in (0, 150, 2_500)),
        (0, 0, "Training"),
        (0, 500 * KB, "Registering"),
        (1, 0, "Registering"),
    ],
)
def test_a_disk_that_fills_at_any_point(nights, disk, night, room, after):
    assert fill_and_recover(nights, night, disk, room, after)
