"""ID3 (Quinlan 1986): the textbook recursion, and the learner that grows the same tree one level at a time.

`build_id3_tree` is the reference implementation, for unweighted nominal examples without missing values. The learner
`ID3` uses `TreeGrower`, which is faster and supports all tree options. A property test checks that they agree.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from kbl.learners.inductive import Discretisation, make_discretise_option
from kbl.learners.kernels.class_statistics import compute_entropy, find_majority_classes
from kbl.learners.trees.base import TreeLearner
from kbl.learners.trees.kernels.arrays import EPSILON
from kbl.learners.trees.kernels.criteria import Criterion
from kbl.learners.trees.options import make_tree_option
from kbl.model.attributes import Attribute
from kbl.model.columns import Array

type Example = Mapping[str, str]  # from attribute name to value
type DecisionTree = DecisionNode | str  # a leaf is the name of a class


@dataclass(frozen=True)
class DecisionNode:
    attribute: Attribute
    subtrees: Mapping[str, DecisionTree]  # by value


def build_id3_tree(examples: Sequence[Example], attributes: Sequence[Attribute], target: Attribute) -> DecisionTree:
    """Return the ID3 tree of `examples`, which must not be empty (Quinlan 1986, "Induction of Decision Trees").

    Unlike the original, it never tests an attribute that is constant among the examples of a node.
    """
    majority_class = find_majority_class(examples, target)
    if is_constant(target, examples):
        return majority_class
    candidates = [attribute for attribute in attributes if not is_constant(attribute, examples)]
    if not candidates:
        return majority_class
    best_attribute = select_attribute(candidates, examples, target)
    remaining = [attribute for attribute in candidates if attribute != best_attribute]
    subtrees = {
        value: build_id3_tree(subset, remaining, target) if subset else majority_class
        for value, subset in partition_by_value(examples, best_attribute).items()
    }
    return DecisionNode(best_attribute, subtrees)


def select_attribute(attributes: Sequence[Attribute], examples: Sequence[Example], target: Attribute) -> Attribute:
    """Return the attribute with the highest information gain, the first on a tie."""
    gains = [compute_information_gain(attribute, examples, target) for attribute in attributes]
    return next(attribute for attribute, gain in zip(attributes, gains) if gain >= max(gains) - EPSILON)


def compute_information_gain(attribute: Attribute, examples: Sequence[Example], target: Attribute) -> float:
    """Return the entropy of the classes minus their expected entropy once the value of `attribute` is known."""
    remainder = sum(
        len(subset) / len(examples) * float(compute_entropy(count_classes(subset, target)))
        for subset in partition_by_value(examples, attribute).values()
    )
    return float(compute_entropy(count_classes(examples, target))) - remainder


def partition_by_value(examples: Sequence[Example], attribute: Attribute) -> dict[str, list[Example]]:
    return {value: [example for example in examples if example[attribute.name] == value] for value in attribute.values}


def count_classes(examples: Sequence[Example], target: Attribute) -> Array:
    return np.array([len(subset) for subset in partition_by_value(examples, target).values()])


def find_majority_class(examples: Sequence[Example], target: Attribute) -> str:
    [class_index] = find_majority_classes(np.array([count_classes(examples, target)]))
    return target.values[class_index]


def is_constant(attribute: Attribute, examples: Sequence[Example]) -> bool:
    return len({example[attribute.name] for example in examples}) == 1


@dataclass(frozen=True, kw_only=True)
class ID3(TreeLearner):
    """Quinlan's ID3: an unpruned tree by information gain, with a branch per value. Numbers are discretised first."""

    criterion: Criterion = make_tree_option("criterion", "gain")
    discretise: Discretisation | None = make_discretise_option("entropy")

    @property
    def split_criterion(self) -> Criterion:
        return self.criterion
