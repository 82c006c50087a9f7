"""`lexical_irt` as a model of the pipeline.

chance = floor + (1 - floor - slip) * sigmoid(level + contrasts + ease of word, format and item + practice + offsets)
"""

from dataclasses import replace

import numpy as np

from ..protocol import SILENT, Curve, Inputs, Model, Monitor, Proficiencies, Rows, State
from ..training.progress import warn_unconverged
from .history import Clock, History
from .learners import Learners, Skills
from .offsets import Blend, Evidence
from .posterior import Posterior
from .response import sigmoid
from .size import Scale
from .stored import from_state, to_state
from .training import FULL_PASSES, PASSES, Training

TUNING_ROWS = 300_000


class LexicalIrt(Model):
    posterior: Posterior

    def fit(self, inputs: Inputs, train: Rows, validation: Rows, monitor: Monitor = SILENT) -> Curve:
        assert inputs.words is not None
        skills = Skills.of(inputs.q, np.bincount(train.format, minlength=inputs.n_formats))
        timed = Clock.of(train).origin is not None
        self._training = Training(inputs.words, skills, inputs.n_learners, timed, self.options.seed)
        passes = self.options.max_epochs or PASSES
        monitor.settled(device="cpu", max_epochs=passes)
        curve = self._train(inputs, train, skills, Blend(), passes, monitor)
        if not curve.converged:
            warn_unconverged(curve, "lexical_irt")
        if len(validation):
            # Whole learners are sampled, so that few histories are read and the rows' order plays no part.
            learners = np.flatnonzero(np.bincount(validation.learner))
            sample = validation[np.isin(validation.learner, learners[:: len(validation) // TUNING_ROWS + 1])]
            places, parts = zip(*self.posterior.evidence(sample), strict=True)
            evidence, correct = Evidence.joined(list(parts)), sample.correct[np.concatenate(places)]
            self.posterior = replace(self.posterior, blend=Blend.tuned(evidence, correct))
            chance = self.posterior.blend.response(evidence).chance
            curve.validation.append(float(-np.log(np.abs(1 - correct - chance)).mean()))
            monitor.scored(curve)
        return curve

    def refit(self, inputs: Inputs, rows: Rows) -> None:
        skills, blend = self.posterior.skills, self.posterior.blend
        del self.posterior  # its history is as large as the log
        self._train(inputs, rows, skills, blend, FULL_PASSES, SILENT)

    def admit(self, answers: Rows, n_learners: int) -> None:
        """Take in further learners, whose ids follow the known ones, and leave the item side as it is."""
        known = self.posterior.learners
        newcomers = self.posterior.of(np.arange(len(known), n_learners))
        folded = newcomers.after(replace(answers, learner=answers.learner - len(known)))
        added = folded.learners
        history = History(
            np.r_[known.history.start, added.history.start[1:] + len(known.history)],
            *(np.r_[ours, theirs] for ours, theirs in zip(known.history.columns, added.history.columns, strict=True)),
        )
        learners = Learners(np.r_[known.mean[:-1], added.mean], np.r_[known.covariance[:-1], added.covariance], history)
        self.posterior = replace(folded, learners=learners)

    def predict(self, rows: Rows) -> np.ndarray:
        return self.posterior.chance(rows)

    def proficiencies(self) -> Proficiencies:
        values = self.posterior.proficiencies()[:-1]
        learner, concept = np.indices(values.shape, dtype=np.int32).reshape(2, -1)
        return Proficiencies(self.posterior.skills.names, learner, concept, values.ravel().astype(np.float32))

    def mastery(self, rows: Rows) -> np.ndarray:
        learners = self.posterior.learners
        by_format = sigmoid(learners.mean @ self.posterior.skills.by_format.T)
        return by_format[np.minimum(rows.learner, len(learners)), rows.format]

    def item_parameters(self, items: Rows) -> dict[str, np.ndarray]:
        """Difficulties are in logits; `expected_difficulty` is what the word's features and the format predict."""
        known = self.posterior.knowing(items).items
        floor, slip, steepness, _ = known.formats.shape[:, items.format]
        return {
            "difficulty": -known.ease(items.word, items.format),
            "expected_difficulty": -known.words.expected[items.word] - known.formats.ease[items.format],
            "discrimination": steepness,
            "guess": floor,
            "slip": slip,
        }

    def summary(self) -> dict[str, float]:
        posterior, widths = self.posterior, self.posterior.items.widths
        variances = {
            "level": posterior.learners.covariance[-1, 0, 0],
            "new_word": widths.new_word,
            "item": widths.item,
            "sitting": widths.sitting,
            **{f"{name}_offset": variance for name, variance in posterior.blend.variances.items()},
        }
        return {
            **{f"{name}_sd": float(np.sqrt(variance)) for name, variance in variances.items()},
            "repeat_correlation": widths.repeat_correlation,
            "rank_slope": posterior.scale.slope,
            "sizes_supported": float(posterior.sizes().supported.mean()),
        }

    def state(self) -> State:
        return to_state(self.posterior)

    def restore(self, state: State) -> None:
        self.posterior = from_state(state)

    def _train(self, inputs: Inputs, rows: Rows, skills: Skills, blend: Blend, passes: int, monitor: Monitor) -> Curve:
        assert inputs.words is not None
        clock = Clock.of(rows)
        history = History.of(rows, clock.ticks(rows, 0), inputs.n_learners)
        items, learners, curve = self._training.run(history, passes, monitor)
        self.posterior = Posterior(
            items, skills, learners, clock, Scale.of(items, inputs.words, skills.reference), blend, inputs.n_words
        )
        return curve
