"""A `lexical_irt` that today's code cannot run, trained again in whole or in part on the answers that it stores."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ..messages import counted, progress
from ..storage import read_json, write_arrays
from .files import arrays_of, editing, restamp_all


def refit(folder: Path) -> None:
    """It reads the history, the clock and the skills as format 2 has them, and writes the current format.

    Every learner and word keeps its id. The words' vectors were not stored, so it goes without them.
    """
    from scipy import sparse

    from ..concepts.qmatrix import QMatrix
    from ..dataset.split import Dataset, Part
    from ..dataset.vocabulary import Vocabulary
    from ..fitting.fits import Ingredients, evaluation_fit
    from ..lexicon.features import Lexicon
    from ..models.options import TrainingOptions
    from ..models.protocol import NO_TIME, Rows

    restamp_all(folder)
    about, arrays = read_json(folder / "model.json"), arrays_of(folder / "model.safetensors")
    config, learners, ticks = about["config"], about["learners"], arrays["history.time"].astype(np.int64)
    rows = Rows(
        np.repeat(np.arange(len(learners), dtype=np.int32), np.diff(arrays["history.start"])),
        arrays["history.word"].astype(np.int32),
        arrays["history.format"].astype(np.int16),
        arrays["history.correct"],
        np.where(ticks == config["clock.start"], NO_TIME, ticks + config["clock.origin"])
        if config["clock.timed"]
        else None,
    )
    progress.info("Fitting a lexical_irt of an older vpdm again, on its %s", counted(len(rows), "answer"))
    dataset = Dataset(learners, Vocabulary.load(folder), rows, np.full(len(rows), Part.TRAIN, np.int8), "random")
    lexicon, ceiling = Lexicon.load(folder / "lexicon"), round(float(arrays["scale.weight"].sum()))
    skills = QMatrix("format", config["skills.names"], sparse.csr_array(arrays["skills.needs"].astype(np.float32)))
    ingredients = Ingredients(skills, lexicon.ranks, lexicon.subwords, size_ceiling=ceiling)
    options = TrainingOptions(seed=about["options"]["seed"], max_epochs=about["options"]["max_epochs"], device="cpu")
    fitted = evaluation_fit(about["name"], dataset, ingredients, options).fitted
    replace(fitted, format_shares=about["format_shares"], last_time=about["last_time"]).save(folder)


def refit_memory(folder: Path) -> None:
    """Format 2's level stays as it is: its learners share no trend, and rehearsal does not age. Its memories go."""
    from ..models.lexical_irt import LexicalIrt
    from ..models.options import TrainingOptions
    from ..models.protocol import State

    arrays = arrays_of(folder / "model.safetensors")
    start, ticks = arrays["history.start"], np.r_[arrays["history.time"].astype(np.int64), 0]
    span = ticks[np.column_stack([start[:-1], start[1:] - 1])] * (np.diff(start) > 0)[:, None]
    arrays |= {
        "learners.span": np.r_[span, [[0, 0]]],
        "other.placement": np.zeros(0, dtype=np.int64),
        "formats.rehearsal": np.tile(arrays["formats.rehearsal"], (2, 1)),
    }
    progress.info("Fitting the memory of an older lexical_irt again, on its %s", counted(int(start[-1]), "answer"))
    with editing(folder / "model.json") as about:
        model = LexicalIrt(TrainingOptions(seed=about["options"]["seed"], device="cpu"))
        model.restore_level(State(about["config"] | {"variances.drift": 0.0, "held_out.words": 0}, arrays))
        about["config"] = (state := model.state()).config
        write_arrays(folder / "model.safetensors", state.arrays)
