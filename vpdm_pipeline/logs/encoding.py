"""Which encoding text is in."""

import re

SAMPLE_BYTES = 200_000
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp932", "cp1252"]


def find_encoding(chunk: bytes, setting: str | None) -> str:
    """From the first chunk that is not ASCII. The setting is for text that is not Unicode."""
    import chardet

    sample = chunk[:SAMPLE_BYTES] if b"\0" in chunk[:1000] else b"".join(foreign_lines(chunk))
    found = chardet.detect(sample, include_encodings=ENCODINGS, compat_names=False)["encoding"] or "utf-8"
    if found.startswith("utf"):
        return found.removesuffix("-sig")
    # Exports in two encodings have been joined. Reading on as UTF-8 refuses the file at the line where they meet.
    lines = sample.splitlines()
    return (
        "utf-8"
        if 4 * sum("\ufffd" not in line.decode(errors="replace") for line in lines) >= len(lines)
        else setting or found
    )


def foreign_lines(chunk: bytes) -> list[bytes]:
    """The first lines that are not ASCII, among which a log's few accents are not lost."""
    first = re.search(rb"[\x80-\xff]", chunk)
    at = first.start() if first else 0
    start = max(chunk.rfind(b"\n", 0, at) + 1, at - 30)
    return [line for line in chunk[start : start + SAMPLE_BYTES].splitlines(keepends=True) if not line.isascii()]
