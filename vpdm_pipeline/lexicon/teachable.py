"""Which words may be put to a learner unasked: no names, abbreviations, archaisms or obscenities."""

import re

from .language import Language
from .stand_in import ENGLISH_OBSCENITIES, is_vocabulary

SURELY_COMMON = 3e-4  # of running words: `a`, `we` and `y` are words, whatever the dictionary says
RARE_AND_SHORT = 1.5e-5  # most English words of three letters that are rarer than this are clipped ones

_UNFIT = {
    "en": ENGLISH_OBSCENITIES.pattern
    + r"|ass|arse|piss(ed)?|crap|bastard|bollocks?|bugger|boobs?|anal|horny|hooker|wop|homo|negro|goddamn|damn"
    + r"|gangbang|creampie|cumshot|bukkake|bdsm|bondage|orgy|orgasm|masturbat.*|ejaculat.*|erotic.*|fetish|hentai"
    + r"|bestiality|threesome|shemale|upskirt|voyeur|vibrator|busty|nipple|pant(ie|y)|topless|nude|sexy?|rap(e|ist)"
    + r"|vagina|clit(oris)?|anus|semen|sperm|boner|hardcore|kinky|stripper|transsexual|viagra|swinger|xxx|penis"
    + r"|incest|spank"
    + r"|thou|thee|thy|thine|thyself|ye|hath|hast|doth|dost|shalt|wilt|unto|whence|thence|hither|thither|whither"
    + r"|wherefore|yonder|methinks|forsooth|verily|betwixt|prithee|perchance|mayhap|anon|behold|saith|spake|alas"
    + r"|jan|feb|mar|apr|aug|sept?|oct|nov|dec|mon|tues?|wed|thu(rs)?|fri|inc|dept|govt|prof|approx|etc|vol|min|max"
    + r"|sec|gen|rep|doc|del|der|tho|info|misc|corp|assoc|admin|intro|gonna|wanna|gotta|kinda|lol|omg|html|http|usa"
    + r"|mrs?|ms|dr|ca|pic|pre|mac|jay|lee|perry|nazi",
    "es": r"put[ao]|mierda|joder|jodid[ao]|coño|cabr[oó]n|gilipollas|polla|follar|maric[oó]n|marica|pendej[ao]|verga"
    r"|chingar|culo|cojones|carajo|teta|zorra|vuesa|vuesamerced|agora|maguer|aqueste|doquier|sra?|uds?|etc",
    "fr": r"putain|pute|merde|con(ne|nard|nasse)?|salope|salaud|encul[eé]r?|bite|couille|foutre|niquer|chier|cul"
    r"|pédé|nègre|icelui|moult|occire|mme|mlle|etc",
    "de": r"schei(ss|ß).*|arsch.*|fick.*|fotze|hure.*|wichs.*|schlampe|titte|neger|kacke|oheim|alldieweil|usw|bzw",
    "it": r"cazz.*|merda|stronz[ao]|puttana|troia|culo|vaffanculo|figa|coglione|frocio|fottere|ecc",
    "pt": r"put[ao]|merda|caralho|porra|foder|foda|cu|buceta|viado|bosta|vosmecê|sra?|etc",
    "ru": r"ху[йеёя].*|пизд.*|.{0,3}[её]ба(ть|л|н).*|бля.*|сука|говно|жопа|мудак|пидор.*",
}


def is_unfit(word: str, language: Language) -> bool:
    """Whether it is on the language's short list of obscenities, archaisms and abbreviations."""
    pattern = _UNFIT.get(language.code)
    forms = (form for part in language.parts(language.fold(word)) for form in language.lemmas(part))
    return pattern is not None and any(re.fullmatch(pattern, form) for form in forms)


def is_ordinary(word: str, language: Language) -> bool:
    """Whether the dictionary has each of its parts as a common word, and not as a name."""
    parts = language.parts(language.bare(language.fold(word)))
    return bool(parts) and all(_is_ordinary(part, language) for part in parts)


def _is_ordinary(form: str, language: Language) -> bool:
    if language.frequency(form) > SURELY_COMMON and (len(form) <= 3 or (language.entry(form) or "").islower()):
        return True
    lemma = language.lemmas(form)[-1]
    if not is_vocabulary(lemma, language):
        return False
    if language.code != "en":
        return True
    if not re.search("[aeiouy]", form) or (len(form) <= 3 and language.frequency(form) < RARE_AND_SHORT):
        return False
    # The dictionary has `ralph` in lower case too. A word that is also a name must show that it inflects.
    stem, is_name = lemma.rstrip("ey"), (language.dictionary.get(lemma.capitalize()) or "a")[0].isupper()
    inflected = max(language.frequency(each) for each in (lemma + "s", stem + "ies", stem + "ed", stem + "ing"))
    return not is_name or inflected > 0.05 * language.frequency(lemma)
