"""The examples of an unsupervised task: every row, and every column but those with another role."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kbl.knowledge.base import KnowledgeBase
from kbl.model.attributes import Attribute
from kbl.model.columns import UNKNOWN, Array, get_code_dtype
from kbl.support.diagnostics import warn
from kbl.support.text_layout import format_count
lazy from kbl.probability.variables import Variable


def drop_default_target(kb: KnowledgeBase) -> KnowledgeBase:
    """Return `kb` without a target if no source declares one."""
    return replace(kb, roles=replace(kb.roles, target=None)) if kb.roles.has_default_target else kb


def list_modelled_attributes(kb: KnowledgeBase) -> list[Attribute]:
    """Return the attributes that learners may use, and any declared target, in the order of `kb`."""
    names = {attribute.name for attribute in kb.feature_attributes}
    if kb.target and has_cells(kb, kb.target):
        names.add(kb.target.name)
    return [attribute for name, attribute in kb.attributes.items() if name in names]


def has_cells(kb: KnowledgeBase, attribute: Attribute) -> bool:
    """Return whether the table records `attribute`, or has all that it is derived from."""
    if attribute.formula:
        return all(has_cells(kb, operand) for operand in attribute.formula.iter_attributes())
    return attribute.name in kb.source or kb.is_derived(attribute)


def list_example_rows(kb: KnowledgeBase) -> Array:
    """Return the indices of the rows that have a positive weight."""
    weights = kb.table.weights
    return np.arange(len(kb.table)) if weights is None else np.flatnonzero(weights > 0)


def encode_examples(kb: KnowledgeBase, variables: Sequence[Variable]) -> Array:
    """Return the codes of `variables` in every row. A value that is no state of its variable is reported as unknown."""
    dtype = get_code_dtype(max(len(variable.states) for variable in variables))
    codes = np.full((len(variables), len(kb.table)), UNKNOWN, dtype)
    for variable, variable_codes in zip(variables, codes):
        if has_cells(kb, variable.attribute):
            column = kb.get_column(variable.attribute)
            variable_codes[:] = variable.encode(column)
            if len(rows := np.flatnonzero(column.known & (variable_codes < 0))):
                warn(
                    f"{variable.name} has a value that is none of its states in {format_count(len(rows), 'row')},"
                    f" such as {column.format_cell(rows[0])!r}, which is taken as unknown"
                )
    return codes
