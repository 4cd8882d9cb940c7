"""Grouping of new cases, so that those that are solved together cannot change each other's answers."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from kbl.knowledge.case_scope import get_case_term
from kbl.knowledge.cell_relations import DEFAULT_NAME_PATTERN, ExampleRelation
from kbl.knowledge.partitions import StreamedExamples, make_streamed_error
from kbl.knowledge.row_access import RowAccess, analyze_row_access, find_constants
from kbl.knowledge.view import KnowledgeView
from kbl.logic.builtins import IS
from kbl.logic.temporal import parse_temporal_atom
from kbl.model.columns import Array, Column, Mask
from kbl.model.terms import Struct, Term, Var, parse_constant

_NUMBER_GENERATING_PREDICATES = frozenset(
    {IS, ("between", 3), ("length", 2), ("sum_list", 2), ("min_list", 2), ("max_list", 2)}
    | {("cell", 3), ("labelled", 2), ("predicted", 3), ("decided_by", 3), ("mentions", 3)}
)


def group_cases(kb: KnowledgeView, goals: Sequence[Struct], example: Var) -> list[Sequence[int]]:
    """Return the rows of the new cases of `kb` in groups, each of which the engine may solve `goals` for at once."""
    cases = kb.table
    access = analyze_row_access(kb, goals, example)
    has_keys = [False] * len(cases) if cases.keys is None else [isinstance(key, str) for key in cases.keys.tolist()]
    if isinstance(kb.own_examples, StreamedExamples) and not all(has_keys):
        _reject_default_names(find_constants(kb, goals, access))
    if not any(has_keys):
        return [range(len(cases))]  # nothing can name a case without a key

    names = [get_case_term(cases, row) for row in range(len(cases))]
    is_isolated = np.zeros(len(cases), bool)
    if access.reads_other_rows:
        is_isolated = _find_reachable_cases(kb, goals, access, names) & np.array(has_keys)
    groups: dict[int, list[int]] = {}  # by the number of earlier rows with the same key
    name_counts: Counter[Term] = Counter()
    for row in np.flatnonzero(~is_isolated).tolist():
        groups.setdefault(name_counts[names[row]], []).append(row)
        name_counts[names[row]] += 1
    return [*groups.values(), *([row] for row in np.flatnonzero(is_isolated).tolist())]


def _reject_default_names(constants: set[Term]) -> None:
    """Raise if a constant is one of e1, e2, ..., since a partition does not know the numbers of its rows."""
    names = sorted(term for term in constants if isinstance(term, str) and DEFAULT_NAME_PATTERN.fullmatch(term))
    if names:
        raise make_streamed_error(f"the clauses name the example {names[0]} by its row number")


def _find_reachable_cases(kb: KnowledgeView, goals: Sequence[Struct], access: RowAccess, names: list[Term]) -> Mask:
    """Return the mask of the cases whose presence the goals about another case might notice."""
    assert kb.own_examples is not None
    cases = kb.table
    is_reachable = np.zeros(len(cases), bool)
    if access.reads_by_name:
        constants = find_constants(kb, goals, access) | _find_symbolic_values(kb)
        is_reachable[:] = [name in constants for name in names]
        is_reachable |= _find_numeric_names(kb, access, names)
    if kb.own_examples.is_partitioned:
        return is_reachable

    examples = kb.own_examples.head
    example_names = ExampleRelation(examples)
    pairs = [(row, match) for row, name in enumerate(names) if (match := example_names.find_row(name)) is not None]
    case_rows, example_rows = np.array(pairs, int).reshape(-1, 2).T
    is_reachable[case_rows] = False  # unless it differs, such a case is the example
    for name, column in cases.columns.items():
        if name not in examples:
            is_reachable[case_rows] = True
        elif name != kb.roles.target:
            is_reachable[case_rows] |= _find_differences(column, case_rows, examples[name], example_rows)
    return is_reachable


def _find_symbolic_values(kb: KnowledgeView) -> set[Term]:
    """Return every constant that a cell, an attribute's name or a result may give a goal, except for numeric cells."""
    assert kb.own_examples is not None
    columns = (*kb.table.columns.values(), *kb.own_examples.head.columns.values())
    attributes = (*kb.attributes.values(), *(column.attribute for column in columns))
    texts = {*(attribute.name, *attribute.values, *attribute.groups) for attribute in attributes}
    return set(map(parse_constant, (*texts, *kb.results)))


def _find_numeric_names(kb: KnowledgeView, access: RowAccess, names: list[Term]) -> Mask:
    """Return the mask of the `names` that arithmetic or a numeric cell may give a goal."""
    assert kb.own_examples is not None
    attributes = [kb.attributes[name] for name, _ in access.predicates if name in kb.attributes]
    numeric_attributes = [attribute for attribute in attributes if attribute.numeric]
    has_formula = any(attribute.formula for attribute in numeric_attributes)
    if has_formula or not access.predicates.isdisjoint(_NUMBER_GENERATING_PREDICATES):
        return np.array([not isinstance(name, str) or parse_temporal_atom(name) is not None for name in names])
    tables = (kb.table, kb.own_examples.head)
    columns = [table[attribute.name] for attribute in numeric_attributes for table in tables if attribute.name in table]
    cells = {
        column.attribute.to_json_value(cell)
        for column in columns
        for cell in np.unique(column.data[column.known]).tolist()
    }
    return np.array([name in cells for name in names])


def _find_differences(left: Column, left_rows: Array, right: Column, right_rows: Array) -> Mask:
    """Return whether each pair of cells differs. The two columns may number their values differently."""
    return np.asarray(left.take(left_rows).format_cells() != right.take(right_rows).format_cells())
