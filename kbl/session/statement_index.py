"""Statements grouped by their type."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from kbl.language.statements import (
    InvalidStatement,
    RoleDeclaration,
    SourceFile,
    Statement,
    WrittenResult,
    get_result_position,
)
from kbl.model.fact_files import FactFile
from kbl.model.results import Result
from kbl.model.terms import Clause


class StatementIndex:
    """Statements grouped by type, in source order. `index[Clause]` is the list of clauses."""

    def __init__(self, statements: Iterable[Statement]) -> None:
        self.statements = list(statements)
        self._statements_by_type: dict[type, list[Any]] = defaultdict(list)
        for statement in self.statements:
            statement_type = Result if isinstance(statement, Result | WrittenResult) else type(statement)
            if statement_type is FactFile:
                self._statements_by_type[Clause].append(statement)
            self._statements_by_type[statement_type].append(statement)

    def __getitem__[T](self, statement_type: type[T]) -> list[T]:
        return self._statements_by_type[statement_type]

    @property
    def results(self) -> list[Result | WrittenResult]:
        return self._statements_by_type[Result]

    @cached_property
    def result_sources(self) -> set[str]:
        """The names of the sources that hold a result."""
        return {position.source for position in map(get_result_position, self.results) if position}

    @cached_property
    def model_keys(self) -> list[RoleDeclaration]:
        """The keys that files with results and without examples declare. They yield to the other sources."""
        model_sources = {file.name for file in self[SourceFile] if not file.has_examples} & self.result_sources
        return [
            role
            for role in self[RoleDeclaration]
            if role.role == "key" and role.column.position.source in model_sources
        ]

    @cached_property
    def suppressed_names(self) -> set[str] | None:
        """The names that invalid statements may have defined, or None if they may have defined any name.

        The loader adds those of the formulas, which may fail to resolve.
        """
        name_groups = [statement.names for statement in self[InvalidStatement]]
        return None if None in name_groups else {*(names or ()) for names in name_groups}
