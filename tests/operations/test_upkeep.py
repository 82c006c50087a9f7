import signal
import tarfile

import dagster as dg
import pytest

from vpdm_assets import run_lock


@pytest.mark.soak
def test_a_home_killed_in_a_training_is_restored_elsewhere_and_goes_on(nights, tmp_path):
    """The killed run still holds the GPU's slot, under the home's old path."""
    site = nights.first.copy(tmp_path / "old")
    run = site.start("run", nights.logs[1])
    run.await_output("Training")
    assert run.stop(signal.SIGKILL) == -signal.SIGKILL
    (site.home.logs / f".{'0' * 32}.tmp.csv").write_text("as a kill leaves half a copied log")
    with tarfile.open(tmp_path / "backup.tar", "w") as backup:
        backup.add(site.root, ".")
    site.root.rename(tmp_path / "lost")

    restored = nights.blank.copy(tmp_path / "new")
    with tarfile.open(tmp_path / "backup.tar") as backup:
        backup.extractall(restored.root, filter="data")
    assert restored.predictions() == nights.first.predictions()
    restored.run()
    restored.assert_same_results(nights.second)


@pytest.mark.slow
def test_only_the_newest_runs_stay_in_dagsters_history(nights, tmp_path, monkeypatch):
    site = nights.second.copy(tmp_path)
    monkeypatch.setattr(run_lock, "HISTORY_KEPT", 1)
    with dg.DagsterInstance.from_config(str(site.root / "dagster")) as instance:
        newest, older = instance.get_run_ids()
        with run_lock.run_lock(site.home, instance):
            assert instance.get_run_ids() == [newest]
    assert not list(site.root.glob(f"dagster/**/{older}*"))
