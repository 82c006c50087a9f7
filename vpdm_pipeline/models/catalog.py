"""The table of models. It imports none of them, so that reading it does not load torch."""

from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING

from .options import TrainingOptions

if TYPE_CHECKING:
    from .protocol import Model


@dataclass(frozen=True)
class Entry:
    """A model's asset, its `[training.MODEL]` section and its fingerprint all follow from its entry."""

    path: str  # of its class, below `models`
    description: str
    options: tuple[str, ...]  # the fields of `TrainingOptions` that it reads
    q: str | None = None  # the step that gives its Q-matrix
    reads: tuple[str, ...] = ()  # further steps that it needs
    prefers: tuple[str, ...] = ()  # and those that it can train without
    builds_on: tuple[str, ...] = ()  # other models' folders whose code it runs
    contender: bool = True  # whether it may be the challenger while a contender was trained

    @property
    def packages(self) -> tuple[str, ...]:
        """The folders of `models` that its code is in."""
        return (*self.path.split(".")[:-2], *self.builds_on)


_EM = ("device", "max_epochs", "patience", "priors")
_ADAM = (*_EM, "seed", "batch_size", "learning_rate")
_NCD = (*_ADAM, "hidden", "dropout")
_VPDM = (*_NCD, "adjustment", "form")


def _vpdm(concepts: str, q: str) -> Entry:
    return Entry("vpdm.model.VpdmModel", f"VPDM with {concepts} as concepts.", _VPDM, q)


MODELS: dict[str, Entry] = {
    "dina": Entry(
        "baselines.dina.Dina", "DINA: all-or-none mastery of concepts, by EM.", _EM, "baseline_q", contender=False
    ),
    "irt": Entry("baselines.irt.Irt", "Two-parameter item response theory, by marginal likelihood.", _EM),
    "mirt": Entry("baselines.factors.Mirt", "Multidimensional item response theory.", _ADAM, contender=False),
    "pmf": Entry("baselines.factors.Pmf", "Probabilistic matrix factorisation.", _ADAM, contender=False),
    "nmf": Entry("baselines.factors.Nmf", "Non-negative matrix factorisation.", _ADAM, contender=False),
    "ncd": Entry("baselines.ncd.Ncd", "Neural cognitive diagnosis.", _NCD, "baseline_q", builds_on=("vpdm",)),
    "vpdm_word": _vpdm("words", "word_q"),
    "vpdm_subword": _vpdm("words and their shared subwords", "subword_q"),
    "vpdm_semantic": _vpdm("words of a similar meaning", "semantic_q"),
    "vpdm_format_skill": _vpdm("question formats", "format_q"),
    "vpdm_lang_skill": _vpdm("language skills", "skill_q"),
    "vocab_size": Entry(
        "vocab_size.VocabSize",
        "Ehara's classifier, whose weights are ranks and vocabulary sizes.",
        ("max_epochs",),
        reads=("frequency_ranks",),
        contender=False,
    ),
    "lexical_irt": Entry(
        "lexical_irt.model.LexicalIrt",
        "Hierarchical item response model of vocabulary size, growth, skills and memory.",
        ("seed", "device", "max_epochs"),
        "skill_q",
        reads=("frequency_ranks", "catalogue"),
        prefers=("subwords", "word_vectors", "catalogue_vectors"),
    ),
}

DIAGNOSER = "lexical_irt"


def build(name: str, options: TrainingOptions) -> "Model":
    module, _, cls = MODELS[name].path.rpartition(".")
    model: Model = getattr(import_module(f".{module}", __package__), cls)(options)
    return model
