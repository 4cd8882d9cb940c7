"""The attributes and predicates that results may read, but that learners must not be offered."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from kbl.knowledge.base import KnowledgeBase
from kbl.language.name_references import iter_referenced_names
from kbl.language.statements import (
    Derivation,
    NeverConstraint,
    RoleDeclaration,
    Statement,
    WrittenResult,
    get_result_position,
)
from kbl.model.attributes import Attribute
from kbl.model.results import Result
from kbl.model.terms import Clause
from kbl.session.definitions import (
    collect_definitions,
    find_dependencies,
    find_dependents,
    get_column_names,
    get_defined_name,
)

_ANY_CELL_PREDICATE = "cell"  # it may read any attribute


def find_ignored_definitions(roles: Iterable[RoleDeclaration], statements: Sequence[Statement]) -> set[str]:
    """Return the names in `ignore` statements that a formula or clauses define, and that are not columns."""
    names = {role.column.text for role in roles if role.role == "ignore"}
    if names:
        names -= get_column_names(statements)
    return names & collect_definitions(statements).keys() if names else names


def find_ignored_inputs(roles: Iterable[RoleDeclaration], statements: Sequence[Statement]) -> dict[str, bool]:
    """Return the attributes that a file both declares and ignores, and that a statement reads.

    Each maps to whether it is kept from learners, which it is unless another file declares it without `ignore`.
    """
    ignoring_sources: dict[str, set[str]] = defaultdict(set)
    for role in roles:
        if role.role == "ignore":
            ignoring_sources[role.column.text].add(role.column.position.source)
    if not ignoring_sources:
        return {}
    declaring_sources: dict[str, set[str]] = defaultdict(set)
    for statement in statements:
        if isinstance(statement, Attribute) and statement.position:
            declaring_sources[statement.name].add(statement.position.source)
    read_names = {*iter_referenced_names(statement) for statement in statements}
    return {
        name: declaring_sources[name] <= sources
        for name, sources in ignoring_sources.items()
        if declaring_sources[name] & sources and not read_names.isdisjoint((name, _ANY_CELL_PREDICATE))
    }


def withhold_definitions(kb: KnowledgeBase, statements: Sequence[Statement], names: Collection[str]) -> KnowledgeBase:
    """Return `kb` with `names`, the invented attributes and all that depends on them kept from learners.

    An invented attribute belongs to its result alone, as it does after learning. It stays among the attributes of `kb`
    only if another statement needs it.
    """
    invented_names = _find_invented_names(statements)
    if not (names or invented_names):
        return kb
    definitions = collect_definitions(statements)
    # The clauses of an invented concept are part of the theory: only their use as an attribute was invented.
    invented_formulas = {name for name in invented_names if name in definitions and definitions[name].derivations}
    withheld_names = find_dependents(definitions, {*names, *invented_formulas})
    required_names = find_dependencies(definitions, _iter_attribute_uses(statements, invented_names, invented_formulas))
    removed_names = invented_names - required_names
    return replace(
        kb,
        attributes={name: attribute for name, attribute in kb.attributes.items() if name not in removed_names},
        withheld_names=frozenset(withheld_names & definitions.keys() - (removed_names & invented_formulas)),
    )


def _iter_attribute_uses(
    statements: Iterable[Statement], invented_names: set[str], invented_formulas: set[str]
) -> Iterator[str]:
    """Yield the invented attributes that a formula, a constraint or a clause of the user's reads."""
    for statement in statements:
        if isinstance(statement, Clause):  # it calls a concept's predicate, which needs no attribute
            yield from invented_formulas.intersection(iter_referenced_names(statement))
        elif isinstance(statement, Derivation | NeverConstraint) and get_defined_name(statement) not in invented_names:
            yield from invented_names.intersection(iter_referenced_names(statement))


def _find_invented_names(statements: Sequence[Statement]) -> set[str]:
    """Return the attributes that a learner invented, except those that a table or a file of the user's also has."""
    invented_names: set[str] = set()
    learned_sources = set()
    for result in statements:
        if (
            isinstance(result, Result | WrittenResult)
            and result.provenance
            and (position := get_result_position(result))
        ):
            invented_names.update(result.provenance.invented_attributes)
            learned_sources.add(position.source)
    if not invented_names:
        return invented_names
    declarations = [
        *((item.name, item.position) for item in statements if isinstance(item, Attribute)),
        *((item.name.text, item.name.position) for item in statements if isinstance(item, Derivation)),
    ]
    adopted_names = {name for name, position in declarations if position and position.source not in learned_sources}
    return invented_names - adopted_names - get_column_names(statements)
