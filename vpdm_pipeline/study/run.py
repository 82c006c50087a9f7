"""The paper's experiments on a home's data. Each fit is stored as it ends, so a stopped study resumes.

Fits lie in `study/<data>/`, a store of their own that the nightly pruning does not reach. Only that of
the latest data is kept. All that they read comes from the nightly steps, so what a run has stored is reused.
"""

import shutil
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..concepts.skills import skill_q
from ..dataset.split import Dataset, Part, split
from ..errors import VpdmError
from ..evaluation.assessment import Assessment
from ..messages import progress
from ..models.catalog import MODELS
from ..pipeline.code import DATASET, EVERY_STEP, Code
from ..pipeline.digests import value_digest
from ..pipeline.execution import obtain
from ..pipeline.home import Home
from ..pipeline.run import Run
from ..pipeline.runner import Runner
from ..pipeline.step import Context, Step
from ..pipeline.steps import dataset, splitting, training, words
from ..pipeline.steps.q_matrices import semantic_q
from ..pipeline.store import F, Facts, Store, Stored
from ..reports.pages import from_simulator
from ..storage import scan_parquet
from .fit import fit_cell, formats_to_take_alone
from .plan import Cell, plan
from .results import Results
from .tables import tables

if TYPE_CHECKING:
    from ..registry.tracking import Run as MlflowRun
    from ..registry.tracking import Tracking

SWEEP_ENTRIES = 20_000_000  # answers times neighbours: a fit's time and memory grow with this
# Beside the code of each model's step.
STUDY_CODE = EVERY_STEP + DATASET + Code("study/fit.py", "study/plan.py")
# The study makes a split of its own, and no final fits.
NOT_READ = (splitting.split, dataset.filtered_responses)


class Study:
    def __init__(self, run: Run, seeds: int, neighbours: int | None = None) -> None:
        """Bring the data up to date, delete the fits of other data, and split.

        `neighbours` limits a word's neighbours in the sweep of alpha: 0 for no limit, `None` to suit the data's size.
        """
        self._run, self._seeds, self._runner = run, seeds, Runner(run)
        settings, self._kept = run.settings, self._runner.obtain(dataset.filtered_responses)
        name = value_digest([self._kept.digest, settings.seed, STUDY_CODE.version])
        self._place = Home(run.home.root / "study" / name)
        for earlier in self._place.root.parent.glob("?" * len(name)):
            if earlier != self._place.root:
                shutil.rmtree(earlier)
        self._split = Store(self._place).obtain("split", name, self._build_split)
        self._plan = plan(settings.models, self._split.facts["formats_alone"])
        suited = max(SWEEP_ENTRIES // self._kept.facts["rows_kept"], 2 * settings.max_neighbours)
        self._neighbours = (settings.max_neighbours and suited) if neighbours is None else neighbours
        self._fits: dict[Cell, list[Stored[Any]]] = {}
        self._failed: dict[Cell, str] = {}

    def fit(self, experiment: str) -> Facts:
        """Fit what is missing of one experiment. A cell that fails does not take the others with it."""
        for cell in self._plan[experiment]:
            if cell in self._fits or cell in self._failed:
                continue
            try:
                self._fits[cell] = [self._fit(cell, repeat) for repeat in range(self._seeds)]
            except (VpdmError, FloatingPointError) as error:
                self._failed[cell] = str(error)
        states = [stored.state for cell in self._plan[experiment] for stored in self._fits.get(cell, [])]
        return {"trained": states.count("built"), "reused": states.count("reused"), "failed": len(self._failed)}

    def write(self) -> Facts:
        """Write the page and the tables to `reports/study/`, and log them to the parent run."""
        from .page import write_study

        for experiment in self._plan:
            self.fit(experiment)
        failures: dict[str, list[str]] = {}
        for cell, cause in self._failed.items():
            failures[cause] = list(dict.fromkeys([*failures.get(cause, []), cell.model]))
        about = self._about() | {"failures": [f"{', '.join(names)} failed: {why}" for why, names in failures.items()]}
        if not self._fits:
            raise VpdmError(" ".join(about["failures"]))
        folder, parent = self._run.home.reports / "study", self._parent.info.run_id
        write_study(tables(self._results(), self._plan), about, folder)
        self._tracking.finish(self._parent, self._split.facts, {})
        self._tracking.attach(parent, folder, "study")
        return about | {"page": str(folder / "index.html"), "mlflow_page": self._tracking.run_page(parent)}

    def _build_split(self, folder: Path) -> Facts:
        rows = split(scan_parquet(self._kept.folder / "kept.parquet"), "random", self._run.settings.seed)
        rows.save(folder)
        return {
            "learners": len(rows.learners),
            **{f"{part.name.lower()}_rows": rows.count(part) for part in Part},
            "formats_alone": formats_to_take_alone(rows),
            "simulated": self._run.home.demo_marker.exists() or from_simulator(rows.learners),
        }

    def _fit(self, cell: Cell, repeat: int) -> Stored[Any]:
        step = training.TRAININGS[cell.model]
        own_seed = self._run.settings.value(f"training.{cell.model}.seed") if "seed" in step.options else 0
        varied = {"seed": (own_seed + repeat) % 2**32, "adjustment": cell.adjustment, "form": cell.form}
        values = {key: value for key, value in varied.items() if key in step.options}
        run = replace(self._run, settings=self._run.settings.with_training(cell.model, values))
        context = Context(step, run, self._inputs_of(cell))

        def build(folder: Path) -> Facts:
            name = f"{cell}, seed {values['seed']}" if "seed" in values else str(cell)
            progress.info("Training %s", name)
            options = training.training_options(context)
            params = {"model": cell.model, **training.input_params(context), "split_seed": self._run.settings.seed}
            params |= {"format": cell.format} if cell.format else {}
            tags = {"mlflow.parentRunId": self._parent.info.run_id, "dagster.run_id": run.id}
            with self._tracking.training(name, params, training.own_params(context, options), tags) as log:
                assessment, curve = fit_cell(cell, self._dataset, training.ingredients(context), options, log)
                assessment.save(folder)
                log.finish(assessment.figures)
            return {"mlflow_run_id": log.run_id, "converged": curve.converged}

        # Two thresholds that give the same Q-matrix share a fit, and so do the repeats of a model without a seed.
        return Store(self._place).obtain("fits", value_digest([context.fingerprint(), cell.format]), build)

    def _inputs_of(self, cell: Cell) -> dict[str, Stored[Any]]:
        if cell.alpha is not None:
            return {semantic_q.name: self._semantic_q(cell.alpha)}
        step = training.TRAININGS[cell.model]
        required = {source.name: _usable(self._input(source)) for source in step.inputs if source not in NOT_READ}
        return required | {source.name: self._input(source) for source in step.optional}

    def _input(self, step: Step[F]) -> Stored[F]:
        return self._runner.obtain(step)

    def _semantic_q(self, alpha: float) -> Stored[Any]:
        settings = self._run.settings.model_copy(update={"alpha": alpha, "max_neighbours": self._neighbours})
        inputs = {source.name: self._input(source) for source in semantic_q.inputs}
        return _usable(obtain(Run(self._place, settings, self._run.id), semantic_q, inputs))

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
        read = {source for cell in self._fits for source in training.TRAININGS[cell.model].ancestors}
        return {
            **self._split.facts,
            **self._input(dataset.vocabulary).facts,
            **settings.model_dump(include={"alpha", "max_neighbours", "min_responses"}),
            "seeds": self._seeds,
            "fits": len({stored.fingerprint for fits in self._fits.values() for stored in fits}),
            "unconverged": [
                str(cell) for cell, fits in self._fits.items() if not all(f.facts["converged"] for f in fits)
            ],
            "sweep_neighbours": self._neighbours,
            "left_out": [name for name in MODELS if name not in settings.models],
            "has_test_logs": bool(settings.test_logs),
            "vectors": self._input(words.word_vectors).facts.get("source") if words.word_vectors in read else None,
            "corpora": self._input(words.frequency_ranks).facts["sources"] if words.frequency_ranks in read else None,
        }

    @cached_property
    def _dataset(self) -> Dataset:
        return Dataset.load(self._split.folder)

    @cached_property
    def _tracking(self) -> "Tracking":
        from ..registry.tracking import Tracking

        return Tracking(self._run.home, study=True)

    @cached_property
    def _parent(self) -> "MlflowRun":
        from ..registry.tracking import dagster_tags

        return self._tracking.keyed_run("study", self._place.root.name, dagster_tags(self._run.home, self._run.id))


def _usable(stored: Stored[F]) -> Stored[F]:
    if stored.error:
        raise VpdmError(stored.error)
    return stored
