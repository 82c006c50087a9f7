"""What a model may know of words apart from the answers to them."""

from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

# The blocks of a word's meaning: its part of speech and level; how like its translation it is spelt; the vectors of it
# and of its translation, side by side; and its own vector.
TAGS, LIKENESS, PAIR, VECTOR = MEANING = "tags", "likeness", "pair", "vector"


@dataclass(frozen=True)
class WordFeatures:
    """One row a word. Any word can be described so, whether or not anybody has answered it."""

    log_rank: np.ndarray
    general: np.ndarray  # (words, 2): log frequency in wordfreq, and length; neither reads the user's corpora
    counts: np.ndarray  # (words, k): further frequencies and lengths
    ngrams: sparse.csr_array  # hashed character n-grams
    subwords: sparse.csr_array  # hashed pieces; all zero without a subword model
    meaning: dict[str, np.ndarray] = field(default_factory=dict)  # a row of NaN for a word that lacks a block

    def __len__(self) -> int:
        return len(self.log_rank)


@dataclass(frozen=True)
class WordInputs:
    """The vocabulary's words, and the ranked list over which a vocabulary size is counted.

    A word of the list is either in the vocabulary, where `counted` marks it, or is stood for by
    one of an evenly spaced sample, `others`, each of which counts for `others_weight` words.
    """

    features: WordFeatures
    vectors: np.ndarray | None
    counted: np.ndarray
    others: WordFeatures
    others_weight: np.ndarray
    ranks_from_wordfreq: bool = False
    closed: bool = False  # whether the list is `size_words`, and not the commonest of the language

    @property
    def ceiling(self) -> int:
        return round(float(self.counted.sum() + self.others_weight.sum()))
