"""Selection of the scope of a memory that belongs to a knowledge base.

A knowledge base is identified by its files, so it keeps its scope when they are edited. One that has no file, or whose
files were renamed, is identified by its leading rows, so it keeps its scope when rows are appended.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np

from kbl.knowledge.base import KnowledgeBase
from kbl.learners.rote.memory import Memory
from kbl.readers.files import is_table_path
from kbl.readers.partitions import PartitionSet
from kbl.readers.raw import RawTable
from kbl.session.sources import get_bundled_lessons
from kbl.session.state import Session, StatementGroup
from kbl.support.digests import compute_digest

type SourceFile = tuple[Path, str | None]  # a resolved path, and the sheet if one was named

_MAX_DIGESTED_ROWS = 1_000  # enough to distinguish tables, and few enough to add little to the time of one recall

_prefix_digest_cache: WeakKeyDictionary[KnowledgeBase, list[str]] = WeakKeyDictionary()


@dataclass(frozen=True)
class FileReference:
    """A source file as a memory stores it. Either path matches, so the memory can move alone or with the file."""

    absolute_path: str
    relative_path: str  # from the memory's directory
    sheet: str | None

    @classmethod
    def from_source_file(cls, source_file: SourceFile, directory: Path) -> Self:
        path, sheet = source_file
        if get_bundled_lessons().get(path.stem) == path:  # its directory changes with each installation
            return cls(path.stem, path.stem, sheet)
        is_same_drive = path.drive == directory.drive
        return cls(str(path), os.path.relpath(path, directory) if is_same_drive else str(path), sheet)

    def matches(self, other: FileReference) -> bool:
        is_same_file = self.absolute_path == other.absolute_path or self.relative_path == other.relative_path
        return is_same_file and self.sheet == other.sheet

    def exists(self) -> bool:
        return self.absolute_path in get_bundled_lessons() or Path(self.absolute_path).is_file()


@dataclass(frozen=True)
class Owner:
    """The identity of the knowledge base that a scope belongs to. The field names are keys in memory files."""

    files: tuple[FileReference, ...]
    row_count: int  # the number of leading rows that `digest` covers
    digest: str

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Self:
        return cls(tuple(FileReference(**file) for file in fields["files"]), fields["row_count"], fields["digest"])


def find_source_files(session: Session) -> list[SourceFile]:
    """Return the files that hold the examples or, if there are no examples, those of the first source.

    If any examples come from a frame or from text, no file identifies them, and the list is empty.
    """
    groups = session.state.statement_groups
    example_groups = [group for group in groups if _has_examples(group)]
    files_by_group = [_get_group_files(group) for group in example_groups or groups[:1]]
    if not all(files_by_group):
        return []
    return sorted({*files for files in files_by_group}, key=str)


def open_scope(memory: Memory, source_files: Sequence[SourceFile], prefix_digests: Sequence[str]) -> Memory:
    """Return the scope of `memory` for a knowledge base, which is created if there is none.

    `prefix_digests[n]` identifies the content of the knowledge base with only its first `n` rows.
    """
    files = tuple(FileReference.from_source_file(file, memory.directory) for file in source_files)
    current = Owner(files, len(prefix_digests) - 1, prefix_digests[-1])
    with memory.transaction(durable=False, expire=False):
        owners = {scope_id: Owner.from_json(owner) for scope_id, owner in memory.get_scope_owners().items()}
        scope_id = _find_by_files(owners, current) or _find_by_content(owners, current, prefix_digests)
        if scope_id is None:
            return memory.create_scope(asdict(current))
        scope = memory.get_scope(scope_id)
        if _should_replace(owners[scope_id], current):
            scope.set_owner(asdict(current))
        return scope


def compute_prefix_digests(kb: KnowledgeBase) -> list[str]:
    """Return a digest of the column names, followed by a cumulative digest for each of the leading rows."""
    if kb not in _prefix_digest_cache:
        table = kb.table.take(np.arange(min(len(kb.table), _MAX_DIGESTED_ROWS)))
        names = sorted(table.columns)
        digests = [compute_digest(names or sorted(kb.attributes))]
        for row in zip(*(table[name].format_cells().tolist() for name in names)):
            digests.append(compute_digest([digests[-1], row]))
        _prefix_digest_cache[kb] = digests
    return _prefix_digest_cache[kb]


def _has_examples(group: StatementGroup) -> bool:
    return any(isinstance(statement, RawTable | PartitionSet) for statement in group.statements)


def _get_group_files(group: StatementGroup) -> list[SourceFile]:
    """Return the files of examples that one source reads or, if there are none, its other files."""
    files = [(path, sheet) for path, sheet, predicate in group.file_uses if predicate is None]
    table_files = [(path, sheet) for path, sheet in files if is_table_path(path)]
    return [(path, sheet) for path, sheet in table_files or files if path.is_file()]  # a pipe identifies nothing


def _find_by_files(owners: Mapping[int, Owner], current: Owner) -> int | None:
    """Return the scope with the most files among those whose files are all loaded."""
    file_counts = {
        scope_id: len(owner.files)
        for scope_id, owner in owners.items()
        if owner.files and all(any(map(file.matches, current.files)) for file in owner.files)
    }
    return max(file_counts, key=file_counts.__getitem__, default=None)


def _find_by_content(owners: Mapping[int, Owner], current: Owner, prefix_digests: Sequence[str]) -> int | None:
    """Return the scope whose rows are the longest prefix of the current ones, unless other files own it."""
    row_counts = {}
    for scope_id, owner in owners.items():
        is_prefix = owner.row_count <= current.row_count and prefix_digests[owner.row_count] == owner.digest
        if is_prefix and not (current.files and any(file.exists() for file in owner.files)):
            row_counts[scope_id] = owner.row_count
    return max(row_counts, key=row_counts.__getitem__, default=None)


def _should_replace(stored: Owner, current: Owner) -> bool:
    """Return whether `current` supersedes `stored`. An owner that was only extended stays, so that it still matches."""
    if stored == current:
        return False
    if not stored.files:
        return bool(current.files) or not stored.row_count
    return len(current.files) == len(stored.files)
