"""The trace of variable elimination: the factors, each sum over a variable, and the normalisation."""

import math
from collections.abc import Iterable
from itertools import islice, product

import numpy as np

from kbl.model.columns import Array
from kbl.model.literals import format_word
from kbl.model.traces import MAX_TABLE_ROWS, Step, StepColumn, StepRecorder, StepRow, StepTable, Trace
from kbl.probability.elimination import Batch, Bucket, Factor
from kbl.probability.network import Network

_MAX_STEPS = 50  # of each kind
_MIN_DECIMALS, _MAX_DECIMALS = 4, 10
_SIGNIFICANT_DIGITS = 4  # of the least entry of a factor
_MIN_UNSCALED_EXPONENT = -6  # a factor whose entries are all smaller is shown in units of a power of ten


def trace_elimination(network: Network, batch: Batch) -> Trace:
    """Return the steps for the one question of `batch`, whose variable is the last in its order."""
    return Trace(_EliminationTracer(network, batch).list_steps())


class _EliminationTracer:
    def __init__(self, network: Network, batch: Batch) -> None:
        self._network = network
        self._batch = batch
        self._factor_count = 0
        self._titles_by_bucket: dict[int, list[str]] = {}  # of the factors that are multiplied for each variable

    def list_steps(self) -> list[Step]:
        batch = self._batch
        factor_steps = StepRecorder(_MAX_STEPS, "factor")
        for variable in batch.relevant:
            if (factor := batch.get_table_factor(variable)).scope:
                factor_steps.record_step(self._build_factor_step, variable, factor, self._register_factor(factor.scope))
        _, (*buckets, query_bucket) = batch.eliminate(keeps_buckets=True)
        sum_steps = StepRecorder(_MAX_STEPS, "elimination")
        for bucket in buckets:
            sum_steps.record_step(self._build_sum_step, bucket, self._register_factor(bucket.scope[1:]))

        steps = [Step("factors", "factors, with the observed variables fixed:", children=factor_steps.steps)]
        relevant = set(batch.relevant)
        if omitted := [index for index in range(len(self._network.variables)) if index not in relevant]:
            names = self._format_names(omitted[:_MAX_STEPS]) + (", ..." if len(omitted) > _MAX_STEPS else "")
            steps.insert(0, Step("irrelevant", f"tables that cannot change the answer: {names}"))
        return [*steps, *sum_steps.steps, self._build_normalisation_step(query_bucket)]

    def _register_factor(self, scope: tuple[int, ...]) -> str:
        """Return the title of a new factor, such as `f2(rain, cloudy)`."""
        self._factor_count += 1
        title = f"f{self._factor_count}({self._format_names(scope)})"
        if scope:
            self._titles_by_bucket.setdefault(scope[0], []).append(title)
        return title

    def _build_factor_step(self, variable: int, factor: Factor, title: str) -> Step:
        parents = ", ".join(map(self._format_term, self._network.tables[variable].parents))
        text = f"{title} = P({self._format_term(variable)}{' | ' if parents else ''}{parents})"
        data = {"factor": title, "variable": self._network.variables[variable].name}
        return Step("factor", text, data, table=self._tabulate_factor(factor, "value"))

    def _build_sum_step(self, bucket: Bucket, title: str) -> Step:
        variable, *scope = bucket.scope
        name = self._network.variables[variable].name
        text = f"sum out {format_word(name)}: {title} = sum of {' * '.join(self._titles_by_bucket[variable])}"
        table = self._tabulate_factor(Factor(tuple(scope), bucket.log_message), "value")
        return Step("elimination", text, {"factor": title, "variable": name}, table=table)

    def _build_normalisation_step(self, bucket: Bucket) -> Step:
        products = self._tabulate_factor(Factor(bucket.scope, bucket.log_product), "product")
        posteriors = bucket.compute_conditional().ravel().tolist()
        rows = tuple(StepRow((*row.cells, posterior)) for row, posterior in zip(products.rows, posteriors))
        table = StepTable((*products.columns, StepColumn("posterior", _MIN_DECIMALS)), rows, products.omitted_count)
        text = f"normalise {' * '.join(self._titles_by_bucket[bucket.scope[0]])}, so that it sums to 1"
        return Step("normalisation", text, table=table)

    def _tabulate_factor(self, factor: Factor, title: str) -> StepTable:
        variables = [self._network.variables[index] for index in factor.scope]
        values, exponent = _scale_values(factor.log_values.flat[:MAX_TABLE_ROWS])
        least_value = values[values > 0].min(initial=1)
        decimals = min(max(_SIGNIFICANT_DIGITS - 1 - math.floor(math.log10(least_value)), _MIN_DECIMALS), _MAX_DECIMALS)
        keys = islice(product(*(variable.states for variable in variables)), MAX_TABLE_ROWS)
        rows = tuple(StepRow((*key, value)) for key, value in zip(keys, values.tolist()))
        value_column = StepColumn(f"{title} / 1e{exponent}" if exponent else title, decimals)
        columns = (*(StepColumn(variable.name) for variable in variables), value_column)
        return StepTable(columns, rows, factor.log_values.size - len(rows))

    def _format_term(self, index: int) -> str:
        variable = self._network.variables[index]
        return (
            format_word(variable.name)
            if self._batch.is_hidden(index)
            else variable.format_assignment(self._batch.codes.item(index, 0))
        )

    def _format_names(self, indices: Iterable[int]) -> str:
        return ", ".join(format_word(self._network.variables[index].name) for index in indices)


def _scale_values(log_values: Array) -> tuple[Array, int]:
    """Return the values in units of 10 ** exponent, and that exponent."""
    largest = log_values.max() / math.log(10)
    exponent = math.floor(largest) if -math.inf < largest < _MIN_UNSCALED_EXPONENT else 0
    return np.exp(log_values - exponent * math.log(10)), exponent
