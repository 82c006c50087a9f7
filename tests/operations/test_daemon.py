import shutil
import signal
import time
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest


@pytest.mark.soak
def test_a_changed_setting_shows_as_stale_and_sigterm_leaves_no_process(nights, tmp_path, wait_for, processes_on):
    site = nights.first.copy(tmp_path)
    site.configure("seed = 1")
    ui = site.ui()
    seeded = {"split", "vpdm_word"}
    wait_for(lambda: ui.stale() >= seeded, "the sensor, whose events are stored one by one", pause=1)

    second = site.start("ui")
    assert second.wait() == 2
    assert "already running" in second.output
    assert ui.stale() == seeded

    assert processes_on(site)
    assert ui.command.stop(signal.SIGTERM) == 0
    wait_for(lambda: not processes_on(site), "the servers to end")


@pytest.mark.soak
def test_the_schedule_fires_and_a_failure_is_posted_once(nights, tmp_path, webhook, wait_for, processes_on):
    site = nights.first.copy(tmp_path)
    due = datetime.now(ZoneInfo("Asia/Kathmandu")) + timedelta(seconds=105)
    settings = [webhook.setting, "[schedule]", f"hour = {due.hour}", f"minute = {due.minute}"]
    site.configure(*settings, 'timezone = "Asia/Kathmandu"')
    ui = site.ui()
    assert not ui.stale()
    shutil.copy(nights.logs[1], site.home.logs)

    run = wait_for(lambda: ui.ended_runs()[:-1], "the scheduled run", pause=2)[0]
    assert run["status"] == "SUCCESS"
    assert {"key": "dagster/schedule_name", "value": "every_night"} in run["tags"]
    site.assert_same_results(nights.second)
    assert not ui.stale()
    assert not webhook.events

    (site.home.logs / "second.csv").unlink()
    assert "raw_logs" in wait_for(ui.stale, "the sensor", pause=2)

    site.configure("min_responses = 100000", webhook.setting)
    assert site.start("run").wait() == 2
    site.configure("min_response = 5", webhook.setting)
    assert ui.materialise_all() == "FAILURE"
    wait_for(lambda: len(webhook.events) > 1, "the webhook")
    time.sleep(35)  # the sensor looks once more
    assert [event["event"] for event in webhook.events] == ["run_failed", "run_failed"]
    assert "`min_response` is not a setting" in webhook.events[1]["message"]

    ui.command.stop(signal.SIGKILL)
    wait_for(lambda: not processes_on(site), "the servers to notice that `vpdm ui` is gone")


@pytest.mark.soak
def test_sigterm_in_the_middle_of_a_run_leaves_no_process(nights, tmp_path, wait_for, processes_on):
    site = nights.first.copy(tmp_path)
    shutil.copy(nights.logs[1], site.home.logs)
    ui = site.ui()
    with site.home.lock("irt"):  # at which the run stands still, as in a long training
        run_id = ui.launch()
        wait_for((site.home.store / "runs" / run_id / "split.json").exists, "the run")
        assert ui.command.stop(signal.SIGTERM) == 0
        wait_for(lambda: not processes_on(site), "the servers and the run to end")
    site.run()
    site.assert_same_results(nights.second)
