"""The mutable session: its statements, their origins, and the undo history."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import filterfalse
from pathlib import Path
from typing import Any

from kbl.knowledge.base import KnowledgeBase
from kbl.knowledge.graphs import find_outdated_results
from kbl.language.statements import (
    TYPED_SOURCE,
    CommentRecord,
    Derivation,
    ResultStatement,
    RoleDeclaration,
    SourceFile,
    SourceWord,
    Statement,
    WrittenResult,
    get_declared_name,
    get_result_position,
)
from kbl.model.attributes import Attribute
from kbl.model.fact_files import FactFile
from kbl.model.provenance import STALE_MESSAGE
from kbl.model.results import Result
from kbl.model.terms import Clause, Signature
from kbl.readers.options import DEFAULT_READ_OPTIONS, ReadOptions
from kbl.readers.partitions import PartitionSet
from kbl.readers.raw import RawTable
from kbl.session.loader import Loader
from kbl.session.sources import FileUse, SourceReader, locate_source
from kbl.support.diagnostics import format_parameter
from kbl.support.errors import KblError, LimitError, Position, Problem

MAX_UNDO_DEPTH = 100
MAX_LOADED_PARTITION_BYTES = 2**28  # streaming was requested, so a larger table may not fit in memory


@dataclass(frozen=True)
class StatementGroup:
    """The statements of one source. Those that were typed or learned have no origin until they are saved."""

    statements: tuple[Statement, ...]
    origins: frozenset[Path] = frozenset()  # the files that hold them all: where they were loaded from or saved to
    file_uses: tuple[FileUse, ...] = ()  # in the order of reading
    read_options: ReadOptions = DEFAULT_READ_OPTIONS  # with which the source was loaded
    comments: tuple[CommentRecord, ...] = ()


@dataclass(frozen=True)
class SessionState:
    """An immutable snapshot: the statements, and the knowledge base built from them."""

    statement_groups: tuple[StatementGroup, ...] = ()
    knowledge: KnowledgeBase = field(default_factory=KnowledgeBase)
    has_unsaved_changes: bool = False
    edited_results: frozenset[str] | None = None  # set while edits of these results are the only unsaved changes

    @property
    def statements(self) -> list[Statement]:
        return [*group.statements for group in self.statement_groups]


class Session:
    """A knowledge base with atomic changes: a change that has an error raises and leaves `state` as it was."""

    def __init__(self) -> None:
        self.state = SessionState()
        self.allow_forward_references = False  # if True, an error that a later statement could fix is a warning
        self._undo_stack: list[SessionState] = []
        self._loader = Loader()
        self._file_versions: dict[Path, object] = {}

    @property
    def loaded_files(self) -> set[Path]:
        """Every file that has been read."""
        return {path for group in self.state.statement_groups for path, _, _ in group.file_uses}

    def load(
        self,
        sources: Iterable[Any],
        roles: Iterable[tuple[str, str]] = (),
        read_options: ReadOptions = DEFAULT_READ_OPTIONS,
        strict: bool = True,
    ) -> None:
        """Add `sources`. A file that was loaded or saved before replaces its earlier statements.

        `roles` are (role, column) pairs that override the declared ones. Unless `strict`, errors do not raise.
        """
        located_sources = [
            (locate_source(source).resolve() if isinstance(source, str | os.PathLike) else None, source)
            for source in sources
        ]
        paths = {origin for origin, _ in located_sources if origin}
        groups = [group for group in self.state.statement_groups if not group.origins & paths]
        reader = SourceReader({use: None for group in groups for use in group.file_uses})
        for origin, source in located_sources:
            used_count = len(reader.file_uses)
            statements = tuple(reader.read_source(source, read_options))
            replaced_origins = [group.origins for group in self.state.statement_groups if origin in group.origins]
            origins = (
                frozenset.intersection(*replaced_origins) if replaced_origins else frozenset(filter(None, [origin]))
            )
            file_uses = tuple(reader.file_uses)[used_count:]
            groups.append(StatementGroup(statements, origins, file_uses, read_options, tuple(reader.comments)))
            reader.comments.clear()
        role_overrides = tuple(
            RoleDeclaration(role, SourceWord(column, Position(format_parameter(role))), overrides=True)
            for role, column in roles
        )
        self._rebuild_state([*groups, StatementGroup(role_overrides)], self.state.has_unsaved_changes, strict)
        self._file_versions |= {path: _get_file_version(path) for path in paths}

    def add_statements(self, text: str) -> None:
        """Add the statements of `text`. A result, a formula or a role replaces an earlier one of the same name."""
        reader = SourceReader({use: None for group in self.state.statement_groups for use in group.file_uses})
        used_count = len(reader.file_uses)
        statements = reader.parse_text(text, Path(TYPED_SOURCE))
        if any(
            isinstance(statement, RoleDeclaration)
            for group in self.state.statement_groups
            for statement in group.statements
        ):
            statements = [
                replace(statement, overrides=True) if isinstance(statement, RoleDeclaration) else statement
                for statement in statements
            ]
        formula_names = {statement.name.text for statement in statements if isinstance(statement, Derivation)}
        is_replaced_result = self._make_result_matcher(
            {get_declared_name(statement) for statement in statements if isinstance(statement, Result | WrittenResult)}
        )

        def is_replaced(statement: Statement) -> bool:
            return is_replaced_result(statement) or (
                isinstance(statement, Derivation) and statement.name.text in formula_names
            )

        new_group = StatementGroup(
            tuple(statements), file_uses=tuple(reader.file_uses)[used_count:], comments=tuple(reader.comments)
        )
        self._rebuild_state([*_filter_out(self.state.statement_groups, is_replaced), new_group])

    def load_all_partitions(self) -> KnowledgeBase:
        """Return the knowledge base with all of its examples in memory. The session's state does not change."""
        kb = self.state.knowledge
        if not kb.source.is_partitioned:
            return kb
        statements = self.state.statements
        files = next(statement for statement in statements if isinstance(statement, PartitionSet))
        if (
            sum(path.stat().st_size for path in {partition.path for partition in files.partitions})
            > MAX_LOADED_PARTITION_BYTES
        ):
            limit = f"{MAX_LOADED_PARTITION_BYTES:,} bytes"
            message = f"this needs the streamed examples in memory, and their files exceed {limit}"
            raise LimitError(message, hint="load the files without stream=True if they fit")
        declarations = [statement for statement in statements if not isinstance(statement, RawTable | PartitionSet)]
        loaded = Loader().load([*declarations, *(partition.read(files.column_names) for partition in files.partitions)])
        if errors := [problem for problem in loaded.problems if problem.severity == "error"]:
            raise KblError.from_problems(errors)
        return replace(loaded, stale=loaded.stale | kb.stale)

    def store_results(self, results: list[Result]) -> None:
        """Add `results`, replacing any of the same names."""
        groups = _filter_out(
            self.state.statement_groups, self._make_result_matcher({result.name for result in results})
        )
        self._push_state(
            SessionState(
                (*groups, StatementGroup(tuple(results))),
                self.state.knowledge.with_results(*results),
                has_unsaved_changes=True,
            )
        )

    def get_result_statement(self, name: str) -> ResultStatement:
        """Return the statement from which the stored result `name` stems."""
        statement = next(filter(self._make_result_matcher({name}), self.state.statements))
        assert isinstance(statement, Result | WrittenResult)
        return statement

    def preview_result(self, old: ResultStatement, new: ResultStatement) -> KnowledgeBase:
        """Return the knowledge base that `replace_result` would give. The session's state does not change."""
        return self._build_knowledge(self._substitute_statement(old, new), strict=True)

    def replace_result(self, old: ResultStatement, new: ResultStatement, stale_names: Iterable[str] = ()) -> None:
        """Put `new` in the position of `old`, within its source, and mark the results `stale_names` as stale."""
        edited_results = self.state.edited_results if self.state.has_unsaved_changes else frozenset()
        if edited_results is not None:
            edited_results |= {find_result_name(self.state.knowledge, old) or ""}
        self._rebuild_state(self._substitute_statement(old, new))
        kb = replace(self.state.knowledge, stale=self.state.knowledge.stale.union(stale_names))
        self.state = replace(self.state, knowledge=kb, edited_results=edited_results)

    def _substitute_statement(self, old: Statement, new: Statement) -> list[StatementGroup]:
        def substitute_all(statements: tuple[Statement, ...]) -> tuple[Statement, ...]:
            return tuple(map(substitute, statements))

        def substitute(statement: Statement) -> Statement:
            if isinstance(statement, SourceFile):  # it records which definitions the result owns
                return replace(statement, statements=substitute_all(statement.statements))
            return new if statement is old else statement

        return [replace(group, statements=substitute_all(group.statements)) for group in self.state.statement_groups]

    def retract(self, subject: str | Signature | Statement) -> int:
        """Remove a result or attribute by name, a predicate, or any statement. Return the statement count."""
        is_result = self._make_result_matcher({subject} if isinstance(subject, str) else set())

        def is_retracted(statement: Statement) -> bool:
            if isinstance(statement, Clause):
                return subject in (statement, statement.head.signature)
            is_declaration = isinstance(statement, Attribute | Derivation) and get_declared_name(statement) == subject
            return is_declaration or is_result(statement) or statement == subject

        groups = [_expand_fact_files(group, subject) for group in self.state.statement_groups]
        removed = [statement for group in groups for statement in group.statements if is_retracted(statement)]
        removed_count = sum(len(entry.table) or 1 if isinstance(entry, FactFile) else 1 for entry in removed)
        if removed_count:
            self._rebuild_state(_filter_out(groups, is_retracted))
        return removed_count

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Roll back the changes of the block if it raises."""
        snapshot = self.state, [*self._undo_stack]
        try:
            yield
        except BaseException:
            self.state, self._undo_stack = snapshot
            raise

    def clear(self) -> None:
        self._push_state(SessionState())

    def undo(self) -> None:
        if not self._undo_stack:
            raise KblError("there is nothing to undo")
        self.state = self._undo_stack.pop()

    def is_loaded_unchanged(self, path: Path) -> bool:
        """Return whether the file at `path` was loaded or saved, and has not changed since."""
        resolved_path = path.resolve()
        return any(resolved_path in group.origins for group in self.state.statement_groups) and self.has_file_version(
            path
        )

    def has_file_version(self, path: Path) -> bool:
        """Return whether the file at `path` is as it was when its version was last recorded."""
        return self._file_versions.get(path.resolve()) == _get_file_version(path)

    def mark_saved(self, path: Path) -> None:
        """Record `path` as an origin of every statement, so that loading it again adds no duplicates."""
        groups = tuple(
            replace(group, origins=group.origins | {path.resolve()}) for group in self.state.statement_groups
        )
        self.state = SessionState(groups, self.state.knowledge)
        self.record_file_version(path)
        self._mark_history_unsaved()

    def mark_results_saved(self, names: Iterable[str]) -> None:
        """Record that the files of the results `names` hold them as they are now."""
        if self.state.edited_results is not None:
            remaining = self.state.edited_results.difference(names)
            self.state = replace(self.state, has_unsaved_changes=bool(remaining), edited_results=remaining)
        self._mark_history_unsaved()

    def _mark_history_unsaved(self) -> None:
        self._undo_stack = [replace(state, has_unsaved_changes=True, edited_results=None) for state in self._undo_stack]

    def record_file_version(self, path: Path) -> None:
        """Record that the session knows the content that the file at `path` has now."""
        self._file_versions[path.resolve()] = _get_file_version(path)

    def _make_result_matcher(self, names: set[str]) -> Callable[[Statement], bool]:
        """Return a predicate that accepts the statements behind the results called `names`."""
        results = [result for name, result in self.state.knowledge.results.items() if name in names]
        return lambda statement: (
            isinstance(statement, Result | WrittenResult)
            and any(_have_same_origin(result, statement) for result in results)
        )

    def _rebuild_state(
        self, groups: list[StatementGroup], has_unsaved_changes: bool = True, strict: bool = True
    ) -> None:
        new = self._build_knowledge(groups, strict)
        new = replace(new, stale=_find_stale_names(self.state.knowledge, new))
        nonempty_groups = tuple(group for group in groups if group.statements or group.file_uses or group.comments)
        self._push_state(SessionState(nonempty_groups, new, has_unsaved_changes))

    def _build_knowledge(self, groups: list[StatementGroup], strict: bool) -> KnowledgeBase:
        new = self._loader.load([*group.statements for group in groups])
        problems = tuple(
            replace(problem, severity="warning") if problem.pending and self.allow_forward_references else problem
            for problem in new.problems
        )
        if strict and (errors := [problem for problem in problems if problem.severity == "error"]):
            raise KblError.from_problems(errors)
        return replace(new, problems=problems)

    def _push_state(self, state: SessionState) -> None:
        self._undo_stack = [*self._undo_stack[1 - MAX_UNDO_DEPTH :], self.state]
        self.state = state


def _filter_out(groups: Iterable[StatementGroup], predicate: Callable[[Statement], bool]) -> list[StatementGroup]:
    """Return `groups` without the statements that satisfy `predicate`."""
    return [replace(group, statements=tuple(filterfalse(predicate, group.statements))) for group in groups]


def _expand_fact_files(group: StatementGroup, fact: object) -> StatementGroup:
    """Return `group` with single facts in place of each fact file that has `fact`, so that it can be retracted."""
    if not isinstance(fact, Clause) or fact.body:
        return group

    def expand(statement: Statement) -> Iterable[Statement]:
        if (
            isinstance(statement, FactFile)
            and statement.predicate == fact.head.name
            and fact.head.args in statement.table
        ):
            return statement.iter_facts()
        return [statement]

    return replace(group, statements=tuple(*expand(statement) for statement in group.statements))


def _find_stale_names(old: KnowledgeBase, new: KnowledgeBase) -> frozenset[str]:
    """Return the results that their provenance shows to be stale, that were stale, or whose inputs just changed."""
    had_examples = bool(len(old.source.head) or old.positives)
    stale_names = set(new.stale)
    learned_results: dict[str, Result] = {}
    for name, result in new.results.items():
        old_name = next((key for key, other in old.results.items() if _have_same_origin(other, result)), None)
        if old_name in old.stale:
            stale_names.add(name)
        # A result from a file counts as learned from the examples that were loaded with it.
        elif old_name is not None and result.provenance and (result.position is None or had_examples):
            learned_results[name] = result
    return frozenset(stale_names | find_outdated_results(old, new, learned_results))


def _have_same_origin(result: Result, other: ResultStatement) -> bool:
    """Return whether both stem from one statement.

    A written result is resolved again at each change and may be renamed after its file, so its position identifies it.
    """
    position = get_result_position(other)
    return result.position is position and (position is not None or result.name == get_declared_name(other))


def find_result_name(kb: KnowledgeBase, statement: Statement) -> str | None:
    """Return the name in `kb` of the result that stems from `statement`, if there is one."""
    if not isinstance(statement, Result | WrittenResult):
        return None
    return next((name for name, result in kb.results.items() if _have_same_origin(result, statement)), None)


def get_new_problems(old: KnowledgeBase, new: KnowledgeBase) -> list[Problem]:
    """Return the problems of `new` that `old` lacks, and a note for each result that became stale."""
    old_problems = set(old.problems)
    stale_notes = [
        Problem(f"{name} is now {STALE_MESSAGE}", severity="note")
        for name in new.results
        if name in new.stale - old.stale
    ]
    return [*(problem for problem in new.problems if problem not in old_problems), *stale_notes]


def _get_file_version(path: Path) -> object:
    """Return the modification time and size of the file at `path`, or None if there is none."""
    return (path.stat().st_mtime_ns, path.stat().st_size) if path.is_file() else None
