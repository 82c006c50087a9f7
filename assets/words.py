"""The assets that describe words, and the Q-matrices."""

from functools import partial

from vpdm_pipeline.home.store import Facts
from vpdm_pipeline.steps import words
from vpdm_pipeline.steps.run import Run

from .sources import word_sources
from .stage import WARN, Check, stage

ENOUGH_COVERED = 0.5


def _coverage(facts: Facts, _: Run) -> tuple[bool, str]:
    share, source = facts["covered"] / facts["words"], facts.get("source") or " + ".join(facts["sources"])
    found = f"{source} covers {facts['covered']:,} of {facts['words']:,} words ({share:.0%})."
    return (True, found) if share >= ENOUGH_COVERED else (False, f"{found} Is `language` right?")


def _formats_listed(facts: Facts, _: Run) -> tuple[bool, str]:
    unlisted = ", ".join(facts["unlisted_formats"])
    found = f"Each of these formats is taken as its own skill: {unlisted}. List them under [skills] in vpdm.toml."
    return not unlisted, found if unlisted else "Every format has its skills."


word_stage = partial(stage, group="words", contained=True)
q_stage = partial(stage, group="q_matrices", contained=True)

frequency_ranks = word_stage(
    words.frequency_ranks,
    description="Frequency ranks from the BNC, COCA or Nation lists in `corpora/`, or from wordfreq as a stand-in.",
    deps=[word_sources],
)
word_ranks = word_stage(
    words.word_ranks,
    description="The rank of each word of the logs, inflected forms under their lemma.",
    checks=[Check("corpus_coverage", "How many of the logs' words the lists have.", _coverage, severity=WARN)],
)
subwords = word_stage(
    words.subwords,
    description="A SentencePiece model, trained on a general word list of the language.",
    deps=[word_sources],
)
word_vectors = word_stage(
    words.word_vectors,
    description="A vector for each word, from a fastText file or else a small hub encoder.",
    deps=[word_sources],
    checks=[Check("vector_coverage", "How many of the logs' words have a vector.", _coverage, severity=WARN)],
)

word_q = q_stage(words.word_q, description="An item's concept is its word.")
subword_q = q_stage(words.subword_q, description="An item's word, and the pieces that it shares with other words.")
semantic_q = q_stage(
    words.semantic_q,
    description="An item's word, and the words whose cosine with it exceeds `alpha`.",
    deps=[word_sources],
)
format_q = q_stage(words.format_q, description="An item's concept is its format.")
skill_q = q_stage(
    words.skill_q,
    description="The language skills that an item's format needs.",
    deps=[word_sources],
    checks=[
        Check("formats_listed", "Every format has an entry in the table of skills.", _formats_listed, severity=WARN)
    ],
)
baseline_q = q_stage(
    words.baseline_q,
    description="For DINA and NCD: the expert's `q_matrix`, or else words as concepts.",
    deps=[word_sources],
)
