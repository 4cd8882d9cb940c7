"""The interpreter that runs the planner's steps on batches of columns.

It mirrors `kbl.logic.engine.tabling`. A table holds the keys that were called (the magic set), their answers, and the
rows that wait for answers. New rows are joined with the old answers and new answers with the old rows, so each pair
meets once (semi-naive evaluation).
"""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from kbl.logic.columnar.aggregation import ListAccumulator, NumericAccumulator
from kbl.logic.columnar.batches import CELLS_PER_COST_UNIT, Batch, LazyColumn, UnsupportedPlan
from kbl.logic.columnar.constants import BATCH_SIZE, ConstantPool
from kbl.logic.columnar.joins import JoinIndex, RowIndices
from kbl.logic.columnar.keys import find_distinct_rows
from kbl.logic.columnar.row_stores import IndexedRows, RowSet, RowStore
from kbl.logic.columnar.stages import StageRunner
from kbl.logic.columnar.subsumption import TableSelector, TableView, get_dispatcher
from kbl.logic.engine import plan_steps
from kbl.logic.engine.planner import Planner, ResolventTask
from kbl.logic.engine.shapes import make_ground_shape
from kbl.logic.engine.tabling import BatchTask, SubgoalTable
from kbl.logic.limits import StepCounter
from kbl.model.columns import Mask
from kbl.model.fact_tables import FactTable
from kbl.model.terms import Term

_MAX_STRATA = 50  # each nests a few Python calls
# A batch has a fixed cost of tens of microseconds, so a deep and narrow recursion is faster on rows.
_MIN_MEAN_BATCH_SIZE = 16
_BATCH_COUNT_ALLOWANCE = 2000


class Evaluation:
    """What the strata of one query share. It starts empty, so the order of answers depends on no earlier query."""

    def __init__(self, planner: Planner, counter: StepCounter) -> None:
        self.counter = counter
        self.pool = ConstantPool()
        self.stage_runner = StageRunner(self.pool, counter)
        self._planner = planner
        self._selectors: dict[SubgoalTable, TableSelector] = {}
        self._fact_rows: list[tuple[FactTable, IndexedRows]] = []
        self._row_credit = _MIN_MEAN_BATCH_SIZE * _BATCH_COUNT_ALLOWANCE

    def get_selector(self, table: SubgoalTable) -> TableSelector:
        if table not in self._selectors:
            self._selectors[table] = TableSelector(self._planner, table)
        return self._selectors[table]

    def get_fact_rows(self, table: FactTable) -> IndexedRows:
        """Return `table` as codes. A column is encoded when a step first reads it."""
        for known_table, rows in self._fact_rows:
            if known_table is table:
                return rows
        columns = tuple(LazyColumn(partial(self.pool.encode_column, column)) for column in table.columns)
        self._fact_rows.append((table, rows := IndexedRows(Batch(columns, len(table)))))
        return rows

    def count_batch(self, batch: Batch) -> None:
        self._row_credit += len(batch) - _MIN_MEAN_BATCH_SIZE
        if self._row_credit < 0:
            raise UnsupportedPlan

    def count_storage(self, batch: Batch) -> None:
        self.counter.add_overhead(len(batch) * len(batch.columns) // CELLS_PER_COST_UNIT)


class _Consumer(NamedTuple):
    """The rows that wait for a table's answers. Each ends with the values of its call's inputs."""

    rows: RowStore
    row_width: int  # without those values
    input_count: int
    answer_columns: tuple[int, ...]
    continuation: BatchTask


@dataclass
class _TableState:
    called_keys: RowSet = field(default_factory=RowSet)
    answer_set: RowSet = field(default_factory=RowSet)
    answers: RowStore = field(default_factory=RowStore)
    consumers: dict[plan_steps.TabledCall, _Consumer] = field(default_factory=dict)


class _AggregateResults(NamedTuple):
    keys: JoinIndex
    values: LazyColumn  # for each group of `keys`
    is_defined: Mask


class ColumnAgenda:
    """The task queue and the tables of one stratum. Goals under `not` and aggregates run in a child."""

    def __init__(self, evaluation: Evaluation, depth: int = 0) -> None:
        if depth > _MAX_STRATA:
            raise UnsupportedPlan
        self._evaluation = evaluation
        self._depth = depth
        self._child: ColumnAgenda | None = None
        self._table_states: dict[SubgoalTable, _TableState] = defaultdict(_TableState)
        self._answer_sinks: dict[SubgoalTable, Callable[[Batch], None]] = {}
        self._last_aggregates: dict[plan_steps.Aggregation, _AggregateResults] = {}
        self._pending_batches: dict[BatchTask, deque[Iterator[Batch]]] = {}  # its order is the task queue

    def start_call(self, table: SubgoalTable, keys: Batch, sink: Callable[[Batch], None]) -> None:
        """Solve the inline call `table` for distinct `keys`. `sink` gets its answers, duplicates included."""
        self._answer_sinks[table] = sink
        self._schedule_clauses(table, keys)

    def advance(self) -> bool:
        """Run one batch, and the lower strata that it needs. Return False if there is none."""
        if not self._pending_batches:
            return False
        task = next(iter(self._pending_batches))
        sources = self._pending_batches.pop(task)
        batch = _pull_batch(sources)
        if sources:
            self._pending_batches[task] = sources
        if batch:
            self._evaluation.count_batch(batch)
            self._run_task(task, batch)
        return True

    def complete(self) -> None:
        while self.advance():
            pass

    def solve_stratum(self, step: BatchTask, batch: Batch) -> tuple[BatchTask, Batch]:
        """Run a negation or an aggregate on `batch`. Return the next task, and its rows."""
        match step:
            case plan_steps.NegationFilter():
                return step.continuation, self._filter_unprovable(step, batch)
            case plan_steps.Aggregation():
                return step.get_continuation(make_ground_shape(1)), self._aggregate(step, batch)
        raise UnsupportedPlan

    def _schedule(self, task: BatchTask, batches: Iterable[Batch]) -> None:
        if task is not plan_steps.discard_rows:
            self._pending_batches.setdefault(task, deque()).append(iter(batches))

    def _schedule_clauses(self, table: SubgoalTable, keys: Batch) -> None:
        for task in get_dispatcher(table).list_tasks():
            self._schedule(task, [keys])

    def _run_task(self, task: BatchTask, batch: Batch) -> None:
        if not isinstance(task, ResolventTask):
            raise UnsupportedPlan
        stages, step = task.compile(self._evaluation.counter)
        for stage in stages:
            batch = self._evaluation.stage_runner.run_stage(stage, batch)
            if not batch:
                return
        match step:
            case plan_steps.RelationJoin():
                self._schedule(step.continuation, self._join_relation(step, batch))
            case plan_steps.TabledCall():
                self._suspend_rows(step, batch)
            case plan_steps.TailCall():
                self._call_table(step.table, batch.project(step.project_key))
            case plan_steps.AnswerInsertion() if step.shape.is_ground:
                self._add_answers(step.table, batch.project(step.project_answer))
            case plan_steps.StratifiedCall():
                continuation, results = self.solve_stratum(step.continuation, batch)
                self._schedule(continuation, [results])
            case plan_steps.GroundBuiltinCall():
                self._schedule(step.continuation, self._evaluation.stage_runner.call_builtin(step, batch))
            case _ if step is not plan_steps.discard_rows:
                raise UnsupportedPlan

    def _join_relation(self, step: plan_steps.RelationJoin, batch: Batch) -> Iterable[Batch]:
        keys = batch.project(step.project_key)

        def get_first_values() -> list[Term]:
            return self._evaluation.pool.decode(keys.columns[0].codes)

        table = step.relation.select_table(get_first_values if 0 in step.key_columns else None)
        if table is None:
            return self._evaluation.stage_runner.join_with_function(batch, keys, step.lookup)
        facts = self._evaluation.get_fact_rows(table)
        matches = facts.iter_matches(step.key_columns, keys)
        return (batch.take(rows).extend(*facts.rows.take(fact_rows).columns) for rows, fact_rows in matches)

    def _call_table(self, table: SubgoalTable, keys: Batch) -> None:
        if new_keys := self._table_states[table].called_keys.insert(keys):
            self._evaluation.count_storage(new_keys)
            self._schedule_clauses(table, new_keys)

    def _call_view(self, table: SubgoalTable, keys: Batch) -> TableView:
        """Call `table`, or a table that subsumes it, and return the one that gets the answers."""
        view = self._evaluation.get_selector(table).select_view(keys, self._table_states.__contains__)
        self._call_table(view.table, keys.select(view.input_indices))
        return view

    def _suspend_rows(self, step: plan_steps.TabledCall, batch: Batch) -> None:
        keys = batch.project(step.project_key)
        view = self._call_view(step.table, keys)
        state = self._table_states[view.table]
        if step not in state.consumers:
            continuation = step.get_continuation(make_ground_shape(len(view.answer_columns)))
            state.consumers[step] = _Consumer(
                RowStore(), len(batch.columns), len(keys.columns), view.answer_columns, continuation
            )
        consumer = state.consumers[step]
        consumer.rows.append(batch.extend(*keys.columns))
        self._evaluation.count_storage(batch)
        for run in state.answers.get_runs():
            matches = run.iter_matches(view.answer_columns[: consumer.input_count], keys)
            self._schedule(consumer.continuation, _iter_joined(batch, run.rows.select(view.answer_columns), matches))

    def _add_answers(self, table: SubgoalTable, answers: Batch) -> None:
        if sink := self._answer_sinks.get(table):
            sink(answers)
            return
        state = self._table_states[table]
        if not table.keeps_duplicates:
            answers = state.answer_set.insert(answers)
        if not answers:
            return
        state.answers.append(answers)
        self._evaluation.count_storage(answers)
        for consumer in state.consumers.values():
            reordered = answers.select(consumer.answer_columns)
            key_columns = tuple(range(consumer.row_width, consumer.row_width + consumer.input_count))
            for run in consumer.rows.get_runs():
                matches = run.iter_matches(key_columns, reordered.select(range(consumer.input_count)))
                row_pairs = ((rows, answer_rows) for answer_rows, rows in matches)
                waiting_rows = run.rows.select(range(consumer.row_width))
                self._schedule(consumer.continuation, _iter_joined(waiting_rows, reordered, row_pairs))

    def _get_child(self) -> ColumnAgenda:
        if self._child is None:
            self._child = ColumnAgenda(self._evaluation, self._depth + 1)
        return self._child

    def _filter_unprovable(self, step: plan_steps.NegationFilter, batch: Batch) -> Batch:
        """Return the rows for which the goal under `not` has no answer."""
        keys = batch.project(step.project_key)
        child = self._get_child()
        view = child._call_view(step.table, keys)
        child.complete()
        for run in child._table_states[view.table].answers.get_runs():
            is_proved = run.get_index(view.answer_columns).contains(batch.project(step.project_key).get_key())
            batch = batch.filter(~is_proved)
        return batch

    def _aggregate(self, step: plan_steps.Aggregation, batch: Batch) -> Batch:
        """Extend each row with the aggregate for its key, and drop the rows for which that is undefined."""
        keys = batch.project(step.project_key)
        results = self._last_aggregates.get(step)
        if results is None or not results.keys.contains(keys.get_key()).all():
            results = self._last_aggregates[step] = self._compute_aggregates(step, keys)
        groups = results.keys.find_groups(keys.get_key())
        return batch.extend(results.values.take(groups)).filter(results.is_defined[groups])

    def _compute_aggregates(self, step: plan_steps.Aggregation, keys: Batch) -> _AggregateResults:
        keys = keys.with_key(find_distinct_rows(keys.get_key()))
        index = JoinIndex(keys.get_key())
        evaluation = self._evaluation
        accumulator = (
            ListAccumulator(step, len(keys), evaluation.pool, evaluation.counter)
            if step.aggregate.is_list
            else NumericAccumulator(step.aggregate.name, len(keys), evaluation.pool)
        )

        def add_solutions(answers: Batch) -> None:
            key_width = len(keys.columns)
            key = answers.select(range(key_width)).get_key()
            groups = index.find_groups(key) if key_width else key[0]
            accumulator.add_solutions(groups, answers.select(range(key_width, len(answers.columns))))

        child = self._get_child()
        child.start_call(step.table, keys, add_solutions)
        child.complete()
        del child._answer_sinks[step.table]
        return _AggregateResults(index, *accumulator.get_results())


def _pull_batch(sources: deque[Iterator[Batch]]) -> Batch:
    """Take the next batch from `sources`, merged with the following ones while it is small."""
    batches: list[Batch] = []
    row_count = 0
    while sources and row_count < BATCH_SIZE // 2:
        batch = next(sources[0], None)
        if batch is None:
            sources.popleft()
        elif batch:
            batches.append(batch)
            row_count += len(batch)
            if not batch.is_cheap:
                break
    sources.rotate(-1)  # an endless source must not starve the others
    return Batch.concatenate(batches) if batches else Batch((), 0)


def _iter_joined(left: Batch, right: Batch, matches: Iterable[tuple[RowIndices, RowIndices]]) -> Iterator[Batch]:
    return (left.take(left_rows).extend(*right.take(right_rows).columns) for left_rows, right_rows in matches)
