"""Qualification of the result names that several files use, such as `old.aq` and `new.aq`."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from kbl.language.statements import (
    ResultStatement,
    SourceFile,
    Statement,
    WrittenResult,
    get_declared_name,
    get_result_position,
)
from kbl.model.renaming import NewNames, map_goals
from kbl.model.results import Result
from kbl.model.terms import Clause, Struct
lazy from kbl.knowledge.predicates import RESULT_PREDICATES

_QUALIFIER_GETTERS: tuple[Callable[[Path], str], ...] = (
    lambda path: path.stem,
    lambda path: path.resolve().parent.name,
)


def qualify_result_names(statements: Sequence[Statement]) -> Sequence[Statement]:
    """Return `statements` with clashing results renamed, also where the clauses of their own files name them."""
    results = [statement for statement in statements if isinstance(statement, Result | WrittenResult)]
    new_names = {
        id(result): name for result, name in zip(results, _choose_names(results)) if name != get_declared_name(result)
    }
    if not new_names:
        return statements
    replacements: dict[int, Statement] = {
        id(result): _set_name(result, new_names[id(result)]) for result in results if id(result) in new_names
    }
    for file in (statement for statement in statements if isinstance(statement, SourceFile)):
        own_ids = set(map(id, file.statements))
        own_results = (result for result in results if id(result) in own_ids and id(result) in new_names)
        if own_names := {get_declared_name(result): new_names[id(result)] for result in own_results}:
            rules = (statement for statement in file.statements if isinstance(statement, Clause) and statement.body)
            replacements |= {id(rule): _rename_result_arguments(rule, own_names) for rule in rules}
            own_statements = tuple(replacements.get(id(statement), statement) for statement in file.statements)
            replacements[id(file)] = replace(file, statements=own_statements)
    return [replacements.get(id(statement), statement) for statement in statements]


def _set_name(result: ResultStatement, name: str) -> ResultStatement:
    if isinstance(result, Result):
        return replace(result, name=name)
    return replace(result, name=replace(result.name, text=name))


def _rename_result_arguments(clause: Clause, new_names: NewNames) -> Clause:
    """Return `clause` with `new_names` in the goals that name a result, such as `predicted(aq, E, C)`."""

    def rename_argument(goal: Struct) -> Struct:
        if goal.signature in RESULT_PREDICATES and isinstance(name := goal.args[0], str) and name in new_names:
            return Struct(goal.name, (new_names[name], *goal.args[1:]), goal.position)
        return goal

    return Clause(clause.head, map_goals(clause.body, rename_argument))


def _choose_names(results: Sequence[ResultStatement]) -> list[str]:
    """Return a name for each result. One that several files use is qualified by file name, then by directory name."""
    names = list(map(get_declared_name, results))
    sources = [position.source if position else None for position in map(get_result_position, results)]
    for get_qualifier in _QUALIFIER_GETTERS:
        name_counts = Counter(names)
        per_source_counts = Counter(zip(names, sources))
        names = [
            f"{get_qualifier(Path(source))}.{name}"
            if source and name_counts[name] > per_source_counts[name, source]
            else name
            for name, source in zip(names, sources)
        ]
    return names
