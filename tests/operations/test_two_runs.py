import sys

import mlflow.pyfunc
import pytest

from vpdm_pipeline.registry.tracking import tracking_uri


@pytest.mark.slow
def test_two_runs_register_one_version_while_predictions_are_answered(nights, tmp_path, monkeypatch):
    site = nights.first.copy(tmp_path)
    old, new = nights.first.predictions(), nights.second.predictions()
    assert site.predictions() == old != new
    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking_uri(site.home))
    monkeypatch.setattr(sys, "path", [*sys.path])  # MLflow puts the model's own copy of the code first

    def served():
        model = mlflow.pyfunc.load_model("models:/vpdm@champion")
        return model.predict(nights.queries.to_pandas())["probability"].to_list()

    runs = [site.start("run", nights.logs[1]) for _ in range(2)]
    answers = {site.predictions: [], served: []}
    while any(run.process.is_alive() for run in runs):
        for ask, given in answers.items():
            given.append(ask())

    assert [run.wait() for run in runs] == [0, 0], [run.output for run in runs]
    assert sum("Registering" in run.output for run in runs) == 1
    site.assert_same_results(nights.second)
    for given in answers.values():
        switch = given.index(new)
        assert switch and given == [old] * switch + [new] * (len(given) - switch)
    print(f"{sum(map(len, answers.values()))} loads and predictions during the two runs")
