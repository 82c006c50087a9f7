"""Subwords from a SentencePiece unigram model, trained on a general word list and not on the log's words."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Self

import numpy as np
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

from ..errors import VpdmError
from ..storage import read_arrays, write_arrays
from .language import NOT_LETTERS, fold, language_of

TRAINING_WORDS = 30_000
PIECES = 4_000
SEGMENTATIONS = 3

_WORD_START = "▁"


@dataclass(frozen=True)
class Subwords:
    model: bytes = field(repr=False)

    @classmethod
    def train(cls, language: str, fallback_words: Sequence[str] = ()) -> Self:
        """Train on wordfreq's commonest forms, or on `fallback_words` in a language that it lacks."""
        forms = (form for form in language_of(language).frequencies if not NOT_LETTERS.search(form))
        words = list(islice(forms, TRAINING_WORDS)) or sorted({fold(word) for word in fallback_words if word.strip()})
        if not words:
            raise VpdmError(
                f"There is no word list for the language {language!r} to learn subwords from. "
                "Set `language` to a code such as 'en' or 'es'."
            )
        model = io.BytesIO()
        # Each word counts once: weighted by frequency, common words would stay whole and share nothing.
        SentencePieceTrainer.train(
            sentence_iterator=iter(words),
            model_writer=model,
            vocab_size=PIECES + len(set("".join(words))),
            hard_vocab_limit=False,
            normalization_rule_name="identity",
            num_threads=1,
            minloglevel=2,
        )
        return cls(model.getvalue())

    @cached_property
    def _processor(self) -> SentencePieceProcessor:
        return SentencePieceProcessor(model_proto=self.model)

    def pieces(self, words: Sequence[str]) -> list[list[str]]:
        """The pieces of each word's best few segmentations, those of the best one first.

        A piece that starts a word is written `act…` and any other `…or`. NFKC turns `…` into three
        dots, so no word of a log is spelt like a piece. A single letter is not a piece.
        """
        return [self._pieces(fold(word)) for word in words]

    def _pieces(self, word: str) -> list[str]:
        segmentations = self._processor.nbest_encode_as_pieces(word, SEGMENTATIONS)
        pieces = dict.fromkeys(piece for segmentation in segmentations for piece in segmentation)
        return [
            f"{piece[1:]}…" if piece.startswith(_WORD_START) else f"…{piece}"
            for piece in pieces
            if _carries_meaning(piece.removeprefix(_WORD_START))
        ]

    def save(self, folder: Path) -> None:
        write_arrays(folder / "subwords.safetensors", {"sentencepiece": np.frombuffer(self.model, dtype=np.uint8)})

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(read_arrays(folder / "subwords.safetensors")["sentencepiece"].tobytes())


def _carries_meaning(piece: str) -> bool:
    # One Chinese character or Hangul syllable is a morpheme.
    return len(piece) > 1 or "\u3400" <= piece <= "\ud7a3"
