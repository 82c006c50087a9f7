"""Reading the home's own registry, and how many versions it keeps."""

import subprocess
import sys
from dataclasses import replace

import pytest

from vpdm_pipeline.registry.connection import Connection
from vpdm_pipeline.registry.retention import MAY_EXPIRE, RECENT, expired
from vpdm_pipeline.registry.tracking import Tracking
from vpdm_pipeline.registry.version import Version


def test_a_homes_own_registry_is_read_as_mlflow_reads_it(site):
    client, own = Tracking(site.home).client, site.registry
    first = own.champion()
    for tags in ({}, {"reason": 'a "text" é'}, {}):
        client.create_model_version("vpdm", first.source, first.run_id, tags)
    client.delete_model_version("vpdm", "4")
    client.set_registered_model_alias("vpdm", "mine", "3")
    theirs = sorted(map(Version.of, client.search_model_versions("name = 'vpdm'")), key=lambda each: -each.number)
    assert own.versions() == theirs and len(theirs) == 3
    assert Connection(site.home).aliases() == {"champion": 1, "mine": 3}


def test_a_diagnosis_waits_for_no_library_that_only_training_needs(site):
    script = (
        "import sys, vpdm_pipeline; model = vpdm_pipeline.load(sys.argv[1]);"
        "assert model.diagnose(model.learners[0])[0]['weakest_words']; print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", script, site.root], capture_output=True, text=True, check=True)
    assert site.registry.champion().model == "lexical_irt"
    assert not {"torch", "mlflow", "simplemma", "wordfreq"} & set(loaded.stdout.split())


def a_year(refused=(), older=0):
    """Newest first. The first few may be of a release that kept all."""
    versions, served = [], None
    for number in range(1, 366):
        tags = {"fingerprint": ""} | ({MAY_EXPIRE: "true"} if number > older else {})
        versions.insert(0, Version("vpdm", number, "", "", "", "irt", "promoted", "", {}, served, False, tags))
        served = served if number in refused else number
    return versions, versions[365 - served]


@pytest.mark.parametrize(
    ("refused", "older", "keep", "kept"),
    [
        ((), 0, None, [40, *range(359, 366)]),
        (range(300, 366), 0, None, [40, *range(293, 300), *range(359, 366)]),
        ((), 100, None, [*range(1, 101), *range(359, 366)]),
        ((), 100, 1, [40, 364, 365]),
        ((), 0, "all", [*range(1, 366)]),
    ],
)
def test_recent_versions_recent_champions_and_those_of_an_earlier_release_stay(refused, older, keep, kept):
    versions, champion = a_year(refused, older)
    gone = expired(versions, [40, champion.number], champion, keep)
    assert sorted(version.number for version in versions if version not in gone) == kept
    assert expired([replace(each, tags={}) for each in versions], [], None, keep) == []


def test_an_expired_version_leaves_its_metrics_and_frees_its_files(site):
    client, first = Tracking(site.home).client, site.registry.champion()
    for _ in range(RECENT):
        run = client.create_run("0").info
        newest = client.create_model_version("vpdm", run.artifact_uri, run.run_id, {"decision": "promoted"})
    client.set_registered_model_alias("vpdm", "champion", newest.version)
    site.registry.prune(None)
    assert [version.number for version in site.registry.versions()] == [*range(RECENT + 1, 1, -1)]
    left = client.get_run(first.run_id).data
    assert left.metrics["auc"] > 0.5 and (left.tags["version"], left.tags["decision"]) == ("1", "promoted")
    assert client.list_artifacts(first.run_id) == []
