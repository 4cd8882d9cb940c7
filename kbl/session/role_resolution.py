"""The target, key, weights and ignored columns, from the role statements and the saved models."""

from collections.abc import Iterator

from kbl.knowledge.base import KnowledgeBase
from kbl.language import domains
from kbl.language.statements import RoleDeclaration, SourceWord, WrittenModel, WrittenRules
from kbl.model.attributes import Attribute, Roles
from kbl.model.protocols import SupportsProve
from kbl.readers.raw import RawTable
from kbl.session.statement_index import StatementIndex
from kbl.support.errors import Position, Problem
lazy from kbl.knowledge.clause_classifier import needs_example_names


def resolve_roles(index: StatementIndex, retained_names: set[str], problems: list[Problem]) -> Roles:
    """Return the column roles. The default target is that of the written results, if they all have the same one."""
    columns_by_role: dict[str, SourceWord] = {}
    for role in sorted(index[RoleDeclaration], key=lambda role: role.overrides):
        if any(role is model_key for model_key in index.model_keys):
            continue
        previous = columns_by_role.get(role.role)
        if role.role != "ignore" and previous and previous.text != role.column.text and not role.overrides:
            message = f"{role.column.text!r} cannot be the {role.role}: that is {previous.text!r}, declared"
            problems += domains.make_conflict_error(message, previous.position, role.column.position).problems
        else:
            columns_by_role[role.role] = role.column
    names = {role: column.text for role, column in columns_by_role.items()}
    targets = {
        result.target.text
        for result in index.results
        if isinstance(result, WrittenRules | WrittenModel)
        and not (result.provenance and result.provenance.is_unsupervised)
    }
    head_names = {
        clause.head.name for block in index.results if isinstance(block, SupportsProve) for clause in block.clauses
    }
    targets |= head_names & {attribute.name for attribute in index[Attribute]}
    ignored_names = (role.column.text for role in index[RoleDeclaration] if role.role == "ignore")
    ignored = dict.fromkeys(name for name in ignored_names if name not in retained_names)
    target = names.get("target", targets.pop() if len(targets) == 1 else None)
    positions = {role.column.text: role.column.position for role in index[RoleDeclaration]}
    return Roles(target, names.get("key") or _choose_model_key(index), names.get("weights"), tuple(ignored), positions)


def _choose_model_key(index: StatementIndex) -> str | None:
    """Return the first key of a saved model that the tables have, or that they may have once they are loaded."""
    column_names = {name.strip().lower() for table in index[RawTable] for name in table.column_names}
    keys = (role.column.text for role in index.model_keys)
    return next((key for key in keys if key.strip().lower() in column_names or not index[RawTable]), None)


def check_model_keys(kb: KnowledgeBase, index: StatementIndex) -> Iterator[Problem]:
    """Yield a problem for each key of a saved model that is not in use: an error if its clauses need the names."""
    for column in (role.column for role in index.model_keys if role.column.text != kb.roles.key):
        reason = f"the key is {kb.roles.key!r}" if kb.roles.key else "the examples have no such column"
        results = [
            result
            for result in kb.results.values()
            if result.position and result.position.source == column.position.source
        ]
        if any(result.theory and needs_example_names(kb, result) for result in map(kb.attach_dependencies, results)):
            yield Problem(f"the clauses of this file need the key {column.text!r}, but {reason}", column.position)
        else:
            message = f"the key {column.text!r} is not used: {reason}"
            yield Problem(message, Position(column.position.source), severity="note", routine=True)
