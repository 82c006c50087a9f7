"""What is known of a language before any corpus is given: wordfreq's frequencies and simplemma's lemmas."""

import gzip
import math
import re
from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from importlib.metadata import distribution
from pathlib import Path
from typing import TYPE_CHECKING

from ..cleaning import has_dotless_i

if TYPE_CHECKING:
    import langcodes

# wordfreq's lists end at one in a hundred million.
RAREST = 5e-9
# Digits, punctuation, symbols and emoji.
NOT_LETTERS = re.compile(r"[\s\d!-@\[-`{-¿\u2000-\u2bff\u3000-\u3004\ufe00-\ufe0f\U0001f000-\U0001faff]")

_WORDFREQ_CODES = {"no": "nb", "hr": "sh", "sr": "sh", "bs": "sh", "tl": "fil"}
_SCRIPT_CODES = dict.fromkeys(("hr", "bs", "sh"), "sr")  # their one list is in Latin letters
_STRESS_IS_MARKED, _STRESS = ("ru", "uk", "bg"), re.compile("[\u0300\u0301]")  # in books for learners
_HEBREW_VOWELS = [
    (re.compile("\u05bb|(?<!ו)\u05b9(?![\u05c1\u05c2\u05bc]*ו)"), "ו"),
    (re.compile("\u05b4(?![\u05c1\u05c2\u05bc]*י)"), "י"),
]
# wordfreq cuts Japanese and Korean into morphemes, and so lists the stems of these forms.
_ENDINGS = {
    "ja": ("します", "する", "です", "ます", "ました", "ません", "ない", "な", "だ", "に", "た", "て"),
    "ko": ("합니다", "하세요", "해요", "하다", "되다", "습니다", "입니다", "이다", "어요", "아요", "다", "요"),
}
# wordfreq writes ß as ss, and the dictionary has Swiss and old spellings beside today's. These stems have a long vowel.
_SHARP_S = re.compile(
    r"(w|h|r|b|m|l|sch|g)eiss|(l|g|n|sch|r|sp|h|st)iess|[aäe]uss(e[nr]|isch|lich|$)|strass|sp[aä]ss|m[aä]ss(?!e$|iv|ag|ak|ier|enh)"
    r"|gefäss|gesäss|gr[oö]ss|bl[oö]ss|st[oö]ss|kloss|sosse|f[uü]ss(?!el)|gr[uü]ss|süss|buss[eg]|büss|müssig|^russ$"
)
_SIMPLEMMA_CODES = {"no": "nb", "hr": "hbs", "sr": "hbs", "bs": "hbs", "sh": "hbs", "fil": "tl"}
_WORD = re.compile(r"[^\s!-/:-@\[-`{-~¡¿«»]+")  # not \w, which leaves out the vowel signs of Indic scripts
_ENGLISH_JOINS = re.compile(r"(?:n't|'(?:s|ve|ll|d|m|re))\b|[\W_]+")
_ENGLISH_NEGATIVES = {"can't": "can", "won't": "will", "shan't": "shall", "ain't": "be"}
# What a course writes around a word: a note as in `perro (m)`, another ending as in `amigo/a`, and an article.
_NOTES = re.compile(r"\([^()]*\)|\[[^\[\]]*\]|(?<=\w\w\w)(/|, ?-)\w{1,3}$")
_PARTICLES = {
    "en": "to|an?|the",
    "es": "el|las?|los|una?",
    "fr": "les?|la|une?|se",
    "it": "il|l[oae]|gli|i|un[oa]?",
    "pt": "[oa]s?|uma?",
    "de": "d(er|ie|as)|eine?|sich",
    "nl": "de|het|een|zich",
    "sv": "att|en|ett",
}
# The dictionary files many short words under these, such as `sí` under `él`, and a learner must learn each.
_PRONOUNS = {
    "es": ("yo", "tú", "él"),
    "fr": ("moi", "toi", "lui", "son"),
    "de": ("ich", "du", "er", "sie", "es", "wir", "ihr"),
}
_REFLEXIVE = {"es": ("(?<=[aeií]r)se$", ""), "it": ("(?<=[aei]r)si$", "e"), "pt": ("(?<=r)-se$", "")}


def casefold(word: str) -> str:
    return word.casefold().replace("’", "'")


class Language:
    """One language's word data. Each part is loaded on first use, and is empty where its library has none."""

    def __init__(self, tag: str) -> None:
        self.code = re.split(r"[-_]", tag.strip().lower())[0]
        self.capitalises_nouns = self.code in ("de", "lb")
        self._has_dotless_i = has_dotless_i(tag)

    def fold(self, word: str) -> str:
        """wordfreq's spelling, under which a word is looked up and never shown: `Straße` is `strasse`, 學 is 学."""
        if word.isascii() and not self._has_dotless_i:
            return word.lower()
        if not self.has_word_list:
            return casefold(word)

        from wordfreq.preprocess import preprocess_text

        if self.code in _STRESS_IS_MARKED:
            word = _STRESS.sub("", word)
        if self.code == "he":
            word = self._in_full_spelling(word)
        folded: str = preprocess_text(word.replace("i\u0307", "i").replace("ٱ", "ا"), self._locale)
        return (folded.translate(_simplified()) if self.code == "zh" else folded).replace("’", "'")

    @cached_property
    def _locale(self) -> "langcodes.Language":
        import langcodes

        return langcodes.get(_SCRIPT_CODES.get(self.code, self.code))

    def lower(self, word: str) -> str:
        return (word.replace("I", "ı").replace("İ", "i") if self._has_dotless_i else word).lower()

    def _in_full_spelling(self, word: str) -> str:
        """Hebrew without vowel marks writes some of those vowels as letters: שֻׁלְחָן is שולחן."""
        forms = [word]
        for vowel, letter in _HEBREW_VOWELS:
            forms += [vowel.sub(letter, form) for form in forms]
        return max(
            (re.sub("[\u0591-\u05bd\u05c1-\u05c7]", "", form) for form in forms),
            key=lambda form: self.frequencies.get(form, 0),
        )

    @cached_property
    def has_word_list(self) -> bool:
        """From the names of wordfreq's files, since importing it takes a third of a second."""
        lists = Path(str(distribution("wordfreq").locate_file("wordfreq/data"))).glob("small_*.msgpack.gz")
        return f"small_{_WORDFREQ_CODES.get(self.code, self.code)}.msgpack.gz" in {file.name for file in lists}

    @cached_property
    def frequencies(self) -> dict[str, float]:
        """Word forms, most frequent first. The list is read directly: wordfreq's own lookup needs MeCab or jieba."""
        import wordfreq

        return wordfreq.get_frequency_dict(_WORDFREQ_CODES.get(self.code, self.code)) if self.has_word_list else {}

    @cached_property
    def dictionary(self) -> Mapping[str, str]:
        """From a form to its lemma, both with the capitals that they are written with."""
        from simplemma.strategies import DefaultDictionaryFactory

        try:
            return DefaultDictionaryFactory().get_dictionary(_SIMPLEMMA_CODES.get(self.code, self.code))
        except ValueError:
            return {}

    def entry(self, form: str) -> str | None:
        """The dictionary's lemma for a folded form. A name, or a German noun, keeps its capital."""
        form = self.with_sharp_s(form) if self.code == "de" else form
        lemma = self.dictionary.get(form) or self.dictionary.get(form.capitalize())
        if lemma is None and self.code in ("de", "el"):
            unfolded = re.sub("σ$", "ς", form.replace("ss", "ß"))
            return self.dictionary.get(unfolded) or self.dictionary.get(unfolded.capitalize())
        return lemma

    def with_sharp_s(self, form: str) -> str:
        sharp = _SHARP_S.sub(lambda stem: stem[0].replace("ss", "ß"), form) if "ss" in form else form
        return sharp if sharp in self.dictionary or sharp.capitalize() in self.dictionary else form

    def lemmas(self, form: str) -> list[str]:
        """A folded form, its lemma, that lemma's lemma, and so on: meetings, meeting, meet."""
        chain = [form]
        while (lemma := self._step(form)) not in chain and not self._is_far_rarer(lemma, form):
            chain.append(form := lemma)
        return chain

    def stem(self, form: str) -> str:
        """The last of `lemmas`. A form that the dictionary lacks may lose an affix first: conocerte, conocer."""
        if self.dictionary and self.entry(form) is None and form.isalpha():
            from simplemma import lemmatize

            form = self.fold(lemmatize(form, _SIMPLEMMA_CODES.get(self.code, self.code)))
        return self.lemmas(form)[-1]

    def _step(self, form: str) -> str:
        stems = (form.removesuffix(ending) for ending in _ENDINGS.get(self.code, ()))
        commoner = (stem for stem in stems if self.frequencies.get(stem, 0) > 10 * self.frequencies.get(form, RAREST))
        lemma = next(commoner, None) or self.fold(self.entry(form) or form)
        return form if lemma in _PRONOUNS.get(self.code, ()) else lemma

    def _is_far_rarer(self, lemma: str, form: str) -> bool:
        # The dictionary derives some common words from obsolete ones, such as `begone` from `bego`.
        # A German noun in lower case may be a form of a rarer verb: `haus` of `hausen`.
        is_noun = self.capitalises_nouns and self.dictionary.get(form.capitalize()) == form.capitalize()
        return self.frequencies.get(lemma, RAREST) * (1 if is_noun else 100) < self.frequencies.get(form, 0)

    def bare(self, entry: str) -> str:
        """The word itself, of a folded entry such as `to borrow`, `perro (m)` or `levantarse`."""
        word = " ".join(_NOTES.sub(" ", entry).split()) if not entry.isalpha() else entry
        if self.code in _PARTICLES and " " in word:
            word = re.sub(rf"^({_PARTICLES[self.code]}) |, ({_PARTICLES[self.code]})$", "", word)
        if self.code in _REFLEXIVE and (verb := re.sub(*_REFLEXIVE[self.code], word)) != word:
            word = verb if self.frequencies.get(verb, 0) > self.frequencies.get(word, 0) else word
        return word or entry

    def spellings(self, entries: Sequence[str]) -> dict[str, str]:
        """Each entry by its folded form, and by its bare word unless that is an entry too."""
        folded = {self.fold(entry): entry for entry in entries}
        return {self.bare(form): entry for form, entry in folded.items()} | folded

    def parts(self, phrase: str) -> list[str]:
        """The words of a phrase, a hyphenated compound or a contraction."""
        if phrase.isalpha():
            return [phrase]
        if self.code == "en":
            phrase = " ".join(_ENGLISH_NEGATIVES.get(word, word) for word in phrase.split())
            return [part for part in _ENGLISH_JOINS.split(phrase) if part]
        return _WORD.findall(phrase)

    def frequency(self, form: str) -> float:
        """The share of running words. A phrase's comes from its words', in wordfreq's way: 1/f = Σ 1/fᵢ."""
        if (frequency := self.frequencies.get(form := self.bare(form))) is not None:
            return frequency
        rarity = math.fsum(1 / self.frequencies.get(part, RAREST) for part in self.parts(form))
        return max(1 / rarity, RAREST) if rarity else RAREST


@cache
def _simplified() -> dict[int, str]:
    """wordfreq's own table. Its module for Chinese would need jieba."""
    import msgpack
    from wordfreq.util import data_path

    with gzip.open(data_path("_chinese_mapping.msgpack.gz")) as file:
        return dict(msgpack.load(file, strict_map_key=False))


@cache
def language_of(tag: str) -> Language:
    return Language(tag)
