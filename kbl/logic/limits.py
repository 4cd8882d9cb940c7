"""Resource limits of a query, and the counter that enforces the step limit."""

from kbl.model.terms import Struct
from kbl.support.diagnostics import format_parameter, report_progress
from kbl.support.errors import LimitError, Position

MAX_STEPS = 25_000_000  # per query, including overhead
MAX_TERM_DEPTH = 10_000
MAX_TERM_SIZE = 10_000_000  # symbols
MAX_ATOM_LENGTH = 10_000  # characters of an atom that a built-in creates
MAX_VARIABLE_LIST_LENGTH = 100_000  # of a list that length/2 creates

# Overhead is charged in steps too, so that one limit bounds both time and memory.
TABLE_ENTRY_COST = 6  # per stored answer or subgoal
TERM_CONSTRUCTION_COST = 10  # per compound term
BATCH_COST = 12  # per scheduled batch
RESOLUTION_COST = 8  # per goal or candidate answer that backtracking tries
PLANNING_COST = 50  # per non-ground subterm of a resolvent that is compiled

_PROGRESS_INTERVAL = 1_000_000  # in steps, including overhead


class StepCounter:
    """Counts inference steps. A step takes one set of bindings to a clause's head, to a condition, or to its end."""

    def __init__(self, limit: int) -> None:
        self.limit = limit  # on `total_cost`
        self.step_count = 0
        self.total_cost = 0  # steps plus overhead
        self.position: Position | None = None  # of the running goal
        self.allows_backtracking = True  # until a search is abandoned, so that a query wastes only one
        self._next_report_cost = _PROGRESS_INTERVAL

    def add_steps(self, step_count: int, overhead: int = 0) -> None:
        """Count inference steps, with their overhead. Raise LimitError if the total exceeds `limit`."""
        self.step_count += step_count
        self.total_cost += step_count + overhead
        if self.total_cost > self.limit or self.total_cost > self._next_report_cost:
            self._raise_or_report()

    def add_overhead(self, overhead: int) -> None:
        """Charge work that is not inference. Raise LimitError if the total exceeds `limit`."""
        self.total_cost += overhead
        if self.total_cost > self.limit or self.total_cost > self._next_report_cost:
            self._raise_or_report()

    def _raise_or_report(self) -> None:
        if self.total_cost > self.limit:
            parameters = f"{format_parameter('limit')} and {format_parameter('max_steps')}"
            raise LimitError(
                f"stopped at the limit of {self.limit:,} inference steps, so the answer is not known",
                hint=f"bound the recursion or bind more arguments; a query takes {parameters}",
            )
        self._next_report_cost = self.total_cost + _PROGRESS_INTERVAL
        report_progress(f"reasoning: {self.step_count:,} steps")


def check_term_limits(term: Struct) -> Struct:
    """Return the term. Raise LimitError if it exceeds MAX_TERM_DEPTH or MAX_TERM_SIZE."""
    if term.depth > MAX_TERM_DEPTH:
        limit = f"{MAX_TERM_DEPTH:,} levels of nesting"
    elif term.size > MAX_TERM_SIZE:
        limit = f"{MAX_TERM_SIZE:,} symbols"
    else:
        return term
    raise LimitError(f"a term exceeded the limit of {limit}, so the answer is not known", hint="bound the recursion")
