"""The learner `clustering`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Literal

import numpy as np

from kbl.knowledge.base import KnowledgeBase
from kbl.learners.base import Learner, Task
from kbl.learners.clustering.concept_hierarchy import (
    ConceptRules,
    Grouping,
    encode_vectors,
    group_by_cobweb,
    make_cluster_attribute,
    rank_attributes,
)
from kbl.learners.clustering.description import learn_cluster_rules
from kbl.learners.clustering.k_means import apply_attribute_weights, find_partitions
from kbl.learners.clustering.profiles import compute_adjusted_rand_index, list_traits
from kbl.learners.clustering.value_hierarchy import group_values, make_value_rules
from kbl.learners.options import option
from kbl.model.attributes import Attribute
from kbl.model.columns import Array, Column
from kbl.model.literals import format_word
from kbl.model.numeric_predictions import ErrorSummary
from kbl.model.rules import RuleSet
from kbl.model.tables import Table
from kbl.model.text_format import format_percent
from kbl.model.traces import Trace
from kbl.readers.raw import make_unique_name
from kbl.support.errors import NotApplicable, make_unknown_name_error
from kbl.support.text_layout import align_columns, format_count
from kbl.tasks.clustering.examples import build_example_table, list_varying_attributes, sample_rows
from kbl.tasks.clustering.points import PointEncoder
from kbl.tasks.regression.target import is_continuous
lazy from kbl.learners.aq.learner import AQ
lazy from kbl.learners.clustering.cluster_count import choose_cluster_count, score_cluster_counts
lazy from kbl.learners.trees.c45 import C45

_MAX_SAMPLE_SIZE = 10_000  # examples that are grouped; the rules then assign all
_MAX_COUNT_SAMPLE_SIZE = 1_000  # examples on which the number of clusters is chosen
_START_COUNT = 10  # of k-means
# These keep the rules for COBWEB's concepts short, and quick to learn.
_MAX_TREE_ATTRIBUTE_COUNT = 8
_MIN_LEAF_SHARE = 0.01  # of the examples
_TREE_SAMPLE_SIZE = 400
_MIN_CLUSTER_SAMPLE_SIZE = 20


@dataclass(frozen=True, kw_only=True)
class Clustering(Learner):
    """Conceptual clustering: short rules that divide unlabelled examples into groups of similar ones."""

    task_type: ClassVar[str] = "clustering"

    n_clusters: int | None = option(None, "the number of clusters; by default it is chosen", least=1, most=200)
    method: Literal["kmeans", "cobweb"] = option("kmeans", "flat clusters, or COBWEB's incremental hierarchy")
    simplicity: float = option(
        0.3, "the penalty on size in the rules of flat clusters: more gives shorter ones", least=0
    )
    max_depth: int = option(3, "the most levels of COBWEB's hierarchy", least=1, most=50)
    values_of: str | None = option(None, "group the values of this attribute by COBWEB, and make that its hierarchy")
    seed: int = option(0, "for the samples and the first centres", least=0)

    def learn(self, task: Task) -> RuleSet:
        kb = task.knowledge
        examples = build_example_table(kb)
        if not len(examples):
            raise NotApplicable("no examples", hint="give a table")
        sample = examples.take(sample_rows(len(examples), _MAX_SAMPLE_SIZE, self.seed))
        attributes = list_varying_attributes(sample)
        if not attributes:
            raise NotApplicable("no attribute tells the examples apart")
        name = _choose_target_name(kb, is_flat=self.method == "kmeans" and not self.values_of)

        if self.values_of is None:
            grouping = self._group_examples(sample, attributes, task.trace)
            rules = self._learn_rules(Task(sample, tuple(attributes), None, kb), grouping, name)
        else:
            grouping, rules = self._group_values(examples, attributes, name, task.trace)

        labels = rules.predict(examples).encode_classes(rules.target.values)
        rules = rules.recount(examples.with_columns([Column(rules.target, labels)]))
        profiles = _describe_clusters(sample, attributes, rules)
        notes = [
            *grouping.notes,
            *self._describe_shortfall(rules),
            *_format_profiles(profiles),
            *_describe_agreement(kb, rules),
        ]
        if self.method == "cobweb" or self.values_of:
            rules = ConceptRules(rules.target, rules.rules, rules.default, rules.default_counts, profiles=profiles)
        return replace(rules, notes=tuple(notes), trace=Trace(grouping.steps))

    def _group_examples(self, examples: Table, attributes: Sequence[Attribute], trace: bool) -> Grouping:
        if self.method == "cobweb":
            vectors, weights = encode_vectors(examples, attributes), examples.get_weights()
            return group_by_cobweb(vectors, weights, examples.row_names, self.n_clusters, self.max_depth, trace)
        rng = np.random.default_rng(self.seed)
        cluster_count, notes = (self.n_clusters, []) if self.n_clusters else self._choose_count(examples, rng)
        points = apply_attribute_weights(PointEncoder(examples, attributes).encode(examples))
        [partition] = find_partitions(points, [cluster_count], _START_COUNT, rng)
        return Grouping(partition.labels, [(index,) for index in range(len(partition.centres))], notes)

    def _learn_rules(self, task: Task, grouping: Grouping, name: str) -> RuleSet:
        """Return short rules for `grouping`, or exact ones if those would lose a cluster that is required."""
        has_unknowns = not all(task.examples[attribute.name].known.all() for attribute in task.attributes)
        unknown: Literal["probable"] | None = "probable" if has_unknowns else None  # no rule singles out unknowns
        if self.method == "cobweb":
            rules = _learn_concept_rules(task, grouping, name, unknown)
        else:
            rules = learn_cluster_rules(task, grouping, name, AQ(simplicity=self.simplicity, unknown=unknown))
        may_lose_clusters = self.method == "cobweb" and not self.n_clusters
        if may_lose_clusters or len(rules.target.values) == len(np.unique(grouping.labels)):
            return rules
        return learn_cluster_rules(task, grouping, name, AQ(simplicity=0, unknown=unknown))

    def _choose_count(self, examples: Table, rng: np.random.Generator) -> tuple[int, list[str]]:
        """Return the number of clusters, and the lines that say why."""
        sample = examples.take(sample_rows(len(examples), _MAX_COUNT_SAMPLE_SIZE, self.seed))
        attributes = list_varying_attributes(sample)
        scores = score_cluster_counts(sample, attributes, rng) if attributes else []
        count = choose_cluster_count(scores)
        if count == 1:
            notes = ["No structure was found: data without clusters divides as well. n_clusters forces a division."]
        else:
            notes = [f"{count} clusters were chosen: the fewest whose silhouette leads by nearly as much as any."]
        rows = [
            ["", "clusters", *(str(score.cluster_count) for score in scores)],
            ["", "silhouette", *(f"{score.silhouette:.2f}" for score in scores)],
            ["", "without clusters", *(f"{score.reference:.2f}" for score in scores)],
        ]
        return count, [*notes, *(align_columns(rows, "<<>") if scores else ())]

    def _group_values(
        self, examples: Table, attributes: Sequence[Attribute], name: str, trace: bool
    ) -> tuple[Grouping, RuleSet]:
        attribute = next((attribute for attribute in attributes if attribute.name == self.values_of), None)
        if attribute is None:
            raise make_unknown_name_error(
                "varying attribute", self.values_of or "", [known.name for known in attributes]
            )
        others = [other for other in attributes if other is not attribute]
        values, grouping = group_values(examples, attribute, others, self.n_clusters, self.max_depth, trace)
        target, names = make_cluster_attribute(name, grouping.paths, np.bincount(grouping.labels).tolist())
        return grouping, make_value_rules(
            attribute, {value: names[label] for value, label in zip(values, grouping.labels)}, target
        )

    def _describe_shortfall(self, rules: RuleSet) -> list[str]:
        count = len(rules.target.values)
        if self.n_clusters in (None, count):
            return []
        return [f"The examples give {format_count(count, 'cluster')}, although n_clusters is {self.n_clusters}."]


def _learn_concept_rules(task: Task, grouping: Grouping, name: str, unknown: Literal["probable"] | None) -> RuleSet:
    """Run `c45` on the attributes that best tell the clusters apart, and on a sample with examples of each cluster."""
    attributes = rank_attributes(task.examples, task.attributes, grouping.labels)[:_MAX_TREE_ATTRIBUTE_COUNT]
    samples = []
    for label in np.unique(grouping.labels):
        members = np.flatnonzero(grouping.labels == label)
        size = max(_MIN_CLUSTER_SAMPLE_SIZE, _TREE_SAMPLE_SIZE * len(members) // len(grouping.labels))
        samples.append(members[sample_rows(len(members), size, seed=0)])
    rows = np.concatenate(samples)
    min_leaf = max(1.0, min(_MIN_LEAF_SHARE * len(rows), min(map(len, samples)) / 2))
    sample_task = replace(task, examples=task.examples.take(rows), attributes=tuple(attributes))
    sample_grouping = grouping._replace(labels=grouping.labels[rows])
    return learn_cluster_rules(sample_task, sample_grouping, name, C45(unknown=unknown, min_leaf=min_leaf))


def _choose_target_name(kb: KnowledgeBase, is_flat: bool) -> str:
    """Return `cluster`, or a variant if that is in use. Flat clusters can share the open domain of saved ones."""
    declared_names = (
        name
        for name, attribute in kb.attributes.items()
        if kb.is_derived(attribute) or not (is_flat and attribute.open)
    )
    return make_unique_name("cluster", [*kb.table.columns, *declared_names])


def _describe_clusters(
    examples: Table, attributes: Sequence[Attribute], rules: RuleSet
) -> frozendict[str, tuple[str, ...]]:
    """Return the share of each cluster or group of clusters, and what sets it apart within its parent."""
    target = rules.target
    labels = rules.predict(examples).encode_classes(target.values)
    masks: dict[str | None, Array] = {None: np.ones(len(examples), bool)}
    profiles = {}
    for name, parent in target.nodes or [(value, None) for value in target.values]:
        masks[name] = np.isin(labels, [target.codes[leaf] for leaf in target.groups.get(name, [name])])
        share = format_percent(float(np.average(masks[name], weights=examples.weights)))
        traits = list_traits(examples.take(masks[parent]), attributes, masks[name][masks[parent]], parent or "all")
        profiles[name] = (f"{share} of the examples", *traits)
    return frozendict(profiles)


def _format_profiles(profiles: frozendict[str, tuple[str, ...]]) -> list[str]:
    return [*(f"{name}: {share}", *(f"  {trait}" for trait in traits)) for name, (share, *traits) in profiles.items()]


def _describe_agreement(kb: KnowledgeBase, rules: RuleSet) -> list[str]:
    if kb.roles.has_default_target or kb.labels is None or not kb.labels.known.any():
        return []
    name, is_known = format_word(kb.labels.attribute.name), kb.labels.known
    clusters = kb.predict(rules).encode_classes(rules.target.values)[is_known]
    if not is_continuous(kb.labels):
        index = compute_adjusted_rand_index(kb.labels.factorize()[0][is_known], clusters + 1)
        return [f"The target {name} was left out. Its agreement with the clusters is {index:z.2f} (adjusted Rand)."]
    values = kb.labels.data[is_known]
    means = np.bincount(clusters + 1, values) / np.maximum(np.bincount(clusters + 1), 1)
    r2 = ErrorSummary.from_values(means[clusters + 1], values).r2
    return [f"The target {name} was left out. The clusters explain {format_percent(r2)} of its variance."]
