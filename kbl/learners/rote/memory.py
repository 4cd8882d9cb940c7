"""A persistent map from (topic, question) to answer in one SQLite file, which several processes may share.

Every operation is one transaction. A confirmed answer (one given by the user) is on disk before `store` returns.
A computed answer has a `basis`: the fingerprint of its dependencies, without which it is stale.
The file is divided into scopes, each with its own entries, counters and limits.
"""

import copy
import json
import re
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from datetime import timedelta
from os import PathLike
from pathlib import Path
from typing import Any

from kbl.learners.rote.memory_schema import ROOT_SCOPE, prepare_schema, update_limit_indexes
from kbl.model import literals
from kbl.support.errors import KblError, Position

_LOCK_TIMEOUT_SECONDS = 60
_MAX_SQLITE_INTEGER = 2**63 - 1
_SECONDS_PER_UNIT = frozendict(w=7 * 86400, d=86400, h=3600, m=60, s=1)

_COUNTERS = ("hits", "misses", "saved", "steps_saved")

_KEY_CONDITION = "scope = ?1 AND topic = ?2 AND question = ?3"
_CLOCK = "(SELECT clock FROM scopes WHERE scope = ?1)"
_SELECT_ENTRY = f"SELECT answer, basis, steps FROM entries WHERE {_KEY_CONDITION}"
_DELETE_ENTRY = f"DELETE FROM entries WHERE {_KEY_CONDITION}"
_RECORD_HIT = "UPDATE scopes SET hits = hits + 1, steps_saved = steps_saved + ?, clock = clock + 1 WHERE scope = ?"
_MARK_USED = f"UPDATE entries SET used = {_CLOCK} WHERE {_KEY_CONDITION}"
_UPSERT_ENTRY = f"""INSERT INTO entries VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, {_CLOCK}, ?8)
    ON CONFLICT (scope, topic, question) DO UPDATE SET
    answer = excluded.answer, basis = excluded.basis, steps = excluded.steps, stored = excluded.stored,
    used = excluded.used, search_key = excluded.search_key WHERE basis IS NOT NULL OR excluded.basis IS NULL"""
_COPY_ROOT_ENTRY = f"""INSERT INTO entries
    SELECT ?1, topic, question, answer, basis, steps, stored, used, ?4 FROM entries
    WHERE scope = {ROOT_SCOPE} AND topic = ?2 AND question = ?3"""
_EVICT_ENTRIES = """DELETE FROM entries WHERE scope = ?1
    AND (topic, question) IN (SELECT topic, question FROM entries WHERE scope = ?1 ORDER BY used LIMIT ?2)"""


@dataclass(frozen=True)
class Entry:
    """A question and an answer, each any JSON value."""

    topic: str
    question: Any
    answer: Any
    basis: str | None = None  # the fingerprint of a computed answer's dependencies; None for a confirmed answer
    steps: int = 0  # the inference steps that computing the answer took
    scope_id: int | None = field(default=None, compare=False, repr=False)  # where `Memory.entries` found it


@dataclass(frozen=True)
class MemoryStatistics:
    """The counters and limits of a memory. The field names are columns of its `scopes` table."""

    entries: int
    hits: int
    misses: int
    saved: int  # answers written
    steps_saved: int  # inference steps avoided by hits
    capacity: int | None
    expiry: float | None  # seconds

    def __str__(self) -> str:
        expiry_text = _format_duration(self.expiry) if self.expiry else "none"
        return (
            f"entries {self.entries:,}, hits {self.hits:,}, misses {self.misses:,}, answers saved {self.saved:,}, "
            f"steps saved {self.steps_saved:,}, capacity {self.capacity or 'none'}, expiry {expiry_text}"
        )


class _ConnectionOwner:
    """Closes `connection` when it is garbage-collected. All scopes of one `Memory` refer to the same instance."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        weakref.finalize(self, connection.close)


class Memory:
    """A rote memory, in the file `path` or else in RAM. It evicts nothing until a capacity or an expiry is set.

    An instance looks up and stores in one scope, at first the root scope. On the root scope, `entries`, `statistics`
    and the limits cover every scope.

    >>> memory = Memory()
    >>> memory.store(Entry("cost", {"make": "audi"}, 450))
    >>> memory.look_up("cost", {"make": "audi"}).answer, memory.look_up("cost", {"make": "fiat"})
    (450, None)
    """

    def __init__(self, path: str | PathLike[str] | None = None, now: Callable[[], float] = time.time) -> None:
        self._error_position = Position("memory" if path is None else str(path))
        self._get_time = now
        self._scope_id = ROOT_SCOPE
        self._visible_scope_condition = "TRUE"
        self.directory = Path.cwd() if path is None else Path(path).absolute().parent.resolve()
        with self._translate_errors():
            database = ":memory:" if path is None else Path(path).absolute()
            # The garbage collector may close the connection from any thread.
            self._connection = sqlite3.connect(
                database, timeout=_LOCK_TIMEOUT_SECONDS, isolation_level=None, check_same_thread=False
            )
            self._lock = threading.RLock()
            self._connection_owner = _ConnectionOwner(self._connection)
            try:
                with self.transaction(expire=False) as connection:
                    prepare_schema(connection, self._error_position)
                self._enable_write_ahead_log()
            except BaseException:
                self.close()
                raise

    def __enter__(self) -> Memory:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the file, for all of its scopes. It is also closed when the last of them is garbage-collected."""
        self._connection.close()

    def look_up(
        self,
        topic: str,
        question: Any,
        basis: str | None = None,
        find_alternative: Callable[[], Entry | None] | None = None,
    ) -> Entry | None:
        """Return the entry for `question` and mark it as used, or None. An entry with another `basis` is deleted.

        If `question` has no entry, the entry that `find_alternative` returns, if any, is looked up instead.
        """
        key = self._scope_id, topic, _encode_question(question)
        with self.transaction(durable=False) as connection:
            row = connection.execute(_SELECT_ENTRY, key).fetchone()
            if row is not None:
                answer_json, stored_basis, steps = row
                if stored_basis in (None, basis):
                    connection.execute(_RECORD_HIT, (steps, self._scope_id))
                    connection.execute(_MARK_USED, key)
                    return Entry(topic, question, json.loads(answer_json), stored_basis, steps)
                self.invalidate(topic, basis)
            if find_alternative and (alternative := find_alternative()):
                return self.look_up(topic, alternative.question, basis)
            connection.execute("UPDATE scopes SET misses = misses + 1 WHERE scope = ?", (self._scope_id,))
        return None

    def peek(self, topic: str, question: Any) -> Entry | None:
        """Return the entry for `question`, or None, without marking it as used or counting a hit or a miss."""
        entries = self._select_entries(_KEY_CONDITION, self._scope_id, topic, _encode_question(question))
        return entries[0] if entries else None

    def search(self, topic: str, search_key: str) -> list[Entry]:
        """Return the entries that were stored with `search_key`, least recently used first, without marking them."""
        condition = "scope = ? AND topic = ? AND search_key = ?"
        return self._select_entries(condition, self._scope_id, topic, search_key, index="by_search_key")

    def store(self, entry: Entry, search_key: str | None = None) -> None:
        """Add an entry or replace the one for its question. A computed answer never replaces a confirmed one."""
        key = self._scope_id, entry.topic, _encode_question(entry.question)
        row = *key, _encode_json(entry.answer), entry.basis, entry.steps, self._get_time(), search_key
        with self.transaction(durable=entry.basis is None) as connection:
            connection.execute("UPDATE scopes SET saved = saved + 1, clock = clock + 1 WHERE scope = ?", key[:1])
            connection.execute(_UPSERT_ENTRY, row)
            self._evict_excess()

    def entries(self, topic: str | None = None) -> list[Entry]:
        """Return the entries of `topic`, or of all topics if it is None, least recently used first."""
        return self._select_entries(f"{self._visible_scope_condition} AND (?1 IS NULL OR topic = ?1)", topic)

    def forget(self, entries: Iterable[Entry]) -> int:
        """Delete `entries`, and return how many of them were in the memory."""
        keys = [(entry.scope_id or self._scope_id, entry.topic, _encode_question(entry.question)) for entry in entries]
        with self.transaction() as connection:
            return connection.executemany(_DELETE_ENTRY, keys).rowcount

    def invalidate(self, topic: str, basis: str | None) -> None:
        """Delete the computed answers of `topic` whose fingerprint is not `basis`."""
        with self.transaction(durable=False) as connection:
            for operator in ("<", ">"):  # two range scans, since != would scan the whole index
                query = f"DELETE FROM entries INDEXED BY computed WHERE scope = ? AND topic = ? AND basis {operator} ?"
                connection.execute(query, (self._scope_id, topic, basis or ""))

    def set_capacity(self, capacity: int | None) -> None:
        """Keep at most `capacity` entries in a scope, evicting the least recently used. None removes the limit."""
        if capacity is not None and not (isinstance(capacity, int) and 1 <= capacity <= _MAX_SQLITE_INTEGER):
            raise KblError(f"capacity must be an integer from 1, or none, got {capacity!r}")
        with self.transaction():
            self._set_limit("capacity", capacity)
            self._evict_excess()

    def set_expiry(self, expiry: str | timedelta | None) -> None:
        """Delete each entry at the age `expiry`, such as `30d`, counted from storing. None removes the limit."""
        seconds = None if expiry is None else _parse_expiry(expiry)
        with self.transaction(expire=False):  # the previous expiry must not delete entries while it is replaced
            self._set_limit("expiry", seconds)
            self._delete_expired()

    @property
    def statistics(self) -> MemoryStatistics:
        totals = ", ".join(f"sum({name})" for name in ("entries", *_COUNTERS))
        with self.transaction(durable=False) as connection:
            counts = connection.execute(f"SELECT {totals} FROM scopes WHERE {self._visible_scope_condition}").fetchone()
            limits = connection.execute("SELECT capacity, expiry FROM scopes WHERE scope = ?", (self._scope_id,))
            return MemoryStatistics(*counts, *limits.fetchone())

    def get_scope_owners(self) -> dict[int, Any]:
        """Return the owner, a JSON value, of each scope but the root scope."""
        with self.transaction(durable=False, expire=False) as connection:
            rows = connection.execute("SELECT scope, owner FROM scopes WHERE owner IS NOT NULL").fetchall()
        return {scope_id: json.loads(owner) for scope_id, owner in rows}

    def get_scope(self, scope_id: int) -> Memory:
        """Return a view of one scope, which shares this memory's connection."""
        scope = copy.copy(self)
        scope._scope_id = scope_id
        scope._visible_scope_condition = f"scope = {scope_id:d}"
        return scope

    def create_scope(self, owner: Any) -> Memory:
        """Return a new scope for `owner`, with the limits of the root scope."""
        query = f"""INSERT INTO scopes (owner, capacity, expiry, clock)
            SELECT ?, capacity, expiry, clock FROM scopes WHERE scope = {ROOT_SCOPE} RETURNING scope"""
        with self.transaction(durable=False, expire=False) as connection:
            [(scope_id,)] = connection.execute(query, (_encode_json(owner),)).fetchall()
        return self.get_scope(scope_id)

    def set_owner(self, owner: Any) -> None:
        with self.transaction(durable=False, expire=False) as connection:
            connection.execute("UPDATE scopes SET owner = ? WHERE scope = ?", (_encode_json(owner), self._scope_id))

    def adopt_entries(
        self, topic: str, accepts: Callable[[Entry], bool], make_search_key: Callable[[Any], str] | None = None
    ) -> None:
        """Move to this scope the root scope's entries of `topic` that `accepts`. Format 1 has only such entries."""
        with self.transaction(durable=False, expire=False) as connection:
            entries = list(filter(accepts, self._select_entries("scope = ? AND topic = ?", ROOT_SCOPE, topic)))
            for entry in entries:
                question_json = _encode_question(entry.question)
                search_key = make_search_key(entry.question) if make_search_key else None
                connection.execute(_DELETE_ENTRY, (self._scope_id, topic, question_json))
                connection.execute(_COPY_ROOT_ENTRY, (self._scope_id, topic, question_json, search_key))
                connection.execute(_DELETE_ENTRY, (ROOT_SCOPE, topic, question_json))
            if entries:
                self._adopt_counters()

    @contextmanager
    def transaction(self, durable: bool = True, expire: bool = True) -> Iterator[sqlite3.Connection]:
        """Run the block atomically under the write lock. A nested call joins the outer transaction.

        Every commit survives a process crash, and a `durable` one also survives a power failure.
        `expire` deletes the expired entries first.
        """
        with self._lock, self._translate_errors():
            if self._connection.in_transaction:
                yield self._connection
                return
            with self._connection as connection:
                connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
                connection.execute("BEGIN IMMEDIATE")
                if expire:
                    self._delete_expired()
                yield connection

    def _select_entries(self, condition: str, *parameters: Any, index: str | None = None) -> list[Entry]:
        table = "entries" if index is None else f"entries INDEXED BY {index}"
        query = f"SELECT topic, question, answer, basis, steps, scope FROM {table} WHERE {condition} ORDER BY +used"
        with self.transaction(durable=False) as connection:
            rows = connection.execute(query, parameters).fetchall()
        return [
            Entry(topic, json.loads(question), json.loads(answer), basis, steps, scope_id)
            for topic, question, answer, basis, steps, scope_id in rows
        ]

    def _adopt_counters(self) -> None:
        """Move the root scope's counters to this scope, and advance this scope's clock past the adopted entries."""
        additions = ", ".join(f"{name} = scopes.{name} + root.{name}" for name in _COUNTERS)
        self._connection.execute(
            f"""UPDATE scopes SET {additions}, clock = max(scopes.clock, root.clock)
            FROM scopes AS root WHERE root.scope = {ROOT_SCOPE} AND scopes.scope = ?""",
            (self._scope_id,),
        )
        resets = ", ".join(f"{name} = 0" for name in _COUNTERS)
        self._connection.execute(f"UPDATE scopes SET {resets} WHERE scope = {ROOT_SCOPE}")

    def _set_limit(self, name: str, value: float | None) -> None:
        self._connection.execute(f"UPDATE scopes SET {name} = ? WHERE {self._visible_scope_condition}", (value,))
        update_limit_indexes(self._connection)

    def _evict_excess(self) -> None:
        query = (
            f"SELECT scope, entries - capacity FROM scopes WHERE entries > capacity AND {self._visible_scope_condition}"
        )
        for scope_id, excess_count in self._connection.execute(query).fetchall():
            self._connection.execute(_EVICT_ENTRIES, (scope_id, excess_count))

    def _delete_expired(self) -> None:
        query = f"SELECT scope, expiry FROM scopes WHERE expiry IS NOT NULL AND {self._visible_scope_condition}"
        for scope_id, expiry in self._connection.execute(query).fetchall():
            self._connection.execute(
                "DELETE FROM entries INDEXED BY by_stored WHERE scope = ? AND stored <= ?",
                (scope_id, self._get_time() - expiry),
            )

    def _enable_write_ahead_log(self) -> None:
        """Switch to WAL mode. SQLite does not wait for that lock, so if it is busy a later connection switches."""
        try:
            self._connection.execute("PRAGMA journal_mode = WAL")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise KblError(f"cannot use the file as a memory: {error}", self._error_position) from error


type MemorySource = Memory | str | PathLike[str] | None


def open_memory(memory: MemorySource) -> AbstractContextManager[Memory]:
    """Return a context manager that opens and closes the file `memory`. A `Memory` is passed through and left open."""
    return nullcontext(memory) if isinstance(memory, Memory) else Memory(memory)


def _encode_json(value: Any, sort_keys: bool = False) -> str:
    try:
        return json.dumps(value, sort_keys=sort_keys, separators=(",", ":"), allow_nan=False)
    except (TypeError, ValueError) as error:
        raise KblError(f"a memory holds only JSON values: {error}") from error


def _encode_question(question: Any) -> str:
    """Return `question` as JSON with sorted keys, so that equal questions have equal text."""
    return _encode_json(question, sort_keys=True)


def _parse_expiry(expiry: str | timedelta) -> float:
    """Return `expiry` in seconds."""
    if isinstance(expiry, timedelta):
        seconds = expiry.total_seconds()
    else:
        match = re.fullmatch(r"([0-9]{1,12}(?:\.[0-9]+)?) ?([wdhms])", str(expiry).strip())
        seconds = float(match[1]) * _SECONDS_PER_UNIT[match[2]] if match else 0
    if seconds <= 0:
        raise KblError(f"cannot read {expiry!r} as an expiry", hint="write it like 90s, 15m, 12h, 30d or 2w, or none")
    return seconds


def _format_duration(seconds: float) -> str:
    """Return `seconds` in the largest unit up to days that divides it, such as `90m`."""
    unit = next((unit for unit in "dhm" if seconds % _SECONDS_PER_UNIT[unit] == 0), "s")
    return literals.format_number(seconds / _SECONDS_PER_UNIT[unit]) + unit
