"""Seven nights of simulated logs, one after another on one home."""

import json
from itertools import pairwise

import numpy as np
import polars as pl
import pytest

from vpdm_assets.failures import failure_message
from vpdm_pipeline.dataset.split import Dataset, Part

KEYS = ["learner", "word", "format", "timestamp"]


def answers(dataset, *parts):
    return pl.concat(dataset.log(part).select(pl.col(KEYS).cast(pl.String)) for part in parts)


@pytest.mark.slow
def test_seven_nights(site, cohort, tmp_path, webhook):
    site.configure('vectors = "words.vec"', 'models = ["irt", "lexical_irt"]', "keep_versions = 1", webhook.setting)
    site.ok("logs", "--remove", "first.csv")
    for registered in site.registry.versions():
        site.registry._client.delete_model_version("vpdm", str(registered.number))
    (site.root / "screening.json").unlink()

    log = cohort.log().sort("timestamp")
    late = log["learner"].min()
    old_hands = log.filter(pl.col("learner") != late)
    cuts = [int(old_hands.height * share) for share in (0, 0.5, 0.62, 0.74, 0.86, 1)]
    days = [old_hands[start:end] for start, end in pairwise(cuts)]
    days[1] = pl.concat([days[1], log.filter(pl.col("learner") == late).head(5)])
    inverted = days[3].with_columns(correct=1 - pl.col("correct"))
    nights = [days[0], days[1], None, days[2], inverted, days[3], days[4]]

    champions, seen_by, gates = [], {}, 0
    for number, day in enumerate(nights, start=1):
        before = site.registry.champion()
        incumbent = before and site.registry.incumbent(before)
        if day is inverted:  # by the command, for its exit status
            day.write_csv(file := tmp_path / f"night-{number}.csv")
            result = site.vpdm("run", file)
        else:
            if day is not None:
                day.write_csv(site.home.logs / f"night-{number}.csv")
            said = site.night()
        champion, dataset = site.registry.champion(), Dataset.load(site.last("split").folder)
        champions.append(champion.number)

        if day is None or day is inverted:
            assert champion == before
            assert not site.built() & {"irt", "lexical_irt", "split"}
        else:
            seen_by[champion.number] = answers(dataset, Part.TRAIN, Part.VALIDATION)
        if day is inverted:
            assert result.status == 1
            assert "the labels look inverted" in result.err
            assert [event["event"] for event in webhook.events] == ["log_held", "departure"]
            assert "held" in site.ok("logs").out
            continue
        if before and champion != before:
            # By the answers' own fields, not by the hashes that the gate uses.
            judged = answers(dataset, Part.TEST).filter(
                ~np.isin(dataset.identities(Part.TEST), incumbent.evidence.trained_on)
            )
            assert judged.height == champion.figures["rows"] > 0
            for side in (before, champion):
                assert judged.join(seen_by[side.number], on=KEYS, how="semi").is_empty()
            gates += 1
        if number in (1, 2):
            [diagnosis] = json.loads(site.ok("diagnose", late, "--json").out)
            assert diagnosis["answers"] == (0 if number == 1 else 5)

    assert np.diff(champions).tolist() == [1, 0, 1, 0, 1, 1]
    assert gates == 4
    assert "night-5.csv is held back" in said, "and it blocked no later night"
    assert [version.number for version in site.registry.versions()] == [champions[-1], champions[-2]]
    assert len(list(site.root.glob("mlflow/artifacts/*/artifacts/gate"))) == 3, "two kept, and the one deleted by hand"
    assert len(list(site.home.store.glob("lexical_irt/*/"))) <= 2
    assert len(list(site.home.logs.iterdir())) == 6

    site.ok("rollback")
    assert site.registry.champion().number == champions[-2]
    [failure] = site.materialise("report").get_step_failure_events()
    assert "`champion` has no current result" in failure_message(failure), "the report would name the old one"
    assert "rolled back" in site.night()
    assert site.registry.champion().number == champions[-2]
    assert site.registry.versions()[0].number == champions[-1]
