"""One model's two fits, and the leaderboard over all of them."""

import time
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from ..errors import VpdmError
from ..home.digests import code_version, value_digest
from ..home.store import Facts, Stored
from ..models.catalog import DIAGNOSER, MODELS
from .run import Run, progress

if TYPE_CHECKING:
    from ..diagnosis.fitting import Ingredients


def ingredients(name: str, inputs: Mapping[str, Stored], size_ceiling: int) -> "Ingredients":
    """Load what a model reads from the stored assets."""
    from ..concepts.qmatrix import QMatrix
    from ..diagnosis.fitting import Ingredients
    from ..lexicon.ranks import Ranks
    from ..lexicon.subwords import Subwords
    from ..lexicon.vectors import Vectors

    entry = MODELS[name]
    folders = {asset: inputs[asset].folder for asset in (*entry.reads, *entry.prefers) if inputs[asset].usable}
    return Ingredients(
        QMatrix.load(inputs[entry.q].folder) if entry.q else None,
        Ranks.load(folders["frequency_ranks"]) if "frequency_ranks" in folders else None,
        Subwords.load(folders["subwords"]) if "subwords" in folders else None,
        Vectors.load(folders["word_vectors"]).matrix if "word_vectors" in folders else None,
        size_ceiling,
    )


def train(name: str, run: Run, split: Stored, filtered_responses: Stored | None = None, **inputs: Stored) -> Stored:
    """Stores `evaluation/` and `final/`, the two fits, and the evaluation fit's assessment."""
    options = run.settings.training_options()
    settings = asdict(options) | ({"size_ceiling": run.settings.size_ceiling} if MODELS[name].reads else {})
    recipe = {
        "split": split.digest,
        "inputs": {asset: stored.digest for asset, stored in inputs.items()},
        "short_logs": filtered_responses and filtered_responses.digest,
        "settings": settings,
    }

    def build(folder: Path) -> Facts:
        from ..dataset.split import Dataset
        from ..diagnosis.fitting import Fitting
        from ..evaluation.assessment import assess
        from ..registry.tracking import Tracking

        progress.info("Training %s", name)
        dataset, began = Dataset.load(split.folder), time.perf_counter()
        fitting = Fitting(name, dataset, ingredients(name, inputs, run.settings.size_ceiling), options)
        assessment = assess(fitting.fitted, dataset)
        assessment.save(folder)
        fitting.fitted.save(folder / "evaluation")
        short_logs = (
            pl.read_parquet(filtered_responses.folder / "short.parquet", glob=False) if filtered_responses else None
        )
        final = fitting.finish(short_logs)
        final.save(folder / "final")

        figures = assessment.figures | final.model.summary() | {"seconds": time.perf_counter() - began}
        tracking = Tracking(run.home)
        run_id = tracking.log_training(
            name,
            key=value_digest([name, code_version(), recipe]),
            params={
                "model": name,
                "data_fingerprint": split.digest,
                **split.facts,
                **settings,
                **_read_settings(name, run),
            },
            tags=run.dagster_tags(name) | {"data_fingerprint": split.digest, "code_version": code_version()},
            metrics=figures,
            curves={"train_loss": fitting.curve.train, "validation_loss": fitting.curve.validation},
        )
        return {
            **figures,
            "converged": fitting.curve.converged,
            "trained_without": [asset for asset, stored in inputs.items() if not stored.usable],
            "mlflow_run_id": run_id,
            "mlflow_url": tracking.run_url(run_id),
        }

    return run.store.obtain(name, recipe, build)


def _read_settings(name: str, run: Run) -> Facts:
    """Settings that reached the model through its inputs, for the record."""
    keys = {"language", "min_responses"}
    keys |= {"semantic_q": {"alpha", "max_neighbours", "vectors"}, "baseline_q": {"q_matrix"}}.get(
        MODELS[name].q or "", set()
    )
    return run.settings.model_dump(include=keys)


def leaderboard(run: Run, split: Stored, **models: Stored) -> Stored:
    trained = {name: stored for name, stored in models.items() if stored.usable}
    if not trained:
        causes = dict.fromkeys(stored.facts["error"] for stored in models.values() if stored.state == "failed")
        raise VpdmError("No model could be trained. " + " ".join(causes))

    def build(folder: Path) -> Facts:
        from ..dataset.split import Dataset
        from ..evaluation import leaderboard as ranking
        from ..evaluation.assessment import BASELINE, Assessment, assess_baseline

        challenger = ranking.choose_challenger(
            {name: stored.facts["validation_log_loss"] for name, stored in trained.items()}
        )
        baseline = assess_baseline(Dataset.load(split.folder))
        baseline.save(folder)
        assessments = {name: Assessment.load(stored.folder) for name, stored in trained.items()} | {BASELINE: baseline}
        ranking.leaderboard(assessments, challenger).write_parquet(folder / "leaderboard.parquet")
        return {
            "challenger": challenger,
            "diagnoser": DIAGNOSER if DIAGNOSER in trained else None,
            "fingerprints": {name: stored.fingerprint for name, stored in trained.items()},
            "failed": failed,
        }

    failed = {name: stored.facts["error"] for name, stored in models.items() if stored.state == "failed"}
    recipe = {
        "split": split.digest,
        "models": {name: stored.digest for name, stored in trained.items()},
        "failed": failed,
    }
    return run.store.obtain("leaderboard", recipe, build)
