"""A hierarchy over the values of one attribute, in which values that occur in similar examples share a group."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kbl.learners.clustering.concept_hierarchy import Grouping, encode_vectors, group_by_cobweb
from kbl.model.attributes import Attribute, Kind
from kbl.model.rules import Rule, RuleSet
from kbl.model.selectors import Among
from kbl.model.tables import Table
from kbl.support.errors import NotApplicable

_MAX_VALUE_COUNT = 2_000


def group_values(
    examples: Table,
    attribute: Attribute,
    others: Sequence[Attribute],
    cluster_count: int | None,
    max_depth: int,
    trace: bool,
) -> tuple[list[str], Grouping]:
    """Return the values that the examples have, and their grouping. A value stands for the mean of its examples."""
    if attribute.kind is Kind.HIERARCHY:
        hint = "undo the step that made it, or load the examples without its declaration"
        raise NotApplicable(f"{attribute.name} already has a hierarchy, which values_of does not replace", hint=hint)
    if attribute.kind is not Kind.NOMINAL or not others:
        raise NotApplicable(
            f"values_of needs a nominal attribute beside others that vary, and {attribute.name} is not one"
        )
    examples = examples.take(examples[attribute.name].known)
    codes, inverse = np.unique(examples[attribute.name].data, return_inverse=True)
    if len(codes) > _MAX_VALUE_COUNT:
        raise NotApplicable(f"{attribute.name} has {len(codes):,} values, and values_of takes {_MAX_VALUE_COUNT:,}")
    weights = examples.get_weights()
    sums = [np.bincount(inverse, weights * column) for column in encode_vectors(examples, others).T]
    vectors = (np.array(sums) / np.bincount(inverse, weights)).T
    values = [attribute.values[code] for code in codes]
    cluster_count = cluster_count or max(2, round(len(values) ** 0.5))
    return values, group_by_cobweb(vectors, np.ones(len(values)), values, cluster_count, max_depth, trace)


def make_value_rules(attribute: Attribute, cluster_by_value: dict[str, str], target: Attribute) -> RuleSet:
    """Return a rule for each cluster, which tests its group in `attribute` redeclared as a hierarchy."""

    def make_group_name(cluster: str) -> str:
        name = f"{attribute.name}_{cluster.removeprefix('c')}"
        while name in attribute.codes:
            name += "_"
        return name

    nodes: list[tuple[str, str | None]] = []
    for cluster, parent in target.nodes or [(value, None) for value in target.values]:
        nodes.append((make_group_name(cluster), parent and make_group_name(parent)))
        nodes += ((value, make_group_name(cluster)) for value, label in cluster_by_value.items() if label == cluster)
    nodes += ((value, None) for value in attribute.values if value not in cluster_by_value)
    leaves = tuple(node for node, _ in nodes if node in attribute.codes)
    hierarchy = replace(attribute, kind=Kind.HIERARCHY, values=leaves, nodes=tuple(nodes), open=False, position=None)
    rules = (
        Rule((Among(hierarchy, hierarchy.groups[make_group_name(cluster)]),), cluster) for cluster in target.values
    )
    return RuleSet(target, tuple(rules))
