"""A result owns the definitions of its file, whatever is loaded beside it.

Learners and queries use the *shared* definition of each name. Where that differs from the definition in a result's
scope, the result gets a *private* copy of its own under a qualified name, such as `old.senior`. Nothing after the
loader needs to know about scopes.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count

from kbl.language.name_references import iter_referenced_names, rename_statement
from kbl.language.statements import (
    Derivation,
    ImmutableDeclaration,
    NeverConstraint,
    ResultStatement,
    RoleDeclaration,
    Statement,
    WrittenModel,
    WrittenResult,
    WrittenRules,
    get_result_position,
)
from kbl.model.attributes import Attribute
from kbl.model.renaming import NewNames, rename_clause
from kbl.model.results import Result
from kbl.model.terms import Clause, format_signature
from kbl.session.definition_comparison import DefinitionComparer
from kbl.session.definitions import (
    Definitions,
    collect_definitions,
    find_dependencies,
    find_dependents,
    get_column_names,
    get_defined_name,
)
from kbl.session.scopes import IncludeGraph, Precedence, Scope, Source
from kbl.support.errors import Position, Problem
lazy from kbl.logic.checks import BUILTINS

_MAX_LISTED_NAMES = 3  # in a note


@dataclass(frozen=True)
class SeparatedStatements:
    statements: Sequence[Statement]
    withheld_names: frozenset[str] = frozenset()  # the private names, and those that have no agreed definition
    # The learned results that read a definition which a source of higher precedence has changed.
    outdated_positions: Sequence[Position | None] = ()


def separate_definitions(statements: Sequence[Statement]) -> SeparatedStatements:
    """Return `statements` with one definition for each name, and with each result referring to its own."""
    graph = IncludeGraph(statements)
    if graph.is_single_unchanged_file and not _has_computed_column(statements):
        return SeparatedStatements(statements)
    scopes = graph.make_scopes()
    if not scopes:
        return SeparatedStatements(statements)
    return _Separator(statements, graph, scopes).separate()


def _has_computed_column(statements: Sequence[Statement]) -> bool:
    """Return whether a formula, or a clause with a body, has the name of a column."""
    column_names = get_column_names(statements)
    return any(
        get_defined_name(statement) in column_names
        for statement in statements
        if (statement.body if isinstance(statement, Clause) else isinstance(statement, Derivation))
    )


@dataclass
class _SharedTheory:
    superseded_ids: set[int] = field(default_factory=set)  # of the statements that are not shared
    disputed_names: dict[str, list[Source]] = field(default_factory=dict)  # sources of equal precedence disagree


class _Separator:
    def __init__(self, statements: Sequence[Statement], graph: IncludeGraph, scopes: list[Scope]) -> None:
        self._statements = statements
        self._graph = graph
        self._scopes = scopes
        self._comparer = DefinitionComparer(statements)
        self._column_names = get_column_names(statements)
        self._target_names = set(_iter_target_names(statements))
        self._taken_names = {*self._column_names, *filter(None, map(get_defined_name, statements))}
        self._typed_definitions = collect_definitions(graph.typed_statements)

    def separate(self) -> SeparatedStatements:
        theory = self._select_shared_theory()
        statements = [statement for statement in self._statements if id(statement) not in theory.superseded_ids]
        shared = collect_definitions(statements)
        disputed_names = find_dependents(shared, theory.disputed_names)
        replacements: dict[int, Statement] = {}
        additions: list[Statement] = []
        copied_names: set[str] = set()
        private_names: set[str] = set()
        outdated_positions: list[Position | None] = []
        for scope in self._scopes:
            changed_names = self._find_changed_names(scope, shared)
            conflicts = find_dependents(scope.definitions, changed_names | theory.disputed_names.keys())
            new_names = self._qualify_names(scope, conflicts & scope.owned_names - self._target_names)
            additions += _iter_private_statements(scope, new_names, statements)
            additions += _iter_ambiguity_errors(scope, shared, theory)
            additions += _iter_shadowing_errors(scope, shared)
            for statement in scope.statements:
                if isinstance(statement, Result | WrittenResult):
                    replacements[id(statement)] = self._rename_result(statement, new_names, scope, shared)
                elif isinstance(statement, NeverConstraint | ImmutableDeclaration):
                    replacements[id(statement)] = rename_statement(statement, new_names)
            outdated_positions += _iter_outdated_positions(scope, changed_names - theory.disputed_names.keys())
            copied_names |= new_names.keys()
            private_names |= {*new_names.values()}
        statements = [*(replacements.get(id(statement), statement) for statement in statements), *additions]
        statements = _remove_unused_definitions(statements, disputed_names & copied_names)
        return SeparatedStatements(statements, frozenset(private_names | disputed_names), outdated_positions)

    def _select_shared_theory(self) -> _SharedTheory:
        """Choose the shared definition of each name that a source with results owns."""
        sources = self._graph.make_sources()
        theory = _SharedTheory()
        for name in {*source.owned_names for source in sources} - self._target_names:
            if not (definers := [source for source in sources if name in source.definitions]):
                continue
            selected = self._select_sources(name, definers, theory)
            selected_ids = {*map(id, source.definitions[name].statements) for source in selected}
            for source in definers:
                if source not in selected and not self._agrees_with(name, source, selected):
                    theory.superseded_ids |= set(map(id, source.definitions[name].statements)) - selected_ids
        return theory

    def _select_sources(self, name: str, definers: list[Source], theory: _SharedTheory) -> list[Source]:
        """Return those of `definers` whose statements about `name` are shared."""
        precedence = max(source.get_precedence(name) for source in definers)
        first, *others = (source for source in definers if source.get_precedence(name) is precedence)
        if precedence is Precedence.THEORY:
            return [first, *others]
        if self._is_supplied_otherwise(name, first):
            return []
        if not all(self._agrees_with(name, source, [first]) for source in others):
            theory.disputed_names[name] = [first, *others]
        return [first]

    def _is_supplied_otherwise(self, name: str, source: Source) -> bool:
        """Return whether another source's column, or a typed formula, replaces the definition in `source`."""
        if name in self._typed_definitions and self._typed_definitions[name].derivations:
            return True
        return name in self._column_names and source.definitions[name].is_computed and not source.may_have_column(name)

    def _agrees_with(self, name: str, source: Source, others: list[Source]) -> bool:
        return any(self._comparer.are_equal(source.definitions[name], other.definitions[name]) for other in others)

    def _find_changed_names(self, scope: Scope, shared: Definitions) -> set[str]:
        """Return the names that `scope` owns, and whose shared definition is absent or differs."""
        return {
            name
            for name in scope.owned_names - self._target_names
            if name not in shared or not self._comparer.are_equal(scope.definitions[name], shared[name])
        }

    def _qualify_names(self, scope: Scope, names: Iterable[str]) -> dict[str, str]:
        """Return an unused name for each of `names`, qualified by the file's name and if necessary its directory's."""
        path = scope.file.path
        is_stem_unique = sum(other.file.path.stem == path.stem for other in self._scopes) == 1
        qualifier = path.stem if is_stem_unique else f"{path.parent.name}.{path.stem}"
        qualifier = re.sub(r"[^\w.]", "_", qualifier)
        new_names = {}
        for name in sorted(names):
            candidates = (f"{qualifier}{'' if number == 1 else f'_{number}'}.{name}" for number in count(1))
            new_names[name] = next(candidate for candidate in candidates if candidate not in self._taken_names)
            self._taken_names.add(new_names[name])
        return new_names

    def _rename_result(
        self, result: ResultStatement, new_names: NewNames, scope: Scope, shared: Definitions
    ) -> ResultStatement:
        """Return `result` with `new_names`, and with new names for its helper predicates that another file defines."""
        if isinstance(result, Result):
            shadowed_names = _find_helper_names(result) & shared.keys() - scope.definitions.keys() - self._target_names
            if helper_names := self._qualify_names(scope, shadowed_names):
                result = replace(
                    result, clauses=tuple(rename_clause(clause, helper_names) for clause in result.clauses)
                )
        if not new_names:
            return result
        renamed = rename_statement(result, new_names)
        assert isinstance(renamed, Result | WrittenResult)
        if result.provenance is None:
            return renamed
        invented_names = tuple(new_names.get(name, name) for name in result.provenance.invented_attributes)
        return replace(renamed, provenance=replace(result.provenance, invented_attributes=invented_names))


def _iter_target_names(statements: Iterable[Statement]) -> Iterator[str]:
    """Yield the targets, which are never renamed, so that the results for them stay comparable."""
    for statement in statements:
        if isinstance(statement, WrittenRules | WrittenModel):
            yield statement.target.text
        elif isinstance(statement, RoleDeclaration) and statement.role == "target":
            yield statement.column.text


def _find_helper_names(result: Result) -> set[str]:
    """Return the predicates that the clauses of `result` define, and that its other predicates call."""
    head_names = {clause.head.name for clause in result.clauses}
    return head_names & {
        name for clause in result.clauses for name in iter_referenced_names(clause) if name != clause.head.name
    }


def _iter_private_statements(scope: Scope, new_names: NewNames, shared: Sequence[Statement]) -> Iterator[Statement]:
    """Yield the definitions of `scope` under `new_names`, and a note on them."""
    if not new_names:
        return
    for name, definition in scope.definitions.items():
        if name in new_names:
            statements = definition.statements
            if not definition.is_attribute:  # another file may declare its domain
                statements += (other for other in shared if isinstance(other, Attribute) and other.name == name)
            yield from (rename_statement(statement, new_names) for statement in statements)
    listed_names = ", ".join(list(new_names.values())[:_MAX_LISTED_NAMES])
    if len(new_names) > _MAX_LISTED_NAMES:
        listed_names += f" and {len(new_names) - _MAX_LISTED_NAMES:,} more"
    message = f"other sources differ from this file, so its results keep their own definitions as {listed_names}"
    yield Problem(message, Position(scope.file.name), severity="note", routine=True)


def _iter_ambiguity_errors(scope: Scope, shared: Definitions, theory: _SharedTheory) -> Iterator[Problem]:
    """Yield an error for each disputed name that the results of `scope` read and that it does not define."""
    borrowed_names = find_dependencies(shared, scope.read_names - scope.definitions.keys())
    for name in sorted(borrowed_names & theory.disputed_names.keys()):
        file_names = " and ".join(source.files[0].name for source in theory.disputed_names[name])
        message = f"the results of this file read {name!r}, which {file_names} define differently"
        yield Problem(message, get_result_position(scope.results[0]), "include the file whose definition they mean")


def _iter_shadowing_errors(scope: Scope, shared: Definitions) -> Iterator[Problem]:
    """Yield an error for each built-in that a learned result of `scope` calls, and that another source redefines."""
    if not any(result.provenance for result in scope.results):
        return  # a hand-written file may mean the other source's predicate
    for name in sorted(scope.read_names & shared.keys() - scope.definitions.keys()):
        if clause := next((clause for clause in shared[name].clauses if clause.head.signature in BUILTINS), None):
            predicate = format_signature(clause.head.signature)
            message = f"this redefines the built-in {predicate}, which the results of {scope.file.name} call"
            yield Problem(message, clause.position, "rename the predicate")


def _iter_outdated_positions(scope: Scope, changed_names: set[str]) -> Iterator[Position | None]:
    """Yield the position of each learned result that reads one of `changed_names`, unless it invented that."""
    for result in scope.results:
        if result.provenance and changed_names:
            read_names = find_dependencies(scope.definitions, iter_referenced_names(result))
            if read_names & changed_names - set(result.provenance.invented_attributes):
                yield get_result_position(result)


def _remove_unused_definitions(statements: list[Statement], names: set[str]) -> list[Statement]:
    """Return `statements` without the definitions of those of `names` that no other statement depends on."""
    if not names:
        return statements
    other_statements = (statement for statement in statements if get_defined_name(statement) not in names)
    referenced_names = {*iter_referenced_names(statement) for statement in other_statements}
    unused_names = names - find_dependencies(collect_definitions(statements), referenced_names)
    return [statement for statement in statements if get_defined_name(statement) not in unused_names]
