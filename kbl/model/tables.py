"""Tables: examples stored as typed columns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Protocol, Self

import numpy as np

from kbl.model.attributes import Attribute
from kbl.model.columns import Array, Column, Mask, are_arrays_equal
from kbl.model.formulas import compute_column
from kbl.model.selectors import Complex
from kbl.support.diagnostics import format_parameter
from kbl.support.errors import KblError, format_choices, suggest_name
from kbl.support.text_layout import format_count

MAX_WEIGHT = 1e30  # of one row; learners compute with sums of weights in float32, whose range ends at 3e38


class TablePartition(Protocol):
    """Some rows of a table. It can be pickled, so that a worker process can read it."""

    def read(self) -> Table: ...


class TableSource(Protocol):
    """The interface of examples in memory (`Table`) and of examples in partitions on disk.

    An operation iterates over `partitions`, or else calls `require_in_memory`. No result may rest on `head` alone.
    """

    @property
    def head(self) -> Table:
        """The leading rows, from which the domains were inferred. It has every column."""

    @property
    def partitions(self) -> Sequence[TablePartition]: ...

    @property
    def is_partitioned(self) -> bool: ...

    def __contains__(self, name: str) -> bool: ...

    def require_in_memory(self) -> Table:
        """Return all rows, or raise `NotApplicable` if they are not in memory."""


@dataclass(frozen=True, eq=False)
class Table:
    """Examples in memory. As a `TableSource`, it is its own head and its only partition."""

    columns: Mapping[str, Column] = field(default_factory=dict)
    row_count: int = 0
    keys: Array | None = None  # names (object), or row numbers from 0 (int) that read e1, e2, ...; None is 0, 1, ...
    weights: Array | None = None  # float64; None weighs each example 1

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Table) or (self.row_count, self.columns) != (other.row_count, other.columns):
            return False
        return are_arrays_equal(self.keys, other.keys) and are_arrays_equal(self.weights, other.weights)

    def __len__(self) -> int:
        return self.row_count

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    @property
    def head(self) -> Self:
        return self

    @property
    def partitions(self) -> tuple[Self]:
        return (self,)

    @property
    def is_partitioned(self) -> bool:
        return False

    def read(self) -> Self:
        return self

    def require_in_memory(self) -> Self:
        return self

    def __getitem__(self, name: str) -> Column:
        return self.columns[name]

    def get_column(self, attribute: Attribute) -> Column:
        """Return the column of `attribute`, computed from its formula if the table does not store it."""
        return self._get_column(attribute, computed={})

    def _get_column(self, attribute: Attribute, computed: dict[Attribute, Column]) -> Column:
        """`computed` holds the formulas evaluated so far, so that one that several others read is evaluated once."""
        stored = self.columns.get(attribute.name)
        if attribute.formula and not (stored is not None and stored.attribute.formula):
            if attribute not in computed:
                get_operand = partial(self._get_column, computed=computed)
                computed[attribute] = compute_column(attribute, get_operand, self.row_count)
            return computed[attribute]
        if stored is not None:
            return stored
        if not self.row_count:
            return Column.make_unknown(attribute, 0)
        raise KblError(f"the table has no column {attribute.name!r}", hint=suggest_name(attribute.name, self.columns))

    def get_weights(self) -> Array:
        """Return the weight of each row, which is 1 if the table has no weights."""
        return np.ones(self.row_count) if self.weights is None else self.weights

    def covered(self, selectors: Complex) -> Mask:
        """Return the mask of the rows that satisfy all `selectors`."""
        rows = np.ones(self.row_count, bool)
        for selector in selectors:
            rows &= selector.evaluate(self.get_column(selector.attribute))
        return rows

    def with_columns(self, columns: Iterable[Column]) -> Table:
        return replace(self, columns={**self.columns, **{column.attribute.name: column for column in columns}})

    def copy_shared_arrays(self) -> Table:
        """Return an equal table that no later change to a user's frame or weights can affect."""
        views = (column for column in self.columns.values() if not column.data.flags.owndata)
        copies = {column.attribute.name: replace(column, data=column.data.copy()) for column in views}
        weights = None if self.weights is None else self.weights.copy()
        return replace(self, columns={**self.columns, **copies}, weights=weights)

    def take(self, rows: Array) -> Table:
        """Return a table of `rows`, which are indices or a mask, with their names and weights."""
        indices = np.flatnonzero(rows) if rows.dtype == bool else rows
        return Table(
            {name: column.take(indices) for name, column in self.columns.items()},
            len(indices),
            indices if self.keys is None else self.keys[indices],
            None if self.weights is None else self.weights[indices],
        )

    def get_key(self, row: int) -> str | int:
        """Return the key of `row` or, if it has none, its index in the table that it was read as part of."""
        return row if self.keys is None else self.keys.item(row)

    def get_row_name(self, row: int) -> str:
        key = self.get_key(row)
        return key if isinstance(key, str) else f"e{key + 1}"

    @cached_property
    def row_names(self) -> list[str]:
        return [self.get_row_name(row) for row in range(self.row_count)]

    def find_row(self, example: str | int) -> int:
        """Return the index of the row that `example` gives by name, or by number from 1."""
        if not len(self):
            raise KblError(
                f"there is no example {example!r}, since there are no rows", hint="give a table of cases too"
            )
        if not isinstance(example, str):
            if not 1 <= example <= len(self):
                row_count = format_count(len(self), "row")
                raise KblError(f"there is no row {example}: the table has {row_count}, counted from 1")
            return example - 1
        try:
            return self.row_names.index(example)
        except ValueError:
            default_names_hint = (
                f"examples are called e1, e2, ... unless {format_parameter('key')} gives the column of their names"
            )
            hint = default_names_hint if self.keys is None else format_choices(example, self.row_names)
            raise KblError(f"unknown example {example!r}", hint=hint) from None
