from itertools import count

import polars as pl
import pytest

from vpdm_pipeline.logs.merge import merge_logs
from vpdm_pipeline.logs.options import Columns, LogOptions, Outcomes, Rules
from vpdm_pipeline.logs.read import parse_log


class Exports:
    """Saves files and reads them as the pipeline does."""

    def __init__(self, folder):
        self.folder, self.names = folder, map(str, count())

    def save(self, content, name=None):
        path = self.folder / (name or next(self.names))
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def parse(self, content, columns=None, outcomes=None, **options):
        """The summary, and the folder that holds the rows."""
        path = self.save(content) if isinstance(content, str | bytes) else content
        folder = self.folder / next(self.names)
        rules = Rules(Columns(**columns or {}), LogOptions(**options), Outcomes(**outcomes or {}), "es")
        return parse_log(path, folder, rules).summary, folder

    def read(self, content, columns=None, **options):
        return pl.read_parquet(self.parse(content, columns, **options)[1] / "rows.parquet").drop("event", strict=False)

    def merge(self, *contents, exclude=(), **options):
        """The merged rows and their summary, once every row read has been accounted for."""
        summaries, folders = zip(*(self.parse(content, **options) for content in contents), strict=True)
        out = self.folder / next(self.names)
        merge, rows = merge_logs(folders, out, exclude), pl.read_parquet(out)
        aside = sum(len(pl.read_parquet(folder / "set_aside.parquet")) for folder in folders)
        assert sum(each.rows_read for each in summaries) == len(rows) + aside + merge.counted_once + merge.excluded
        return rows, merge


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    return Exports(tmp_path_factory.mktemp("exports"))
