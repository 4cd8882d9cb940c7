"""The stages and built-ins of a plan, on batches of columns."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import batched

import numpy as np

from kbl.logic.columnar.aggregation import ListColumn
from kbl.logic.columnar.arithmetic import ColumnArithmetic, is_defined
from kbl.logic.columnar.batches import ROWS_PER_STEP, Batch, LazyColumn, UnsupportedPlan
from kbl.logic.columnar.constants import BATCH_SIZE, Codes, ConstantPool
from kbl.logic.columnar.joins import JoinIndex
from kbl.logic.columnar.keys import find_distinct_rows, group_by
from kbl.logic.engine import row_stages
from kbl.logic.engine.plan_steps import GroundBuiltinCall
from kbl.logic.limits import StepCounter
from kbl.logic.relations import Row
from kbl.model.terms import Struct, Term

_SKIPPED_BATCH_COUNT = 15


class StageRunner:
    """Runs the parts of a plan that need no table."""

    def __init__(self, pool: ConstantPool, counter: StepCounter) -> None:
        self._pool = pool
        self._counter = counter
        self._arithmetic = ColumnArithmetic(pool, counter)
        self._skip_counts: Counter[row_stages.Stage] = Counter()

    def run_stage(self, stage: row_stages.Stage, batch: Batch) -> Batch:
        def get_codes(column: int) -> Codes:
            return batch.columns[column].codes

        match stage:
            case row_stages.StepCount(position):
                self._counter.position = position or self._counter.position
                self._counter.add_steps(1 + len(batch) // ROWS_PER_STEP)
                return batch
            case row_stages.ColumnSelection(project, keeps_duplicates):
                selection = batch.project(project)
                return selection if keeps_duplicates else self._drop_duplicates(stage, selection)
            case row_stages.Constant(value):
                code, row_count = self._pool.encode_term(value), len(batch)
                return batch.extend(LazyColumn(lambda: np.full(row_count, code)))
            case row_stages.ConstantFilter(value, column):
                return batch.filter(get_codes(column) == self._pool.encode_term(value))
            case row_stages.EqualityFilter(left, right):
                return batch.filter(get_codes(left) == get_codes(right))
            case row_stages.InequalityFilter(left, right):
                return batch.filter(get_codes(left) != get_codes(right))
            case row_stages.ComparisonFilter(symbol, left, right):
                return batch.filter(self._arithmetic.compare(symbol, get_codes(left), get_codes(right)))
            case row_stages.Evaluation(column):
                return _extend_where_defined(batch, self._arithmetic.evaluate_terms(get_codes(column)))
            case row_stages.Operation(expression, project_operands) if expression.args:
                operands = batch.project(project_operands).get_codes()
                return _extend_where_defined(batch, self._arithmetic.apply_operator(expression, operands))
        raise UnsupportedPlan

    def _drop_duplicates(self, stage: row_stages.Stage, batch: Batch) -> Batch:
        """Save later steps work. Answers are deduplicated anyway, so a stage that finds no duplicates pauses."""
        if self._skip_counts[stage] or not batch.is_cheap:
            self._skip_counts[stage] = max(0, self._skip_counts[stage] - 1)
            return batch
        distinct_rows = batch.with_key(find_distinct_rows(batch.get_key()))
        if len(distinct_rows) == len(batch) >= BATCH_SIZE // 2:
            self._skip_counts[stage] = _SKIPPED_BATCH_COUNT
        return distinct_rows

    def call_builtin(self, step: GroundBuiltinCall, batch: Batch) -> Iterable[Batch]:
        inputs = batch.project(step.project_inputs)
        match inputs.columns:
            case (ListColumn() as lists,) if reduction := lists.apply_builtin(step.mode):
                results, has_result = reduction
                return [batch.extend(results).filter(has_result)]

        def solve(row: Row) -> Iterable[Row]:
            self._counter.add_overhead(sum(term.size for term in row if isinstance(term, Struct)))
            return step.mode.solve(*row)

        return self.join_with_function(batch, inputs, solve)

    def join_with_function(
        self, batch: Batch, inputs: Batch, function: Callable[[Row], Iterable[Row] | None]
    ) -> Iterator[Batch]:
        """Extend each row with each result of `function` for its `inputs`. Equal inputs share one call."""
        group_indices, first_rows = group_by(inputs.get_key())
        rows_by_group = JoinIndex([group_indices])
        self._counter.add_overhead(len(first_rows))
        input_rows = decode_rows(self._pool, inputs.take(first_rows))
        results = ((group, *result) for group, row in enumerate(input_rows) for result in function(row) or ())
        for chunk in batched(results, BATCH_SIZE, strict=False):
            self._counter.add_overhead(len(chunk))
            groups, *outputs = map(self._pool.encode, zip(*chunk))
            result_batch = Batch.from_codes(outputs, len(chunk))
            for result_rows, rows in rows_by_group.iter_matches([groups], BATCH_SIZE):
                yield batch.take(rows).extend(*result_batch.take(result_rows).columns)


def _extend_where_defined(batch: Batch, values: Codes) -> Batch:
    return batch.extend(LazyColumn(values)).filter(is_defined(values))


def decode_rows(pool: ConstantPool, batch: Batch) -> list[tuple[Term, ...]]:
    return list(zip(*map(pool.decode, batch.get_codes()))) if batch.columns else [()] * len(batch)
