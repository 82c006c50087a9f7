"""What is known of a language before any corpus is given: wordfreq's frequencies and simplemma's lemmas."""

import math
import re
from collections.abc import Mapping
from functools import cache, cached_property

# wordfreq's lists end at one in a hundred million.
RAREST = 5e-9
# Digits, punctuation, symbols and emoji.
NOT_LETTERS = re.compile(r"[\s\d!-@\[-`{-¿\u2000-\u2bff\u3000-\u3004\ufe00-\ufe0f\U0001f000-\U0001faff]")

_WORDFREQ_CODES = {"no": "nb", "hr": "sh", "sr": "sh", "bs": "sh", "tl": "fil"}
_SIMPLEMMA_CODES = {"no": "nb", "hr": "hbs", "sr": "hbs", "bs": "hbs", "sh": "hbs", "fil": "tl"}
_WORD = re.compile(r"[^\s!-/:-@\[-`{-~¡¿«»]+")  # not \w, which leaves out the vowel signs of Indic scripts
_ENGLISH_JOINS = re.compile(r"(?:n't|'(?:s|ve|ll|d|m|re))\b|[\W_]+")
_ENGLISH_NEGATIVES = {"can't": "can", "won't": "will", "shan't": "shall", "ain't": "be"}


def fold(word: str) -> str:
    """The spelling under which a word is looked up. wordfreq folds case, so that `Straße` is `strasse`."""
    return word.casefold().replace("’", "'")


class Language:
    """One language's word data. Each part is loaded on first use, and is empty where its library has none."""

    def __init__(self, tag: str) -> None:
        self.code = re.split(r"[-_]", tag.strip().lower())[0]
        self.capitalises_nouns = self.code in ("de", "lb")

    @property
    def has_word_list(self) -> bool:
        import wordfreq

        return _WORDFREQ_CODES.get(self.code, self.code) in wordfreq.available_languages()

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
        lemma = self.dictionary.get(form) or self.dictionary.get(form.capitalize())
        if lemma is None and self.code in ("de", "el"):
            unfolded = re.sub("σ$", "ς", form.replace("ss", "ß"))
            return self.dictionary.get(unfolded) or self.dictionary.get(unfolded.capitalize())
        return lemma

    def lemmas(self, form: str) -> list[str]:
        """A folded form, its lemma, that lemma's lemma, and so on: meetings, meeting, meet."""
        chain = [form]
        while (lemma := fold(self.entry(form) or form)) not in chain and not self._is_far_rarer(lemma, form):
            chain.append(form := lemma)
        return chain

    def _is_far_rarer(self, lemma: str, form: str) -> bool:
        # The dictionary derives some common words from obsolete ones, such as `begone` from `bego`.
        # A German noun in lower case may be a form of a rarer verb: `haus` of `hausen`.
        is_noun = self.capitalises_nouns and self.dictionary.get(form.capitalize()) == form.capitalize()
        return self.frequencies.get(lemma, RAREST) * (1 if is_noun else 100) < self.frequencies.get(form, 0)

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
        if (frequency := self.frequencies.get(form)) is not None:
            return frequency
        rarity = math.fsum(1 / self.frequencies.get(part, RAREST) for part in self.parts(form))
        return max(1 / rarity, RAREST) if rarity else RAREST


@cache
def language_of(tag: str) -> Language:
    return Language(tag)
