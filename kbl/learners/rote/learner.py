"""Rote learning as a rule set: one rule for each distinct training case, and no default rule."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kbl.learners.base import Learner, Task
from kbl.learners.preprocessing.duplicates import compute_group_ids
from kbl.learners.rote.case_rules import CaseColumn, CaseRules, CaseRuleSet
from kbl.model.attributes import Attribute
from kbl.model.columns import Array, Column
from kbl.model.rules import Rule, RuleSet, round_count
from kbl.model.tables import Table
from kbl.model.traces import Step, StepRecorder, Trace
from kbl.support.errors import NotApplicable
from kbl.support.text_layout import format_count

_MAX_TRACED_CASES = 200
_MIN_COLUMNAR_CELLS = 5_000  # the selectors of fewer cells take a few milliseconds to build


@dataclass(frozen=True, kw_only=True)
class Rote(Learner):
    """Store the cases, answer exact matches, and give no answer otherwise. Any target will do, numbers too.

    A case that was seen with several answers gets the commonest, ties going to the first in the domain.
    An unknown value matches only an unknown one.
    """

    def learn(self, task: Task) -> RuleSet:
        examples = task.examples
        attributes = [attribute for attribute in task.attributes if not _is_redundant(attribute, task)]
        if not attributes:
            raise NotApplicable("no attribute tells the cases apart", hint="declare a column that was left out")
        columns = [CaseColumn.from_column(examples[attribute.name]) for attribute in attributes]
        first_rows, case_indices = _find_distinct_cases(columns)
        case_label_counts = _count_labels_by_case(case_indices, task.labels, examples.weights)
        rules = CaseRules(
            [replace(column, codes=column.codes[first_rows]) for column in columns],
            tuple(Rule((), max(counts, key=counts.__getitem__), counts) for counts in case_label_counts),
        )
        notes = []
        if conflict_count := sum(len(label_counts) > 1 for label_counts in case_label_counts):
            notes.append(f"{format_count(conflict_count, 'case')} came with several answers; the commonest is kept")
        trace = StepRecorder(_MAX_TRACED_CASES, "case")
        if task.trace:
            for rule_number, row in enumerate(first_rows, 1):
                trace.record_step(_build_storage_step, examples, row, rule_number)
        target = task.labels.attribute
        is_columnar = len(rules) * len(columns) >= _MIN_COLUMNAR_CELLS
        return CaseRuleSet(
            target=target, rules=rules if is_columnar else tuple(rules), notes=tuple(notes), trace=Trace(trace.steps)
        )


def _build_storage_step(examples: Table, row: int, rule_number: int) -> Step:
    name = examples.get_row_name(row)
    return Step("storage", f"{name} is stored as rule {rule_number}", {"example": name, "rule": rule_number})


def _is_redundant(attribute: Attribute, task: Task) -> bool:
    """Return whether `attribute` is a formula over columns of the task, so that it distinguishes no further cases."""
    if attribute.formula is None:
        return False
    return all(operand.name in task.examples for operand in attribute.formula.iter_attributes())


def _find_distinct_cases(columns: Sequence[CaseColumn]) -> tuple[Array, Array]:
    """Return the first row of each distinct case, in table order, and each row's index among those cases."""
    group_keys = compute_group_ids((column.codes for column in columns), len(columns[0].codes))
    _, first_rows, group_indices = np.unique(group_keys, return_index=True, return_inverse=True)
    return np.unique(first_rows[group_indices], return_inverse=True)


def _count_labels_by_case(case_indices: Array, labels: Column, weights: Array | None) -> list[dict[str, float]]:
    """Return, for each case, the total weight of each label that occurs with it."""
    label_codes, classes = labels.factorize()
    class_count = len(classes)
    pair_keys, pair_indices = np.unique(case_indices * class_count + label_codes, return_inverse=True)
    pair_weights = np.bincount(pair_indices, weights).tolist()
    if weights is not None:
        pair_weights = [round_count(weight) for weight in pair_weights]
    label_counts: list[dict[str, float]] = [{} for _ in range(case_indices.max() + 1)]
    for pair_key, weight in zip(pair_keys.tolist(), pair_weights):
        case_index, label_code = divmod(pair_key, class_count)
        label_counts[case_index][classes[label_code]] = weight
    return label_counts
