"""Merging the attributes, clauses and payoffs that several statements or sources declare."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path

from kbl.language import domains
from kbl.language.statements import TYPED_SOURCE
from kbl.model.attributes import Attribute
from kbl.model.fact_files import FactFile
from kbl.model.payoffs import Payoffs
from kbl.model.terms import Clause
from kbl.session.statement_index import StatementIndex
from kbl.support.errors import Position, Problem, collect_problems
lazy from kbl.language.domain_extension import find_extension


def merge_attributes(index: StatementIndex, problems: list[Problem]) -> dict[str, Attribute]:
    """Return one declaration of each attribute. Of conflicting ones, that may be an extension of the others."""
    declarations_by_name: dict[str, list[Attribute]] = defaultdict(list)
    for attribute in index[Attribute]:
        declarations_by_name[attribute.name].append(attribute)
    declared: dict[str, Attribute] = {}
    for name, declarations in declarations_by_name.items():
        conflicts: list[Problem] = []
        declared[name] = declarations[0]
        for attribute in declarations[1:]:
            with collect_problems(conflicts):
                declared[name] = domains.merge_declarations(declared[name], attribute)
        if conflicts and (extension := find_extension(declarations, partial(_may_extend, index))):
            declared[name] = extension
        else:
            problems += conflicts
    return declared


def _may_extend(index: StatementIndex, wider: Attribute, narrower: Attribute) -> bool:
    """Return whether `narrower` stands beside results in another source, or `wider` was typed at a later time."""
    first, second = narrower.position, wider.position
    if first is None or second is None:
        return False
    if first.source != second.source and first.source in index.result_sources:
        return True
    declaration_ids = list(map(id, index[Attribute]))
    is_later = declaration_ids.index(id(wider)) > declaration_ids.index(id(narrower))
    return second.source == TYPED_SOURCE and second.text != first.text and is_later


def merge_clauses(clauses: Sequence[Clause]) -> tuple[Clause, ...]:
    """Return `clauses` without those that an earlier text has too.

    A clause that one text repeats stays repeated, since an aggregate counts each. A fact file counts once.
    """
    if _are_from_one_text(clauses):
        return tuple(clauses)
    merged: dict[tuple[Clause, int], None] = {}
    copy_counts: dict[str, Counter[Clause]] = defaultdict(Counter)
    last_positions: dict[str, Position] = {}
    file_paths: dict[tuple[Clause, str], set[Path]] = defaultdict(set)
    for clause in clauses:
        position = clause.position or Position("")
        source = position.source
        if isinstance(clause, FactFile):
            file_paths[clause, source].add(clause.path)
            merged[clause, len(file_paths[clause, source])] = None
            continue
        # The REPL and a JSON file give several texts one source name, and each text starts again at line 1.
        last = last_positions.get(source, position)
        if last is not position and (position.line, position.column) <= (last.line, last.column):
            del copy_counts[source]
        last_positions[source] = position
        copy_counts[source][clause] += 1
        merged[clause, copy_counts[source][clause]] = None
    return tuple(clause for clause, _ in merged)


def _are_from_one_text(clauses: Sequence[Clause]) -> bool:
    """Return whether `clauses` have increasing positions in one source, and none is a fact file."""
    return FactFile not in map(type, clauses) and all(
        first and second and first.source == second.source and (first.line, first.column) < (second.line, second.column)
        for first, second in pairwise(clause.head.position for clause in clauses)
    )


def select_payoffs(tables: Sequence[Payoffs], problems: list[Problem]) -> Payoffs | None:
    """Return the table with most classes. Each other one must be that table without some of its classes."""
    widest = max(tables, key=lambda table: len(table.classes), default=None)
    if widest and not all(_is_part_of(table, widest) for table in tables):
        problems.append(Problem("there are two different payoffs tables"))
    return widest


def _is_part_of(table: Payoffs, wider: Payoffs) -> bool:
    if table.actions != wider.actions or not set(table.classes) <= set(wider.classes):
        return False
    columns = [wider.classes.index(label) for label in table.classes]
    return table.amounts == tuple(tuple(row[column] for column in columns) for row in wider.amounts)
