"""What the new rows are compared with: the training examples, as far as they are known, or a reference table."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

from kbl.evaluation.validation.drift import ColumnBaseline
from kbl.evaluation.validation.table_summary import ColumnSummary, TableSummary, make_batch
from kbl.evaluation.validation.totals import sum_totals
from kbl.knowledge.base import KnowledgeBase
from kbl.knowledge.fingerprints import is_stale
from kbl.model.histograms import Bins, Histogram, IntervalBins
from kbl.model.numeric_rules import NumericRule, NumericRuleSet
from kbl.model.predictions import Counts
from kbl.model.results import Result
from kbl.model.rules import Rule, RuleSet
from kbl.support.errors import KblError
lazy from kbl.knowledge.partitions import with_partition

_COUNT_TOLERANCE = 1e-9  # relative; stored sums of weights are rounded


@dataclass(frozen=True)
class OutcomeBaseline:
    """The labelled rows that one rule decided before."""

    counts: Counts  # by class
    weight_per_example: float | None  # None if the rows had no weights
    is_optimistic: bool  # the rule may have been chosen on these rows
    is_reference: bool = False

    @property
    def weight(self) -> float:
        return sum(self.counts.values())

    @property
    def sample_size(self) -> float:
        """The effective number of examples."""
        return self.weight / (self.weight_per_example or 1)


@dataclass(frozen=True)
class Baseline:
    """The classes of the rows that each rule decided before."""

    training: list[OutcomeBaseline]  # for each rule, and then for `else` or no answer
    outcomes: list[OutcomeBaseline]  # those of `training`, or of a reference table where it has labelled rows
    training_weight: float | None  # None if some training examples were not counted
    class_sizes: Mapping[str, float]  # in effective examples


@dataclass(frozen=True)
class DriftBaseline:
    """The earlier distributions of the attributes and of the deciding rule."""

    outcome_sizes: list[float]  # in effective examples; without the last outcome if that was not counted
    columns: Mapping[str, ColumnBaseline]
    description: str  # of the rows behind them

    @property
    def bins(self) -> dict[str, Bins]:
        return {name: column.histogram.bins for name, column in self.columns.items()}


def get_weights_column(kb: KnowledgeBase, rules: Result) -> str | None:
    """Return the column that weighs the rows. A saved model names it in its provenance alone."""
    return kb.roles.weights or next(iter(rules.provenance.weights if rules.provenance else ()), None)


def make_drift_baseline(
    rules: RuleSet | NumericRuleSet, examples: TableSummary | None, reference: TableSummary | None
) -> DriftBaseline:
    """Return the distributions of `reference`, or else of `examples`, or else those that `rules` record."""
    if summary := reference or examples:
        weight_per_example = summary.totals.weight_per_example
        outcome_weights = [sum_totals(classes.values()).weight for classes in summary.get_outcome_classes()]
        columns = {name: _make_column_baseline(column, weight_per_example) for name, column in summary.columns.items()}
    else:
        weight_per_example = get_stored_weight_per_example(rules) or 1
        outcome_weights = list(map(count_covered, rules.rules_with_default))
        columns = _read_stored_histograms(rules, weight_per_example)
    description = "the reference table" if reference else "the examples" if examples else "the training examples"
    return DriftBaseline([weight / weight_per_example for weight in outcome_weights], columns, description)


def count_covered(rule: Rule | NumericRule) -> float:
    """Return the total weight of the training examples that `rule` decides."""
    return sum(rule.counts.values()) if isinstance(rule, Rule) else rule.example_count or 0


def make_baseline(rules: RuleSet, examples: TableSummary | None, reference: TableSummary | None) -> Baseline:
    """Return the baseline from `reference`, the counts of `rules`, and `examples`."""
    training = _get_training_outcomes(rules, examples)
    # Recorded counts omit the examples without an answer.
    is_complete = examples is not None or rules.is_total
    training_weight = sum(outcome.weight for outcome in training) if is_complete else None
    outcomes = _merge_reference(rules, training, reference) if reference else training
    if summary := reference or examples:
        weight_per_example = summary.totals.weight_per_example
        class_counts = [outcome.counts for outcome in _list_outcomes(summary, is_optimistic=False)]
    else:
        weight_per_example = get_stored_weight_per_example(rules) or 1
        class_counts = [outcome.counts for outcome in training] if is_complete else []
    class_weights = sum(map(Counter, class_counts), Counter[str]())
    class_sizes = {label: weight / weight_per_example for label, weight in class_weights.items()}
    return Baseline(training, outcomes, training_weight, class_sizes)


def summarize_examples(kb: KnowledgeBase, rules: RuleSet | NumericRuleSet) -> TableSummary | None:
    """Return the summary of the examples.

    It is None if `rules` cannot be applied to them, or record a baseline of their own from other examples.
    """
    if rules.provenance and rules.provenance.histograms and rules.has_counts and is_stale(kb, rules):
        return None
    if not len(kb.source.head) or not all(name in kb.source for name in kb.get_input_columns([rules])):
        return None
    summary = TableSummary(rules)
    for partition in kb.source.partitions:
        summary.add(make_batch(with_partition(kb, partition.read()) if kb.source.is_partitioned else kb, rules))
    return summary


def _get_training_outcomes(rules: RuleSet, examples: TableSummary | None) -> list[OutcomeBaseline]:
    """Return the counts that each rule records or, if it records none, those of `examples`."""
    is_learned = rules.provenance is not None
    recounted = _list_outcomes(examples, is_optimistic=is_learned) if examples else None
    weight_per_example = get_stored_weight_per_example(rules)
    if weight_per_example is None and examples and examples.is_weighted:
        weight_per_example = examples.totals.weight_per_example
    outcomes = []
    for index, counts in enumerate([*(rule.counts for rule in rules.rules), rules.default_counts]):
        if recounted and not any(counts.values()):
            outcomes.append(recounted[index])
        elif recounted and _are_counts_equal(counts, recounted[index].counts):
            outcomes.append(replace(recounted[index], is_optimistic=True))
        else:
            outcomes.append(OutcomeBaseline(counts, weight_per_example, is_optimistic=True))
    return outcomes


def _merge_reference(rules: RuleSet, training: list[OutcomeBaseline], reference: TableSummary) -> list[OutcomeBaseline]:
    """Return the outcomes of `reference`, and of `training` where it has none or is the training table itself."""
    outcomes = _list_outcomes(reference, is_optimistic=False)
    pairs = list(zip(training, outcomes))[: len(rules.rules_with_default)]
    if all(_are_counts_equal(old.counts, new.counts) for old, new in pairs):
        return training
    return [replace(new, is_reference=True) if new.weight else old for old, new in zip(training, outcomes)]


def _list_outcomes(summary: TableSummary, is_optimistic: bool) -> list[OutcomeBaseline]:
    outcomes = []
    for classes in summary.get_outcome_classes():
        labelled = {label: totals for label, totals in classes.items() if label is not None and totals.weight}
        counts = {label: totals.weight for label, totals in labelled.items()}
        weight_per_example = sum_totals(labelled.values()).weight_per_example if summary.is_weighted else None
        outcomes.append(OutcomeBaseline(counts, weight_per_example, is_optimistic))
    return outcomes


def _are_counts_equal(first: Counts, second: Counts) -> bool:
    return all(
        math.isclose(first.get(label, 0), second.get(label, 0), rel_tol=_COUNT_TOLERANCE) for label in {*first, *second}
    )


def _make_column_baseline(column: ColumnSummary, weight_per_example: float) -> ColumnBaseline:
    unlisted_values = frozenset(map(str.casefold, column.unlisted_values)) if column.has_all_values else None
    histogram = Histogram(column.bins, tuple(column.counts.tolist()))
    return ColumnBaseline(histogram, weight_per_example, column.bin_values, unlisted_values)


def get_stored_weight_per_example(rules: Result) -> float | None:
    """Return the weight of one effective training example, or None if the provenance records no weights."""
    if not (rules.provenance and rules.provenance.weights):
        return None
    _, *texts = rules.provenance.weights
    try:
        weight = float(texts[0]) if texts else 1  # it is not recorded for streamed examples
    except ValueError:
        weight = math.nan
    if not 0 < weight < math.inf:
        raise _make_provenance_error(rules, "weights")
    return weight


def _read_stored_histograms(rules: Result, weight_per_example: float) -> dict[str, ColumnBaseline]:
    texts = dict(rules.provenance.histograms) if rules.provenance else {}
    columns = {}
    for attribute in rules.input_attributes:
        if attribute.name not in texts:
            continue
        try:
            histogram = Histogram.parse(texts[attribute.name])
        except ValueError:
            raise _make_provenance_error(rules, f"histogram {attribute.name}") from None
        if isinstance(histogram.bins, IntervalBins) != attribute.numeric:
            raise _make_provenance_error(rules, f"histogram {attribute.name}")
        has_other_values = histogram.counts[-2] > 0  # the last bin is that of the unknowns
        unlisted_values = None if has_other_values else frozenset[str]()
        columns[attribute.name] = ColumnBaseline(histogram, weight_per_example, unlisted_values=unlisted_values)
    return columns


def _make_provenance_error(rules: Result, key: str) -> KblError:
    message = f"the entry {key!r} in the provenance of {rules.name} is invalid"
    return KblError(message, rules.position, "delete that entry, or learn the rules again")
