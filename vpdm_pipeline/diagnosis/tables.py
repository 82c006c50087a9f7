"""What a model says of all its learners and words, as tables."""

import numpy as np
import polars as pl

from ..fitting.diagnoser import posterior_of, ranks_of, size_unit
from ..fitting.fitted import Fitted
from ..models.lexical_irt.knowledge import knowledge
from ..models.protocol import Rows
from ..models.vocab_size import VocabSize
from .group import Group

BAND = 1_000


def size_table(fitted: Fitted) -> pl.DataFrame:
    further = {}
    if isinstance(fitted.model, VocabSize):
        sizes = fitted.model.sizes()
    else:
        size = knowledge(posterior_of(fitted)).size
        sizes, further = (size.estimate, size.low, size.high), {"supported": size.supported}
    columns = dict(zip(("vocabulary_size", "low", "high"), np.rint(sizes).astype(np.int64), strict=True))
    table = pl.DataFrame({"learner": fitted.learners, **columns})
    return table.with_columns(unit=pl.lit(size_unit(fitted)), **further, model=pl.lit(fitted.name))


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


def band_table(group: Group) -> pl.DataFrame:
    """The share of each band of 1,000 ranked words that the group's learner is expected to recognise."""
    posterior, scale = group.posterior, group.posterior.scale
    chance = scale.chances(posterior.learners.mean[0, 0])
    chance[scale.answered] = group.recognition(np.flatnonzero(posterior.items.words.counted))
    band = np.minimum(np.rint(np.exp(scale.log_rank)).astype(int) - 1, scale.ceiling - 1) // BAND
    present = np.unique(band)
    return pl.DataFrame(
        {
            "band": present + 1,
            "first_rank": present * BAND + 1,
            "last_rank": np.minimum((present + 1) * BAND, scale.ceiling),
            "share_known": np.bincount(band, chance * scale.weight)[present] / np.bincount(band, scale.weight)[present],
        }
    )
