"""The statistics that are printed above a learned result."""

from dataclasses import replace
from typing import Any

import numpy as np

from kbl.knowledge.base import KnowledgeBase
from kbl.model.protocols import SupportsCounts, SupportsPredict, SupportsRecords, SupportsRegression, get_tree
from kbl.model.results import Result
from kbl.probability.protocols import is_unsupervised
from kbl.support.text_layout import format_count
lazy from kbl.language.printer import to_saved_dict
lazy from kbl.model.numeric_predictions import ErrorSummary
lazy from kbl.tasks.unsupervised.examples import list_example_rows

# Scoring stored cases on themselves takes quadratic time, and says little: each case finds itself.
_MAX_SCORED_RECORDS = 10_000


def compute_training_accuracy(kb: KnowledgeBase, result: Result) -> tuple[float, float]:
    """Return the weight of the training examples and the accuracy of `result` on them; zeros if they are not known."""
    if not isinstance(result, SupportsPredict):
        return 0, 0.0
    if isinstance(result, SupportsCounts):
        total_weight, correct_weight = result.count_training_examples()
        if not kb.source.is_partitioned and not result.is_total:  # the counts omit the unanswered examples
            total_weight = kb.get_labelled_weight() or total_weight
        return total_weight, correct_weight / total_weight if total_weight else 0.0
    if kb.source.is_partitioned or kb.labels is None:
        return 0, 0.0
    return kb.get_labelled_weight(), kb.predict(result).accuracy(kb.labels, kb.table.weights) or 0.0


def add_summary(kb: KnowledgeBase, result: Result, uses_unlabelled_rows: bool) -> Result:
    """Return `result` with notes on its learner, its size and its training accuracy."""
    total_weight, fit = (0, "") if is_unsupervised(result) or _holds_many_records(result) else _describe_fit(kb, result)
    if total_weight:
        examples = _describe_examples(kb, total_weight)
        notes = [f"Learned by {result.learner} from {examples}: {result.describe_size()}, training {fit}."]
    elif is_unsupervised(result):
        examples = format_count(len(list_example_rows(kb)), "example")
        notes = [f"Learned by {result.learner} from {examples}: {result.describe_size()}."]
    else:
        notes = [f"Learned by {result.learner}: {result.describe_size()}."]
    uses_all_rows = uses_unlabelled_rows or is_unsupervised(result)
    if not kb.source.is_partitioned and kb.labels is not None and not uses_all_rows:
        unlabelled_count = int(np.count_nonzero(~kb.labels.known))
        if 0 < unlabelled_count < len(kb.table):
            label_noun = "target value" if isinstance(result, SupportsRegression) else "class"
            notes.append(f"Left out: {format_count(unlabelled_count, 'row')} without a {label_noun}.")
    return replace(result, notes=(*notes, *result.notes))


def _holds_many_records(result: Result) -> bool:
    return isinstance(result, SupportsRecords) and result.record_count > _MAX_SCORED_RECORDS


def compute_training_errors(kb: KnowledgeBase, result: SupportsRegression) -> ErrorSummary:
    """Return the errors of `result` on the examples, which are empty unless those are in memory."""
    if kb.source.is_partitioned or kb.labels is None or not kb.labels.attribute.numeric:
        return ErrorSummary()
    return ErrorSummary.from_values(kb.predict_values(result).values, kb.labels.data, kb.table.weights)


def _describe_fit(kb: KnowledgeBase, result: Result) -> tuple[float, str]:
    """Return the weight of the training examples that `result` is scored on, and its score."""
    if isinstance(result, SupportsRegression):
        errors = compute_training_errors(kb, result)
        return errors.weight, str(errors) if errors.weight else ""
    total_weight, accuracy = compute_training_accuracy(kb, result)
    return total_weight, f"accuracy {accuracy:.2%}"


def add_details(kb: KnowledgeBase, result: Result, tree: bool = False) -> Result:
    """Return `result` with notes that hold its decision table under the payoffs, and its tree if `tree` is true."""
    notes = list(result.notes)
    if tree and get_tree(result) and not result.trace:  # a trace already ends with the tree
        notes.append(str(get_tree(result)))
    if kb.payoffs and isinstance(result, SupportsCounts):
        notes += kb.payoffs.format_decision_table(result)
    return replace(result, notes=tuple(notes))


def _describe_examples(kb: KnowledgeBase, total_weight: float) -> str:
    """Return the number of training examples, and their total weight if they are weighted."""
    if kb.source.head.weights is None:
        return format_count(total_weight, "example")
    weight = f"of total weight {total_weight:,.12g}"
    if kb.source.is_partitioned or kb.labels is None or kb.table.weights is None:  # the rules count only weights
        return f"examples {weight}"
    example_count = int(np.count_nonzero(kb.get_example_mask()))
    return f"{format_count(example_count, 'example')} {weight}"


def to_summary_dict(kb: KnowledgeBase, result: Result) -> dict[str, Any]:
    """Return the JSON of `result`, with its size and any training accuracy or errors."""
    document = to_saved_dict(kb, result) | {"size": result.size}
    if isinstance(result, SupportsPredict) and not is_unsupervised(result):
        total_weight, accuracy = compute_training_accuracy(kb, result)
        document["accuracy"] = accuracy if total_weight and result.provenance else None
    elif isinstance(result, SupportsRegression):
        document |= (compute_training_errors(kb, result) if result.provenance else ErrorSummary()).to_dict()
    return document
