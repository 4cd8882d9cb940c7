"""The limits of a search: counted work, which is the same on every machine, and the clock.

A unit of work takes about a microsecond. Each caller estimates its units from the size of its input.
"""

import math
from time import monotonic

from kbl.support.diagnostics import report_progress

_CLOCK_INTERVAL = 20_000  # units of work between readings of the clock
_ARRAY_CALL_WORK = 25  # a short sequence of numpy calls, apart from their elements
_CELLS_PER_UNIT = 120  # of the arrays in such a sequence


class BudgetExhausted(Exception):
    """The search must stop and return the best program so far."""


class Budget:
    def __init__(self, time_limit: float) -> None:
        self.work = 0.0
        self.work_limit = math.inf
        self.is_timed_out = False
        self.status = ""  # reported as progress
        self._time_limit = time_limit
        self._start_time = monotonic()
        self._next_clock_work = math.inf

    def start_search(self, work_limit: float) -> None:
        """Enforce both limits from now on. The time since construction counts too."""
        self.work_limit = work_limit
        self._next_clock_work = self.work = 0

    def charge(self, work: float) -> None:
        """Count `work` and report progress. Raise `BudgetExhausted` past either limit."""
        self.work += work
        if self.work > self.work_limit:
            raise BudgetExhausted
        if self.work >= self._next_clock_work:
            self._next_clock_work = self.work + _CLOCK_INTERVAL
            time_fraction = (monotonic() - self._start_time) / self._time_limit
            if time_fraction >= 1:
                self.is_timed_out = True
                raise BudgetExhausted
            report_progress(self.status, max(time_fraction, self.work / self.work_limit), 1)

    def charge_cells(self, cell_count: int) -> None:
        """Count one operation on arrays, such as a join, that has `cell_count` elements."""
        self.charge(_ARRAY_CALL_WORK + cell_count / _CELLS_PER_UNIT)

    def end_search(self) -> None:
        """Remove both limits, so that a program can be selected from what was found."""
        self.work_limit = self._next_clock_work = math.inf
