"""Word vectors from a small sentence encoder on the Hugging Face hub: BERT, then the mean over tokens.

The forward pass is written out here because transformers takes longer to import than this takes to run.
"""

import json
from collections.abc import Sequence
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch.nn import functional

from ..errors import VpdmError
from .language import language_of
from .vectors import ENGLISH, MULTILINGUAL

# Pinned, so that the vectors change only when this file does.
REVISIONS = {
    ENGLISH: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    MULTILINGUAL: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
}

_MOST_TOKENS = 64
_TOKENS_AT_ONCE = 2048
_SECONDS_TO_ANSWER = 5


def embed(words: Sequence[str], language: str) -> tuple[np.ndarray, str]:
    """The words' vectors, and the name of the encoder that made them."""
    if language_of(language).code == "en":
        return encode(words, ENGLISH), ENGLISH
    # This encoder puts all single words close together, so vectors are taken from the mean of common words.
    matrix = encode(words, MULTILINGUAL)
    return (matrix - _usual_vector(language)) * matrix.any(axis=1, keepdims=True), MULTILINGUAL


@cache
def _usual_vector(language: str) -> np.ndarray:
    common = list(islice(language_of(language).frequencies or language_of("en").frequencies, 0, 5000, 20))
    return encode(common, MULTILINGUAL).mean(axis=0)


def encode(words: Sequence[str], name: str) -> np.ndarray:
    """A row for each word, which is zero where the encoder has none of the word's characters."""
    config, tokenizer, weights = _loaded(name)
    tokens = _tokenize(words, tokenizer)
    matrix = np.zeros((len(words), config["hidden_size"]), dtype=np.float32)
    lengths = np.array([len(ids) for ids in tokens])
    # Words of one length go together, so that nothing is padded or masked.
    for length in np.unique(lengths[lengths > 0]):
        rows = np.flatnonzero(lengths == length)
        for batch in np.array_split(rows, 1 + len(rows) * length // _TOKENS_AT_ONCE):
            matrix[batch] = _bert(torch.tensor([tokens[row] for row in batch]), weights, config).mean(dim=1).numpy()
    return matrix


def _fetch(name: str, file: str) -> Path:
    revision = REVISIONS[name]
    if isinstance(cached := try_to_load_from_cache(name, file, revision=revision), str):
        return Path(cached)
    try:
        # The download retries for long where there is no network; this request is made once.
        get_hf_file_metadata(hf_hub_url(name, file, revision=revision), timeout=_SECONDS_TO_ANSWER)
        return Path(hf_hub_download(name, file, revision=revision))
    except Exception as error:  # the hub lets through the errors of its HTTP client, which changes between versions
        raise VpdmError(
            f"The encoder {name} is not in the Hugging Face cache and could not be downloaded "
            f"({type(error).__name__}). Run once with a network, or set `vectors` to a fastText file."
        ) from error


@cache
def _loaded(name: str) -> tuple[dict[str, Any], Any, dict[str, torch.Tensor]]:
    """Kept for the next request. The weights are mapped, so only the rows of tokens that are met take memory."""
    config = json.loads(_fetch(name, "config.json").read_text(encoding="utf-8"))
    tokenizer = Tokenizer.from_file(str(_fetch(name, "tokenizer.json")))
    tokenizer.padding = None
    return config, tokenizer.compile(), load_file(_fetch(name, "model.safetensors"))


def _tokenize(words: Sequence[str], compiled: Any) -> list[list[int]]:
    unknown = {compiled.token_to_id(token) for token in ("[UNK]", "<unk>", "▁")}
    tokens = [list(compiled.encode(word).ids) for word in words]
    return [[] if unknown.issuperset(ids[1:-1]) else [*ids[:-1][:_MOST_TOKENS], ids[-1]] for ids in tokens]


@torch.inference_mode()
def _bert(ids: torch.Tensor, weights: dict[str, torch.Tensor], config: dict[str, Any]) -> torch.Tensor:
    """From (words, tokens) to (words, tokens, hidden)."""

    def linear(x: torch.Tensor, name: str) -> torch.Tensor:
        return functional.linear(x, weights[f"{name}.weight"], weights[f"{name}.bias"])

    def norm(x: torch.Tensor, name: str) -> torch.Tensor:
        scale, shift = weights[f"{name}.LayerNorm.weight"], weights[f"{name}.LayerNorm.bias"]
        return functional.layer_norm(x, x.shape[-1:], scale, shift, config["layer_norm_eps"])

    def by_head(x: torch.Tensor) -> torch.Tensor:
        return x.unflatten(2, (config["num_attention_heads"], -1)).transpose(1, 2)

    x = weights["embeddings.word_embeddings.weight"][ids] + weights["embeddings.token_type_embeddings.weight"][0]
    x = norm(x + weights["embeddings.position_embeddings.weight"][: ids.shape[1]], "embeddings")
    for index in range(config["num_hidden_layers"]):
        layer = f"encoder.layer.{index}"
        query, key, value = (by_head(linear(x, f"{layer}.attention.self.{part}")) for part in ("query", "key", "value"))
        attended = functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
        x = norm(x + linear(attended, f"{layer}.attention.output.dense"), f"{layer}.attention.output")
        widened = functional.gelu(linear(x, f"{layer}.intermediate.dense"))
        x = norm(x + linear(widened, f"{layer}.output.dense"), f"{layer}.output")
    return x
