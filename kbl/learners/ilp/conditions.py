"""The conditions that a clause may put on the rows of a binding table, each with the bit set of its rows."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from kbl.learners.covering.bitsets import convert_bitset_to_mask, convert_mask_to_bitset
from kbl.learners.ilp.binding_tables import BindingTable, Call, Variable, get_support
from kbl.learners.ilp.coverage import compare_columns
from kbl.learners.ilp.description_length import compute_literal_length
from kbl.learners.ilp.literals import negate
from kbl.learners.ilp.relations import FactIndex, get_known_mask, take_rows
from kbl.logic.columnar.constants import UNKNOWN_CODE, to_magnitudes
from kbl.logic.columnar.keys import find_distinct_codes, group_by, mark_run_starts
from kbl.model.columns import Array, Mask
from kbl.model.terms import Struct, Term

_MAX_THRESHOLD_COUNT = 16  # of a variable; the thresholds of a chosen clause are then moved to their best values
_MAX_CONSTANT_COUNT = 3  # in one literal
_MAX_PATTERN_COUNT = 100  # for each set of arguments; the most frequent are kept
_MAX_PATTERN_CELLS = 20_000_000  # for each set of arguments, as patterns times keys
_MAX_CONSTANT_ARGUMENT_SETS = 16  # for each call; the smaller are kept
_CONDITION_WORK = 10


class Condition(NamedTuple):
    positive_rows: int  # a bit for each row of a positive example
    negative_rows: int
    support: int  # the determinate literals that it needs
    length: float
    literal: Struct


class RowGroups:
    """The rows of some examples as the bits of an integer, in which each example's rows are adjacent."""

    def __init__(self, example_indices: Array) -> None:
        self.example_indices = example_indices
        self.all_rows = (1 << len(example_indices)) - 1
        self._last_rows = convert_mask_to_bitset(mark_run_starts(example_indices[::-1])[::-1])
        self._other_rows = self.all_rows ^ self._last_rows

    def count_examples(self, rows: int) -> int:
        """Return the number of examples that have a row in `rows`.

        Adding ones to an example's other rows carries into its last row if any of them is set.
        """
        return ((((rows & self._other_rows) + self._other_rows) | rows) & self._last_rows).bit_count()


class Pattern(NamedTuple):
    """Constants for some free arguments of a call, and the keys that have a fact with them."""

    constants: dict[int, Term]
    key_mask: Mask  # ends with False, for the key -1 that is absent


type _Test = tuple[Struct, Mask, int]  # a literal, the rows that satisfy it, and its support


class ConditionSet:
    """The conditions on one table. Of those that hold in the same rows, only the shortest is kept."""

    def __init__(self, table: BindingTable, parent: ConditionSet | None = None) -> None:
        self.table = table
        self._problem = table.problem
        self._parent = parent
        self._pattern_cache: dict[FactIndex, list[Pattern]] = parent._pattern_cache if parent else {}
        self._positive_row_count = int(np.searchsorted(table.example_indices, table.problem.positive_count))
        self.positives = RowGroups(table.example_indices[: self._positive_row_count])
        self.negatives = RowGroups(table.example_indices[self._positive_row_count :])

    @cached_property
    def conditions(self) -> list[Condition]:
        return self.make_conditions(self._iter_tests())

    def make_conditions(self, tests: Iterable[_Test]) -> list[Condition]:
        shortest: dict[tuple[int, int], Condition] = {}
        for literal, mask, support in tests:
            self._problem.budget.charge(_CONDITION_WORK + len(mask) / 2000)
            rows = convert_mask_to_bitset(mask)
            key = (rows & self.positives.all_rows, rows >> self._positive_row_count)
            if key[0] and key[1] != self.negatives.all_rows:
                condition = Condition(*key, support, compute_literal_length(literal), literal)
                shortest[key] = min(shortest.get(key, condition), condition, key=self._get_total_length)
        return sorted(shortest.values(), key=self._get_total_length)

    def _get_total_length(self, condition: Condition) -> float:
        return condition.length + (condition.support & ~self.table.required_literals).bit_count()

    def _iter_tests(self) -> Iterator[_Test]:
        table = self.table
        if self._parent:
            yield from self._iter_inherited_tests(self._parent)
        new_variables = set(table.new_variables)
        for call in table.iter_calls(table.variables, new_variables, needs_output=False):
            yield from self._iter_call_tests(call)
        for variable in table.new_variables:
            yield from self._iter_value_tests(variable)
        for type_name in dict.fromkeys(variable.type_name for variable in table.new_variables):
            for left, right in table.iter_arguments([type_name] * 2, table.variables, new_variables):
                if left is not right:
                    yield from self._iter_pair_tests(left, right)

    def _iter_inherited_tests(self, parent: ConditionSet) -> Iterator[_Test]:
        assert self.table.parent_rows is not None
        for condition in parent.conditions:
            rows = condition.positive_rows | condition.negative_rows << parent._positive_row_count
            yield (
                condition.literal,
                convert_bitset_to_mask(rows, len(parent.table)).take(self.table.parent_rows),
                condition.support,
            )

    def _iter_call_tests(self, call: Call) -> Iterator[_Test]:
        """Yield tests such as `load(C, circle, _)` and `not short(C)`."""
        self._problem.budget.charge_cells(len(self.table) * len(call.inputs))
        groups = call.index.find_groups(call.keys)
        if groups.max() < 0:
            return
        is_known = get_known_mask(call.keys)
        support = get_support(call.inputs)
        if call.index not in self._pattern_cache:
            self._pattern_cache[call.index] = list(self._iter_patterns(call))
        for constants, key_mask in self._pattern_cache[call.index]:
            mask = key_mask.take(groups)
            if mask.any():
                literal = call.make_literal(constants)
                yield literal, mask, support
                if self._problem.allows_negation:
                    yield negate(literal), is_known & ~mask, support

    def _iter_patterns(self, call: Call) -> Iterator[Pattern]:
        index = call.index

        def mark_keys(groups: Array) -> Mask:
            return np.bincount(groups, minlength=index.group_count + 1) > 0

        yield Pattern({}, mark_keys(index.fact_groups))
        offered = [
            i for i in call.free_indices if (call.relation.signature, i) in self._problem.bias.constant_arguments
        ]
        argument_sets = [*combinations(offered, size) for size in range(1, _MAX_CONSTANT_COUNT + 1)]
        pattern_limit = min(_MAX_PATTERN_COUNT, _MAX_PATTERN_CELLS // (index.group_count + 1))
        for indices in argument_sets[:_MAX_CONSTANT_ARGUMENT_SETS]:
            columns = [index.columns[i] for i in indices]
            *columns, groups = take_rows([*columns, index.fact_groups], get_known_mask(columns))
            pattern_indices, first_rows = group_by(columns)
            for pattern in np.argsort(-np.bincount(pattern_indices), kind="stable")[:pattern_limit]:
                self._problem.budget.charge_cells(index.row_count // 4)
                constants = self._problem.pool.decode(np.array([codes[first_rows[pattern]] for codes in columns]))
                yield Pattern(dict(zip(indices, constants)), mark_keys(groups[pattern_indices == pattern]))

    def _iter_value_tests(self, variable: Variable) -> Iterator[_Test]:
        """Yield tests such as `X = red` and `X <= 2.5`."""
        bias, decode = self._problem.bias, self._problem.pool.decode
        if variable.origin not in bias.constant_arguments and variable.origin not in bias.ordered_arguments:
            return
        self._problem.budget.charge_cells(2 * len(self.table))
        is_known = variable.codes != UNKNOWN_CODE
        values = find_distinct_codes(variable.codes[is_known])
        if variable.origin in bias.constant_arguments:
            for code, constant in zip(values, decode(values)):
                mask = variable.codes == code
                yield Struct("=", (variable.term, constant)), mask, variable.support
                if self._problem.allows_negation:
                    yield Struct("\\=", (variable.term, constant)), is_known & ~mask, variable.support
        if variable.origin in bias.ordered_arguments and variable.origin not in bias.time_arguments and len(values) > 1:
            magnitudes = to_magnitudes(variable.codes)
            values = values[np.argsort(to_magnitudes(values))]
            thresholds = values[np.unique(np.linspace(0, len(values) - 2, _MAX_THRESHOLD_COUNT).round().astype(int))]
            for magnitude, threshold in zip(to_magnitudes(thresholds), decode(thresholds)):
                yield Struct("<=", (variable.term, threshold)), magnitudes <= magnitude, variable.support
                yield Struct(">", (variable.term, threshold)), magnitudes > magnitude, variable.support

    def _iter_pair_tests(self, left: Variable, right: Variable) -> Iterator[_Test]:
        """Yield tests such as `X = Y` and `X < Y`."""
        operators = []
        if self.table.variables.index(left) < self.table.variables.index(right):  # these tests are symmetric
            operators += ["=", "\\="] if self._problem.allows_negation else ["="]
        if self._problem.bias.ordered_arguments.issuperset([left.origin, right.origin]):
            operators += ["<", "<="]
        for operator in operators:
            self._problem.budget.charge(len(self.table) / 500)
            mask = compare_columns(operator, left.codes, right.codes)
            yield Struct(operator, (left.term, right.term)), mask, left.support | right.support
