"""A damaged file is read or refused, and never ends in a traceback or a hang."""

import faulthandler
import io
import json
import random
import sqlite3
import time
import zipfile
from contextlib import closing, suppress
from itertools import count, islice, takewhile
from shutil import rmtree

import polars as pl
import pytest

from tests.logs.anki_profiles import Profile
from tests.logs.test_layouts import ANSWERS, statement
from vpdm_pipeline.errors import VpdmError
from vpdm_pipeline.logs.options import Columns, LogOptions, Outcomes, Rules
from vpdm_pipeline.logs.read import parse_log

RECORD = '{"user":"u","word":"a","correct":1}'
STATEMENTS = [statement(number, *answer) for number, answer in enumerate(ANSWERS)]
SOUND = {
    "long": [
        "user,word,correct,timestamp\n" + 'u,"<b>a</b>",1,2024-01-31 10:00\nv,é&nbsp;,0,31/01/2024\n' * 2,
        "user,Screen,Response,word,correct,wrong\nu,trial,x,a,1,0\nu,trial,y,b,0,1\nEND OF FILE\n",
        f"{RECORD}\n" * 3,
        f'{{"data":[{RECORD},{RECORD}]}}',
    ],
    "wide": ["id,a,b\nx,1,0\ny,0,1\n", ",a,b\n1,1,0\n1,0,1\n", "user,a,a [Score],b,b [Score]\nx,p,1 / 1,q,0 / 1\n"],
    "duolingo": [
        "# user:a days:0.5 format:listen\nx1 Yo P _ n 2 0\nx2 soy V _ R 0 1\n",
        "timestamp,user_id,learning_language,lexeme_string,session_seen,session_correct\n"
        + "1700000000,u,es,gato/gato<n>,3,2\n" * 3,
    ],
    "xapi": ["\n".join(map(json.dumps, STATEMENTS)), pl.json_normalize(STATEMENTS).write_csv()],
}
CELLS = [None, -1, 2**62, 1e300, "", "x", b"\xff", "{}", "[1]", '{"1":{"tmpls":[1]}}']
COLUMNS = "revlog.id revlog.ease revlog.type revlog.time cards.ord cards.nid notes.sfld notes.flds col.models col.decks"


def damaged(content, chance):
    content = bytearray(content)
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(content))
        content[at : at + chance.randint(0, 4)] = bytes([chance.choice(b'",;\n\r\t {}[]<&:#019-\\\xe9\0')])
    return bytes(content)


def damaged_collections(folder, chance):
    """Packages with changed bytes, and databases with changed bytes or with cells of the wrong type."""
    profile = Profile(folder / "ann").study([("oak", at % 2, 3, 1_700_000_000_000 + at) for at in range(4)])
    new, old = (profile.export(folder / "ann.apkg", legacy).read_bytes() for legacy in (False, True))
    databases = [profile.path.read_bytes(), zipfile.ZipFile(io.BytesIO(old)).read("collection.anki21")]
    while True:
        yield damaged(chance.choice([new, old]), chance)
        content = bytearray(chance.choice(databases))
        for at in chance.sample([at for at in range(16, len(content), 7) if content[at]], 5):
            content[at] = chance.randrange(256)
        yield bytes(content)
        with closing(sqlite3.connect(":memory:")) as database:
            database.deserialize(databases[1][:18] + b"\1\1" + databases[1][20:])
            table, column = chance.choice(COLUMNS.split()).split(".")
            with suppress(sqlite3.Error), database:
                database.execute(f"UPDATE {table} SET {column} = ?", [chance.choice(CELLS)])
            yield database.serialize()


def read_or_refuse(content, folder):
    (folder / "log").write_bytes(content)
    try:
        rules = Rules(Columns(), LogOptions(max_bad_share=1), Outcomes(), "es")
        summary = parse_log(folder / "log", folder / "parsed", rules).summary
    except VpdmError:
        return False
    rows = pl.read_parquet(folder / "parsed" / "rows.parquet", columns=["learner", "word", "format", "correct"])
    assert len(rows.drop_nulls()) + len(pl.read_parquet(folder / "parsed" / "set_aside.parquet")) == summary.rows_read
    rmtree(folder / "parsed")
    return True


@pytest.mark.parametrize("minutes", [0, pytest.param(10, marks=pytest.mark.soak)])
@pytest.mark.parametrize("kind", [*SOUND, "anki"])
def test_damaged_files_are_read_or_refused(tmp_path, kind, minutes):
    chance, end, read = random.Random(minutes), time.monotonic() + 60 * minutes, []
    texts = (damaged(chance.choice(SOUND[kind]).encode(), chance) for _ in count())
    files = damaged_collections(tmp_path, chance) if kind == "anki" else texts
    for content in takewhile(lambda _: time.monotonic() < end, files) if minutes else islice(files, 20):
        faulthandler.dump_traceback_later(120, exit=True, file=2)
        try:
            read.append(read_or_refuse(content, tmp_path))
        finally:
            faulthandler.cancel_dump_traceback_later()
    print(f"{kind}: {len(read):,} files, {sum(read):,} read")
    assert any(read) and not all(read)
