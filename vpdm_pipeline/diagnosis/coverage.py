"""How much of a text a learner can read."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from ..cleaning import without_markup
from ..errors import RequestError
from ..lexicon.language import Language, casefold, language_of
from ..lexicon.ranks import Ranks
from ..lexicon.word_lists import FORMS
from ..requests.cells import check_word_length
from ..requests.fields import MAX_WORD
from ..requests.replies import TextCoverage
from .glossary import Glossary
from .group import Group
from .shown import chances_shown, phrases_shown
from .support import caveat

# The shares of running words that reading needs, with help and without (Laufer and Ravenhorst-Kalovski 2010).
WITH_HELP, WITHOUT_HELP = 0.95, 0.98
FUNCTION_WORDS = 50  # the commonest words, which stay in lower case in a title

_SENTENCE = r"[^.!?:\n\"“«¿¡。]+"
_TOKEN = r"[\p{L}\p{M}\p{N}]+(?:['’][\p{L}\p{M}]+)*"
_ADDRESS = r"https?://\S+|www\.\S+|(^|\s)[^\s@]+@\S+\.\w+"
_INSIDE_NUMBER = r"(\d)[.,:](\d)"
_UNSPACED = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]")


@dataclass(frozen=True)
class RunningWords:
    """A text's running words: how often each lemma occurs, and how many are names or numbers."""

    lemmas: Counter[str]
    names_and_numbers: int
    sentences: list[list[str]]
    lemmas_of: dict[str, list[str]]  # of each token that is no name or number

    @classmethod
    def read(cls, text: str, ranks: Ranks, logged: Mapping[str, str]) -> Self:
        """`logged` has the logs' spelling of each of their words, by wordfreq's."""
        language = language_of(ranks.language)
        sentences = pl.Series(re.findall(_SENTENCE, _checked(text)), dtype=pl.String).str.extract_all(_TOKEN).to_list()
        names, forms, free = _names(sentences, ranks, language), Counter[str](), 0
        typed, forms_of = dict[str, str](), dict[str, list[str]]()
        for token, count in Counter(token for sentence in sentences for token in sentence).items():
            if token in names or any(map(str.isdigit, token)):
                free += count
                continue
            for form, as_typed in _words(token, language):
                forms[form] += count
                typed.setdefault(form, as_typed)
                forms_of.setdefault(token, []).append(form)
        looked_up = [language.lemmas(form)[-1] for form in forms] if ranks.unit == FORMS else list(forms)
        lemmas, shown, lemma_of = Counter[str](), dict[str, str](), dict[str, str]()
        for form, headword in zip(forms, ranks.lookup(looked_up)["headword"], strict=True):
            lemma = language.fold(headword)
            # The lists may have another script than the text, or only the stem of a word.
            is_as_listed = casefold(typed[form]) == form and (language.dictionary or lemma == form)
            own = typed.get(lemma) or (headword.lower() if is_as_listed else typed[form])
            lemma_of[form] = shown.setdefault(lemma, logged.get(lemma, own))
            lemmas[lemma_of[form]] += forms[form]
        return cls(
            lemmas, free, sentences, {token: [lemma_of[form] for form in own] for token, own in forms_of.items()}
        )

    def in_phrases(
        self, phrases: Mapping[tuple[str, ...], float], stem: Callable[[str], str]
    ) -> Iterator[tuple[str, float]]:
        """Each running word that is part of one of these phrases of stems, with that phrase's value."""
        stems, longest = {lemma: stem(lemma) for lemma in self.lemmas}, max(map(len, phrases))
        first = {phrase[0] for phrase in phrases}
        for sentence in self.sentences:
            words, at = [lemma for token in sentence for lemma in self.lemmas_of.get(token, [""])], 0
            run = tuple(stems.get(word, "") for word in words)
            while at < len(run):
                sizes = range(min(longest, len(run) - at), 1, -1) if run[at] in first else ()
                size = next((size for size in sizes if run[at : at + size] in phrases), 0)
                yield from ((word, phrases[run[at : at + size]]) for word in words[at : at + size])
                at += size or 1


def _checked(text: str) -> str:
    """With each address as a number, which it counts as. In Polars, whose patterns never take quadratic time."""
    whole = without_markup(pl.Series([text])).str.replace_all("\xad", "").str.replace_all(_ADDRESS, "${1}0")
    for _ in range(2):  # a digit between two marks is matched with one of them at a time
        whole = whole.str.replace_all(_INSIDE_NUMBER, "${1}${2}")
    if not whole.str.contains(_TOKEN).item():
        raise RequestError("`text` has no words.")
    tokens = whole.str.extract_all(_TOKEN).explode()
    long = tokens.filter(tokens.str.len_bytes() > MAX_WORD)
    check_word_length("text", max(long.filter(~long.str.contains(_UNSPACED.pattern)).str.len_chars(), default=0))
    return str(whole.item())


def coverage(group: Group, glossary: Glossary, text: RunningWords) -> TextCoverage:
    """The group was asked about the text's lemmas."""
    lemmas, counts = list(text.lemmas), np.array(list(text.lemmas.values()))
    alone = dict(zip(lemmas, chances_shown(group, glossary, group.asked).tolist(), strict=True))
    known = {lemma: alone[lemma] * count for lemma, count in text.lemmas.items()}
    for lemma, whole in text.in_phrases(phrases, glossary.lemma) if (phrases := phrases_shown(group, glossary)) else ():
        known[lemma] += max(whole - alone[lemma], 0)
    chance = np.array([*known.values()]) / counts
    total = int(counts.sum()) + text.names_and_numbers
    lost = counts * (1 - chance) / total
    order = np.argsort(-lost, kind="stable")
    # The share known after learning none of the words, the costliest, the two costliest, and so on.
    shares = 1 - lost.sum() + np.r_[0, lost[order].cumsum()]
    return {
        "coverage": round(float(shares[0]), 4),
        "running_words": total,
        "names_and_numbers": text.names_and_numbers,
        "reaches_95": bool(shares[0] >= WITH_HELP),
        "reaches_98": bool(shares[0] >= WITHOUT_HELP),
        "unknown_words": [
            {"word": lemmas[i], "chance": round(float(chance[i]), 4), "count": int(counts[i])}
            for i in order[chance[order] < 0.5]
        ],
        "learn_for_95": [lemmas[i] for i in order[: np.searchsorted(shares, WITH_HELP)]],
        "learn_for_98": [lemmas[i] for i in order[: np.searchsorted(shares, WITHOUT_HELP)]],
        **caveat(group.snapshot.knowledge.support[0]),
    }


def _names(sentences: list[list[str]], ranks: Ranks, language: Language) -> set[str]:
    """Capitalised tokens that are not words of the language, or whose capital nothing else explains."""
    tokens = list({token for sentence in sentences for token in sentence})
    found = {token: (rank, listed) for token, _, rank, listed in ranks.lookup(tokens).iter_rows()}
    nouns_have_capitals = language.capitalises_nouns
    unexplained = set()
    for sentence in sentences:
        is_title = all(not token.islower() or found[token][0] <= FUNCTION_WORDS for token in sentence)
        if not (nouns_have_capitals or (is_title and sum(token[0].isupper() for token in sentence) > 2)):
            unexplained |= {token for token in sentence[1:] if found[token][0] > FUNCTION_WORDS and not token.isupper()}

    def is_word(token: str) -> bool:
        entry = language.entry(language.fold(token))
        return found[token][1] or (entry is not None and (entry.islower() or nouns_have_capitals))

    capitalised = (token for token in tokens if token[0].isupper() and token.lower() not in found)
    return {token for token in capitalised if token in unexplained or not is_word(token)}


def _words(token: str, language: Language) -> Iterator[tuple[str, str]]:
    """Folded and as typed: the words of a contraction, or the longest that fit in a script without spaces."""
    form, typed = language.fold(token), language.lower(token)
    if not _UNSPACED.search(form):
        yield from ((part, typed if part == form else part) for part in language.parts(form))
        return
    start, typed = 0, typed if len(typed) == len(form) else form
    while start < len(form):
        size = next((size for size in range(8, 1, -1) if form[start : start + size] in language.frequencies), 1)
        yield form[start : start + size], typed[start : start + size]
        start += size
