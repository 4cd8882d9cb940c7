"""Answering a case from the examples that equal it."""

import numpy as np

from kbl.learners.rote.cases import Answer, Case, CaseSchema, format_listing
from kbl.model.columns import Array, Mask
from kbl.model.literals import format_word
from kbl.support.diagnostics import format_parameter
from kbl.support.errors import KblError


class AmbiguousCaseError(KblError):
    """The examples that match a case have different answers, and nothing justifies choosing one."""


def find_example_answer(schema: CaseSchema, case: Case) -> Answer | None:
    """Return the commonest label, by weight, of the examples that equal `case`, or None if there is none.

    Raise `AmbiguousCaseError` if they differ in label and in a column that `case` lacks, or if two labels tie.
    """
    kb = schema.kb
    assert kb.labels is not None
    rows = np.flatnonzero(_match_examples(schema, case))
    if not len(rows):
        return None
    label_codes, label_texts = kb.labels.take(rows).factorize()
    weights = kb.table.weights
    label_weights = np.bincount(label_codes, None if weights is None else weights[rows])
    if np.count_nonzero(label_weights) > 1:
        labels = format_listing([label_texts[code] for code in np.flatnonzero(label_weights)])
        message = f"{len(rows):,} examples match the case, with different answers ({labels})"
        _check_omitted_columns(schema, case, rows, message)
        if np.count_nonzero(np.isclose(label_weights, label_weights.max(), atol=0)) > 1:
            hint = f"correct the examples, or store the answer with {format_parameter('answer')}"
            raise AmbiguousCaseError(f"{message}, and none is the commonest", hint=hint)
    return schema.parse_answer(label_texts[label_weights.argmax()])


def _match_examples(schema: CaseSchema, case: Case) -> Mask:
    """Return the mask of the labelled examples of positive weight that have every value of `case`."""
    kb = schema.kb
    assert kb.labels is not None
    match_mask = kb.labels.known
    if kb.table.weights is not None:
        match_mask = match_mask & (kb.table.weights > 0)
    case_table = schema.build_table([case])
    for name in case:
        example_column = schema.get_example_column(name)
        if case_table[name].known[0]:
            match_mask = match_mask & (example_column.data == case_table[name].data[0])
        else:
            match_mask = match_mask & ~example_column.known
    return match_mask


def _check_omitted_columns(schema: CaseSchema, case: Case, rows: Array, message: str) -> None:
    """Raise `AmbiguousCaseError` with `message` if `rows` differ in a column that `case` lacks."""
    kb = schema.kb
    for name in schema.inputs:
        if name not in case and len(values := _get_distinct_values(schema, name, rows)) > 1:
            hint = f"add {format_word(name)} to the case: it is one of {format_listing(values)}"
            raise AmbiguousCaseError(f"{message}, and they differ in {name!r}", hint=hint)

    # The user has excluded the key and the ignored columns, so a label that most of the examples have is an answer.
    assert kb.labels is not None
    weights = np.ones(len(rows)) if kb.table.weights is None else kb.table.weights[rows]
    if np.bincount(kb.labels.take(rows).factorize()[0], weights).max() > weights.sum() / 2:
        return
    for name in kb.roles.ignored:
        if name in kb.table and len(_get_distinct_values(schema, name, rows)) > 1:
            hint = f"remove it from {format_parameter('ignore')}, and add it to the case"
            raise AmbiguousCaseError(f"{message}, and they differ in the ignored column {name!r}", hint=hint)
    if kb.roles.key:
        hint = f"load the table without {format_parameter('key')}, and add that column to the case"
        raise AmbiguousCaseError(f"{message}, and they differ in the key {kb.roles.key!r}", hint=hint)


def _get_distinct_values(schema: CaseSchema, name: str, rows: Array) -> list[str]:
    column = schema.kb.table[name] if name in schema.kb.table else schema.get_example_column(name)
    return ["?" if text is None else text for text in dict.fromkeys(column.take(rows).format_cells())]
