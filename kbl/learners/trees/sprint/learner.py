"""SPRINT (Shafer, Agrawal and Mehta 1996), after SLIQ: CART's tree, grown breadth first from additive counts.

The original keeps a sorted list for each numeric attribute. Here numbers are binned by fixed candidate thresholds,
and each level reads the files again, so no row leaves its partition and the workers are stateless.
"""

from dataclasses import dataclass, replace
from functools import partial

from kbl.learners.base import Task
from kbl.learners.decisions.learner import OBJECTIVE_OPTIONS
from kbl.learners.options import format_option_value, option
from kbl.learners.preprocessing import target as target_preprocessing
from kbl.learners.trees.cart import CART
from kbl.learners.trees.fitted_tree import FittedTree
from kbl.learners.trees.grower import GrowingTree
from kbl.learners.trees.options import Pruning, make_tree_option
from kbl.learners.trees.pruning.trace import PruningTrace
from kbl.learners.trees.rules.rule_extraction import export_tree, extract_rules, insert_tree_in_trace
from kbl.learners.trees.sprint.partition_counts import PartitionCounter, count_level, describe_features
from kbl.learners.trees.sprint.partition_statistics import PartitionReader, TableStatistics
from kbl.learners.trees.trace import TraceRecorder
from kbl.learners.trees.trace_steps import build_growth_steps
from kbl.learners.trees.training_set import check_class_count, estimate_step_count
from kbl.model.rules import RuleSet
from kbl.model.tables import Table
from kbl.model.traces import Step, Trace
from kbl.support.dask_backend import map_reduce
from kbl.support.diagnostics import report_progress
from kbl.support.errors import KblError, NotApplicable
from kbl.support.text_layout import format_count

_IN_MEMORY_OPTIONS = (
    *OBJECTIVE_OPTIONS,
    "discretise",
    "select",
    "merge",
    "theory",
    "validation",
    "raising",
    "simplify",
    "window",
)


@dataclass(frozen=True, kw_only=True)
class SPRINT(CART):
    """CART's tree from Parquet or CSV files that are too large for memory, counted a level at a time on Dask."""

    supports_partitions = True

    payoffs: bool = option(False, "learn for the declared payoffs, which needs all the examples in memory")
    patience: int | None = make_tree_option("patience", 2)
    prune: Pruning = make_tree_option("prune", "pessimistic")
    raising: bool = make_tree_option("raising", False)
    candidates: int | None = make_tree_option("candidates", 1024)

    def learn(self, task: Task) -> RuleSet:
        if not task.knowledge.source.is_partitioned:
            return super(CART, self).learn(task)  # skips regression, which partitions do not support
        self._check_partitioned_task(task)
        reader = PartitionReader.from_knowledge(task.knowledge)
        statistics = self._collect_statistics(task, reader)
        target = statistics.get_nominal_target()
        check_class_count(len(target.values))

        tree, growth_steps = self._grow_from_partitions(task, reader, statistics)
        pruning_trace = PruningTrace(is_enabled=task.trace)
        self.prune_by_counts(tree, pruning_trace)
        tree = tree.with_counts(tree.nodes.class_counts * statistics.weight_unit)

        trace = Trace([*growth_steps, *pruning_trace.steps])
        rules = replace(extract_rules(tree, target), tree=export_tree(tree, target), trace=trace)
        unlabelled_count = statistics.row_count - statistics.example_count
        notes = (f"Left out: {format_count(unlabelled_count, 'row')} without a class.",) if unlabelled_count else ()
        return insert_tree_in_trace(replace(rules, target=statistics.target.attribute, notes=notes))

    def _check_partitioned_task(self, task: Task) -> None:
        """Raise an error if `task` or an option cannot be handled with class counts alone."""
        target_preprocessing.ensure_symbolic_target(task)  # raises if the target is unusable
        if name := self._find_in_memory_option():
            hint = "give alpha" if name == "prune" else "use cart if they fit"
            raise KblError(
                f"{name}={format_option_value(getattr(self, name))} needs all the examples in memory", hint=hint
            )
        if not task.attributes:
            raise NotApplicable("no attribute is left to test", hint="add columns, or declare those left out")

    def _find_in_memory_option(self) -> str | None:
        """Return the name of the first option whose value needs all examples in memory, if any."""
        for name in _IN_MEMORY_OPTIONS:
            if getattr(self, name):
                return name
        if self.contradictions in ("majority", "ignore"):
            return "contradictions"
        if self.unknown in ("probable", "fractional"):
            return "unknown"
        if self.alpha is None and self.prune not in ("none", "pessimistic"):
            return "prune"
        if self.candidates is None:
            return "candidates"
        return None

    def _collect_statistics(self, task: Task, reader: PartitionReader) -> TableStatistics:
        """Make the first pass over the partitions."""
        assert self.candidates is not None
        partitions = task.knowledge.source.partitions
        report_progress(f"scanning {format_count(len(partitions), 'partition')}")
        scan_partition = partial(TableStatistics.from_partition, reader, self.candidates)
        return map_reduce(scan_partition, partitions, TableStatistics.merge_all)

    def _grow_from_partitions(
        self, task: Task, reader: PartitionReader, statistics: TableStatistics
    ) -> tuple[FittedTree, tuple[Step, ...]]:
        """Return the unpruned tree, with counts in weight units, and its trace. Each level is one pass."""
        target = statistics.get_nominal_target()
        features = statistics.build_features(self.split, self.unknown)
        class_totals = statistics.to_class_array(statistics.class_weights)
        step_count = estimate_step_count(statistics.example_count, len(features), len(target.values))
        counter = PartitionCounter(reader, features, target, statistics.weight_unit, step_count)

        recorder = TraceRecorder(target, features, self.grower.settings, class_totals[None]) if task.trace else None
        growing_tree = GrowingTree(self.grower, describe_features(features), class_totals, step_count)
        while len(growing_tree.open_ids):
            codes, level = count_level(counter, task.knowledge.source.partitions, growing_tree)
            growing_tree.grow_from_counts(codes, level, recorder.record_level if recorder else None)
        tree = FittedTree.from_nodes(
            growing_tree.nodes, features, step_count, splits_at_midpoint=self.reroutes_examples
        )
        no_examples = Table()  # the features hold their candidate thresholds
        return tree, build_growth_steps(recorder, tree, no_examples) if recorder else ()
