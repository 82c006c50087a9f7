"""Dagster's SQLite event log, with its connections kept open.

The stock class builds an engine, compiles its SQL and checkpoints the file anew for each event,
which is a third of a run that has nothing to train. The files on disk are the same.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from dagster._core.storage.event_log import SqliteEventLogStorage
from sqlalchemy import Connection, Engine, create_engine
from sqlalchemy.exc import DBAPIError

from vpdm_pipeline.home.disk import is_full
from vpdm_pipeline.home.layout import Home


class NoRoomForEvents(BaseException):
    """Not an `Exception`, which Dagster would print, and then try to log to the same full disk, over and over."""


class OpenEventLog(SqliteEventLogStorage):
    def __init__(self, base_dir: str, inst_data: Any = None) -> None:
        self._engine = cache(self._open)
        self._opened: list[Engine] = []
        super().__init__(base_dir, inst_data)

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> "OpenEventLog":
        return cls(inst_data=inst_data, **config_value)

    def _open(self, shard: str) -> Engine:
        engine = create_engine(self.conn_string_for_shard(shard), connect_args={"timeout": 60})
        self._opened.append(engine)
        self._initdb(engine)
        return engine

    @contextmanager
    def _connect(self, shard: str) -> Iterator[Connection]:
        try:
            with self._db_lock, self._engine(shard).begin() as connection:
                connection.exec_driver_sql("PRAGMA synchronous=NORMAL")  # a power cut loses events, not the file
                yield connection
        except DBAPIError as error:
            if is_full(Home(Path(self._base_dir)), error):
                raise NoRoomForEvents from None
            raise

    def dispose(self) -> None:
        super().dispose()
        for engine in self._opened:
            engine.dispose()  # which folds its write-ahead log, some megabytes, into the database
