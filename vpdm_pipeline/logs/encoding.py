"""Which encoding text is in. General detectors misjudge the few accented or Japanese words that a log holds."""

import codecs
import re

from ..errors import VpdmError

# In CP932, kana and everyday kanji are two bytes, of which the first is below 0x99: two in a row, or one on its own.
JAPANESE = re.compile(rb"(?:[\x81-\x98][\x40-\xfc]){2}|(?<![A-Za-z\x80-\xff])[\x81-\x98][\x40-\xfc](?![A-Za-z])")
# In Windows-1252, an accented letter or an apostrophe stands among plain letters.
WESTERN = re.compile(rb"[a-zI][\x92\x9c\xc0-\xff]|(?<![\x80-\xff])[\x9c\xa1\xbf-\xff][\xc0-\xff]?[a-z]")
# Cyrillic, Greek, Chinese and Korean give runs of such bytes, and Western words do not.
OTHER_SCRIPT = re.compile(rb"[\xa1-\xff]{4}")
SAMPLE_BYTES = 1_000_000


def find_encoding(chunk: bytes, setting: str | None) -> str:
    """From the first chunk that is not ASCII. The setting is for text that is not Unicode."""
    if chunk.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if b"\0" in chunk[:2]:
        return "utf-16-le" if chunk[0] else "utf-16-be"
    lines = foreign_lines(chunk)
    # The patterns of UTF-8 hardly arise by chance, so where some lines have them the others are damaged.
    if chunk.startswith(codecs.BOM_UTF8) or 4 * sum(_decodes(line, "utf-8") for line in lines) >= len(lines):
        return "utf-8"
    if setting:
        return setting
    sample = b"".join(lines)
    may_be_japanese, may_be_western = _decodes(sample, "cp932"), _decodes(sample, "cp1252")
    japanese, western, other = (
        sum(bool(sign.search(line)) for line in lines) for sign in (JAPANESE, WESTERN, OTHER_SCRIPT)
    )
    if may_be_japanese and 2 * japanese > len(lines):
        return "cp932"
    if may_be_western and not other and (not japanese and western if may_be_japanese else 2 * japanese <= len(lines)):
        return "cp1252"
    as_japanese, as_western = (lines[0].decode(encoding, "replace").strip()[:60] for encoding in ("cp932", "cp1252"))
    raise VpdmError(
        f"it is not UTF-8, and its encoding is unclear: one line is {as_japanese!r} in CP932 and {as_western!r} in "
        "Windows-1252. Save it again as UTF-8 or, for a log, name its encoding in vpdm.toml:\n\n"
        '[logs]\nencoding = "cp932"  # or "cp1252", "cp1251", "gbk" and so on'
    )


def foreign_lines(chunk: bytes) -> list[bytes]:
    """The first lines that are not ASCII."""
    first = re.search(rb"[\x80-\xff]", chunk)
    at = first.start() if first else 0
    start = max(chunk.rfind(b"\n", 0, at) + 1, at - 30)
    lines = chunk[start : start + SAMPLE_BYTES].splitlines(keepends=True)
    return [line for line in lines if not line.isascii()][:2000]


def _decodes(text: bytes, encoding: str) -> bool:
    """A character cut by the end of the sample is no fault."""
    try:
        codecs.getincrementaldecoder(encoding)().decode(text)
    except UnicodeDecodeError:
        return False
    return True
