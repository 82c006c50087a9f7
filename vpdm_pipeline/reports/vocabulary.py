"""The report's section on words and vocabulary sizes."""

from typing import Any

import numpy as np
import polars as pl

from ..diagnosis.tables import word_table
from ..fitting.diagnoser import model_of, size_unit
from ..fitting.fitted import Fitted
from ..models.catalog import DIAGNOSER
from ..models.lexical_irt import Support
from ..models.vocab_size import VocabSize
from . import charts
from .night import Night

MOST_POINTS = 1_200
MOST_LEARNERS, MOST_ANSWERS = 2_000, 1_000_000


def vocabulary_section(night: Night) -> dict[str, Any]:
    """`ranks` has a chart for each model that estimates them; `sizes` come from the diagnoser if it was trained."""
    section: dict[str, Any] = {"ranks": {}, "sizes": None, "new_words": None}
    for name in ("vocab_size", DIAGNOSER):
        if name in night.models:
            fitted = Fitted.load(night.models[name] / "final", mapped=True)
            section["sizes"] = _sizes(fitted)
            section["new_words"] = fitted.model.summary() if name == DIAGNOSER else None
            if night.assets["word_ranks"].usable and (ranks := _ranks(fitted, night)):
                section["ranks"][name] = ranks
    return section


def _ranks(fitted: Fitted, night: Night) -> dict[str, Any] | None:
    corpus = night.table("word_ranks", "ranks").filter("listed").collect()
    words = word_table(fitted).select("word", "estimated_rank").join(corpus, on="word").sort("word")
    if words.height < 3:
        return None
    shown = words.gather_every(words.height // MOST_POINTS + 1)
    return {
        "chart": charts.ranks(shown["rank"].to_numpy(), shown["estimated_rank"].to_numpy()),
        "spearman": words.select(pl.corr("rank", "estimated_rank", method="spearman")).item(),
        "words": words.height,
        "one_corpus": isinstance(fitted.model, VocabSize) and bool(fitted.model.summary()["one_corpus"]),
    }


def _sizes(fitted: Fitted) -> dict[str, Any]:
    learners, is_course = np.arange(len(fitted.learners))[:: len(fitted.learners) // MOST_LEARNERS + 1], False
    if isinstance(fitted.model, VocabSize):
        estimate, low, high = (values[learners] for values in fitted.model.sizes())
        supported = float(fitted.model.supports_sizes)
    else:
        model = model_of(fitted)
        learners = learners[:: model.answer_counts(learners)[0].sum() // MOST_ANSWERS + 1]
        found, is_course = model.snapshot(learners).knowledge, model.design.is_course
        (estimate, low, high), supported = found.size, float((found.support == Support.FULL).mean())
    unit, weight = size_unit(fitted), len(fitted.learners) / len(learners)
    label = "Words known, of those met" if is_course else f"Vocabulary size, in {unit}"
    return {
        "chart": charts.histogram(np.maximum(estimate.round(), 1), label, weight),
        "model": fitted.name,
        "unit": unit,
        "is_course": is_course,
        "deciles": np.quantile(estimate, [0.1, 0.9]),
        "width": float(np.median(high - low)),
        "supported": supported,
        "sample": len(learners) if weight > 1 else None,
    }
