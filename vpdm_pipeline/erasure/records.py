"""What quotes ids: the databases of Dagster and MLflow, the servers' output, the reports and the verdicts."""

import mmap
import shutil
from collections.abc import Callable, Collection
from dataclasses import asdict, replace
from pathlib import Path

import sqlalchemy as sa

from ..monitoring.series import MONITORING_TABLE
from ..pipeline.home import Home
from ..pipeline.inbox import SET_ASIDE
from ..pipeline.ledger import Ledger
from ..registry.addresses import embedded_database, sqlite_uri
from ..settings import read_settings
from ..storage import replacing
from .mentions import Mentions

_MLFLOW_TEXT = ("value", "description")


def redact_records(home: Home, mentions: Mentions) -> None:
    with Ledger(home).editing() as verdicts:
        for reading, verdict in verdicts.items():
            verdicts[reading] = replace(verdict, **mentions.in_value(asdict(verdict)))
    for table in (SET_ASIDE, MONITORING_TABLE):
        (home.reports / table).unlink(missing_ok=True)
    for page in home.reports.rglob("*.html"):
        redact_file(page, mentions.in_page)
    with home.lock("outbox"):
        for alert in home.outbox.glob("*.json"):
            redact_file(alert, mentions.in_cell)
    for log in (home.root / "servers").glob("*.log"):
        _blank_lines(log, mentions)
    for folder in (home.root / "study", *home.root.glob(".fetched-*")):
        shutil.rmtree(folder, ignore_errors=True)
    for database in (home.root / "dagster").rglob("*.db"):
        _redact_sqlite(database, mentions)
    if embedded_database(home).exists():  # also what MLflow keeps of deleted versions
        _redact(sqlite_uri(embedded_database(home)), mentions.in_name, mentions, only=_MLFLOW_TEXT)
        _compact(embedded_database(home))
    if url := home.settings().cluster.database:
        _redact(dagster := sa.make_url(url).set(drivername="postgresql+psycopg2"), mentions.in_cell, mentions)
        if not read_settings(home.settings_file).cluster.database:  # so `vpdm cluster` made it
            _redact(dagster.set(database="mlflow"), mentions.in_name, mentions, only=_MLFLOW_TEXT)


def redact_file(path: Path, redact: Callable[[str], str]) -> None:
    if (redacted := redact(text := path.read_text("utf-8", "replace"))) != text:
        with replacing(path) as draft:
            draft.write_text(redacted, "utf-8")


def _blank_lines(log: Path, mentions: Mentions) -> None:
    """In place and to the same length, since a server may be appending."""
    with log.open("rb") as lines, log.open("rb+") as file:
        at = 0
        for line in lines:
            if mentions.in_text(text := line.decode(errors="replace")) != text:
                file.seek(at)
                file.write(b"-" * len(line.rstrip(b"\n")))
            at += len(line)


def _redact_sqlite(database: Path, mentions: Mentions) -> None:
    is_changed = _redact(sqlite_uri(database), mentions.in_cell, mentions)
    files = (database, database.with_name(f"{database.name}-wal"))
    if is_changed or any(_holds(file, fragment) for file in files for fragment in mentions.fragments):
        _compact(database)


def _holds(file: Path, text: str) -> bool:
    """Also in the pages that SQLite has freed."""
    if not file.exists() or not file.stat().st_size:
        return False
    with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.find(text.encode()) >= 0


def _compact(database: Path) -> None:
    with _engine(sqlite_uri(database)).connect() as connection:
        connection.exec_driver_sql("VACUUM")
        connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")


def _redact(url: str | sa.URL, redact: Callable[[str], str], mentions: Mentions, only: Collection[str] = ()) -> bool:
    """In every column of text, or `only` in those of these names. Returns whether any changed."""
    changed = set[str]()
    with _engine(url).connect() as connection:
        if is_sqlite := connection.dialect.name == "sqlite":
            connection.exec_driver_sql("PRAGMA secure_delete = ON")
        for (_, table), columns in sa.inspect(connection).get_multi_columns().items():
            names = [each["name"] for each in columns if isinstance(each["type"], sa.String)]
            rows = sa.table(table, *(sa.column(name, sa.Text) for name in names if name in (only or names)))
            for column in rows.columns:
                may_mention = sa.or_(sa.false(), *map(column.contains, mentions.fragments))
                for text in set(connection.scalars(sa.select(column).where(may_mention))):
                    if isinstance(text, str) and (redacted := redact(text)) != text:
                        connection.execute(rows.update().where(column == text).values({column: redacted}))
                        changed.add(table)
        for table in () if is_sqlite else changed:
            connection.exec_driver_sql(f'VACUUM FULL "{table}"')
    return bool(changed)


def _engine(url: str | sa.URL) -> sa.Engine:
    waiting = {"timeout": 60} if sa.make_url(url).drivername == "sqlite" else {"connect_timeout": 10}
    return sa.create_engine(url, poolclass=sa.NullPool, isolation_level="AUTOCOMMIT", connect_args=waiting)
