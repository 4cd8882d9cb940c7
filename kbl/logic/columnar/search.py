"""The entry points of evaluation on columns. Each raises `UnsupportedPlan` if the row engine must answer instead."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from kbl.logic.columnar.batches import Batch, UnsupportedPlan
from kbl.logic.columnar.constants import BATCH_SIZE, Codes, ConstantPool
from kbl.logic.columnar.interpreter import ColumnAgenda, Evaluation
from kbl.logic.columnar.joins import JoinIndex
from kbl.logic.columnar.row_stores import RowSet
from kbl.logic.columnar.stages import decode_rows
from kbl.logic.engine.planner import Planner
from kbl.logic.engine.tabling import Agenda, BatchTask, SubgoalTable
from kbl.logic.limits import StepCounter
from kbl.logic.relations import Row
from kbl.model.columns import Array
from kbl.model.fact_tables import FactColumn


@dataclass(frozen=True)
class EncodedRows(Sequence[Row]):
    """Answers that become terms only while they are read."""

    pool: ConstantPool
    batch: Batch

    def __len__(self) -> int:
        return len(self.batch)

    def __getitem__(self, index: Any) -> Any:
        rows = range(len(self))[index]
        if isinstance(rows, range):
            return EncodedRows(self.pool, self.batch.take(np.arange(rows.start, rows.stop, rows.step)))
        return decode_rows(self.pool, self.batch.take(np.array([rows])))[0]

    def __iter__(self) -> Iterator[Row]:
        for start in range(0, len(self), BATCH_SIZE):
            yield from decode_rows(self.pool, self[start : start + BATCH_SIZE].batch)


class ColumnSearch:
    """One call of an inline table, evaluated on demand. It skips `known_answers`, which have no key."""

    def __init__(
        self, planner: Planner, table: SubgoalTable, key: Row, known_answers: Sequence[Row], counter: StepCounter
    ) -> None:
        self._evaluation = Evaluation(planner, counter)
        self._key_width = len(key)
        self._answer_set = RowSet()
        self._answer_set.insert(_encode_rows(self._evaluation.pool, known_answers))
        self._new_answers: list[Batch] = []
        self._agenda = ColumnAgenda(self._evaluation)
        self._agenda.start_call(table, _encode_rows(self._evaluation.pool, [key]), self._add_answers)

    def _add_answers(self, answers: Batch) -> None:
        if new_answers := self._answer_set.insert(answers.select(range(self._key_width, len(answers.columns)))):
            self._evaluation.count_storage(new_answers)
            self._new_answers.append(new_answers)

    def find_more_answers(self) -> Sequence[Row]:
        """Return the next answers. There are none when the search is complete."""
        while not self._new_answers and self._agenda.advance():
            pass
        return EncodedRows(self._evaluation.pool, self._new_answers.pop()) if self._new_answers else []


class ColumnStratumSolver:
    """Solves on columns the negations and aggregates of a search on rows. A proof shows none of their derivations."""

    def __init__(self, planner: Planner, counter: StepCounter) -> None:
        self._evaluation = Evaluation(planner, counter)
        self._agenda = ColumnAgenda(self._evaluation)
        self._unsupported_steps: set[BatchTask] = set()

    def finish_step(self, agenda: Agenda, step: BatchTask, rows: list[Row]) -> bool:
        if step in self._unsupported_steps:
            return False
        pool = self._evaluation.pool
        try:
            continuation, results = self._agenda.solve_stratum(step, _encode_rows(pool, rows))
            result_rows = decode_rows(pool, results)
        except UnsupportedPlan:
            self._unsupported_steps.add(step)
            self._agenda = ColumnAgenda(self._evaluation)  # the old one has incomplete tables
            return False
        agenda.schedule_rows(continuation, result_rows)
        return True


def _encode_rows(pool: ConstantPool, rows: Sequence[Row]) -> Batch:
    return Batch.from_codes(map(pool.encode, zip(*rows)), len(rows))


class ColumnSolutions(NamedTuple):
    """The row of the input and the code of the output in each solution. A solution may repeat."""

    rows: Array
    codes: Codes
    pool: ConstantPool


def solve_for_column(
    planner: Planner, table: SubgoalTable, inputs: FactColumn, counter: StepCounter
) -> ColumnSolutions:
    """Solve an inline table with one input and one output for each of the distinct `inputs`."""
    evaluation = Evaluation(planner, counter)
    input_codes = evaluation.pool.encode_column(inputs)
    parts = [Batch.from_codes([input_codes[:0]] * 2, 0)]

    def add_solutions(solutions: Batch) -> None:
        evaluation.count_storage(solutions)
        parts.append(Batch.from_codes(solutions.get_codes(), len(solutions)))

    agenda = ColumnAgenda(evaluation)
    agenda.start_call(table, Batch.from_codes([input_codes], len(input_codes)), add_solutions)
    agenda.complete()
    keys, outputs = Batch.concatenate(parts).get_codes()
    solution_indices, rows = JoinIndex([input_codes]).find_matches([keys])
    return ColumnSolutions(rows, outputs[solution_indices], evaluation.pool)
