"""Anki's collections and packages. The database is read from a copy in memory, so the file is never touched."""

import io
import json
import re
import sqlite3
import zipfile
import zlib
from contextlib import closing, suppress
from pathlib import Path

import polars as pl

from ...errors import VpdmError
from ..grid import Grid, Known, cell_names, framed
from ..source import Source, within_limit

KIND, MARK = "Anki collection", b"SQLite format 3\0"
# Newest first. Beside a newer one, the last only has a card that says to upgrade.
MEMBERS = ("collection.anki21b", "collection.anki21", "collection.anki2")
HEADER = ["sort field", "template", "button", "time", "seconds", "review", "entry", "deck", "subdeck"]
ROLES = ["word", "format", "correct", "timestamp", "response_time", "event"]
BUTTONS: dict[str, int | None] = {"1": 0, "2": 1, "3": 1, "4": 1}  # Again, Hard, Good and Easy

_OWN_NAME = re.compile(r"(collection|backup)([-_ ][-\d@. ]+)?( ?\(\d+\))?", re.IGNORECASE)
_MANUAL = 4  # this type of entry, and the later ones, set a date without an answer
_REVIEWS = """
    SELECT revlog.id, ease, revlog.type, revlog.time, cid, ord, iif(odid, odid, did), mid, flds
    FROM revlog LEFT JOIN cards ON cards.id = cid LEFT JOIN notes ON notes.id = nid ORDER BY revlog.id"""
# What damage gives, from the archive down to a cell of the wrong type.
_DAMAGE = (sqlite3.Error, zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, OverflowError, ValueError)


def is_anki(source: Source) -> bool:
    """Any SQLite file is taken for a collection, to be refused if it is none."""
    with suppress(*_DAMAGE):
        if source.head().startswith(b"PK"):
            with zipfile.ZipFile(source.path) as archive:
                return not set(MEMBERS).isdisjoint(archive.namelist())
    return source.head().startswith(MARK)


def owners_name(path: Path) -> str:
    """The file's name, or the profile's folder where the name is Anki's own."""
    path = Path(str(path.absolute()).encode(errors="replace").decode().removesuffix(".gz"))
    folder = path.parent.parent if path.parent.name == "backups" else path.parent
    return (_OWN_NAME.fullmatch(path.stem) and folder.name) or path.stem


def open_collection(source: Source) -> Grid:
    if (journal := source.path.with_name(f"{source.path.name}-wal")).exists() and journal.stat().st_size:
        raise VpdmError(f"its latest reviews are still in {journal.name}. Close Anki first, or export the collection.")
    try:
        with closing(_database(source)) as database:
            cells = pl.DataFrame(_reviews(database), dict.fromkeys(cell_names(len(HEADER)), pl.String), orient="row")
    except (*_DAMAGE, LookupError, TypeError, AttributeError) as error:
        raise VpdmError(f"it is not a whole Anki collection ({error}). Export it again.") from None
    if cells.is_empty():
        raise VpdmError("it has no reviews. Export it again, with its scheduling information included.")
    known = Known(dict(zip(ROLES, cell_names(len(ROLES)), strict=True)), {"6": ("answer",)}, BUTTONS)
    return Grid(KIND, HEADER, lambda: iter([framed(cells, 1)]), known=known)


def _database(source: Source) -> sqlite3.Connection:
    if source.head().startswith(MARK):
        content = bytearray(source.whole())
    else:
        import pyarrow

        with zipfile.ZipFile(source.path) as archive:
            member = archive.open(name := next(name for name in MEMBERS if name in archive.namelist()))
            stream = pyarrow.CompressedInputStream(member, "zstd") if name.endswith("b") else member
            content = bytearray(within_limit(iter(lambda: stream.read(io.DEFAULT_BUFFER_SIZE), b"")))
    content[18:20] = b"\1\1"  # SQLite keeps no write-ahead log in memory
    database = sqlite3.connect(":memory:")
    database.text_factory = lambda text: text.decode(errors="replace")
    database.create_collation("unicase", lambda one, other: (one > other) - (one < other))
    database.deserialize(content)
    return database


def _reviews(database: sqlite3.Connection) -> list[tuple[str | None, ...]]:
    kinds = dict(database.execute("SELECT lower(name), type FROM sqlite_master"))
    if any(kinds.get(name) != "table" for name in ("revlog", "cards", "notes", "col")) or "view" in kinds.values():
        raise VpdmError("it is a SQLite database, and not Anki's. Read it through [[sources]] in vpdm.toml.")
    if "templates" in kinds:
        sorted_by = {note: _sort_field(config) for note, config in database.execute("SELECT id, config FROM notetypes")}
        templates = {(note, at): name for note, at, name in database.execute("SELECT ntid, ord, name FROM templates")}
        decks = {deck: name.replace("\x1f", "::") for deck, name in database.execute("SELECT id, name FROM decks")}
    else:  # before 2020, and in packages for older versions
        notes, named = map(json.loads, database.execute("SELECT models, decks FROM col").fetchone())
        templates = {(int(key), each["ord"]): each["name"] for key, note in notes.items() for each in note["tmpls"]}
        sorted_by = {int(key): note["sortf"] for key, note in notes.items()}
        decks = {int(key): deck["name"] for key, deck in named.items()}
    rows = list[tuple[str | None, ...]]()
    for time, button, kind, taken, card, at, deck, note, fields in database.execute(_REVIEWS):
        entry = "rescheduling" if kind >= _MANUAL or not button else "deleted card" if fields is None else "answer"
        template = templates.get((note, at)) or templates.get((note, 0))  # all the clozes of a note share one
        word, path = fields and fields.split("\x1f")[sorted_by.get(note, 0)], decks.get(deck, "")
        review = word, template, str(button), str(time), str(taken / 1000), f"{time}-{card}"
        rows.append((*review, entry, path.partition("::")[0], path))
    return rows


def _sort_field(config: bytes) -> int:
    """The second field of a protocol buffer, which leaves out any that is 0."""
    return found[1][0] if (found := re.match(rb"(?s)(?:\x08.)?\x10(.)", config)) else 0
