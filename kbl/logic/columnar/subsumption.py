"""Call subsumption: answering calls from the table of a more general call of the same predicate."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kbl.logic.builtins import ARITHMETIC_SIGNATURES, EQUAL, UNEQUAL
from kbl.logic.columnar.batches import Batch
from kbl.logic.columnar.keys import find_distinct_rows, mark_run_starts
from kbl.logic.engine.planner import ClauseDispatcher, Planner
from kbl.logic.engine.resolvents import CallPattern
from kbl.logic.engine.shapes import abstract_terms
from kbl.logic.engine.tabling import SubgoalTable
from kbl.logic.fact_relations import FactRelation
from kbl.model.terms import Signature, Struct, Var

# Calls that bind several arguments are generalised to one if so many of them share each value of that argument.
_MIN_CALLS_PER_VALUE = 16
_MIN_GENERALIZED_CALLS = 1024
# In a non-linear recursion, answers become the arguments of calls. After this many, bindings no longer save work.
_MAX_NONLINEAR_CALLS = 20_000


class TableView(NamedTuple):
    """A table that answers the calls of one pattern."""

    table: SubgoalTable
    input_indices: tuple[int, ...]  # the inputs of the pattern that are the key of `table`
    answer_columns: tuple[int, ...]  # the columns of its answers that hold the pattern's inputs, then its outputs


def get_dispatcher(table: SubgoalTable) -> ClauseDispatcher:
    assert isinstance(table.dispatch_keys, ClauseDispatcher)
    return table.dispatch_keys


class TableSelector:
    """Chooses the table for each batch of calls of `table`."""

    def __init__(self, planner: Planner, table: SubgoalTable) -> None:
        self._planner = planner
        self._program = planner.program
        self._call = call = get_dispatcher(table).call
        input_indices = tuple(range(len(call.inputs)))
        self._call_count = 0
        self._own_view = TableView(table, input_indices, tuple(range(len(call.inputs) + len(call.outputs))))

    def select_view(self, keys: Batch, is_called: Callable[[SubgoalTable], bool]) -> TableView:
        """Prefer the table of the call with no bound argument if it is being computed anyway."""
        if (free_view := self._free_view) and (not self._call.inputs or is_called(free_view.table)):
            return free_view
        self._call_count += len(keys)
        if free_view and len(keys.columns) > 1 and self._call_count > _MAX_NONLINEAR_CALLS and self._is_nonlinear:
            return free_view
        if len(keys.columns) > 1 and len(keys) >= _MIN_GENERALIZED_CALLS and self._single_input_views:
            value_counts = {
                view: int(mark_run_starts(np.sort(keys.columns[view.input_indices[0]].codes)).sum())
                for view in self._single_input_views
            }
            view = min(value_counts, key=value_counts.__getitem__)
            if value_counts[view] * _MIN_CALLS_PER_VALUE <= len(find_distinct_rows(keys.get_key())[0]):
                return view
        return self._own_view

    @cached_property
    def _free_view(self) -> TableView | None:
        return self._make_view(()) if self._calls_only({EQUAL, UNEQUAL, *ARITHMETIC_SIGNATURES}) else None

    @cached_property
    def _is_nonlinear(self) -> bool:
        """Whether the predicate has no arithmetic, and a rule with several goals that lead back to it."""
        program, signature = self._program, self._call.goal.signature
        return self._calls_only({EQUAL, UNEQUAL}) and any(
            sum(signature in program.get_callees(goal.signature) for goal in rule.body) > 1
            for rule in program.rules[signature]
        )

    @cached_property
    def _single_input_views(self) -> list[TableView]:
        """Without arithmetic, a more general call has finitely many answers and raises no error."""
        if not self._calls_only({EQUAL, UNEQUAL}):
            return []
        return [view for index in range(len(self._call.inputs)) if (view := self._make_view((index,)))]

    def _calls_only(self, builtins: set[Signature]) -> bool:
        """Return whether this is a plain call of a recursive predicate that rests on facts and `builtins` alone.

        The answers of such a predicate do not depend on which arguments are bound.
        """
        call, program = self._call, self._program
        arguments = call.goal.args
        if call.keeps_duplicates or not program.is_recursive(call.goal.signature):
            return False
        if len(set(arguments)) < len(arguments) or set(arguments) != {*call.inputs, *call.outputs}:
            return False
        signatures = program.find_reachable_predicates(call.goal) - builtins
        relations = (*program.stored_relations.get(signature, ()) for signature in signatures)
        return (
            all(isinstance(argument, Var) for argument in arguments)
            and all(map(program.is_defined, signatures))
            and all(isinstance(relation, FactRelation) for relation in relations)
        )

    def _make_view(self, input_indices: tuple[int, ...]) -> TableView | None:
        """Return the view on the call that binds only some inputs, or None if the predicate needs the others."""
        goal = self._call.goal
        bound = [self._call.inputs[index] for index in input_indices]
        if self._program.find_missing_variables(goal, bound, shared=()):
            return None
        shape, key_terms, free_variables = abstract_terms(goal.args, bound)
        call = CallPattern(Struct(goal.name, shape.terms), inputs=shape.slots, outputs=tuple(free_variables.values()))
        answer_terms = [*key_terms, *free_variables]
        answer_columns = tuple(map(answer_terms.index, (*self._call.inputs, *self._call.outputs)))
        return TableView(self._planner.get_table(call), input_indices, answer_columns)
