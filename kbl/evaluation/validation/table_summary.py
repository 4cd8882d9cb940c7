"""What a validation keeps of a table: counts by rule and class or errors by rule, and a histogram of each attribute."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from kbl.evaluation.validation.error_sums import ErrorSums, ErrorTable
from kbl.evaluation.validation.residual_sample import ResidualSample
from kbl.evaluation.validation.totals import ContingencyTable, Totals, make_label_dimension, sum_totals
from kbl.knowledge.base import KnowledgeBase
from kbl.knowledge.training_histograms import list_read_attributes
from kbl.model.attributes import Attribute
from kbl.model.columns import Array, Column
from kbl.model.histograms import Bins, ValueBins, choose_bins, count_values
from kbl.model.numeric_rules import NumericRuleSet
from kbl.model.protocols import SupportsRegression
from kbl.model.rules import RuleSet
from kbl.model.tables import Table

_MAX_UNLISTED_VALUES = 100_000  # bounds the memory for a column of identifiers


@dataclass(frozen=True)
class Batch:
    """Some rows, with a column for each attribute that is summarised, and the outcome of each."""

    table: Table
    outcome_indices: Array  # of the deciding rule; the last outcome is `else`, or no answer
    labels: Column | None  # the true classes
    read_names: tuple[str, ...]  # the attributes that the rules read
    values: tuple[Array, Array] | None = None  # the predicted and the actual ones, of a numeric target


def make_batch(cases: KnowledgeBase, rules: RuleSet | NumericRuleSet) -> Batch:
    """Apply `rules` to the rows of `cases`."""
    read_attributes = list_read_attributes(cases, rules)
    features = [attribute for attribute in cases.feature_attributes if not cases.is_derived(attribute)]
    columns = {attribute.name: cases.get_column(attribute) for attribute in (*features, *read_attributes)}
    table = Table(columns, len(cases.table), weights=cases.table.weights)
    read_names = tuple(attribute.name for attribute in read_attributes)
    labels = cases.table.columns.get(rules.target.name)
    if not isinstance(rules, SupportsRegression):
        return Batch(table, cases.predict(rules).rule_indices, labels, read_names)
    predictions = cases.predict_values(rules)
    actual = labels.data if labels and labels.attribute.numeric else np.full(len(table), np.nan)
    return Batch(table, predictions.rule_indices, None, read_names, (predictions.values, actual))


class ColumnSummary:
    """The histogram of one attribute, with the values that have no bin of their own."""

    def __init__(self, attribute: Attribute, bins: Bins) -> None:
        self.attribute = attribute
        self.bins = bins
        self.counts = np.zeros(len(bins.names))
        self.bin_values: dict[int, str] = {}  # the value of each bin, as far as a domain has shown it
        self.unlisted_values: Counter[str] = Counter()  # the number of rows with each
        self.has_all_values = True  # whether `unlisted_values` is complete

    def add(self, column: Column, weights: Array | None) -> None:
        counts = self.bins.count_rows(column, weights)
        self.counts += counts
        if not isinstance(self.bins, ValueBins):
            return
        other_bin = len(self.bins.checksums)
        row_counts = count_values(column).tolist() if counts[other_bin] else None
        for code, value in enumerate(column.attribute.values):
            if (index := self.bins.find_bin(value)) != other_bin:
                self.bin_values.setdefault(index, value)
            elif row_counts and row_counts[code]:
                self._add_unlisted_value(value, row_counts[code])

    def _add_unlisted_value(self, value: str, row_count: int) -> None:
        if value in self.unlisted_values or len(self.unlisted_values) < _MAX_UNLISTED_VALUES:
            self.unlisted_values[value] += row_count
        else:
            self.has_all_values = False


class ValueSummary:
    """The predicted and actual values of a numeric target, over all rules."""

    def __init__(self) -> None:
        self.row_count = self.labelled_count = self.unanswered_count = 0
        self.residuals = ResidualSample()
        self._deviations = ErrorTable(1)  # of the scored rows' actual values from `_origin`
        self._origin: float | None = None  # one of those values, so that their variance does not cancel

    def add(self, predicted: Array, actual: Array, weights: Array | None) -> None:
        self.residuals.add(self.row_count + 1 + np.arange(len(actual)), predicted, actual)
        self.row_count += len(actual)
        self.labelled_count += int(np.count_nonzero(~np.isnan(actual)))
        self.unanswered_count += int(np.count_nonzero(np.isnan(predicted)))
        if self._origin is None and len(self.residuals.rows):
            self._origin = float(self.residuals.rows["actual"][0])
        origins = np.where(np.isnan(predicted), np.nan, self._origin or 0.0)
        self._deviations.add(np.zeros(len(actual), int), origins, actual, weights)

    def compute_r2(self, errors: ErrorSums) -> float | None:
        """Return the coefficient of determination of `errors`, or None if the actual values are all equal."""
        [deviations] = self._deviations.list_sums()
        variation = deviations.squared_error - deviations.error * (deviations.bias or 0)
        return 1 - errors.squared_error / variation if variation > 0 else None


class TableSummary:
    """Sums over the batches of a table. Its memory does not grow with the number of rows.

    It counts the attributes of `bins` in those bins. If `bins` is None, it chooses them from its first batch.
    """

    def __init__(self, rules: RuleSet | NumericRuleSet, bins: Mapping[str, Bins] | None = None) -> None:
        self._outcome_count = len(rules.rules) + 1
        self._bins = bins
        self._decisions = ContingencyTable()
        self.columns: dict[str, ColumnSummary] = {}
        self.is_weighted = False
        self.errors = ErrorTable(self._outcome_count)  # by outcome
        self.values = ValueSummary()

    def add(self, batch: Batch) -> None:
        table = batch.table
        self.is_weighted |= table.weights is not None
        if batch.values:
            self.errors.add(batch.outcome_indices, *batch.values, table.weights)
            self.values.add(*batch.values, table.weights)
        outcomes = batch.outcome_indices, range(self._outcome_count)
        self._decisions.add([outcomes, make_label_dimension(batch.labels, len(table))], table.weights)
        if self._bins is None:
            self._bins = {name: choose_bins(column) for name, column in table.columns.items()}
        for name, column in table.columns.items():
            if name in self._bins:
                if name not in self.columns:
                    self.columns[name] = ColumnSummary(column.attribute, self._bins[name])
                self.columns[name].add(column, table.weights)

    @property
    def totals(self) -> Totals:
        return sum_totals(self._decisions.cells.values())

    def get_outcome_classes(self) -> list[dict[str | None, Totals]]:
        """Return the rows of each outcome by their true class, which is None where they have none."""
        outcomes: list[dict[str | None, Totals]] = [{} for _ in range(self._outcome_count)]
        for (outcome_index, label), totals in self._decisions.cells.items():
            outcomes[outcome_index][label] = totals
        return outcomes
