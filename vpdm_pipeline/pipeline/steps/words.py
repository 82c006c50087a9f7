"""What is known of words apart from the logs: ranks, subwords, vectors and the catalogue."""

from typing import TypedDict

from ...dataset.vocabulary import Vocabulary
from ...lexicon.catalogue import Catalogue
from ...lexicon.language import language_of
from ...lexicon.ranks import Ranks, build_ranks
from ...lexicon.subwords import Subwords
from ...lexicon.vectors import Vectors
from ...lexicon.vectors import word_vectors as vectors_of
from ...messages import listed
from ...models.words import PAIR, VECTOR
from ...settings import Settings
from ..code import LEXICON, TABLES, Code
from ..digests import cached_digest
from ..home import Home
from ..run import Run
from ..step import Check, Context, Finding, step
from .dataset import vocabulary

ENOUGH_COVERED = 0.5
_WORDS = LEXICON + Code("dataset/vocabulary.py")
# The encoder's revision is pinned in its source.
_VECTORS = _WORDS + Code("models/words.py", libraries=("fasttext-community", "tokenizers", "torch"))


class FrequencyRanks(TypedDict):
    sources: list[str]
    unit: str
    entries: int
    printable: bool


def _corpora(home: Home, settings: Settings) -> list[tuple[str, str | None]]:
    if settings.corpora is None:
        return [(path.name, cached_digest(path)) for path in home.corpus_files(settings)]
    return [(name, home.named_digest(name)) for name in settings.corpora]


def _may_be_shared(facts: FrequencyRanks, _: Run) -> Finding:
    if facts["printable"]:
        return Finding(True, "No list is COCA's.")
    return Finding(
        False,
        "A registered version with lexical_irt or vocab_size holds COCA's words, ranks and counts in a form that "
        "can be read back. COCA's terms bar passing them on, so share neither it nor the home beyond your licence.",
    )


@step(
    "words",
    settings=("language", "corpora"),
    files=_corpora,
    code=LEXICON + TABLES,
    contained=True,
    checks=(Check("may_be_shared", "Whether versions will hold a list that may not be passed on.", _may_be_shared),),
)
def frequency_ranks(context: Context) -> FrequencyRanks:
    """Frequency ranks from the BNC, COCA or Nation lists in `corpora/`, or from wordfreq as a stand-in."""
    ranks = build_ranks(context.home.corpus_files(context.settings), context.settings.language)
    ranks.save(context.folder)
    return FrequencyRanks(
        sources=ranks.sources, unit=ranks.unit, entries=len(ranks.headwords), printable=ranks.printable
    )


class WordsFound(TypedDict):
    """How many of the logs' words a list or a file of vectors has."""

    source: str
    words: int
    covered: int
    examples: list[str]  # of the words that it lacks
    entries: list[str]  # the first of a list that the user brought


def _coverage(facts: WordsFound, _: Run) -> Finding:
    share = facts["covered"] / facts["words"]
    text = f"{facts['source']} covers {facts['covered']:,} of {facts['words']:,} words ({share:.0%})."
    if share >= ENOUGH_COVERED:
        return Finding(True, text)
    theirs = f"Are the logs' words, such as {listed(facts['examples'])}, in the `language` of vpdm.toml?"
    if facts["entries"]:
        theirs = (
            f"It begins with {listed(facts['entries'])}: is it the right list, with words where they belong? {theirs}"
        )
    return Finding(False, f"{text} {theirs}")


@step(
    "words",
    inputs=(vocabulary, frequency_ranks),
    code=_WORDS,
    contained=True,
    checks=(Check("corpus_coverage", "How many of the logs' words the lists have.", _coverage),),
)
def word_ranks(context: Context) -> WordsFound:
    """The rank of each word of the logs, inflected forms under their lemma."""
    ranks = Ranks.load(context[frequency_ranks].folder)
    table = ranks.lookup(_words(context))
    table.write_parquet(context.folder / "ranks.parquet")
    return WordsFound(
        source=" + ".join(ranks.sources),
        words=table.height,
        covered=int(table["listed"].sum()),
        examples=table.filter(~table["listed"])["word"].head(3).to_list(),
        entries=ranks.headwords[:3] if ranks.counts else [],
    )


class SubwordsFacts(TypedDict):
    trained_on: str


@step(
    "words",
    inputs=(vocabulary,),
    key=lambda context: language_of(context.settings.language).has_word_list or context[vocabulary].digest,
    settings=("language",),
    code=_WORDS,
    on_demand=True,
    contained=True,
)
def subwords(context: Context) -> SubwordsFacts:
    """A SentencePiece model, trained on a general word list of the language."""
    language = context.settings.language
    general = language_of(language).has_word_list
    Subwords.train(language, () if general else _words(context)).save(context.folder)
    return SubwordsFacts(trained_on=f"wordfreq's {language} list" if general else "the logs' words")


@step(
    "words",
    inputs=(vocabulary,),
    settings=("language", "vectors"),
    files=lambda home, settings: home.named_digest(settings.vectors),
    code=_VECTORS,
    on_demand=True,
    contained=True,
    checks=(Check("vector_coverage", "How many of the logs' words have a vector.", _coverage),),
)
def word_vectors(context: Context) -> WordsFound:
    """A vector for each word, from a fastText file or else a small hub encoder."""
    vectors = _vectors(context, words := _words(context))
    vectors.save(context.folder)
    lacking = [word for word, vector in zip(words, vectors.matrix, strict=True) if not vector.any()]
    return WordsFound(
        source=vectors.source, words=len(words), covered=len(words) - len(lacking), examples=lacking[:3], entries=[]
    )


class CatalogueFacts(TypedDict):
    words: int
    translated: int
    levels: list[str]
    units: int
    ignored: list[str]
    lacking: list[str]


def _columns_found(facts: CatalogueFacts, _: Run) -> Finding:
    if not (facts["ignored"] and facts["lacking"]):
        return Finding(True, "No column that could be used was ignored.")
    return Finding(
        False,
        f"The catalogue's {listed(facts['ignored'])} went unused. Rename any that is {' or '.join(facts['lacking'])}.",
    )


@step(
    "words",
    settings=("catalogue", "language"),
    files=lambda home, settings: home.named_digest(settings.catalogue),
    code=LEXICON + TABLES + Code("logs/", libraries=("pyarrow", "pydantic")),
    checks=(Check("catalogue_columns", "Names the columns that were ignored, if one may be wanted.", _columns_found),),
    contained=True,
)
def catalogue(context: Context) -> CatalogueFacts:
    """The course's own table of its words, with any translations, parts of speech, levels and units."""
    name, language = context.settings.catalogue, context.settings.language
    found = Catalogue.read(context.home.file("catalogue", name), language) if name else Catalogue()
    found.save(context.folder)
    return CatalogueFacts(
        words=len(found),
        translated=found.entries["translation"].count(),
        levels=found.levels,
        units=len(found.units),
        ignored=[*found.ignored],
        lacking=[cells.name for cells in found.entries if not cells.count()],
    )


class CatalogueVectors(TypedDict):
    words: int
    translated: int


@step(
    "words",
    inputs=(catalogue,),
    settings=("language", "vectors"),
    files=lambda home, settings: home.named_digest(settings.vectors),
    code=_VECTORS,
    contained=True,
)
def catalogue_vectors(context: Context) -> CatalogueVectors:
    """Vectors for the catalogue's words and their translations."""
    if found := Catalogue.load(context[catalogue].folder):
        _vectors(context, found.words).save(context.folder / VECTOR)
    if found.pairs:
        Vectors.multilingual(found.pairs).save(context.folder / PAIR)
    return CatalogueVectors(words=len(found), translated=found.entries["translation"].count())


def _vectors(context: Context, words: list[str]) -> Vectors:
    name = context.settings.vectors
    return vectors_of(words, context.home.file("vectors", name) if name else None, context.settings.language)


def _words(context: Context) -> list[str]:
    return Vocabulary.load(context[vocabulary].folder).words
