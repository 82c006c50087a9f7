"""The one spelling of a word, wherever it comes from: a log, a list, a request or a text."""

import html

import polars as pl

_ENTITY = r"&(?:[a-zA-Z][a-zA-Z0-9]{1,30}|#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6});"
_ATTRIBUTES = r"(?:\s[^<>]*)?/?>"
# Only the tags that editors write, so that <unk> and a<b stay what they are.
_MARKUP = [
    (r"(?i)<!--[^<>]*-->|<r[tp]>[^<]*</r[tp]>|<style[^<]*</style>|\[sound:[^\[\]]*\]", ""),
    (r"\{\{c[0-9]+::([^{}]*?)(?:::[^{}]*)?\}\}", "$1"),
    (rf"(?i)</?(?:div|p|br|hr|li|[ou]l|table|tbody|t[rdh]|h[1-6]|img){_ATTRIBUTES}", " "),
    (rf"(?i)</?(?:[abisu]|em|strong|span|font|su[bp]|mark|small|big|ruby|rb|center|code){_ATTRIBUTES}", ""),
]
_MEDIA = r"(?i)\[sound:|<img\s"
_TIMES_ESCAPED = 3  # as in &amp;nbsp;


def has_dotless_i(language: str) -> bool:
    """Whether the lower case of I is ı, and that of İ is i."""
    return language.lower().replace("_", "-").partition("-")[0] in ("tr", "az")


def clean_words(words: pl.Series, language: str = "") -> pl.Series:
    return without_markup(words).to_frame().select(folded(pl.first(), language)).to_series()


def folded(text: pl.Expr, language: str = "") -> pl.Expr:
    """In NFKC and lower case, with plain apostrophes and single spaces."""
    text = text.str.replace_all(r"[\x{ad}\x{200b}\x{2060}\x{feff}]", "").str.replace_all("[’‘ʼ´]", "'")
    text = text.str.normalize("NFKC")
    if has_dotless_i(language):
        text = text.str.replace_many(["I", "İ", "i\u0307"], ["ı", "i", "i"])
    return text.str.to_lowercase().str.replace_all(r"\s+", " ").str.strip_chars()


def without_markup(texts: pl.Series) -> pl.Series:
    """Without HTML, and Anki's sounds and clozes. A picture or a sound alone is all that names its card, and stays."""
    if not texts.str.contains(r"[<&]|\[sound:|\{\{").any():
        return texts
    for _ in range(_TIMES_ESCAPED):
        if entities := texts.str.extract_all(_ENTITY).explode().drop_nulls().unique().to_list():
            texts = texts.str.replace_many(entities, [*map(html.unescape, entities)])
    bare = pl.first()
    for pattern, replacement in _MARKUP:
        bare = bare.str.replace_all(pattern, replacement)
    is_media = pl.first().str.contains(_MEDIA) & ~bare.str.contains(r"\S")
    return texts.to_frame().select(pl.when(is_media).then(pl.first()).otherwise(bare)).to_series()
