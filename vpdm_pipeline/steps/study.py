"""The paper's experiments on a home's data. Each fit is stored as it ends, so a stopped study resumes.

Fits lie in `study/<context>/`, a store of their own that the nightly pruning does not reach. The context
names the data, the code and the training settings, and only the latest context is kept.
"""

import shutil
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from ..concepts.skills import skill_q
from ..dataset.split import Dataset, Part, split
from ..errors import VpdmError
from ..evaluation import study_fit
from ..evaluation.assessment import Assessment
from ..evaluation.study_plan import Cell, plan
from ..evaluation.study_results import Results
from ..evaluation.study_tables import tables
from ..home.digests import code_version, value_digest
from ..home.layout import Home
from ..home.store import Facts, Store, Stored
from ..models.catalog import MODELS
from ..reports.pages import from_simulator
from . import words
from .needs import model_inputs
from .run import Run, progress
from .study_inputs import StudyInputs
from .training import ingredients

if TYPE_CHECKING:
    from ..registry.tracking import Tracking

EXPERIMENT = "vpdm study"
SWEEP_ENTRIES = 20_000_000  # answers times neighbours: a fit's time and memory grow with this


class Study:
    """`neighbours` limits a word's neighbours in the sweep of alpha: 0 for no limit, `None` to suit the data's size."""

    def __init__(self, run: Run, seeds: int, neighbours: int | None = None) -> None:
        self._run, self._inputs, settings = run, StudyInputs(run), run.settings
        self._seeds = [(settings.seed + i) % 2**32 for i in range(seeds)]
        self._options = settings.training_options()
        data = [self._inputs["responses"].fingerprint, settings.min_responses]
        self._context = value_digest([data, code_version(), asdict(self._options), settings.size_ceiling])
        self._place = Home(run.home.root / "study" / self._context)
        for earlier in self._place.root.parent.glob("?" * len(self._context)):
            if earlier != self._place.root:
                shutil.rmtree(earlier)
        self._split = Store(self._place).obtain("split", {}, self._build_split)
        if neighbours is None:
            rows = self._inputs["filtered_responses"].facts["rows_kept"]
            neighbours = settings.max_neighbours and max(SWEEP_ENTRIES // rows, 2 * settings.max_neighbours)
        self._neighbours = neighbours
        self._plan = plan(settings.models, self._split.facts["formats_alone"])
        self._fits: dict[Cell, list[Stored]] = {}
        self._failed: dict[Cell, str] = {}

    def fit(self, experiment: str) -> Facts:
        """Fit what is missing of one experiment. A cell that fails does not take the others with it."""
        for cell in self._plan[experiment]:
            if cell in self._fits or cell in self._failed:
                continue
            try:
                self._fits[cell] = [self._fit(cell, seed) for seed in self._seeds]
            except (VpdmError, FloatingPointError) as error:
                self._failed[cell] = str(error)
        states = [stored.state for cell in self._plan[experiment] for stored in self._fits.get(cell, [])]
        return {"trained": states.count("built"), "reused": states.count("reused"), "failed": len(self._failed)}

    def write(self) -> Facts:
        """Write the page and the tables to `reports/study/`, and log them to the parent run."""
        from ..reports.study import write_study

        for experiment in self._plan:
            self.fit(experiment)
        failures: dict[str, list[str]] = {}
        for cell, cause in self._failed.items():
            failures[cause] = list(dict.fromkeys([*failures.get(cause, []), cell.model]))
        about = self._about() | {"failures": [f"{', '.join(names)} failed: {why}" for why, names in failures.items()]}
        if not self._fits:
            raise VpdmError(" ".join(about["failures"]))
        folder = self._run.home.reports / "study"
        write_study(tables(self._results(), self._plan), about, folder)
        self._tracking.log_training("study", self._context, self._split.facts, {}, {})
        self._tracking.attach_folder(self._parent, folder, "study")
        return about | {"page": str(folder / "index.html"), "mlflow_url": self._tracking.run_url(self._parent)}

    def _build_split(self, folder: Path) -> Facts:
        kept = pl.scan_parquet(self._inputs["filtered_responses"].folder / "kept.parquet", glob=False)
        dataset = split(kept, "random", self._run.settings.seed)
        dataset.save(folder)
        return {
            "learners": len(dataset.learners),
            **{f"{part.name.lower()}_rows": dataset.count(part) for part in Part},
            "formats_alone": study_fit.formats_to_take_alone(dataset),
            "simulated": self._run.home.demo_marker.exists() or from_simulator(dataset.learners),
        }

    def _fit(self, cell: Cell, seed: int) -> Stored:
        inputs = self._inputs_of(cell)
        # Alpha counts only through the Q-matrix, so two thresholds that give the same one share a fit.
        digests = {asset: stored.digest for asset, stored in inputs.items()}
        recipe = {"cell": asdict(replace(cell, alpha=None)), "seed": seed, "inputs": digests}

        def build(folder: Path) -> Facts:
            progress.info("Training %s (seed %d)", cell, seed)
            given, options = (
                ingredients(cell.model, inputs, self._run.settings.size_ceiling),
                replace(self._options, seed=seed),
            )
            assessment, curve = study_fit.fit(cell, self._dataset, given, options)
            assessment.save(folder)
            run_id = self._tracking.log_training(
                f"{cell}, seed {seed}",
                key=value_digest([self._context, recipe]),
                params=asdict(options) | asdict(cell),
                tags={"mlflow.parentRunId": self._parent, "dagster.run_id": self._run.id},
                metrics=assessment.figures,
                curves={"train_loss": curve.train, "validation_loss": curve.validation},
            )
            return {"mlflow_run_id": run_id, "converged": curve.converged}

        return Store(self._place).obtain("fits", recipe, build)

    def _inputs_of(self, cell: Cell) -> dict[str, Stored]:
        if cell.alpha is not None:
            return {"semantic_q": self._semantic_q(cell.alpha)}
        optional = MODELS[cell.model].prefers
        return {
            asset: self._inputs[asset] if asset in optional else self._inputs.require(asset)
            for asset in model_inputs(cell.model)
        }

    def _semantic_q(self, alpha: float) -> Stored:
        settings = self._run.settings.model_copy(update={"alpha": alpha, "max_neighbours": self._neighbours})
        run = Run(self._place, settings, self._run.id)
        return words.semantic_q(run, self._inputs["vocabulary"], self._inputs.require("word_vectors"))

    def _results(self) -> Results:
        formats = self._split.facts["formats_alone"]
        skills = skill_q(formats, self._run.settings.skills)
        needs = zip(formats, skills.matrix.tolil().rows, strict=True)
        alphas = sorted({cell.alpha for cell in self._fits if cell.alpha is not None})
        return Results(
            {cell: [Assessment.load(stored.folder) for stored in fits] for cell, fits in self._fits.items()},
            formats,
            [format_ for format_, row in needs if any(skills.concepts[i] == "spelling" for i in row)],
            {alpha: self._semantic_q(alpha).facts["concepts_per_item"] for alpha in alphas},
        )

    def _about(self) -> Facts:
        settings = self._run.settings
        read = {asset for cell in self._fits for asset in model_inputs(cell.model)}
        vectors = self._inputs["word_vectors"].facts if read & {"semantic_q", "word_vectors"} else {}
        return {
            **self._split.facts,
            **self._inputs["vocabulary"].facts,
            **settings.model_dump(include={"alpha", "max_neighbours", "min_responses"}),
            "seeds": len(self._seeds),
            "fits": len({stored.fingerprint for fits in self._fits.values() for stored in fits}),
            "unconverged": [
                str(cell) for cell, fits in self._fits.items() if not all(f.facts["converged"] for f in fits)
            ],
            "sweep_neighbours": self._neighbours,
            "left_out": [name for name in MODELS if name not in settings.models],
            "has_test_logs": bool(settings.test_logs),
            "vectors": vectors.get("source"),
            "corpora": self._inputs["frequency_ranks"].facts["sources"] if "frequency_ranks" in read else None,
        }

    @cached_property
    def _dataset(self) -> Dataset:
        return Dataset.load(self._split.folder)

    @cached_property
    def _tracking(self) -> "Tracking":
        from ..registry.tracking import Tracking

        return Tracking(self._run.home, EXPERIMENT)

    @cached_property
    def _parent(self) -> str:
        tags = {key: value for key, value in self._run.dagster_tags("study").items() if key != "dagster.asset_key"}
        tags["mlflow.note.content"] = f"The paper's experiments, from [this Dagster run]({tags['dagster.url']})."
        return str(self._tracking.open_run("study", self._context, tags).info.run_id)
