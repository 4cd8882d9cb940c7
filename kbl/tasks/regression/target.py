"""Whether a target is a quantity or a class. A column of few distinct integers may be either."""

from dataclasses import replace

import numpy as np

from kbl.knowledge.base import KnowledgeBase
from kbl.model.attributes import NUMBER_KINDS, Attribute, Kind
from kbl.model.columns import Column
from kbl.model.terms import parse_constant
from kbl.readers.type_inference.domains import convert_to_classes


def is_continuous(labels: Column) -> bool:
    """Return whether the target column `labels` poses regression: it is a `number`, or has many distinct integers."""
    if labels.attribute.kind is Kind.INTEGER:
        return convert_to_classes(labels).attribute.numeric
    return labels.attribute.kind is Kind.NUMBER


def has_integer_classes(target: Attribute) -> bool:
    """Return whether `target` is an undeclared column of integers that was read as classes."""
    is_inferred = target.open and target.position is None and bool(target.values)
    return is_inferred and all(isinstance(parse_constant(value), int) for value in target.values)


def convert_target_to_numbers(kb: KnowledgeBase) -> KnowledgeBase:
    """Return `kb` with a target of integers as a `number`. With any other target it is unchanged."""
    target = kb.target
    if target is None or kb.source.is_partitioned or target.name not in kb.table:
        return kb
    labels = kb.table[target.name]
    if has_integer_classes(target):
        numbers = np.array(target.values, float)
        values = np.where(labels.known, numbers[np.maximum(labels.data, 0)], np.nan)
    elif target.kind in NUMBER_KINDS and not is_continuous(labels):
        values = labels.data
    else:
        return kb
    numeric_target = Attribute(target.name, Kind.NUMBER)
    table = kb.table.with_columns([Column(numeric_target, values)])
    return replace(kb, attributes={**kb.attributes, target.name: numeric_target}, source=table)
