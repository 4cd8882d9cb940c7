"""The cutoff in the search and in the printed clauses.

For the search, the target and each dated predicate get a last argument, the index of the example, and such a
predicate has only the facts before that example. A printed clause has a comparison of the two times instead.
"""

from collections.abc import Collection
from dataclasses import replace
from functools import lru_cache
from itertools import count

import numpy as np

from kbl.learners.ilp.budget import Budget
from kbl.learners.ilp.coverage import MAX_BINDING_COUNT
from kbl.learners.ilp.leaks import get_signature
from kbl.learners.ilp.literals import WILDCARD, Body, get_atom, is_call, is_comparison, negate
from kbl.learners.ilp.problem import InductionProblem
from kbl.learners.ilp.programs import Program
from kbl.learners.ilp.relations import FactIndex, Indices, Relation, get_known_mask, take_rows
from kbl.learners.relations.cutoffs import Cutoff
from kbl.learners.relations.schema import SchemaColumn, SchemaTable
from kbl.logic.columnar.constants import UNKNOWN_CODE
from kbl.logic.columnar.keys import Columns, find_distinct_rows
from kbl.model.terms import Signature, Struct, Term, Var, make_conjunction
from kbl.support.errors import LimitError

_MAX_CACHED_INDEX_COUNT = 16  # of each relation
_INDEX_TYPE = "$example"
_NAME_SUFFIX = "$dated"  # so that the longer signature is not that of another predicate


class DatedRelation(Relation):
    """The facts of `table` that precede an example. A call must bind the example and one of `key_columns`."""

    def __init__(
        self, table: SchemaTable, cutoff: Cutoff, key_columns: Collection[SchemaColumn], budget: Budget
    ) -> None:
        self._table = table
        self._cutoff = cutoff
        self._key_indices = {column.index for column in table.columns if column in key_columns}
        self._budget = budget
        self._get_cached_index = lru_cache(_MAX_CACHED_INDEX_COUNT)(self._build_index)
        self.input_indices = (len(table.columns),)
        self.signature = _extend_signature(get_signature(table))

    def get_index(self, key_indices: Indices, keys: Columns) -> FactIndex:
        position = next((position for position, index in enumerate(key_indices) if index in self._key_indices), None)
        if position is None or key_indices[-1:] != self.input_indices:
            raise LimitError(f"a call of {self._table.name} needs a bound key")
        pairs = [keys[position], keys[-1]]
        values, examples = find_distinct_rows(take_rows(pairs, get_known_mask(pairs)))
        join_index = self._table.columns[key_indices[position]].join_index
        if (row_count := join_index.count_matches([values]).sum()) > MAX_BINDING_COUNT:
            raise LimitError(f"a call of {self._table.name} has more than {MAX_BINDING_COUNT:,} solutions")
        self._budget.charge_cells(int(row_count) * self.signature[1])
        return self._get_cached_index(key_indices, key_indices[position], values.tobytes(), examples.tobytes())

    def _build_index(self, key_indices: Indices, key_index: int, value_bytes: bytes, example_bytes: bytes) -> FactIndex:
        """Index the earlier facts of each example that have its value at `key_index`. Arrays are not hashable."""
        values, examples = np.frombuffer(value_bytes, np.int64), np.frombuffer(example_bytes, np.int64)
        probes, rows = self._table.columns[key_index].join_index.find_matches([values])
        is_earlier = self._cutoff.is_before(self._table, examples[probes], rows)
        columns = [column.codes[rows[is_earlier]] for column in self._table.columns]
        return FactIndex([*columns, examples[probes[is_earlier]]], key_indices)


def _extend_signature(signature: Signature) -> Signature:
    return signature[0] + _NAME_SUFFIX, signature[1] + 1


def apply_cutoff(problem: InductionProblem, cutoff: Cutoff, key_columns: Collection[SchemaColumn]) -> InductionProblem:
    """Return the problem to search. It has no recursion, since a subgoal is no example and has no time."""
    tables = [table for table in cutoff.fact_times if get_signature(table) in problem.relations]
    relations = {
        signature: relation
        for signature, relation in problem.relations.items()
        if signature not in map(get_signature, tables)
    }
    relations |= {
        relation.signature: relation
        for relation in (DatedRelation(table, cutoff, key_columns, problem.budget) for table in tables)
    }
    renamed = {signature: _extend_signature(signature) for signature in (problem.target, *map(get_signature, tables))}

    def rename(argument: tuple[Signature, int]) -> tuple[Signature, int]:
        return renamed.get(argument[0], argument[0]), argument[1]

    bias = replace(
        problem.bias,
        types={rename(argument): name for argument, name in problem.bias.types.items()}
        | {(signature, signature[1] - 1): _INDEX_TYPE for signature in renamed.values()},
        constant_arguments=frozenset(map(rename, problem.bias.constant_arguments)),
        ordered_arguments=frozenset(map(rename, problem.bias.ordered_arguments)),
        time_arguments=frozenset(rename((get_signature(table), cutoff.fact_times[table].index)) for table in tables),
    )
    indices = np.where(np.isnan(cutoff.example_seconds), UNKNOWN_CODE, np.arange(problem.example_count))
    return replace(
        problem,
        target=renamed[problem.target],
        examples=[*problem.examples, indices],
        relations=relations,
        bias=bias,
        allows_recursion=False,
    )


def state_cutoff(problem: InductionProblem, cutoff: Cutoff, program: Program) -> Program:
    """Return `program`, which was found after `apply_cutoff`, in terms of the predicates of `problem`."""
    clauses = (
        clause._replace(body=_BodyBuilder(problem, cutoff).build_body(clause.body)) for clause in program.clauses
    )
    return replace(program, clauses=tuple(clauses))


class _BodyBuilder:
    def __init__(self, problem: InductionProblem, cutoff: Cutoff) -> None:
        assert cutoff.example_time is not None
        self._cutoff = cutoff
        self._tables = {_extend_signature(get_signature(table)): table for table in cutoff.fact_times}
        self._variables = (Var(f"T{number}") for number in count())
        self._time_row: list[Term] = list(problem.head_variables)  # the arguments among which is the example's time
        if join := cutoff.time_join:
            key = problem.head_variables[join.source.index]
            self._time_row = [key if column is join.target else next(self._variables) for column in join.table.columns]
        self._example_time = self._time_row[cutoff.example_time.index]

    def build_body(self, body: Body) -> Body:
        literals = [*self._build_literals(literal) for literal in body]
        if self._cutoff.time_join and tuple(literals) != body:
            literals.insert(0, Struct(self._cutoff.time_join.table.name, tuple(self._time_row)))
        return tuple(literals)

    def _build_literals(self, literal: Struct) -> list[Struct]:
        atom = get_atom(literal)
        if is_comparison(literal) or not (table := self._tables.get(atom.signature)):
            return [literal]
        args = list(atom.args[:-1])
        join = self._cutoff.time_join
        if (
            is_call(literal)
            and join
            and join.table is table
            and args[join.target.index] == self._time_row[join.target.index]
        ):
            return [Struct("=", pair) for pair in zip(self._time_row, args) if pair[1] not in (WILDCARD, pair[0])]
        time_index = self._cutoff.fact_times[table].index
        if args[time_index] == WILDCARD:
            args[time_index] = next(self._variables)
        goals = [Struct(table.name, tuple(args)), self._cutoff.build_test(table, args[time_index], self._example_time)]
        return goals if is_call(literal) else [negate(make_conjunction(goals))]
