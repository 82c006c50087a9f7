"""What a model says of all its learners and words, as tables."""

import numpy as np
import polars as pl

from ..fitting.diagnoser import catalogue_of, model_of, ranks_of, size_unit
from ..fitting.fitted import Fitted
from ..lexicon.catalogue import as_entries
from ..models.protocol import Rows
from ..models.vocab_size import VocabSize
from .glossary import Glossary
from .group import Group
from .shown import lemmas_shown
from .support import caveat_columns

BAND = 1_000


def size_table(fitted: Fitted) -> pl.DataFrame:
    if isinstance(fitted.model, VocabSize):
        sizes = fitted.model.sizes()
        caveats = {"supported": pl.Series([fitted.model.supports_sizes] * len(fitted.learners))}
    else:
        found = model_of(fitted).snapshot(np.arange(len(fitted.learners))).knowledge
        sizes, caveats = found.size, caveat_columns(found.support).to_dict()
    columns = dict(zip(("vocabulary_size", "low", "high"), np.rint(sizes).astype(np.int64), strict=True))
    table = pl.DataFrame({"learner": fitted.learners, **columns})
    unit, supported = pl.lit(size_unit(fitted)), caveats.pop("supported")
    return table.with_columns(unit=unit, supported=supported, model=pl.lit(fitted.name), **caveats)


def word_table(fitted: Fitted, entries: pl.DataFrame | None = None) -> pl.DataFrame:
    """Of these entries, or of the known words. `difficulty` is in logits, or for `vocab_size` a log rank."""
    words, ranks = fitted.vocabulary.words if entries is None else entries["word"].to_list(), ranks_of(fitted)
    asked = pl.Series("word", words, pl.String)
    ids, new = fitted.ids(asked)
    if isinstance(fitted.model, VocabSize):
        log_rank = fitted.model.log_ranks(Rows(ids, ids, ids, ids, new_words=fitted.describe(new)))
        columns = {"difficulty": log_rank, "estimated_rank": np.exp(np.clip(log_rank, 0, 20))}
    else:
        found = np.array(model_of(fitted).words())[:, np.minimum(ids, len(fitted.vocabulary.words) - 1)]
        if entries is not None:
            entries, is_other = _with_catalogue(fitted, entries, fitted.are_answered(ids))
            is_new = is_other | (ids >= len(fitted.vocabulary.words))
            if features := fitted.describe(asked.filter(is_new).to_list(), entries.filter(is_new)):
                found[:, is_new] = model_of(fitted).words(features)
        difficulty, sd, expected, rank = found
        columns = {
            "difficulty": difficulty,
            "estimated_rank": rank,
            "difficulty_sd": sd,
            "expected_difficulty": expected,
        }
    table = pl.DataFrame({"word": asked, **columns, "word_seen": fitted.are_answered(ids)})
    table = table.with_columns(pl.col("estimated_rank").round().cast(pl.Int64))
    listed = ranks.lookup(words).select(*["rank"] * ranks.printable, "listed")
    return table.hstack(listed).with_columns(unit=pl.lit(ranks.unit), model=pl.lit(fitted.name))


def _with_catalogue(fitted: Fitted, entries: pl.DataFrame, is_answered: np.ndarray) -> tuple[pl.DataFrame, np.ndarray]:
    """The entries with their gaps filled, and whether each is to be judged afresh.

    That is so for another sense of an answered word, and for an unanswered one of which the entry tells more.
    """
    given, listed = (
        as_entries(entries, ranks_of(fitted).language),
        catalogue_of(fitted).look_up(entries["word"].to_list()),
    )
    differs = [(given[name] != listed[name]).fill_null(False).to_numpy() for name in ("translation", "pos")]
    adds = [given[name].is_not_null().to_numpy() & ~is_answered for name in ("translation", "pos", "level")]
    filled = pl.DataFrame([given[name].fill_null(listed[name]) for name in given.columns])
    return filled.with_columns(entries["word"]), np.any([*differs, *adds], axis=0)


def band_table(group: Group, glossary: Glossary) -> pl.DataFrame:
    """The share of each band of 1,000 ranked words that the group's learner is shown to recognise."""
    ranked, ceiling = group.snapshot.ranked_words(), group.design.ceiling

    def band_of(log_rank: np.ndarray) -> np.ndarray:
        return np.rint(np.exp(log_rank) - 1).astype(int) // BAND

    band = np.minimum(band_of(ranked.log_rank), (ceiling - 1) // BAND)
    present = np.unique(band)
    first, last = present * BAND + 1, np.minimum((present + 1) * BAND, ceiling)
    if group.design.is_course:
        chance, word = np.reshape(list(lemmas_shown(group, glossary).values()), (-1, 2)).T
        known = np.bincount(band_of(group.snapshot.log_rank[word.astype(int)]), chance, present[-1] + 1)
        share = np.minimum(known[present] / (last - first + 1), 1)
    else:
        share = np.bincount(band, ranked.chance * ranked.weight)[present] / np.bincount(band, ranked.weight)[present]
    table = pl.DataFrame({"band": present + 1, "first_rank": first, "last_rank": last, "share_known": share})
    return table.hstack(caveat_columns(group.snapshot.knowledge.support.repeat(len(table))))
