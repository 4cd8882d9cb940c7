"""The tables of a memory file, and the migration from each earlier format."""

import sqlite3

from kbl.support.errors import KblError, Position

FORMAT_VERSION = 2
ROOT_SCOPE = 0  # holds the entries that belong to no knowledge base, and the limits that a new scope starts with

_APPLICATION_ID = int.from_bytes(b"kblm")

# `entries.stored` is a Unix time. `entries.used` is the value of the logical `scopes.clock` at the last use.
_TABLES = (
    """CREATE TABLE entries (
        scope INTEGER, topic TEXT, question TEXT, answer TEXT NOT NULL, basis TEXT, steps INTEGER NOT NULL,
        stored REAL NOT NULL, used INTEGER NOT NULL, search_key TEXT,
        PRIMARY KEY (scope, topic, question)) WITHOUT ROWID""",
    "CREATE INDEX computed ON entries (scope, topic, basis) WHERE basis IS NOT NULL",
    "CREATE INDEX by_search_key ON entries (scope, topic, search_key) WHERE search_key IS NOT NULL",
    """CREATE TABLE scopes (
        scope INTEGER PRIMARY KEY, owner TEXT, entries INTEGER DEFAULT 0, hits INTEGER DEFAULT 0,
        misses INTEGER DEFAULT 0, saved INTEGER DEFAULT 0, steps_saved INTEGER DEFAULT 0,
        capacity INTEGER, expiry REAL, clock INTEGER DEFAULT 0)""",
    """CREATE TRIGGER count_insert AFTER INSERT ON entries
        BEGIN UPDATE scopes SET entries = entries + 1 WHERE scope = new.scope; END""",
    """CREATE TRIGGER count_delete AFTER DELETE ON entries
        BEGIN UPDATE scopes SET entries = entries - 1 WHERE scope = old.scope; END""",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)
_NEW_DATABASE = (*_TABLES, f"INSERT INTO scopes (scope) VALUES ({ROOT_SCOPE})")
_MIGRATION_FROM_FORMAT_1 = (
    "DROP TRIGGER gained",
    "DROP TRIGGER lost",
    "DROP INDEX computed",
    "ALTER TABLE entries RENAME TO format_1_entries",
    *_TABLES,
    f"""INSERT INTO scopes (scope, hits, misses, saved, steps_saved, capacity, expiry, clock)
        SELECT {ROOT_SCOPE}, hits, misses, saved, steps_saved, capacity, expiry, clock FROM state""",
    f"""INSERT INTO entries (scope, topic, question, answer, basis, steps, stored, used)
        SELECT {ROOT_SCOPE}, topic, question, answer, basis, steps, stored, used FROM format_1_entries""",
    "DROP TABLE format_1_entries",
    "DROP TABLE state",
)
_INDEXED_COLUMN_BY_LIMIT = frozendict(capacity="used", expiry="stored")


def prepare_schema(connection: sqlite3.Connection, error_position: Position) -> None:
    """Create the schema in an empty database, or migrate a memory of format 1. Reject any other database.

    The caller holds a transaction, so an interrupted migration leaves the file as it was.
    """
    query = "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
    application_id, version, object_count = connection.execute(query).fetchone()
    statements: tuple[str, ...]
    if (application_id, version, object_count) == (0, 0, 0):
        statements = _NEW_DATABASE
    elif application_id != _APPLICATION_ID:
        raise KblError("this database is not a kbl memory", error_position, hint="name a new file")
    elif version == 1:
        statements = _MIGRATION_FROM_FORMAT_1
    elif version == FORMAT_VERSION:
        return
    else:
        message = f"the memory has format {version}, and this kbl reads formats 1 to {FORMAT_VERSION}"
        raise KblError(message, error_position, hint="upgrade kbl")
    for statement in statements:
        connection.execute(statement)
    update_limit_indexes(connection)


def update_limit_indexes(connection: sqlite3.Connection) -> None:
    """Create or drop the index that enforces each limit. It slows writes, so it exists only while a scope needs it."""
    for limit, column in _INDEXED_COLUMN_BY_LIMIT.items():
        (scope_count,) = connection.execute(f"SELECT count({limit}) FROM scopes").fetchone()
        if scope_count:
            connection.execute(f"CREATE INDEX IF NOT EXISTS by_{column} ON entries (scope, {column})")
        else:
            connection.execute(f"DROP INDEX IF EXISTS by_{column}")
