"""The scopes of a list of statements: what each file defines together with its includes, and which results use it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from pathlib import Path

from kbl.language.name_references import iter_referenced_names
from kbl.language.statements import NeverConstraint, ResultStatement, SourceFile, Statement, WrittenResult
from kbl.model.results import Result
from kbl.readers.raw import RawTable
from kbl.session.definitions import Definition, Definitions, collect_definitions, find_dependencies, get_defined_name


class Precedence(IntEnum):
    """Where sources define a name differently, learners and queries use the definition with the highest precedence."""

    SAVED_MODEL = 0  # of a source with learned results and no examples
    WRITTEN_MODEL = 1  # of a source with a hand-written result and no examples
    WORKSPACE = 2  # of a source with results and examples
    THEORY = 3  # no result of its source depends on it


@dataclass(frozen=True, eq=False)
class Source:
    """A file with what it includes, as far as the session still holds its statements."""

    files: tuple[SourceFile, ...]
    statements: tuple[Statement, ...]

    @cached_property
    def definitions(self) -> Definitions:
        return collect_definitions(self.statements)

    @cached_property
    def results(self) -> list[ResultStatement]:
        return [statement for statement in self.statements if isinstance(statement, Result | WrittenResult)]

    @cached_property
    def owned_names(self) -> set[str]:
        """The names that its results, its constraints and its derived attributes depend on."""
        return _find_used_names(self.definitions, self.statements) if self.results else set()

    @cached_property
    def model_precedence(self) -> Precedence:
        if any(file.has_examples for file in self.files):
            return Precedence.WORKSPACE
        if all(result.provenance for result in self.results):
            return Precedence.SAVED_MODEL
        return Precedence.WRITTEN_MODEL

    def may_have_column(self, name: str) -> bool:
        """Return whether its own examples have the column `name`, or were read through another source."""
        tables = [statement for statement in self.statements if isinstance(statement, RawTable)]
        if tables:
            return any(name in table.column_names for table in tables)
        return any(file.has_examples for file in self.files)

    def get_precedence(self, name: str) -> Precedence:
        return self.model_precedence if name in self.owned_names else Precedence.THEORY


@dataclass(frozen=True, eq=False)
class Scope:
    """A file that holds results, and the definitions under which they are evaluated."""

    file: SourceFile
    statements: tuple[Statement, ...]  # of the file itself, as far as the session still holds them
    definitions: Definitions  # as they were read: retracting a statement does not change them

    @cached_property
    def results(self) -> list[ResultStatement]:
        return [statement for statement in self.statements if isinstance(statement, Result | WrittenResult)]

    @cached_property
    def owned_names(self) -> set[str]:
        """The names that it defines, and that its results, its constraints and its derived attributes depend on."""
        return _find_used_names(self.definitions, self.statements) & self.definitions.keys()

    @cached_property
    def read_names(self) -> set[str]:
        """The names that its results depend on, whether it defines them or not."""
        return find_dependencies(self.definitions, (*iter_referenced_names(result) for result in self.results))


def _find_used_names(definitions: Definitions, statements: Sequence[Statement]) -> set[str]:
    names = [name for name, definition in definitions.items() if definition.is_attribute]
    for statement in statements:
        if isinstance(statement, Result | WrittenResult | NeverConstraint):
            names += iter_referenced_names(statement)
    return find_dependencies(definitions, names)


class IncludeGraph:
    """The files among `statements`, in the order in which they were read."""

    def __init__(self, statements: Sequence[Statement]) -> None:
        self._files = {statement.path: statement for statement in statements if isinstance(statement, SourceFile)}
        self._present_ids = set(map(id, statements))  # equal statements of two files must be told apart
        included_paths = {*file.included_paths for file in self._files.values()}
        self._root_files = [file for path, file in self._files.items() if path not in included_paths]
        file_statement_ids = {*map(id, file.statements) for file in self._files.values()}
        self.typed_statements = [statement for statement in statements if id(statement) not in file_statement_ids]

    @property
    def is_single_unchanged_file(self) -> bool:
        """Whether one file holds every definition, and the session still holds all of its statements."""
        if len(self._files) != 1 or any(map(get_defined_name, self.typed_statements)):
            return False
        (file,) = self._files.values()
        return self._present_ids.issuperset(map(id, file.statements))

    def make_sources(self) -> list[Source]:
        """Return a source for each file that no other includes, and one for each saved model, even if included."""
        saved_models = {path for path, file in self._files.items() if self._is_saved_model(file)}
        return [
            self._make_source(self._iter_closure(file, set(saved_models)))
            for path, file in self._files.items()
            if path in saved_models or file in self._root_files
        ]

    def make_scopes(self) -> list[Scope]:
        """Return a scope for each file that holds a result."""
        return [
            Scope(file, self._get_present_statements(file), self._collect_visible_definitions(file))
            for file in self._files.values()
            if self._make_source([file]).results
        ]

    def _collect_visible_definitions(self, file: SourceFile) -> Definitions:
        """Return the definitions of `file` and its includes and, for other names, those of a file that includes it."""
        including_roots = [root for root in self._root_files if root is not file and file in self._iter_closure(root)]
        definitions: dict[str, Definition] = {}
        for visible_file in (*including_roots[:1], file):
            statements = [*member.statements for member in self._iter_closure(visible_file)]
            definitions |= collect_definitions(statements)
        return definitions

    def _is_saved_model(self, file: SourceFile) -> bool:
        source = self._make_source([file])
        return bool(source.results) and source.model_precedence is Precedence.SAVED_MODEL

    def _make_source(self, files: Iterable[SourceFile]) -> Source:
        members = tuple(files)
        return Source(members, tuple([*self._get_present_statements(member) for member in members]))

    def _get_present_statements(self, file: SourceFile) -> tuple[Statement, ...]:
        return tuple(statement for statement in file.statements if id(statement) in self._present_ids)

    def _iter_closure(self, file: SourceFile, skipped_paths: set[Path] | None = None) -> Iterator[SourceFile]:
        """Yield `file` and each file that it includes, transitively. Every path is added to `skipped_paths`."""
        skipped_paths = set() if skipped_paths is None else skipped_paths
        skipped_paths.add(file.path)
        yield file
        for path in file.included_paths:
            if path in self._files and path not in skipped_paths:
                yield from self._iter_closure(self._files[path], skipped_paths)
