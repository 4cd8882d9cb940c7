"""The discrete variable that stands for an attribute: its values, or intervals of its numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from kbl.model.attributes import Attribute
from kbl.model.columns import MARKS, UNKNOWN, Array, Column, get_code_dtype
from kbl.model.literals import format_word
from kbl.support.errors import KblError, suggest_name

UNBOUNDED_STATE = "any"  # the only state of a number without cut points

_MAX_LISTED_STATES = 30


@dataclass(frozen=True)
class Variable:
    attribute: Attribute
    states: tuple[str, ...]  # empty for a number whose intervals are yet to be chosen
    cuts: tuple[float, ...] = ()  # of a number: the inclusive upper bound of each state but the last

    @classmethod
    def from_cuts(cls, attribute: Attribute, cuts: Sequence[float]) -> Self:
        """Return the variable of a numeric `attribute` that is divided at the ascending `cuts`.

        >>> from kbl.model.attributes import Kind
        >>> Variable.from_cuts(Attribute("age", Kind.NUMBER), [30, 50]).states
        ('<=30', '>30 and <=50', '>50')
        """
        bounds = list(map(attribute.format_value, cuts))
        lower_tests = [None, *(f">{bound}" for bound in bounds)]
        upper_tests = [*(f"<={bound}" for bound in bounds), None]
        states = (" and ".join(filter(None, tests)) or UNBOUNDED_STATE for tests in zip(lower_tests, upper_tests))
        return cls(attribute, tuple(states), tuple(cuts))

    @property
    def name(self) -> str:
        return self.attribute.name

    @cached_property
    def codes(self) -> dict[str, int]:
        return {state: code for code, state in enumerate(self.states)}

    def format_state(self, code: int) -> str:
        return self.states[code] if self.attribute.numeric else format_word(self.states[code])

    def format_assignment(self, code: int) -> str:
        """Return `rain = true`, or `age >50`."""
        return f"{format_word(self.name)}{' ' if self.attribute.numeric else ' = '}{self.format_state(code)}"

    def make_state_error(self, text: str) -> KblError:
        """Return the error for evidence `text`, which is not a state."""
        hint = f"choose from {', '.join(self.states)}"
        if len(self.states) > _MAX_LISTED_STATES:
            hint = suggest_name(text, self.states) or f"it has {len(self.states):,}"
        return KblError(f"{text!r} is not a state of {self.name}", hint=hint)

    def encode(self, column: Column) -> Array:
        """Return the state of each cell. It is `UNKNOWN` if the cell has no value, or one that is not a state."""
        dtype = get_code_dtype(len(self.states))
        if self.attribute.numeric:
            return np.where(column.known, np.searchsorted(self.cuts, column.data), UNKNOWN).astype(dtype)
        codes = [self.codes.get(value, UNKNOWN) for value in column.attribute.values]
        return np.array([*codes, *[UNKNOWN] * len(MARKS)], dtype).take(column.data)
