"""Some of the assets at a time, as from the UI."""

import dagster as dg
import pytest

from vpdm_assets import embed
from vpdm_assets.failures import failure_message
from vpdm_assets.metadata import as_markdown, metadata_of, refresh_links
from vpdm_assets.sources import changed_sources
from vpdm_pipeline.models.baselines.irt import Irt
from vpdm_pipeline.models.protocol import Curve
from vpdm_pipeline.registry.addresses import record_ui_ports
from vpdm_pipeline.registry.tracking import Tracking
from vpdm_pipeline.settings import Ui

VECTORS = 'vectors = "words.vec"'


def materialised(result):
    return {event.asset_key.path[0] for event in result.get_asset_materialization_events()}


def failure(result):
    assert not result.success
    (event,) = result.get_step_failure_events()
    return failure_message(event)


def test_a_model_refuses_an_outdated_input_and_logs_what_it_really_used(site):
    site.configure(VECTORS, "alpha = 0.4")
    assert site.materialise("semantic_q").success
    site.configure(VECTORS, "alpha = 0.3")
    runs = len(site.mlflow_runs())
    message = failure(site.materialise("vpdm_semantic"))
    assert "`alpha` was 0.4 and is now 0.3" in message and '+key:"vpdm_semantic"' in message
    assert len(site.mlflow_runs()) == runs

    assert materialised(site.materialise("semantic_q", "vpdm_semantic")) == {"semantic_q", "vpdm_semantic"}
    assert site.mlflow_run("vpdm_semantic").data.params["alpha"] == "0.3"


def test_an_outdated_input_is_found_however_far_up(site):
    (site.home.logs / "more.csv").write_text("learner,word,correct\nann,cat,1\n")
    assert "`raw_logs` is out of date" in failure(site.materialise("irt"))


@pytest.mark.parametrize(
    ("setting", "sources"),
    [
        ("alpha = 0.3", {"semantic_q_settings"}),
        ("training.ncd.hidden = [8, 4]", {"ncd_settings"}),
        ("webhook = 'http://127.0.0.1:1'", set()),
        (
            "training.hidden = [8, 4]",
            {f"vpdm_{name}_settings" for name in ("word", "subword", "semantic", "format_skill", "lang_skill")}
            | {"ncd_settings"},
        ),
    ],
)
def test_a_setting_changes_only_the_sources_of_what_reads_it(site, setting, sources):
    site.configure(VECTORS, setting)
    with site.instance() as instance:
        assert {event.asset_key.path[0] for event in changed_sources(site.home, instance)} == sources


def test_launchpad_config_is_used_and_logged_and_equals_the_settings(site):
    assert site.materialise("vpdm_word", vpdm_word={"max_epochs": 2, "hidden": [8, 4]}).success
    run = site.mlflow_run("vpdm_word")
    assert [run.data.params[key] for key in ("max_epochs", "hidden", "device")] == ["2", "[8, 4]", "cpu"]
    assert len(Tracking(site.home).client.get_metric_history(run.info.run_id, "validation_loss")) == 2
    assert site.materialise("leaderboard").success, "an experiment is not an outdated input"

    site.configure(VECTORS, "[training.vpdm_word]", "max_epochs = 2", "hidden = [8, 4]")
    site.materialise("vpdm_word")
    assert site.last("vpdm_word").state == "reused"


@pytest.mark.parametrize(
    ("asset", "config"), [("irt", {"hidden": [8, 4]}), ("ncd", {"epochs": 2}), ("split", {"max_epochs": 2})]
)
def test_an_unknown_key_in_the_launchpad_is_refused(empty_site, asset, config):
    with pytest.raises(dg.DagsterInvalidConfigError, match=next(iter(config))):
        empty_site.materialise(asset, **{asset: config})


def test_a_value_out_of_range_in_the_launchpad_is_refused(site):
    assert "`training.ncd.dropout` is 2" in failure(site.materialise("ncd", ncd={"dropout": 2.0}))
    assert site.last("ncd").usable


@pytest.mark.slow
def test_a_training_is_live_in_mlflow_and_its_failure_fails_both_runs(site, monkeypatch):
    seen = []

    def diverge(self, inputs, train, validation, monitor):
        monitor.scored(Curve([0.7], [0.6]))
        seen.append(site.mlflow_run("irt"))
        raise FloatingPointError("the loss is NaN")

    monkeypatch.setattr(Irt, "fit", diverge)
    result = site.materialise("irt", irt={"max_epochs": 7})
    assert "the loss is NaN" in failure(result) and not materialised(result)
    assert (seen[0].info.status, seen[0].data.metrics["validation_loss"]) == ("RUNNING", 0.6)
    run = site.mlflow_run("irt")
    assert run.info.status == "FAILED" and "the loss is NaN" in run.data.tags["error"]
    assert site.last("irt").usable, "a failed experiment leaves the stored model"


@pytest.mark.slow
def test_a_later_run_of_part_of_the_graph_does_not_hide_a_failure(site):
    site.configure('vectors = "gone.vec"', 'models = ["lexical_irt"]')
    assert "gone.vec" in failure(site.materialise("word_vectors"))
    assert site.materialise("catalogue_vectors").success
    assert "gone.vec" in failure(site.materialise("lexical_irt", "leaderboard", "champion", "report", "run_status"))
    assert site.mlflow_run("lexical_irt").data.params["trained_without"] == "word_vectors"


def test_a_model_outside_models_is_never_shown_as_materialised(site):
    site.configure('models = ["irt"]')
    assert "Add one that does to `models`" in failure(site.materialise("split", "dina"))
    assert materialised(site.materialise("dina", "leaderboard")) == {"leaderboard"}
    assert list(site.last("leaderboard").facts["fingerprints"]) == ["irt"]


def test_an_embedded_home_links_to_mlflow_only_where_a_server_has_it(site, monkeypatch):
    result = (
        embed(site.root)
        .resolve_job_def("vpdm_nightly")
        .execute_in_process(asset_selection=[dg.AssetKey(["vpdm", "irt"])])
    )
    (event,) = result.get_asset_materialization_events()
    assert {"mlflow_run_id", "mlflow_url"} & event.materialization.metadata.keys() == {"mlflow_run_id"}
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://127.0.0.1:5111")
    link = metadata_of(site.home, site.last("irt"), in_host=True)["mlflow_url"]
    assert link.value.startswith("http://127.0.0.1:5111/#/")


def test_links_follow_the_ports(site):
    record_ui_ports(site.home, Ui(dagster_port=3111, mlflow_port=5111))
    refresh_links(site.home, site.root / "dagster")
    Tracking(site.home).refresh_links()
    assert site.mlflow_run("irt").data.tags["dagster.url"].startswith("http://127.0.0.1:3111/runs/")
    with site.instance() as instance:
        new, old = (
            each.asset_materialization for each in instance.fetch_materializations(dg.AssetKey("report"), 5).records
        )
    assert new.tags == old.tags, "so nothing becomes stale"
    url = new.metadata["report_url"].value
    assert url.startswith("http://127.0.0.1:5111/#/") and "/artifacts/report/index.html" in url


def test_a_message_keeps_its_lines_and_makes_no_mark_up():
    text = 'my_log_*.csv has ![x](y) <b>. Run `vpdm logs --accept=a_b`:\n\n[columns]\nword = "w"'
    assert as_markdown(text) == (
        r"my\_log\_\*\.csv has \!\[x\]\(y\) \<b\>\. Run `vpdm logs --accept=a_b`\:"
        + "\n\n\\[columns\\]  \n"
        + r"word \= \"w\""
    )
