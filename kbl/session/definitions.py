"""The definitions among some statements: what each name means, and which names it depends on."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from kbl.language.name_references import iter_referenced_names
from kbl.language.statements import Derivation, Statement
from kbl.model.attributes import Attribute
from kbl.model.terms import Clause
from kbl.readers.raw import RawTable


@dataclass
class Definition:
    """The statements about one name: the clauses of every arity or the formula, and the declared domain."""

    clauses: list[Clause] = field(default_factory=list)
    derivations: list[Derivation] = field(default_factory=list)
    declarations: list[Attribute] = field(default_factory=list)

    @property
    def statements(self) -> list[Statement]:
        return [*self.declarations, *self.derivations, *self.clauses]

    @property
    def is_attribute(self) -> bool:
        return bool(self.declarations or self.derivations)

    @property
    def is_computed(self) -> bool:
        """Whether it has a formula or a clause with a body, and not only facts."""
        return bool(self.derivations) or any(clause.body for clause in self.clauses)

    def iter_dependencies(self) -> Iterator[str]:
        yield from (*iter_referenced_names(derivation) for derivation in self.derivations)
        yield from (*iter_referenced_names(clause) for clause in self.clauses if clause.body)


type Definitions = Mapping[str, Definition]


def get_defined_name(statement: Statement) -> str | None:
    """Return the name that `statement` defines or declares, or None if it does neither."""
    match statement:
        case Clause():
            return statement.head.name
        case Derivation():
            return statement.name.text
        case Attribute():
            return statement.name
    return None


def get_column_names(statements: Iterable[Statement]) -> set[str]:
    return {*table.column_names for table in statements if isinstance(table, RawTable)}


def collect_definitions(statements: Iterable[Statement]) -> Definitions:
    """Return the definition of each name that has a clause or a formula among `statements`."""
    definitions: dict[str, Definition] = {}
    for statement in statements:
        if (name := get_defined_name(statement)) is None:
            continue
        if name not in definitions:
            definitions[name] = Definition()
        match statement:
            case Clause():
                definitions[name].clauses.append(statement)
            case Derivation():
                definitions[name].derivations.append(statement)
            case Attribute():
                definitions[name].declarations.append(statement)
    return {name: entry for name, entry in definitions.items() if entry.clauses or entry.derivations}


def find_dependencies(definitions: Definitions, names: Iterable[str]) -> set[str]:
    """Return `names` and every name that their definitions depend on, transitively."""
    dependencies = set(names)
    stack = list(dependencies)
    while stack:
        if definition := definitions.get(stack.pop()):
            new_names = set(definition.iter_dependencies()) - dependencies
            dependencies |= new_names
            stack += new_names
    return dependencies


def find_dependents(definitions: Definitions, names: Iterable[str]) -> set[str]:
    """Return `names` and every name whose definition depends on one of them, transitively."""
    dependents = set(names)
    if not dependents:
        return dependents
    dependencies_by_name = {name: set(definition.iter_dependencies()) for name, definition in definitions.items()}
    while new_names := {name for name, used in dependencies_by_name.items() if used & dependents} - dependents:
        dependents |= new_names
    return dependents
