"""Diff on the examples only, for results such as relational clauses that cannot be compared on all cases."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from kbl.analysis.cases.observed_cases import (
    get_column_or_unknown,
    get_observed_attributes,
    get_true_labels,
    predict_examples,
)
from kbl.analysis.cases.witnesses import Witness
from kbl.analysis.diff_result import Diff, Region
from kbl.knowledge.base import KnowledgeBase
from kbl.knowledge.clause_classifier import add_helper_clauses
from kbl.knowledge.predicates import can_predict
from kbl.model.attributes import Attribute, Kind
from kbl.model.columns import Array, Column
from kbl.model.predictions import Counts, Predictions
from kbl.model.protocols import SupportsDiff, SupportsProve
from kbl.model.results import Result
from kbl.model.rules import round_count
from kbl.model.selectors import Complex
from kbl.model.tables import Table
from kbl.model.terms import Struct
from kbl.support.errors import KblError

type RulePair = tuple[int, int]  # the indices of the left and right deciding rules

_GOAL_ATTRIBUTE = Attribute("goal", Kind.NOMINAL, ("true", "false"))


@dataclass(frozen=True)
class PairExamples:
    """The examples that one pair of rules decides."""

    rows: Array = field(default_factory=lambda: np.arange(0))
    weight: float = 0
    counts: Counts = field(default_factory=dict)


def get_total_weight(table: Table) -> float:
    """Return the total weight of the rows of `table`."""
    return len(table) if table.weights is None else round_count(table.weights.sum())


def group_disagreements(
    table: Table, true_labels: Column, left: Predictions, right: Predictions, policy: bool
) -> dict[RulePair, PairExamples]:
    """Return the examples of each rule pair with different outcomes, in order of decreasing weight.

    If `policy` is true, rows that `right` does not answer are ignored, and a class under its answer agrees with it.
    """
    differs = left.classes != right.classes
    if policy and true_labels.attribute.nodes:
        for row in np.flatnonzero(differs).tolist():
            left_label, right_label = left.labels[left.rule_indices[row]], right.labels[right.rule_indices[row]]
            differs[row] = not true_labels.attribute.is_within(left_label, right_label)
    rows = np.flatnonzero(differs & right.answered if policy else differs)
    labels = true_labels.format_cells()
    weights = np.ones(len(table)) if table.weights is None else table.weights
    samples = {}
    for pair, pair_rows in group_rows_by_pair(rows, left.rule_indices, right.rule_indices).items():
        weights_by_label: dict[str | None, float] = {}
        for label, weight in zip(labels[pair_rows].tolist(), weights[pair_rows].tolist()):
            weights_by_label[label] = weights_by_label.get(label, 0) + weight
        counts = {label: round_count(total) for label, total in weights_by_label.items() if label is not None and total}
        samples[pair] = PairExamples(pair_rows, round_count(sum(weights_by_label.values())), counts)
    return dict(sorted(samples.items(), key=lambda entry: -entry[1].weight))


def group_rows_by_pair(rows: Array, left_indices: Array, right_indices: Array) -> dict[RulePair, Array]:
    """Return `rows` by their pair of deciding rules."""
    right_count = int(right_indices.max(initial=0)) + 1
    pair_codes = left_indices[rows].astype(np.int64) * right_count + right_indices[rows]
    order = np.argsort(pair_codes, kind="stable")
    distinct_codes, starts = np.unique(pair_codes[order], return_index=True)
    pairs = (divmod(code, right_count) for code in distinct_codes.tolist())
    return dict(zip(pairs, np.split(rows[order], starts[1:])))


def sum_weights(samples: Iterable[PairExamples]) -> float:
    return round_count(sum(sample.weight for sample in samples))


def diff_on_examples(kb: KnowledgeBase, left: Result, right: Result, policy: bool, reason: str) -> Diff:
    """Return the diff on the examples, with a note that gives `reason`. It can refute equivalence but not prove it."""
    if isinstance(left, SupportsProve) and isinstance(right, SupportsProve) and left.clauses == right.clauses:
        notes = ("They have the same clauses.",)
        return Diff(left.name, right.name, equivalent=True, identical=True, policy=policy, notes=notes)
    if can_predict(kb, left) and can_predict(kb, right):
        table, true_labels, left_predictions, right_predictions = _predict_table(kb, left, right)
    else:
        table, true_labels, left_predictions, right_predictions = _predict_relation(kb, left, right)
    samples = group_disagreements(table, true_labels, left_predictions, right_predictions, policy)
    left_numbers = left_predictions.rule_numbers
    right_numbers = right_predictions.rule_numbers
    regions = []
    for (left_index, right_index), sample in samples.items():
        selectors = (*_get_rule_selectors(left, left_index), *_get_rule_selectors(right, right_index))
        row = int(sample.rows[0])
        region = Region(
            left_rule=left_numbers[left_index],
            right_rule=right_numbers[right_index],
            left=left_predictions.labels[left_index],
            right=right_predictions.labels[right_index],
            selectors=tuple(dict.fromkeys(selectors)),
            witness=Witness(table.columns, row, example_name=table.get_row_name(row)),
            examples=len(sample.rows),
            weight=sample.weight,
            counts=sample.counts,
            target=true_labels.attribute,
            has_rules=(left_predictions.has_rules, right_predictions.has_rules),
        )
        regions.append(region)
    verdict = False if regions else None
    return Diff(
        left.name,
        right.name,
        equivalent=verdict,
        regions=tuple(regions),
        identical=verdict,
        complete=False,
        policy=policy,
        examples=len(table),
        examples_disagree=sum(len(sample.rows) for sample in samples.values()),
        weighted=table.weights is not None,
        weight=get_total_weight(table),
        weight_disagree=sum_weights(samples.values()),
        notes=(f"They were compared on the examples alone: {reason}.",),
    )


def _get_rule_selectors(result: Result, rule_index: int) -> Complex:
    """Return the selectors of a rule. The default rule and a model without a rule set have none."""
    if isinstance(result, SupportsDiff) and rule_index < result.rule_count:
        return result.to_rule_set().rules[rule_index].selectors
    return ()


def _predict_table(kb: KnowledgeBase, left: Result, right: Result) -> tuple[Table, Column, Predictions, Predictions]:
    """Return the table of examples, their true labels and the predictions of both sides."""
    columns = {attribute.name: get_column_or_unknown(kb, attribute) for attribute in get_observed_attributes(kb)}
    table = Table(columns, len(kb.table), kb.table.keys, kb.table.weights)
    target = kb.get_target_of(left)
    assert target is not None
    left_predictions, right_predictions = (_merge_outcomes(predict_examples(kb, result)) for result in (left, right))
    return table, get_true_labels(kb, target), left_predictions, right_predictions


def _merge_outcomes(predictions: Predictions) -> Predictions:
    """Return the predictions of a model without rules with one outcome for each class, whatever its confidence."""
    if predictions.has_rules:
        return predictions
    classes = tuple(dict.fromkeys(label for label in predictions.labels if label is not None))
    codes = np.array([-1 if label is None else classes.index(label) for label in predictions.labels])
    return Predictions.from_codes(codes[predictions.rule_indices], classes)


def _predict_relation(kb: KnowledgeBase, left: Result, right: Result) -> tuple[Table, Column, Predictions, Predictions]:
    """Like `_predict_table`, with a row for each positive and negative example of a predicate that both define."""
    shared_predicates = {clause.head.signature for clause in left.clauses} & {
        clause.head.signature for clause in right.clauses
    }
    if not (isinstance(left, SupportsProve) and isinstance(right, SupportsProve) and shared_predicates):
        raise KblError(f"{left.name} and {right.name} do not define the same thing")
    positives = [goal for goal in kb.positives if goal.signature in shared_predicates]
    negatives = [goal for goal in kb.negatives if goal.signature in shared_predicates]
    goals = positives + negatives
    table = Table({}, len(goals), np.array([str(goal) for goal in goals], object))
    true_labels = Column(_GOAL_ATTRIBUTE, np.repeat([0, 1], [len(positives), len(negatives)]))  # codes of true, false
    return table, true_labels, _prove_goals(kb, left, goals), _prove_goals(kb, right, goals)


def _prove_goals(kb: KnowledgeBase, model: SupportsProve, goals: Sequence[Struct]) -> Predictions:
    """Return "true" with the first clause of `model` that proves each goal, and "false" if none does."""
    clause_count = len(model.clauses)
    engine = add_helper_clauses(kb, model).engine
    clause_indices = [
        next(
            (index for index, clause in enumerate(model.clauses) if engine.is_proved_by_clause(goal, clause)),
            clause_count,
        )
        for goal in goals
    ]
    labels = ("true",) * clause_count + ("false",)
    return Predictions(np.array(clause_indices, int), labels, (None,) * len(labels))
