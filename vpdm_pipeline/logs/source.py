"""A file as bytes or as lines of UTF-8: unpacked, decoded and held to the limits."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import filterfalse, islice
from pathlib import Path

import xxhash

from ..errors import VpdmError
from .limits import EXPANSION_ALLOWANCE, GB, MAX_BYTES, MAX_EXPANSION, MAX_LINE_BYTES, MAX_WHOLE_BYTES, MB

BLOCK_BYTES = 16 * MB
HALF_WRITTEN = "It looks half written: wait for the export to finish, or export it again."
UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"]
WINDOWS = ["gb18030", "big5", *map("cp{}".format, (874, 932, 949, *range(1250, 1257)))]
LIKELIER = {"cp1252": 1.5, "cp932": 4}  # a few accents fit many code pages


def cut_short(line: int) -> VpdmError:
    return VpdmError(
        f"its last line, {line:,}, stops short and has no line break. {HALF_WRITTEN} "
        "If it is whole, end that line with a line break."
    )


def within_limit(chunks: Iterable[bytes]) -> bytes:
    content = io.BytesIO()
    for chunk in chunks:
        content.write(chunk)
        if content.tell() > MAX_WHOLE_BYTES:
            raise VpdmError(
                f"it must be read whole, and is over the limit of {MAX_WHOLE_BYTES // GB} GB for that. "
                "Export it as CSV, JSON Lines or plain Parquet."
            )
    return content.getvalue()


@contextmanager
def naming(path: Path, known_as: str | None = None) -> Iterator[None]:
    """Put the file's name before whatever is wrong with it."""
    try:
        yield
    except VpdmError as error:
        raise VpdmError(f"{known_as or path}: {error}") from None
    except EOFError:
        raise VpdmError(f"{path}: the gzip stream ends early. {HALF_WRITTEN}") from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise VpdmError(f"{path}: the gzip stream is damaged ({error}). Export or copy it again.") from None
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        if error.filename != str(path):
            raise
        raise VpdmError(f"{path} cannot be opened ({error.strerror}). Check the path and its permissions.") from None


@dataclass
class Source:
    """`encoding` is for text that is not Unicode. `warnings` gathers what every stage of reading has to say."""

    path: Path
    encoding: str | None = None
    warnings: list[str] = field(default_factory=list)
    _found: str = ""  # the encoding, once a pass over the file has come to a byte that tells it

    def warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)

    def chunks(self, size: int | None = None) -> Iterator[bytes]:
        too_large = f"it holds more than the limit of {MAX_BYTES // GB} GB. Split it into several files."
        if self.path.stat().st_size > MAX_BYTES:
            raise VpdmError(too_large)
        with self.path.open("rb") as stored:
            stream = gzip.GzipFile(fileobj=stored) if stored.peek(2)[:2] == b"\x1f\x8b" else stored
            total = excess = position = 0
            while chunk := stream.read(size or BLOCK_BYTES):
                total += len(chunk)
                # Never below zero, so an ordinary start earns no credit for a runaway end.
                excess = max(0, excess + len(chunk) - MAX_EXPANSION * (stored.tell() - position))
                position = stored.tell()
                if total > MAX_BYTES:
                    raise VpdmError(too_large)
                if excess > EXPANSION_ALLOWANCE:
                    raise VpdmError(
                        f"it unpacks to more than {MAX_EXPANSION} times its size, the limit on decompressed size. "
                        "If it really is a log, unpack it first."
                    )
                yield chunk

    def head(self) -> bytes:
        return next(self.chunks(4096), b"")

    def digest(self) -> str:
        """Of the unpacked bytes. Taken first, it also refuses a cut or runaway gzip before any row is parsed."""
        digest = xxhash.xxh3_128()
        for chunk in self.chunks(MB):
            digest.update(chunk)
        return digest.hexdigest()

    def whole(self, *, decoded: bool = False) -> bytes:
        return within_limit(self.utf8() if decoded else self.chunks())

    def utf8(self) -> Iterator[bytes]:
        """The text, with no byte-order mark and with every line break as a line feed."""
        held = b""
        for chunk in self._transcoded():
            chunk, held = held + chunk, b""
            if b"\r" in chunk:
                body = chunk.rstrip(b"\r")
                held = chunk[len(body) :][:2]
                chunk = body.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            # Looking for one byte is several times faster than looking for three.
            yield chunk.replace(codecs.BOM_UTF8, b"") if codecs.BOM_UTF8[0] in chunk else chunk
        if held:
            yield b"\n"

    def blocks(self) -> Iterator[bytes]:
        """Runs of whole lines. Only the last can lack its final line feed."""
        start, block = b"", b""  # the start of a block's first line is kept apart, so that a block is copied only once
        for chunk in self.utf8():
            end = block.rfind(b"\n") + 1
            first_break = chunk.find(b"\n")
            if len(block) - end + (len(chunk) if first_break < 0 else first_break) > MAX_LINE_BYTES:
                raise VpdmError(
                    f"a line is longer than the limit of {MAX_LINE_BYTES // MB} MB. Export it with one row a line."
                )
            if end and first_break >= 0:
                yield start + memoryview(block)[:end]
                start, block = block[end:], b""
            block += chunk
        if block:
            yield start + block

    def _transcoded(self) -> Iterator[bytes]:
        """ASCII reads the same in every encoding but UTF-16, so the choice waits for the first other byte."""
        decoder = None
        for chunk in self.chunks():
            if decoder is None and chunk.isascii() and b"\0" not in chunk[:2]:
                yield chunk
                continue
            self._found = encoding = self._found or self._encoding(chunk)
            decoder = decoder or codecs.getincrementaldecoder(encoding)()
            try:
                yield _checked(chunk, decoder) if encoding == "utf-8" else decoder.decode(chunk).encode()
            except UnicodeError as error:
                at = getattr(error, "start", 0)
                near = getattr(error, "object", chunk)[max(0, at - 30) : at + 10].decode(encoding, "replace")
                raise VpdmError(
                    f"its encoding is {encoding}, but not at {near!r}. Save all of it again as UTF-8, or name its "
                    "`encoding` under [logs]."
                ) from None
        if decoder and decoder.getstate()[0]:
            raise VpdmError(f"it ends in the middle of a character, if it is {self._found}. {HALF_WRITTEN}")

    def _encoding(self, chunk: bytes) -> str:
        """chardet is shown the words with accents, which a log's ids and times would drown, and a few others."""
        import chardet

        lines = [*islice(filterfalse(bytes.isascii, chunk.splitlines()), 2_000)]
        accented = filterfalse(bytes.isascii, re.findall(rb"[@-\xff]+", b" ".join(lines)))
        sample = chunk if b"\0" in chunk[:4] else b" ".join([*accented, *re.findall(rb"[A-Za-z]+", chunk[:80]), b""])
        among = [*UNICODE, *([self.encoding] if self.encoding else WINDOWS)]
        found = chardet.detect_all(sample, True, include_encodings=among, no_match_encoding="utf-8", compat_names=False)
        best = max(found, key=lambda each: each["confidence"] * LIKELIER.get(each["encoding"] or "", 1))
        if (encoding := (best["encoding"] or "utf-8").removesuffix("-sig")).startswith("utf") or self.encoding:
            return encoding
        if 3 * sum("\ufffd" not in line.decode(errors="replace") for line in lines) >= len(lines):
            raise VpdmError("only some of its lines are UTF-8. Save all of it so, or name its `encoding` under [logs].")
        example = lines[0].decode(encoding, "replace").strip()[:60]
        self.warn(f"Read as {encoding}, as in {example!r}. If that looks wrong, set `encoding` under [logs].")
        return encoding


def _checked(chunk: bytes, decoder: codecs.IncrementalDecoder) -> bytes:
    """UTF-8 as it is, in whole characters. Checking it in pieces that fit the cache spares two large copies."""
    carried, piece = decoder.getstate()[0], 64 * 1024
    for start in range(0, len(chunk), piece):
        decoder.decode(chunk[start : start + piece])
    return (carried + chunk).removesuffix(decoder.getstate()[0])
