import polars as pl
import pytest

from vpdm_pipeline.cli.output import write_table
from vpdm_pipeline.errors import VpdmError

TABLE = pl.DataFrame({"learner": ["+24bHaLs", "=1+1", "{=1+1}", "007", "猫"], "change": -1.5})


@pytest.mark.parametrize(
    ("suffix", "read"), [(".parquet", pl.read_parquet), (".jsonl", pl.read_ndjson), (".xlsx", pl.read_excel)]
)
def test_text_is_verbatim(tmp_path, suffix, read):
    write_table(TABLE, f"{tmp_path}/out{suffix}")
    assert read(tmp_path / f"out{suffix}").equals(TABLE)


def test_a_csv_holds_no_formula_and_excel_knows_its_encoding(tmp_path):
    write_table(TABLE, f"file://{tmp_path}/out.csv")
    lines = (tmp_path / "out.csv").read_text(encoding="utf-8").splitlines()
    assert lines[:3] == ["\ufefflearner,change", "'+24bHaLs,-1.5", "'=1+1,-1.5"]


def test_an_unknown_extension_is_refused(tmp_path):
    with pytest.raises(VpdmError, match=r"\.parquet"):
        write_table(TABLE, f"{tmp_path}/out.txt")


@pytest.mark.parametrize("out", ["ftp://host/x.csv", "s3:/bucket/x.csv", "memory://x.parquet"])
def test_an_address_never_becomes_a_local_folder(tmp_path, monkeypatch, out):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(VpdmError, match="neither a path nor"):
        write_table(TABLE, out)
    assert not any(tmp_path.iterdir())
