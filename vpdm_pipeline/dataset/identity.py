"""A 64-bit identity for each answer, which no library upgrade and no further log changes."""

from collections.abc import Sequence
from hashlib import blake2b

import numpy as np

from ..models.protocol import Rows


def mix(value: np.ndarray) -> np.ndarray:
    """SplitMix64's finaliser: every bit of the result depends on every bit of the input."""
    value = value + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        value ^= value >> np.uint64(shift)
        value *= np.uint64(factor)
    value ^= value >> np.uint64(31)
    return value


def name_hashes(names: Sequence[str]) -> np.ndarray:
    return np.frombuffer(b"".join(blake2b(name.encode(), digest_size=8).digest() for name in names), dtype="<u8")


def row_identities(
    rows: Rows, learners: np.ndarray, words: np.ndarray, formats: np.ndarray, by_minute: bool = False
) -> np.ndarray:
    """Identities of sorted rows, given the hashes of their names. Like rows are told apart by counting them.

    `by_minute`, they outlast a spreadsheet that drops the seconds.
    """
    value = mix(mix(learners[rows.learner]) ^ words[rows.word]) ^ formats[rows.format]
    if rows.time is not None:
        time = rows.time // 60 if by_minute else rows.time
        value += np.where(rows.time > np.iinfo(np.int64).min, mix(time.view(np.uint64)), np.uint64(0))
    value = mix(mix(value) + rows.correct.astype(np.uint64))
    order = _alike(value) if by_minute else slice(None)
    position = np.arange(len(like := value[order]))
    first = np.maximum.accumulate(position * (like != np.roll(like, 1)))
    value[order] += (position - first).astype(np.uint64)
    return mix(value)


def _alike(values: np.ndarray) -> np.ndarray:
    """The places of those that may come more than once, by value and then by place."""
    ordered, is_shared = np.sort(values), np.zeros(2**20, dtype=bool)
    is_shared[ordered[1:][ordered[1:] == ordered[:-1]] >> np.uint64(44)] = True
    places = np.flatnonzero(is_shared[(values >> np.uint64(44)).view(np.int64)])
    return places[np.argsort(values[places], kind="stable")]
