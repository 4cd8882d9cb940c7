"""The work limit of an exact cover, whose cost on noisy data is more than quadratic in the number of examples.

Work is measured in steps of about a nanosecond. Each caller estimates its steps from the size of its input, so
the outcome does not depend on the machine's speed.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from kbl.learners.options import option
from kbl.support.errors import LimitError

MAX_STEPS = 40_000_000_000  # so that a cover is found or refused within a minute
_WARM_UP_FRACTION = 1 / 32  # of the limit; an extrapolation from fewer steps is unreliable
_MIN_CHECKPOINT_COUNT = 8  # the coverage of fewer complexes varies too much to give a recent cost
_SUGGESTED_LIMIT_FACTOR = 10


def make_work_limit_option() -> Any:
    """Return the field for the option `work_limit`."""
    return option(1.0, "multiplies the work after which an exact cover is refused; 1 is under a minute", least=0.01)


class _Checkpoint(NamedTuple):
    step_count: float
    covered_count: int


@dataclass
class WorkBudget:
    """Aborts a cover as soon as its projected cost exceeds the limit.

    The cost per example rises within a class, whose last complexes cover only noise, and drops when the next class
    starts. So the rest of the current class is projected at the recent cost, and the later classes at the mean cost.
    """

    positive_count: int = 0  # examples to cover; 0 disables the limit
    covered_count: int = 0
    step_count: float = 0
    work_limit: float = 1  # in units of MAX_STEPS
    suggests_discretising: bool = False
    _class_end_count: int = 0  # `covered_count` at the end of the current class
    _checkpoints: list[_Checkpoint] = field(default_factory=list)  # after each complex of the current class

    def start_class(self, positive_count: int) -> None:
        self._class_end_count = self.covered_count + positive_count
        self._checkpoints = [_Checkpoint(self.step_count, self.covered_count)]

    def add_covered(self, example_count: int) -> None:
        self.covered_count += example_count
        self._checkpoints.append(_Checkpoint(self.step_count, self.covered_count))

    def add_steps(self, steps: float) -> None:
        """Record `steps`, and raise `LimitError` if the projected total exceeds the limit."""
        self.step_count += steps
        max_steps = MAX_STEPS * self.work_limit
        if self.step_count > max_steps * _WARM_UP_FRACTION and self._project_steps() > max_steps:
            discretise_hint = "discretise=mdl, " if self.suggests_discretising else ""
            raise LimitError(
                f"an exact cover of this table would exceed the limit of {max_steps:,.0f} steps",
                hint=f"use aq without options, which tolerates noise; or {discretise_hint}fewer examples, "
                f"or work_limit={self.work_limit * _SUGGESTED_LIMIT_FACTOR:g} to allow more time",
            )

    def _project_steps(self) -> float:
        if len(self._checkpoints) <= _MIN_CHECKPOINT_COUNT:
            return self.step_count * self.positive_count / max(self.covered_count, 1)
        middle = self._checkpoints[len(self._checkpoints) // 2]
        recent_cost = (self.step_count - middle.step_count) / (self.covered_count - middle.covered_count)
        class_end_steps = self.step_count + recent_cost * (self._class_end_count - self.covered_count)
        return class_end_steps * self.positive_count / self._class_end_count
