"""Ranks, subwords, vectors and the Q-matrices."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..dataset.vocabulary import Vocabulary
from ..home.digests import content_digest
from ..home.store import Facts, Stored
from .run import Run

if TYPE_CHECKING:
    from ..concepts.qmatrix import QMatrix


def frequency_ranks(run: Run) -> Stored:
    files, language = run.home.corpus_files(run.settings), run.settings.language

    def build(folder: Path) -> Facts:
        from ..lexicon.ranks import build_ranks

        ranks = build_ranks(files, language)
        ranks.save(folder)
        return {
            "sources": ranks.sources,
            "unit": ranks.unit,
            "entries": len(ranks.headwords),
            "printable": ranks.printable,
        }

    recipe = {"files": [(path.name, content_digest(path)) for path in files], "language": language}
    return run.store.obtain("frequency_ranks", recipe, build)


def word_ranks(run: Run, vocabulary: Stored, frequency_ranks: Stored) -> Stored:
    def build(folder: Path) -> Facts:
        from ..lexicon.ranks import Ranks

        table = Ranks.load(frequency_ranks.folder).lookup(Vocabulary.load(vocabulary.folder).words)
        table.write_parquet(folder / "ranks.parquet")
        return {
            "words": table.height,
            "covered": int(table["listed"].sum()),
            "sources": frequency_ranks.facts["sources"],
        }

    return run.store.obtain("word_ranks", {"inputs": [vocabulary.digest, frequency_ranks.digest]}, build)


def subwords(run: Run, vocabulary: Stored) -> Stored:
    import wordfreq

    language = run.settings.language
    general_list = language.split("-")[0].lower() in wordfreq.available_languages()

    def build(folder: Path) -> Facts:
        from ..lexicon.subwords import Subwords

        Subwords.train(language, () if general_list else Vocabulary.load(vocabulary.folder).words).save(folder)
        return {"trained_on": f"wordfreq's {language} list" if general_list else "the logs' words"}

    return run.store.obtain("subwords", {"language": language, "words": general_list or vocabulary.digest}, build)


def word_vectors(run: Run, vocabulary: Stored) -> Stored:
    settings = run.settings
    source = run.home.file("vectors", settings.vectors) if settings.vectors else None

    def build(folder: Path) -> Facts:
        from ..lexicon import vectors as reading

        vectors = reading.word_vectors(Vocabulary.load(vocabulary.folder).words, source, settings.language)
        vectors.save(folder)
        return {
            "source": vectors.source,
            "words": len(vectors.matrix),
            "covered": int(vectors.matrix.any(axis=1).sum()),
        }

    recipe = {"words": vocabulary.digest, "source": source and content_digest(source), "language": settings.language}
    return run.store.obtain("word_vectors", recipe, build)


def _q_matrix(run: Run, asset: str, vocabulary: Stored, make: Callable[[Vocabulary], "QMatrix"], *reads: Any) -> Stored:
    def build(folder: Path) -> Facts:
        q = make(Vocabulary.load(vocabulary.folder))
        q.save(folder)
        return {
            "concepts": len(q.concepts),
            "concepts_per_item": q.matrix.nnz / q.matrix.shape[0],
            "examples": q.concepts[:12],
        }

    return run.store.obtain(asset, {"vocabulary": vocabulary.digest, "reads": reads}, build)


def word_q(run: Run, vocabulary: Stored) -> Stored:
    from ..concepts import builders

    return _q_matrix(run, "word_q", vocabulary, lambda names: builders.word_q(names.words))


def subword_q(run: Run, vocabulary: Stored, subwords: Stored) -> Stored:
    def make(names: Vocabulary) -> "QMatrix":
        from ..concepts import builders
        from ..lexicon.subwords import Subwords

        return builders.subword_q(names.words, Subwords.load(subwords.folder))

    return _q_matrix(run, "subword_q", vocabulary, make, subwords.digest)


def semantic_q(run: Run, vocabulary: Stored, word_vectors: Stored) -> Stored:
    alpha, neighbours = run.settings.alpha, run.settings.max_neighbours

    def make(names: Vocabulary) -> "QMatrix":
        from ..concepts import builders
        from ..lexicon.vectors import Vectors

        return builders.semantic_q(names.words, Vectors.load(word_vectors.folder).matrix, alpha, neighbours)

    return _q_matrix(run, "semantic_q", vocabulary, make, word_vectors.digest, alpha, neighbours)


def format_q(run: Run, vocabulary: Stored) -> Stored:
    from ..concepts import builders

    return _q_matrix(run, "format_q", vocabulary, lambda names: builders.format_q(names.formats))


def skill_q(run: Run, vocabulary: Stored) -> Stored:
    from ..concepts import skills

    table = run.settings.skills
    stored = _q_matrix(run, "skill_q", vocabulary, lambda names: skills.skill_q(names.formats, table), table)
    stored.facts["unlisted_formats"] = skills.unlisted_formats(vocabulary.facts["formats"], table)
    return stored


def baseline_q(run: Run, vocabulary: Stored) -> Stored:
    path = run.home.file("q_matrix", run.settings.q_matrix) if run.settings.q_matrix else None

    def make(names: Vocabulary) -> "QMatrix":
        from ..concepts import builders, expert

        return expert.expert_q(path, names.words) if path else builders.word_q(names.words)

    return _q_matrix(run, "baseline_q", vocabulary, make, path and content_digest(path))
