"""A relational feature: a path of joins with conditions, and a function of the rows that it reaches."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from kbl.learners.relations.schema import SchemaColumn, SchemaTable
from kbl.model.terms import Term

type Function = Literal["value", "exists", "count", "sum", "min", "max", "mean"]
type Condition = Comparison | Window | Join
type Path = tuple[Join, ...]

ADDITIVE_FUNCTIONS = ("count", "sum", "mean")  # those that a repeated row would change
_MIN_TOTAL_COVERAGE = 0.9  # the fraction of rows with a match, below which a reference is optional


@dataclass(frozen=True)
class Comparison:
    column: SchemaColumn
    operator: Literal["=", ">", "<="]
    value: Term


@dataclass(frozen=True)
class Window:
    """Holds of a row that is at most `seconds` older than the example."""

    seconds: int


@dataclass(frozen=True)
class Join:
    """The rows whose `target` equals `source`, and that meet `conditions`. As a condition, it holds if there is one."""

    source: SchemaColumn
    target: SchemaColumn
    conditions: tuple[Condition, ...] = ()

    @property
    def table(self) -> SchemaTable:
        return self.target.table

    @property
    def is_total(self) -> bool:
        """Whether nearly every row of the source's table has a match."""
        return bool(np.isin(self.source.codes, self.target.distinct_codes).mean() >= _MIN_TOTAL_COVERAGE)


@dataclass(frozen=True)
class Feature:
    path: Path
    function: Function
    column: SchemaColumn | None = None  # of the last table; `exists` and `count` read none

    @property
    def condition_count(self) -> int:
        return sum(len(join.conditions) for join in self.path)

    def with_conditions(self, step: int, conditions: tuple[Condition, ...]) -> Feature:
        """Return the feature with `conditions` in place of those of `path[step]`."""
        path = list(self.path)
        path[step] = replace(path[step], conditions=conditions)
        return replace(self, path=tuple(path))


def is_many_to_one(path: Path) -> bool:
    return all(join.target.is_key for join in path)


def find_repeated_key(table: SchemaTable) -> SchemaColumn | None:
    """Return the primary key of `table` if it has repeats. Each of its values must then count once."""
    key = table.primary_key
    return key if key and key.repeat_count else None
