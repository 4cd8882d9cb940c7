"""Binding tables: the variables that a clause may test, with their values for every example.

A literal is determinate if it has at most one solution (Quinlan, 1991). It adds columns to a table and no rows, so
every table has all of them, to a fixed depth. Any other literal that introduces variables is a join, which gives a
child table. A clause is thus a table and a conjunction of conditions on its rows.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, reduce
from itertools import combinations, islice, product
from operator import or_

import numpy as np

from kbl.learners.ilp.bias import Argument
from kbl.learners.ilp.literals import WILDCARD
from kbl.learners.ilp.problem import InductionProblem, make_variable
from kbl.learners.ilp.relations import FactIndex, Indices, Relation
from kbl.logic.columnar.constants import UNKNOWN_CODE, Codes
from kbl.model.columns import Array
from kbl.model.terms import Struct, Term, Var
from kbl.support.errors import KblError

_MAX_ROW_COUNT = 150_000
_MAX_VARIABLE_COUNT = 120  # no determinate literal is added beyond it
_MAX_DETERMINATE_DEPTH = 2
_MAX_KEY_SIZE = 3  # bound arguments of a call, unless they are all of its arguments
_MAX_CALLS_PER_RELATION = 400  # those with fewer bound arguments come first
_MAX_SUPPORT_SIZE = 4  # determinate literals that one call may need
_CALL_WORK = 5


@dataclass(frozen=True, eq=False)
class Variable:
    term: Var
    origin: Argument  # where it first occurs
    type_name: str
    codes: Codes  # unknown in the rows where its determinate literal fails
    support: int  # the set of the determinate literals that it needs, as a bit for each index in the table's literals
    depth: int  # the length of their longest chain


def get_support(variables: Sequence[Variable]) -> int:
    return reduce(or_, (variable.support for variable in variables))


@dataclass(frozen=True, eq=False)
class Call:
    """A relation with variables of a table as its arguments at `key_indices`."""

    relation: Relation
    key_indices: Indices
    inputs: tuple[Variable, ...]
    index: FactIndex

    @property
    def keys(self) -> list[Codes]:
        return [variable.codes for variable in self.inputs]

    @property
    def free_indices(self) -> list[int]:
        return [index for index in range(self.relation.signature[1]) if index not in self.key_indices]

    def make_literal(self, free_terms: dict[int, Term]) -> Struct:
        """Return the literal with `free_terms` at their indices, and wildcards at the other free ones."""
        name, arity = self.relation.signature
        terms = free_terms | {index: variable.term for index, variable in zip(self.key_indices, self.inputs)}
        return Struct(name, tuple(terms.get(index, WILDCARD) for index in range(arity)))


@dataclass(frozen=True, eq=False)
class Join:
    """A call with several solutions, and the size of the child table that it would give."""

    table: BindingTable
    call: Call
    row_count: int
    example_indices: Array  # of the examples that have a solution


@dataclass(eq=False)
class BindingTable:
    problem: InductionProblem
    example_indices: Array  # of each row, ascending
    variables: list[Variable]
    literals: list[Struct] = field(default_factory=list)  # those that introduce variables
    required_literals: int = 0  # the joins and their supports, which every clause of this table has
    parent_rows: Array | None = None  # the row of the parent table that each row extends
    first_new_variable: int = 0  # the index of the first variable that the parent lacks

    def __len__(self) -> int:
        return len(self.example_indices)

    def iter_arguments(
        self, types: Sequence[str], variables: Sequence[Variable], required: Collection[Variable]
    ) -> Iterator[tuple[Variable, ...]]:
        """Yield each tuple of `variables` that has `types`, one of `required`, and a small enough support."""
        choices = [[variable for variable in variables if variable.type_name == name] for name in types]
        for index, choice in enumerate(choices):  # the index of the first required variable
            before = ([variable for variable in earlier if variable not in required] for earlier in choices[:index])
            for arguments in product(*before, filter(required.__contains__, choice), *choices[index + 1 :]):
                if (get_support(arguments) & ~self.required_literals).bit_count() <= _MAX_SUPPORT_SIZE:
                    yield arguments

    def iter_calls(
        self, variables: Sequence[Variable], required: Collection[Variable], needs_output: bool
    ) -> Iterator[Call]:
        """Yield the calls on `variables` that have one of `required`, except those that meet an error or a limit."""
        required_types = {variable.type_name for variable in required}
        for relation in self.problem.relations.values():
            types = self.problem.bias.get_types(relation.signature)
            if required_types.isdisjoint(types):
                continue
            modes = (
                (key_indices, inputs)
                for key_indices in _list_key_indices(len(types), relation.input_indices, needs_output)
                for inputs in self.iter_arguments([types[index] for index in key_indices], variables, required)
            )
            for key_indices, inputs in islice(modes, _MAX_CALLS_PER_RELATION):
                self.problem.budget.charge(_CALL_WORK)
                try:
                    index = relation.get_index(key_indices, [variable.codes for variable in inputs])
                except KblError:
                    continue
                yield Call(relation, key_indices, inputs, index)

    @property
    def new_variables(self) -> list[Variable]:
        return self.variables[self.first_new_variable :]

    @cached_property
    def joins(self) -> list[Join]:
        """The joins that give a child table of acceptable size."""
        joins = []
        variables = [variable for variable in self.variables if variable.depth < _MAX_DETERMINATE_DEPTH]
        for call in self.iter_calls(variables, set(variables), needs_output=True):
            literal_count = (self.required_literals | get_support(call.inputs)).bit_count() + 1
            if call.index.is_determinate or literal_count > self.problem.max_literals:
                continue
            self.problem.budget.charge_cells(2 * len(self))
            match_counts = call.index.count_matches(call.keys)
            if 0 < (row_count := int(match_counts.sum())) <= _MAX_ROW_COUNT:
                example_indices = np.flatnonzero(np.bincount(self.example_indices, match_counts))
                joins.append(Join(self, call, row_count, example_indices))
        return joins

    def add_determinate_literals(self) -> None:
        """Add those that the new variables make possible."""
        for depth in range(_MAX_DETERMINATE_DEPTH):
            variables = [variable for variable in self.variables if variable.depth <= depth]
            required = {variable for variable in self.new_variables if variable.depth == depth}
            for call in self.iter_calls(variables, required, needs_output=True):
                if call.index.is_determinate and len(self.variables) < _MAX_VARIABLE_COUNT:
                    self.problem.budget.charge_cells(len(self) * call.relation.signature[1])
                    rows, facts = call.index.find_matches(call.keys)
                    outputs = {index: np.full(len(self), UNKNOWN_CODE) for index in call.free_indices}
                    for index, codes in outputs.items():
                        codes[rows] = call.index.columns[index][facts]
                    self.add_literal(call, outputs, depth + 1)

    def add_literal(self, call: Call, outputs: dict[int, Codes], depth: int) -> int:
        """Add `call` with a variable for each informative column of `outputs`. Return its support, or 0 if none is."""
        support = get_support(call.inputs) | 1 << len(self.literals)
        terms: dict[int, Term] = {}
        for index, codes in outputs.items():
            origin = (call.relation.signature, index)
            variable = Variable(
                make_variable(len(self.variables)), origin, self.problem.bias.types[origin], codes, support, depth
            )
            if self._is_informative(variable):
                self.variables.append(variable)
                terms[index] = variable.term
        if not terms:
            return 0
        self.literals.append(call.make_literal(terms))
        return support

    def _is_informative(self, variable: Variable) -> bool:
        """Return whether a variable has several values, and does not merely repeat another where it is known."""
        is_known = variable.codes != UNKNOWN_CODE
        known_codes = variable.codes[is_known]
        if not len(known_codes) or (known_codes == known_codes[0]).all():
            return False
        peers = [other for other in self.variables if other.type_name == variable.type_name]
        self.problem.budget.charge_cells(len(self) * len(peers) // 4)
        return not any(
            np.count_nonzero((other.codes == variable.codes) & is_known) == len(known_codes) for other in peers
        )


@cache
def _list_key_indices(arity: int, input_indices: Indices, needs_output: bool) -> list[Indices]:
    """Return the sets of arguments that a call may bind, the smallest first."""
    sizes = [size for size in range(1, arity + 1) if size <= _MAX_KEY_SIZE or size == arity]
    return [
        key_indices
        for size in sizes
        for key_indices in combinations(range(arity), size)
        if set(key_indices).issuperset(input_indices) and not (needs_output and size == arity)
    ]


def build_root_table(problem: InductionProblem, example_indices: Array) -> BindingTable:
    columns = zip(problem.head_variables, problem.bias.get_types(problem.target), problem.examples)
    variables = [
        Variable(term, (problem.target, index), type_name, codes[example_indices], support=0, depth=0)
        for index, (term, type_name, codes) in enumerate(columns)
    ]
    table = BindingTable(problem, example_indices, variables)
    table.add_determinate_literals()
    return table


def build_child_table(join: Join) -> BindingTable | None:
    """Return the table that `join` gives, without its new determinate literals, or None if it has no new variable."""
    parent, call = join.table, join.call
    parent.problem.budget.charge_cells(join.row_count * (2 + len(parent.variables) // 4))
    rows, facts = call.index.find_matches(call.keys)
    variables = [replace(variable, codes=variable.codes[rows]) for variable in parent.variables]
    table = BindingTable(
        parent.problem,
        parent.example_indices[rows],
        variables,
        list(parent.literals),
        parent_rows=rows,
        first_new_variable=len(variables),
    )
    support = table.add_literal(call, {index: call.index.columns[index][facts] for index in call.free_indices}, depth=0)
    table.required_literals = parent.required_literals | support
    return table if support else None


def compute_fingerprint(table: BindingTable) -> tuple[int, ...]:
    """Return a value that two tables share if their joins differ only in order, or in redundant arguments."""
    weights = table.example_indices * 2 + 1
    checksums = (int(variable.codes @ weights) for variable in table.variables if variable.depth == 0)
    return len(table), *sorted(checksums)
