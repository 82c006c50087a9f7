"""The list that stands in for a corpus: wordfreq's word forms, added up by lemma, less names and junk."""

import re
from functools import cache
from itertools import islice

from .language import NOT_LETTERS, Language, casefold, language_of

FORMS_READ = 120_000
# The commonest forms are words whatever the dictionary says: it lacks `her`, and takes `I` for a name.
SURELY_WORDS = 150
_WITHOUT_ALPHABET = ("ja", "ko", "zh")
_ENGLISH_SHORT_WORDS = {"ad", "ah", "ax", "go", "hi", "oh", "ok", "ox"}
# Headwords are put to learners as questions and recommendations.
ENGLISH_OBSCENITIES = re.compile(
    r".*(fuck|shit|cunt|bitch|whore|slut|porn|wank(er|$)|asshole|arsehole|blowjob|handjob).*"
    r"|nigg(a|er)|fag(got)?|dyke|tranny|retard|chink|jap|paki|kike|spic|coon|gook"
    r"|dick(head)?|cock(sucker)?|pussy|twat|tit|titty|cum|jizz|dildo|milf|skank"
)


@cache
def lemma_frequencies(tag: str) -> dict[str, float]:
    """Lemmas in lower case, most frequent first; word forms where the language has no dictionary of lemmas."""
    language = language_of(tag)
    totals: dict[str, float] = {}
    for form, frequency in islice(language.frequencies.items(), FORMS_READ):
        if not NOT_LETTERS.search(form):
            lemma = language.lemmas(form)[-1]
            totals[lemma] = totals.get(lemma, 0) + frequency
    common = list(islice(language.frequencies, SURELY_WORDS))
    sure = {form for place, form in enumerate(common) if len(form) > 1 or place < SURELY_WORDS // 2}
    return {
        _spelling(lemma, language): totals[lemma]
        for lemma in sorted(totals, key=lambda lemma: (-totals[lemma], lemma))
        if lemma in sure or is_vocabulary(lemma, language)
    }


def _spelling(lemma: str, language: Language) -> str:
    if language.code == "de":
        return language.with_sharp_s(lemma)
    entry = language.entry(lemma) or lemma
    return entry.lower() if casefold(entry) == lemma else lemma


def is_vocabulary(lemma: str, language: Language) -> bool:
    if NOT_LETTERS.search(lemma):
        return False
    if language.code in _WITHOUT_ALPHABET:
        return not lemma.isascii()
    if len(lemma) == 1 or (len(lemma) == 2 and lemma.isascii() and language.frequency(lemma) < 1e-4):
        return language.code == "en" and lemma in _ENGLISH_SHORT_WORDS
    if not language.dictionary:
        return True
    entry = language.entry(lemma)
    if entry is None or (entry != entry.lower() and not language.capitalises_nouns):
        return False
    return language.code != "en" or _is_english_vocabulary(lemma, language)


def _is_english_vocabulary(lemma: str, language: Language) -> bool:
    if len(lemma) == 2:
        return lemma in _ENGLISH_SHORT_WORDS
    if not re.search("[aeiouy]", lemma) or ENGLISH_OBSCENITIES.fullmatch(lemma):
        return False
    # The dictionary has `japan` and `mike` in lower case too. A name is possessive far more often than plural.
    frequencies = language.frequencies
    plural = max(frequencies.get(form, 0) for form in (lemma + "s", lemma + "es", lemma[:-1] + "ies"))
    return not (lemma.capitalize() in language.dictionary and frequencies.get(lemma + "'s", 0) > 3 * plural)
