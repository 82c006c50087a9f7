"""A file that cannot be read is refused with its cause, quickly, and never with a crash."""

import gzip
import io
import subprocess
import sys
import zipfile

import pytest
from xlsxwriter import Workbook

from vpdm_pipeline.errors import VpdmError
from vpdm_pipeline.logs.limits import MAX_COLUMNS, MAX_LINE_BYTES

HEAD = "user,word,correct,timestamp\n"
RECORD = '{"user":"u","word":"a","correct":1}'
REFUSED = {
    "as in word = ": "user,format,correct\nu,listen,1\nu,typed,0\n",
    "usual name for `word`": "user,number,ok,hinted\nu,17,1,0\nu,18,0,0\n",
    "scored first, against the key": "pupil,oak,elm,ash\np,4,2,-1\nq,4,3,2\nr,5,3,2\n",
    "options that learners chose": "user,word,result\nu,oak,B\nu,elm,D\n",
    "scored first, as right or wrong": "user,word,score\n" + "".join(f"u,oak,{n}\n" for n in range(40, 99)),
    "stops short": HEAD + "u,a,1,2024-01-01\nu,b",
    "no rows under its header": HEAD,
    "gzip stream ends early": gzip.compress(HEAD.encode())[:-9],
    "array is not closed": f"[{RECORD},",
    "not valid JSON at line 1": f"// March\n[{RECORD}]",
    'orient="records"': '{"user":{"0":"u","1":"v"},"word":{"0":"a","1":"b"},"correct":{"0":1,"1":0}}',
    "only some of its lines are UTF-8": HEAD.encode() + "u,é,1,\n".encode("cp1252") + "u,é,1,\n".encode(),
    "columns, over the limit": "a," * MAX_COLUMNS + "b\n1\n",
    "line is longer than the limit": HEAD + "a" * (MAX_LINE_BYTES + 1),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_refusal_names_its_cause(exports, cause):
    with pytest.raises(VpdmError, match=cause) as refusal:
        exports.read(REFUSED[cause])
    assert "vpdm.toml:" not in str(refusal.value), "a refusal with a setting to paste belongs in test_remedies.py"


UNDER_A_CAP = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9, 2 * 10**9))
from pathlib import Path
from vpdm_pipeline.errors import VpdmError
from vpdm_pipeline.logs.options import Columns, LogOptions
from vpdm_pipeline.logs.read import read_log, read_queries

for name in sys.argv[1:]:
    read, how = (read_queries, {}) if name.endswith("queries") else (read_log, {"language": "en"})
    try:
        read(Path(name), columns=Columns(), options=LogOptions(), **how)
    except VpdmError as refusal:
        print(refusal)
"""


def with_sheet(parts):
    """A workbook that says its sheet is one cell, whatever the sheet holds."""
    plain, content = io.BytesIO(), io.BytesIO()
    with Workbook(plain) as book:
        book.add_worksheet().write(0, 0, 1)
    with zipfile.ZipFile(plain) as old, zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as new:
        for name in old.namelist():
            start, mark, end = old.read(name).partition(b"</sheetData>")
            with new.open(name, "w") as part:
                for piece in (start, *(parts if mark else []), mark, end):
                    part.write(piece)
    return content.getvalue()


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap is Linux's")
@pytest.mark.slow
def test_runaway_files_are_refused_under_a_memory_cap(exports):
    def hundred_gigabytes(unit):
        return gzip.compress(HEAD.encode()) + gzip.compress(unit * (10**7 // len(unit))) * 10**4

    # The directory is believed when it says that a part is too large, so the part need not be.
    swollen = bytearray(with_sheet([]))
    size_at = swollen.index(b"PK\x01\x02") + 24
    swollen[size_at : size_at + 4] = (4 * 10**9).to_bytes(4, "little")
    stray = with_sheet([b'<row r="1048576"><c r="XFD1048576"><v>1</v></c></row>'])
    bombs = {
        exports.save(hundred_gigabytes(b"\0")): "limit on decompressed size",
        exports.save(hundred_gigabytes(b"u,a,1,\n"), "queries"): "limit on decompressed size",
        exports.save(bytes(swollen)): "unpacks to more than the limit",
        exports.save(stray): "reaches to cell XFD1048576",
    }
    run = subprocess.run([sys.executable, "-c", UNDER_A_CAP, *bombs], capture_output=True, text=True, timeout=120)
    for path in bombs:
        path.unlink()
    assert run.returncode == 0, run.stderr
    for cause, refusal in zip(bombs.values(), run.stdout.splitlines(), strict=True):
        assert cause in refusal
