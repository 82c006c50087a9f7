"""What a model says of all its learners and words, as tables."""

from dataclasses import astuple

import numpy as np
import polars as pl

from ..fitting.diagnoser import posterior_of, ranks_of, size_unit
from ..fitting.fitted import Fitted
from ..models.lexical_irt.knowledge import knowledge
from ..models.protocol import Rows
from ..models.vocab_size import VocabSize
from .glossary import Glossary
from .group import Group
from .shown import at_bound, chances_shown, lemmas_shown, within_range
from .support import caveat_columns

BAND = 1_000


def size_table(fitted: Fitted) -> pl.DataFrame:
    if isinstance(fitted.model, VocabSize):
        sizes = fitted.model.sizes()
        caveats = {"supported": pl.Series([fitted.model.supports_sizes] * len(fitted.learners))}
    else:
        found = knowledge(posterior_of(fitted))
        sizes, caveats = astuple(found.size), caveat_columns(found.support).to_dict()
    columns = dict(zip(("vocabulary_size", "low", "high"), np.rint(sizes).astype(np.int64), strict=True))
    table = pl.DataFrame({"learner": fitted.learners, **columns})
    unit, supported = pl.lit(size_unit(fitted)), caveats.pop("supported")
    return table.with_columns(unit=unit, supported=supported, model=pl.lit(fitted.name), **caveats)


def word_table(fitted: Fitted) -> pl.DataFrame:
    """`difficulty` is in logits for `lexical_irt`, and is a log rank for `vocab_size`."""
    words, ranks = fitted.vocabulary.words, ranks_of(fitted)
    if isinstance(fitted.model, VocabSize):
        ids = np.arange(len(words))
        log_rank = fitted.model.log_ranks(Rows(ids, ids, ids, ids))
        columns = {"difficulty": log_rank, "estimated_rank": np.exp(np.clip(log_rank, 0, 20))}
    else:
        posterior = posterior_of(fitted)
        known = posterior.items.words
        columns = {
            "difficulty": -known.ease,
            "estimated_rank": posterior.scale.rank_of(known.ease),
            "difficulty_sd": np.sqrt(known.variance),
            "expected_difficulty": -known.expected,
        }
    table = pl.DataFrame({"word": words, **columns}).with_columns(pl.col("estimated_rank").round().cast(pl.Int64))
    found = ranks.lookup(words).select(*["rank"] * ranks.printable, "listed")
    return table.hstack(found).with_columns(unit=pl.lit(ranks.unit), model=pl.lit(fitted.name))


def band_table(group: Group, glossary: Glossary) -> pl.DataFrame:
    """The share of each band of 1,000 ranked words that the group's learner is shown to recognise."""
    posterior, scale = at_bound(group), group.posterior.scale

    def band_of(log_rank: np.ndarray) -> np.ndarray:
        return np.rint(np.exp(log_rank) - 1).astype(int) // BAND

    band = np.minimum(band_of(scale.log_rank), (scale.ceiling - 1) // BAND)
    present = np.unique(band)
    first, last = present * BAND + 1, np.minimum((present + 1) * BAND, scale.ceiling)
    if scale.is_course:
        chance, word = np.reshape(list(lemmas_shown(group, glossary).values()), (-1, 2)).T
        known = np.bincount(band_of(posterior.items.words.log_rank[word.astype(int)]), chance, present[-1] + 1)
        share = np.minimum(known[present] / (last - first + 1), 1)
    else:
        chance = scale.chances(posterior.learners.mean[0, 0]) * within_range(group, scale.log_rank)
        chance[scale.answered] = chances_shown(group, glossary, np.flatnonzero(posterior.items.words.counted))
        share = np.bincount(band, chance * scale.weight)[present] / np.bincount(band, scale.weight)[present]
    table = pl.DataFrame({"band": present + 1, "first_rank": first, "last_rank": last, "share_known": share})
    return table.hstack(caveat_columns(group.knowledge.support.repeat(len(table))))
