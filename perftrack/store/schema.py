"""Check that a database is a perftrack store, and migrate it to the current revision."""

from __future__ import annotations

from pathlib import Path

import sqlalchemy as sa

from perftrack.errors import PerftrackError
from perftrack.store.database import Database
from perftrack.store.tables import REVISION, VERSION_TABLE, metadata

_MIGRATIONS = Path(__file__).with_name("migrations")


def prepare(database: Database, create: bool) -> bool:
    """Migrate the store if it is old, or make it if asked. Says whether there is one now."""
    if database.path and not _prepare_file(database.path, create):
        return False
    with database.reading() as connection:
        revision = _revision(database, connection)
    if revision == REVISION:
        return True
    if revision is None and not create:
        return False
    _migrate(database)
    return True


def _prepare_file(path: Path, create: bool) -> bool:
    try:
        if path.is_dir():
            raise PerftrackError(f"the store {path} is a folder; name a file in it")
        if create:
            path.parent.mkdir(parents=True, exist_ok=True)
        return create or path.exists()
    except OSError as error:
        raise PerftrackError(f"cannot use the store {path}: {error.strerror}") from None


def _revision(database: Database, connection: sa.Connection) -> str | None:
    """None for an empty database. Refuses all that this version must not touch."""
    names = set(sa.inspect(connection).get_table_names())
    if not names:
        return None
    if VERSION_TABLE not in names:
        raise PerftrackError(
            f"{database.name} is not a perftrack store (it has the table {min(names)!r}) and was "
            "left untouched; name a new file or an empty database with --db"
        )
    found = connection.scalars(sa.text(f"SELECT version_num FROM {VERSION_TABLE}")).all()
    if len(found) != 1:
        raise database.damaged("it does not record its revision")
    revision = str(found[0])
    if revision == REVISION:
        if missing := metadata.tables.keys() - names:
            raise database.damaged(f"the table {min(missing)} is missing")
    elif revision not in {path.name.partition("_")[0] for path in _MIGRATIONS.glob("*/*.py")}:
        raise PerftrackError(
            f"the store {database.name} was written by a newer perftrack (revision {revision!r}; "
            f"this one knows up to {REVISION!r}) and was left untouched; upgrade perftrack"
        )
    return revision


def _migrate(database: Database) -> None:
    from alembic import command
    from alembic.config import Config

    database.check_pages()
    with database.writing() as connection:
        # Another process may have done it while this one waited for the lock.
        if _revision(database, connection) != REVISION:
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
            command.upgrade(config, REVISION)
