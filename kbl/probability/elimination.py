"""Variable elimination for a batch of examples (Dechter, "Bucket elimination", 1999).

Factors hold logarithms, so that no amount of evidence underflows. A factor's scope is sorted in elimination order, and
its array has one more axis, the last, for the examples. That axis has length 1 if the factor is the same for all.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kbl.model.columns import Array
from kbl.probability.elimination_order import EliminationOrder, Neighbours, connect_scopes, find_elimination_order
from kbl.probability.tables import ConditionalTable, find_ancestors
from kbl.support.diagnostics import format_parameter, report_progress
from kbl.support.errors import LimitError

MAX_FACTOR_SIZE = 20_000_000  # entries; 160 MB as float64

_MAX_BATCH_SIZE = 2_000_000  # entries in all factors of a batch; above it, smaller batches observe more and are faster
_MAX_LOGADDEXP_SIZE = 500  # entries; on more, the vectorised `exp` is faster than the single call of `logaddexp`


class Factor(NamedTuple):
    scope: tuple[int, ...]
    log_values: Array


class Bucket(NamedTuple):
    """The product of the factors that mention `scope[0]` when it is eliminated, and its sum over that variable."""

    scope: tuple[int, ...]
    log_product: Array
    log_message: Array

    def compute_conditional(self) -> Array:
        """Return P(scope[0] | the rest of the scope, evidence), which is 0 where the condition is impossible."""
        return np.exp(self.log_product - np.where(self.log_message == -np.inf, 0, self.log_message))


class TableView(NamedTuple):
    """The axes of a variable's table, arranged with the hidden variables first and the observed ones after them."""

    axes: list[int]
    hidden: tuple[int, ...]
    observed_codes: tuple[Array, ...]


@dataclass(frozen=True)
class Batch:
    """Examples that share an elimination order. A variable is hidden unless all of them observe it."""

    tables: Sequence[ConditionalTable]
    rows: Array  # the indices of its examples among all
    codes: Array
    relevant: list[int]  # the variables whose tables take part
    order: EliminationOrder  # of the hidden variables

    @cached_property
    def _ranks(self) -> dict[int, int]:
        return {variable: rank for rank, variable in enumerate(self.order.variables)}

    def get_view(self, variable: int) -> TableView:
        family = (*self.tables[variable].parents, variable)
        hidden = sorted([member for member in family if member in self._ranks], key=self._ranks.__getitem__)
        observed = [member for member in family if member not in self._ranks]
        axes = [family.index(member) for member in hidden + observed]
        return TableView(axes, tuple(hidden), tuple([self.codes[member] for member in observed]))

    def is_hidden(self, variable: int) -> bool:
        return variable in self._ranks

    def get_table_factor(self, variable: int) -> Factor:
        """Return the table of `variable` at the observed codes."""
        axes, hidden, observed_codes = self.get_view(variable)
        log_values = self.tables[variable].log_probabilities.transpose(axes)
        return Factor(hidden, log_values[..., *(observed_codes or [np.newaxis])])

    def eliminate(self, keeps_buckets: bool = False) -> tuple[Array, list[Bucket]]:
        """Return the log-probability of each example's evidence, and all the buckets in order, or only the last."""
        pending: dict[int | None, list[Factor]] = {None: []}
        for factor in self._iter_factors():
            pending.setdefault(factor.scope[0] if factor.scope else None, []).append(factor)
        buckets: list[Bucket] = []
        for variable in self.order.variables:
            scope, log_product = self._multiply(pending.pop(variable))
            log_message = _sum_first_axis(log_product)
            pending.setdefault(scope[1] if len(scope) > 1 else None, []).append(Factor(scope[1:], log_message))
            if not keeps_buckets:
                buckets.clear()
            buckets.append(Bucket(scope, log_product, log_message))
        return sum((factor.log_values for factor in pending[None]), np.zeros(len(self.rows))), buckets

    def _iter_factors(self) -> Iterator[Factor]:
        """Yield each table at its observed codes, and the indicator of each hidden variable that some rows observe."""
        has_evidence = (self.codes >= 0).any(axis=1).tolist()
        for variable in self.relevant:
            yield self.get_table_factor(variable)
            if has_evidence[variable] and self.is_hidden(variable):
                codes = self.codes[variable]
                is_possible = (codes < 0) | (codes == np.arange(self.tables[variable].state_count)[:, np.newaxis])
                yield Factor((variable,), np.where(is_possible, 0.0, -np.inf))

    def _multiply(self, factors: list[Factor]) -> Factor:
        if len(factors) == 1:
            return factors[0]
        scope = tuple(sorted({*factor.scope for factor in factors}, key=self._ranks.__getitem__))
        factors.sort(key=lambda factor: factor.log_values.size)
        first, *others = [expand_axes(factor.log_values, factor.scope, scope) for factor in factors]
        return Factor(scope, sum(others, first))


def expand_axes(values: Array, scope: Sequence[int], wider_scope: Sequence[int]) -> Array:
    """Return a view of `values` with an axis of length 1 for each variable of `wider_scope` that is not in `scope`."""
    return values[*[slice(None) if variable in scope else np.newaxis for variable in wider_scope]]


def _sum_first_axis(log_values: Array) -> Array:
    if log_values.size <= _MAX_LOGADDEXP_SIZE:
        return np.logaddexp.reduce(log_values)
    shift = log_values.max(axis=0)
    shift[shift == -np.inf] = 0
    shifted = log_values - shift
    with np.errstate(divide="ignore"):
        return np.log(np.exp(shifted, out=shifted).sum(axis=0)) + shift


def iter_batches(
    tables: Sequence[ConditionalTable],
    codes: Array,
    *,
    query: int | None = None,
    required: Iterable[int] = (),
    max_factor_size: int = MAX_FACTOR_SIZE,
) -> Iterator[Batch]:
    """Divide the examples into batches that fit in memory. Raise `LimitError` if one example alone does not.

    The tables that take part are those of the evidence, `query`, `required` and their ancestors. `query` is eliminated
    last, and the tables that can affect neither its posterior nor the possibility of the evidence are left out.
    """
    row_count = codes.shape[1]
    pending = [np.lexsort(codes < 0) if row_count > 1 else np.arange(row_count)]  # equal patterns become adjacent
    completed_count = 0
    while pending and row_count:
        rows = pending.pop()
        batch = _plan_batch(tables, rows, codes[:, rows], query, required)
        if len(rows) > 1 and len(rows) * batch.order.total_size > min(_MAX_BATCH_SIZE, max_factor_size):
            pending += np.array_split(rows, 2)
            continue
        if batch.order.largest_size > max_factor_size:
            size = batch.order.largest_size
            size_text = f"{size:,}" if size < 10**15 else f"about 10^{len(str(size)) - 1}"
            raise LimitError(
                f"exact inference needs a factor of {size_text} entries, and the limit is {max_factor_size:,}",
                hint=f"give more evidence, or raise {format_parameter('max_factor_size')} (an entry takes 8 bytes)",
            )
        if len(rows) < row_count:
            report_progress("eliminating variables", completed_count, row_count)
        completed_count += len(rows)
        yield batch


def _plan_batch(
    tables: Sequence[ConditionalTable], rows: Array, codes: Array, query: int | None, required: Iterable[int]
) -> Batch:
    is_known = codes >= 0
    is_observed = is_known.all(axis=1).tolist()
    targets = [*np.flatnonzero(is_known.any(axis=1)).tolist(), *required]
    if query is not None:
        is_observed[query] = False
        targets.append(query)
    scopes = {
        variable: [member for member in (*tables[variable].parents, variable) if not is_observed[member]]
        for variable in sorted(find_ancestors(tables, targets))
    }
    graph = connect_scopes(scopes.values())
    if query is not None:
        with_zeros = [variable for variable in scopes if tables[variable].has_zero]
        connected = _find_connected(graph, [query, *[*scopes[variable] for variable in with_zeros]])
        graph = {variable: graph[variable] for variable in connected}
        scopes = {
            variable: scope
            for variable, scope in scopes.items()
            if tables[variable].has_zero or not connected.isdisjoint(scope)
        }
    state_counts = {variable: tables[variable].state_count for variable in graph}
    return Batch(tables, rows, codes, list(scopes), find_elimination_order(graph, state_counts, query, len(rows)))


def _find_connected(graph: Neighbours, variables: list[int]) -> set[int]:
    connected: set[int] = set()
    frontier = set(variables)
    while frontier:
        connected |= frontier
        frontier = {*graph[variable] for variable in frontier} - connected
    return connected
