"""Tabling: the tables of subgoals and answers, and the agenda that schedules the work to fill them."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import filterfalse, islice
from typing import Protocol

from kbl.logic.engine.derivation_log import DerivationLog
from kbl.logic.engine.shapes import TermShape
from kbl.logic.limits import BATCH_COST, TABLE_ENTRY_COST, StepCounter
from kbl.logic.relations import Row
from kbl.model.terms import Term

BATCH_SIZE = 4096  # rows
_ROWS_PER_COST_UNIT = 2  # moving this many rows into a batch costs one step

type BatchTask = Callable[[Agenda, list[Row]], None]
type RowsByKey = dict[Row, list[Row]]
type AnswerMatches = list[tuple[list[Row], list[Row]]]  # for each key, the suspended rows and the new answers


@dataclass(frozen=True, eq=False)
class SubgoalTable:
    """All calls of one shape. A call's key is the values of its inputs; an answer is the key, then the outputs.

    It belongs to the plan and outlives a query. Its contents are in each agenda's `TableState`.
    """

    key_width: int
    dispatch_keys: Callable[[list[Row]], list[tuple[BatchTask, list[Row]]]]  # each clause, with the keys it may match
    keeps_duplicates: bool = False


class AnswerConsumer(Protocol):
    def consume_answers(self, agenda: Agenda, shape: TermShape, matches: AnswerMatches) -> None:
        """Resume suspended rows with the new answers to their calls."""


class StratumSolver(Protocol):
    def finish_step(self, agenda: Agenda, step: BatchTask, rows: list[Row]) -> bool:
        """Solve a negation or an aggregate in place of the child agenda, and schedule its results, or return False."""


@dataclass
class TableState:
    """The contents of one table in one agenda."""

    called_keys: set[Row] = field(default_factory=set)
    answer_sets: dict[TermShape, set[Row]] = field(default_factory=dict)  # to detect duplicates
    answers: dict[TermShape, RowsByKey] = field(default_factory=dict)  # in order of derivation
    suspended_rows: dict[AnswerConsumer, RowsByKey] = field(default_factory=dict)

    def iter_outputs(self, key: Row) -> Iterator[tuple[Term, ...]]:
        """Yield the outputs of each answer to the call with this key."""
        for shape, answers_by_key in self.answers.items():
            is_ground = shape.is_ground
            for row in answers_by_key.get(key, ()):
                answer = row if is_ground else shape.instantiate(row)
                yield answer[len(key) :]


def group_rows(keys: Iterable[Row], rows: Iterable[Row], groups: RowsByKey) -> RowsByKey:
    """Append each row to its key's list in `groups`, and return `groups`."""
    for key, row in zip(keys, rows):
        if key in groups:
            groups[key].append(row)
        else:
            groups[key] = [row]
    return groups


class Agenda:
    """The task queue and the tables of one stratum of a query.

    Goals under `not` and `findall` run in the `child` agenda, which is completed before this one continues.
    Tasks run round-robin, one batch at a time, so an infinite branch of the search cannot starve the others.
    """

    def __init__(self, counter: StepCounter, parent: Agenda | None = None) -> None:
        self.counter = counter
        self.delegate: StratumSolver | None = parent.delegate if parent else None
        self.parent = parent
        self.child: Agenda | None = None
        self.depth: int = parent.depth + 1 if parent else 0
        self._active_descendant: Agenda | None = None
        self.derivations: DerivationLog = parent.derivations if parent else DerivationLog()
        self._table_states: dict[SubgoalTable, TableState] = {}
        self._task_queue: deque[BatchTask] = deque()
        self._pending_rows: dict[BatchTask, deque[Iterator[Row]]] = {}

    @property
    def has_tasks(self) -> bool:
        return bool((self._active_descendant or self)._task_queue)

    @property
    def is_waiting(self) -> bool:
        """Whether a lower stratum is running."""
        return self._active_descendant is not None

    def get_table_state(self, table: SubgoalTable) -> TableState:
        return self._table_states.get(table) or self._table_states.setdefault(table, TableState())

    def schedule_rows(self, task: BatchTask, rows: Iterable[Row]) -> None:
        """Queue rows for a task. `rows` is consumed lazily."""
        if task not in self._pending_rows:
            self._pending_rows[task] = deque()
            self._task_queue.append(task)
        self._pending_rows[task].append(iter(rows))

    def call_table(self, table: SubgoalTable, keys: Iterable[Row]) -> None:
        """Schedule the table's clauses for the keys that have not been called before."""
        called_keys = self.get_table_state(table).called_keys
        if new_keys := [key for key in dict.fromkeys(keys) if key not in called_keys]:
            called_keys.update(new_keys)
            self.counter.add_overhead(TABLE_ENTRY_COST * len(new_keys))
            for clause_task, clause_keys in table.dispatch_keys(new_keys):
                self.schedule_rows(clause_task, clause_keys)

    def add_answers(self, table: SubgoalTable, shape: TermShape, rows: Iterable[Row]) -> None:
        """Store the answers that are new, and pass them to the consumers that are suspended on their keys."""
        state = self.get_table_state(table)
        if shape not in state.answer_sets:
            state.answer_sets[shape] = set()
            state.answers[shape] = {}
        if table.keeps_duplicates:
            new_answers = list(rows)
        else:
            answer_set = state.answer_sets[shape]
            new_answers = list(dict.fromkeys(filterfalse(answer_set.__contains__, rows)))
            answer_set.update(new_answers)
        if not new_answers:
            return

        if key_width := table.key_width:
            new_by_key = group_rows([row[:key_width] for row in new_answers], new_answers, {})
        else:
            new_by_key = {(): new_answers}
        self.counter.add_overhead(TABLE_ENTRY_COST * (len(new_answers) + len(new_by_key)))
        for consumer, suspended in state.suspended_rows.items():
            if matches := [(suspended[key], answers) for key, answers in new_by_key.items() if key in suspended]:
                consumer.consume_answers(self, shape, matches)
        answers_by_key = state.answers[shape]
        for key, answers in new_by_key.items():
            answers_by_key.setdefault(key, []).extend(answers)

    def advance(self) -> bool:
        """Run one batch of this agenda, or of the descendant that it waits for. Return False if there is none."""
        agenda = self._active_descendant or self
        if not agenda._task_queue:
            return False
        agenda._run_next_batch()
        if agenda.child and agenda.child._task_queue:
            agenda = agenda.child
        while agenda.parent and not agenda._task_queue:
            agenda = agenda.parent
        self._active_descendant = None if agenda is self else agenda
        return True

    def _run_next_batch(self) -> None:
        task = self._task_queue.popleft()
        sources = self._pending_rows[task]
        rows: list[Row] = []
        while sources and len(rows) < BATCH_SIZE:
            source = sources.popleft()
            rows += islice(source, BATCH_SIZE - len(rows))
            if len(rows) == BATCH_SIZE:  # the source may have more rows
                sources.append(source)
        if sources:
            self._task_queue.append(task)
        else:
            del self._pending_rows[task]
        self.counter.add_overhead(BATCH_COST + len(rows) // _ROWS_PER_COST_UNIT)
        task(self, rows)
