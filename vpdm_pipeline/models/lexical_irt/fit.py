"""The stages of a fit, in order: the level, the words' discrimination, the size scale, and the memory on top."""

from dataclasses import replace
from functools import partial

import numpy as np

from ..options import TrainingOptions
from ..protocol import SILENT, Curve, Inputs, Monitor, Rows, Update
from ..training.device import choose_device, describe_device
from .codec import Level
from .history import Clock, History, places_within, shuffled
from .level.course import shared_order
from .level.discrimination import with_discriminations
from .level.evidence import ItemEvidence
from .level.inference import learners_of
from .level.learners import Skills
from .level.size import Scale
from .level.training import FULL_PASSES, PASSES, LaplaceEm
from .memory.examples import Examples, Replay
from .memory.law_fitting import fit_law
from .memory.network import Memory
from .memory.traces import OPTIONAL
from .memory.training import summed_loss, train_memory
from .posterior import Posterior
from .warm import carried_items

TUNING_ROWS = 100_000


def completed(level: Level, seed: int) -> Posterior:
    """A stored level, with all that is learnt after it. A word's variance stands in for its items'."""
    items, skills, learners, clock, scale, n_answered = level
    scale = replace(scale, shared_order=shared_order(learners.history, clock.timed))
    variance = np.tile(items.words.variance, (len(items.formats.ease), 1))
    examples = Replay(learners.history, items, skills, learners.population, variance).examples(clock.timed)
    columns = tuple(name for name in OPTIONAL if name in learners.history.columns)
    law, device = fit_law(examples, items, scale.is_course), choose_device("cpu")
    memory = train_memory(examples, columns, law=law, items=items, timed=clock.timed, seed=seed, device=device)
    return Posterior(items, skills, learners, clock, scale, n_answered, memory)


class Fit:
    """Holds what the final fit takes over from the evaluation fit, and no answers."""

    def __init__(self, inputs: Inputs, options: TrainingOptions) -> None:
        assert inputs.words is not None
        self._inputs, self._words, self._seed = inputs, inputs.words, options.seed
        self._device, self._passes = choose_device(options.device), options.max_epochs or PASSES
        self._memory: Memory | None = None

    def first(self, train: Rows, validation: Rows, monitor: Monitor) -> tuple[Posterior, Curve]:
        monitor.settled(**describe_device(self._device), max_epochs=self._passes)
        self._skills = Skills.of(self._inputs.q, np.bincount(train.format, minlength=self._inputs.n_formats))
        clock, history = self._history(train, tuple(name for name in OPTIONAL if name in train.extra))
        self._level = LaplaceEm(self._words, self._skills, history, clock.timed, self._seed)
        return self._run(clock, history, validation, self._passes, monitor)

    def further(self, rows: Rows) -> Posterior:
        assert self._memory is not None
        return self._run(*self._history(rows, self._memory.columns), rows[:0], FULL_PASSES, SILENT)[0]

    def resumed(
        self, parent: Posterior, evidence: ItemEvidence, update: Update, rows: Rows, monitor: Monitor
    ) -> tuple[Posterior, Curve]:
        """A warm fit over all the rows. A new format may bring a skill, so then only the item side is kept."""
        same_formats = np.array_equal(update.format, np.arange(self._inputs.n_formats))
        counts = np.bincount(rows.format, minlength=self._inputs.n_formats)
        self._skills = parent.skills if same_formats else Skills.of(self._inputs.q, counts)
        clock, history = self._history(rows, parent.memory.columns)
        items, evidence = carried_items(parent, evidence, self._inputs, update)
        self._level = LaplaceEm(self._words, self._skills, history, clock.timed, self._seed, items.scaling)
        self._level.resume(items, evidence, parent.learners.population if same_formats else None)
        self._memory = parent.memory if same_formats else None
        return self._run(clock, history, rows[:0], FULL_PASSES if same_formats else self._passes, monitor)

    @property
    def evidence(self) -> ItemEvidence:
        return self._level.evidence

    def _history(self, rows: Rows, columns: tuple[str, ...]) -> tuple[Clock, History]:
        """A log without times gets a random order, which tells nothing of the outcomes."""
        clock, n_learners = Clock.of(rows), self._inputs.n_learners
        if clock.timed:
            return clock, History.of(rows, clock.ticks(rows.time, np.array(clock.start)), n_learners, columns)
        rows = shuffled(rows, self._seed)
        return clock, History.of(rows, 1 + places_within(rows.learner).astype(np.uint32), n_learners, columns)

    def _run(
        self, clock: Clock, history: History, validation: Rows, passes: int, monitor: Monitor
    ) -> tuple[Posterior, Curve]:
        skills, (items, curve) = self._skills, self._level.run(history, passes, monitor)
        items = with_discriminations(items, skills, self._level.population, history)
        learners = learners_of(items, skills, self._level.population, history)
        scale = Scale.of(items, self._words, skills.reference, shared_order(history, clock.timed))

        replay = Replay(history, items, skills, self._level.population, self._level.ease_variance)
        examples = replay.examples(clock.timed)
        law = fit_law(examples, items, scale.is_course)
        train = partial(train_memory, law=law, items=items, timed=clock.timed, seed=self._seed, device=self._device)
        memory = train(examples, tuple(name for name in OPTIONAL if name in history.columns), self._memory)
        posterior = Posterior(items, skills, learners, clock, scale, self._inputs.n_words, memory)
        if len(validation):
            held_out = self._as_they_arrive(posterior, validation)
            best = sum(summed_loss(memory, part, items) for part in held_out)
            for column in memory.columns:  # an optional column stays only if it helps
                fewer = train(examples, tuple(name for name in memory.columns if name != column))
                if (loss := sum(summed_loss(fewer, part, items) for part in held_out)) <= best:
                    best, memory = loss, fewer
                    del history.columns[column]
            curve.validation.append(best / sum(len(part.correct) for part in held_out))
            monitor.scored(curve)
        self._memory = memory
        return replace(posterior, memory=memory), curve

    def _as_they_arrive(self, posterior: Posterior, validation: Rows) -> list[Examples]:
        # Whole learners are sampled, so that few histories are read and the rows' order plays no part.
        learners = np.flatnonzero(np.bincount(validation.learner))[:: len(validation) // TUNING_ROWS + 1]
        posterior, rows = posterior.only_of(shuffled(validation[np.isin(validation.learner, learners)], self._seed))
        rows = posterior.dated(rows)
        parts = posterior.replaying(rows).map(rows, lambda queries: queries)
        return [
            Examples.of(part, rows.correct[places], posterior.items, posterior.clock.timed) for places, part in parts
        ]
