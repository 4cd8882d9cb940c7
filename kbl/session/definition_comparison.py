"""Whether two definitions of a name mean the same, however each is spelt."""

from collections.abc import Hashable, Sequence
from functools import cached_property

from kbl.language.domains import merge_declarations
from kbl.language.name_resolution import NameResolver
from kbl.language.statements import Derivation, Statement
from kbl.model.attributes import Attribute, Kind
from kbl.model.terms import Clause
from kbl.session.definitions import Definition
from kbl.support.errors import KblError


class DefinitionComparer:
    """Compares definitions before any table is typed, so formulas are resolved against the declarations alone."""

    def __init__(self, statements: Sequence[Statement]) -> None:
        self._statements = statements

    def are_equal(self, first: Definition, second: Definition) -> bool:
        return (
            _have_equal_clauses(first, second)
            and _have_compatible_declarations(first, second)
            and self._have_equal_formulas(first, second)
        )

    def _have_equal_formulas(self, first: Definition, second: Definition) -> bool:
        if first.derivations == second.derivations:
            return True
        return set(map(self._normalize, first.derivations)) == set(map(self._normalize, second.derivations))

    def _normalize(self, derivation: Derivation) -> Hashable:
        """Return the formula as kbl prints it, or as it is written if the declarations do not suffice to resolve it."""
        try:
            return str(self._resolver.resolve_formula(derivation.expression))
        except KblError:
            return derivation.expression

    @cached_property
    def _resolver(self) -> NameResolver:
        names = (statement.name.text for statement in self._statements if isinstance(statement, Derivation))
        formula_attributes = {name: Attribute(name, Kind.NUMBER) for name in names}
        declared = {statement.name: statement for statement in self._statements if isinstance(statement, Attribute)}
        return NameResolver(formula_attributes | declared)


def _have_equal_clauses(first: Definition, second: Definition) -> bool:
    if first.clauses == second.clauses:
        return True
    return set(map(_normalize_clause, first.clauses)) == set(map(_normalize_clause, second.clauses))


def _normalize_clause(clause: Clause) -> Hashable:
    """Return a ground fact itself, and any other clause as text, in which anonymous variables are alike."""
    return clause if clause.head.ground and not clause.body else str(clause)


def _have_compatible_declarations(first: Definition, second: Definition) -> bool:
    if not (first.declarations and second.declarations):
        return True
    try:
        merge_declarations(first.declarations[0], second.declarations[0])
    except KblError:
        return False
    return True
