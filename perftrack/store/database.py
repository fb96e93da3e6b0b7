"""The database connection: URLs, transactions, the write lock, and readable errors."""

from __future__ import annotations

import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy.exc import ArgumentError, DBAPIError, StatementError

from perftrack.errors import PerftrackError

LOCK_WAIT_SECONDS = 30
# Without these, a server that drops off the network holds a finished run for hours.
_TIMEOUTS = {
    "connect_timeout": "10",
    "keepalives_idle": "20",
    "keepalives_interval": "10",
    "tcp_user_timeout": "60000",
}
# From a database in SQL_ASCII, the driver would otherwise give bytes in place of text.
_ENCODING = {"client_encoding": "utf8"}
_WRITE_LOCK = int.from_bytes(b"perftrak")
_DAMAGE = "malformed|not a database|file format|no such|decode|column .* not exist"
_FORMS = "give a file's path, sqlite:///PATH or postgresql://USER@HOST/DATABASE"
_RESTORE = (
    "it was left untouched. Restore a backup, or move it away and bring the runs back with "
    "`perftrack sync` or `perftrack import`"
)


class Database:
    """One database. Writers take turns on both kinds, so that a check and an insert are one act."""

    def __init__(self, location: str | Path) -> None:
        self._url = _parse(location)
        self.is_sqlite = self._url.get_backend_name() == "sqlite"
        on_disk = self.is_sqlite and self._url.database not in (None, "", ":memory:")
        self.path = Path(self._url.database or "") if on_disk else None
        # A password may be in the query too, so none of it is shown.
        shown = self._url.set(drivername=self._url.get_backend_name(), query={})
        self.name = str(self.path or shown.render_as_string(hide_password=True))
        self._engine = self._sqlite() if self.is_sqlite else self._postgresql()

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        with self._explained(), self._engine.connect() as connection:
            self._limit_waiting(connection)
            try:
                yield connection
            except DBAPIError:
                raise
            except (zlib.error, ValueError, TypeError, KeyError, StatementError):
                # SQLite gives back whatever a bad page holds, of any type.
                raise self.damaged("a record cannot be read") from None

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """One transaction, schema changes included, which holds the write lock throughout."""
        with self._explained(), self._engine.begin() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("PRAGMA foreign_keys = ON")
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                self._limit_waiting(connection)
                connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_WRITE_LOCK})")
            yield connection

    def check_pages(self) -> None:
        """Refuse an SQLite file with a bad page anywhere: a write could spread the damage."""
        if self.is_sqlite:
            with self.reading() as connection:
                report = str(connection.exec_driver_sql("PRAGMA quick_check(1)").scalar())
            if report != "ok":
                raise self.damaged(report.splitlines()[-1])

    def damaged(self, cause: str) -> PerftrackError:
        return PerftrackError(f"the store {self.name} is damaged ({cause})", _RESTORE)

    def _limit_waiting(self, connection: sa.Connection) -> None:
        if not self.is_sqlite:
            connection.exec_driver_sql(f"SET LOCAL lock_timeout = '{LOCK_WAIT_SECONDS}s'")

    def _sqlite(self) -> sa.Engine:
        # The rollback journal stays: WAL fails on network file systems and in read-only folders.
        # With no isolation level the driver begins nothing by itself, and commits no DDL early.
        arguments = {"timeout": LOCK_WAIT_SECONDS, "isolation_level": None}
        if self.path:
            return sa.create_engine(self._url, connect_args=arguments)
        shared = arguments | {"check_same_thread": False}
        return sa.create_engine(self._url, connect_args=shared, poolclass=sa.StaticPool)

    def _postgresql(self) -> sa.Engine:
        url = self._url.set(query=_TIMEOUTS | dict(self._url.query) | _ENCODING)
        try:
            # A connection may idle through an hour of measuring, hence the ping.
            return sa.create_engine(url, pool_pre_ping=True, isolation_level="READ COMMITTED")
        except ImportError:
            raise PerftrackError(
                f"the store {self.name} needs psycopg 3; install perftrack with its `postgres` "
                "extra, or run: pip install 'psycopg[binary]'"
            ) from None
        except ArgumentError:
            raise PerftrackError(f"the database URL has bad options; {_FORMS}") from None

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except DBAPIError as error:
            raise self._explain(error) from None
        except (zlib.error, UnicodeDecodeError):
            raise self.damaged("a record fails its checksum") from None

    def _explain(self, error: DBAPIError) -> PerftrackError:
        cause = " ".join(str(error.orig).split("\n")[0].split())
        for secret in (self._url.password, *self._url.normalized_query.get("password", ())):
            cause = cause.replace(secret, "***") if secret else cause
        if re.search(_DAMAGE, cause):
            return self.damaged(cause)
        if re.search("is locked|lock timeout", cause):
            advice = "another program holds its lock; try again when that has finished"
        elif re.search("readonly|read-only|permission denied", cause):
            advice = "get write access to it, or name another store with --db"
        elif re.search("is full|No space|disk I/O", cause):
            advice = "free some space on its disk"
        else:
            advice = "check --db, PERFTRACK_DB or `db` in perftrack.toml"
        return PerftrackError(f"cannot use the store {self.name}: {cause}", advice)


def _parse(location: str | Path) -> sa.URL:
    text = str(location)
    if "://" not in text:
        if re.search(r"\bpassword\s*=|^postgres(ql)?:", text):
            raise PerftrackError(f"the database URL cannot be read; {_FORMS}")
        return sa.URL.create("sqlite", database=str(Path(text).expanduser().absolute()))
    try:
        url = sa.make_url(text)
    except (ArgumentError, ValueError):
        raise PerftrackError(f"the database URL cannot be read; {_FORMS}") from None
    if "@" in f"{url.host}" or (url.password and "@" in f"{url.database}"):
        raise PerftrackError("the database URL has a second @; in a password, write it as %40")
    backend = url.drivername.partition("+")[0]
    if backend in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if backend != "sqlite":
        raise PerftrackError(f"perftrack cannot keep a store in {backend}; {_FORMS}")
    if url.host or url.username or url.port:
        raise PerftrackError("an SQLite URL has three slashes before its path: sqlite:///PATH")
    return url.set(drivername="sqlite")
