"""The table of models. It imports none of them, so that reading it does not load torch."""

from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING

from .options import TrainingOptions

if TYPE_CHECKING:
    from .protocol import Model


@dataclass(frozen=True)
class Entry:
    """`q`, `reads` and `prefers` name assets. The model trains without one that it only prefers."""

    path: str
    description: str
    q: str | None = None
    reads: tuple[str, ...] = ()
    prefers: tuple[str, ...] = ()
    contender: bool = True


# fmt: off
MODELS: dict[str, Entry] = {
    "dina": Entry("dina.Dina", "DINA: all-or-none mastery of concepts, by EM.", "baseline_q", contender=False),
    "irt": Entry("irt.Irt", "Two-parameter item response theory, by marginal likelihood."),
    "mirt": Entry("factors.Mirt", "Multidimensional item response theory.", contender=False),
    "pmf": Entry("factors.Pmf", "Probabilistic matrix factorisation.", contender=False),
    "nmf": Entry("factors.Nmf", "Non-negative matrix factorisation.", contender=False),
    "ncd": Entry("ncd.Ncd", "Neural cognitive diagnosis.", "baseline_q"),
    "vpdm_word": Entry("vpdm.Vpdm", "VPDM with words as concepts.", "word_q"),
    "vpdm_subword": Entry("vpdm.Vpdm", "VPDM with words and their shared subwords as concepts.", "subword_q"),
    "vpdm_semantic": Entry("vpdm.Vpdm", "VPDM with words of a similar meaning as concepts.", "semantic_q"),
    "vpdm_format_skill": Entry("vpdm.Vpdm", "VPDM with question formats as concepts.", "format_q"),
    "vpdm_lang_skill": Entry("vpdm.Vpdm", "VPDM with language skills as concepts.", "skill_q"),
    "vocab_size": Entry(
        "vocab_size.VocabSize", "Ehara's classifier, whose weights are ranks and vocabulary sizes.",
        reads=("frequency_ranks",), contender=False,
    ),
    "lexical_irt": Entry(
        "lexical.model.LexicalIrt", "Hierarchical item response model of vocabulary size, skills, words and practice.",
        "skill_q", reads=("frequency_ranks",), prefers=("subwords", "word_vectors"),
    ),
}
# fmt: on

DIAGNOSER = "lexical_irt"


def build(name: str, options: TrainingOptions) -> "Model":
    module, _, cls = MODELS[name].path.rpartition(".")
    model: Model = getattr(import_module(f".{module}", __package__), cls)(options)
    return model
