"""The options and the steps that all tree learners share: grow a tree, prune it, and convert it to rules."""

from dataclasses import dataclass, replace
from typing import ClassVar, Literal

from kbl.learners.base import Task
from kbl.learners.inductive import Inductive
from kbl.learners.kernels.class_statistics import count_leaf_errors
from kbl.learners.options import option
from kbl.learners.preprocessing.pipeline import PreprocessedTask
from kbl.learners.trees.domain_order import sort_open_domains
from kbl.learners.trees.features import Split
from kbl.learners.trees.fitted_tree import FittedTree
from kbl.learners.trees.grower import TreeGrower
from kbl.learners.trees.kernels.arrays import LEAF, SplitSettings
from kbl.learners.trees.kernels.criteria import SELECTION_RULES, Criterion
from kbl.learners.trees.kernels.impurity_terms import get_x_log_x_table
from kbl.learners.trees.options import Pruning, make_tree_option
from kbl.learners.trees.pruning.error_estimates import PRUNING_MARGIN, estimate_node_errors, get_confidence_level
from kbl.learners.trees.pruning.pessimistic_pruning import prune_pessimistically
from kbl.learners.trees.pruning.trace import PruningTrace
from kbl.learners.trees.pruning.validation import (
    AlphaSelection,
    cross_validate_alpha,
    prune_by_reduced_error,
    stop_by_validation,
)
from kbl.learners.trees.rules.rule_extraction import export_tree, extract_rules, insert_tree_in_trace
from kbl.learners.trees.sampling import shuffle_by_class, split_holdout
from kbl.learners.trees.trace import TraceRecorder
from kbl.learners.trees.trace_steps import build_growth_steps
from kbl.learners.trees.training_set import TrainingSet
from kbl.learners.trees.windowing import find_best_window
from kbl.model.columns import Array
from kbl.model.rules import RuleSet
from kbl.model.traces import Step, Trace, get_steps
from kbl.support.jit import select_kernel
lazy from kbl.learners.trees.rules.c45_rules import build_simplified_rules

_DEFAULT_VALIDATION_FRACTION = 1 / 3


@dataclass(frozen=True, kw_only=True)
class TreeLearner(Inductive):
    """Top-down induction of a decision tree. A subclass sets the split criterion and the defaults of the options."""

    handles_fractional_unknowns = True
    grows_tree = True
    # As in C4.5, penalise thresholds and subsets, and collapse subtrees that do not reduce the training errors.
    uses_c45_heuristics: ClassVar[bool] = False

    split: Split = make_tree_option("split", "values")
    max_depth: int | None = make_tree_option("max_depth", None)
    min_leaf: float = make_tree_option("min_leaf", 0)
    min_gain: float = make_tree_option("min_gain", 0.0)
    patience: int | None = make_tree_option("patience", None)
    validation: float | None = option(
        None, "hold out this share, and stop where a test does not cut its errors", least=0.01, most=0.9
    )
    prune: Pruning = make_tree_option("prune", "none")
    confidence: float = option(0.25, "for pessimistic pruning and simplifying: lower cuts more", least=0.001, most=0.99)
    raising: bool = make_tree_option("raising", True)
    alpha: float | None = option(
        None, "for cost-complexity pruning: a leaf's price as an error rate; none cross-validates it", least=0
    )
    folds: int = option(10, "the folds that choose alpha", least=2, most=100)
    tolerance: float = option(0.5, "take the smallest tree within so many standard errors of the best", least=0)
    simplify: bool = make_tree_option("simplify", False)
    candidates: int | None = make_tree_option("candidates", None)
    window: bool | int = option(
        False, "grow on a window of the examples and add those it gets wrong; a number is its first size", least=1
    )
    seed: int = option(0, "for drawing windows, folds and held-out examples", least=0)

    @property
    def split_criterion(self) -> Criterion | Literal["first"]:
        raise NotImplementedError

    @property
    def uses_fractional_unknowns(self) -> bool:
        return self.unknown == "fractional"

    @property
    def pruning_method(self) -> Pruning:
        """The value of `prune`, unless `alpha` is given, which implies cost-complexity pruning."""
        return self.prune if self.alpha is None else "cost-complexity"

    @property
    def cross_validates_alpha(self) -> bool:
        return self.prune == "cost-complexity" and self.alpha is None

    @property
    def reroutes_examples(self) -> bool:
        """Whether examples meet tests of the final tree that were chosen without them."""
        raises_subtrees = self.pruning_method == "pessimistic" and self.raising
        holds_out_examples = bool(self.window or self.validation) or self.pruning_method == "reduced-error"
        return raises_subtrees or holds_out_examples or self.simplify or self.uses_fractional_unknowns

    @property
    def ignores_repeated_attributes(self) -> bool:
        """False with `candidates`, whose tree must equal the one that is grown from streamed partitions."""
        return self.candidates is None

    @property
    def grower(self) -> TreeGrower:
        settings = SplitSettings(
            use_gini=self.split_criterion == "gini",
            selection_rule=SELECTION_RULES[self.split_criterion],
            min_leaf=float(self.min_leaf),
            min_gain=float(self.min_gain),
            penalise_tests=self.uses_c45_heuristics and self.split_criterion != "gini",
            allow_constant=self.split_criterion == "first",
            fractional_unknowns=self.uses_fractional_unknowns,
            x_log_x_table=get_x_log_x_table(),
        )
        # Simplification finds more accurate rules in the larger tree.
        charges_selection = self.uses_c45_heuristics and self.pruning_method == "pessimistic" and not self.simplify
        return TreeGrower(settings, self.max_depth, self.patience, charges_selection)

    def learn(self, task: Task) -> RuleSet:
        return insert_tree_in_trace(super().learn(task))

    def induce(self, task: Task) -> RuleSet:
        if self.candidates:
            task = sort_open_domains(task)
        tree, notes, trace_steps = self.fit_tree(task)
        rules = self.convert_to_rules(tree, task)
        if not rules.rules and self.max_depth != 0:
            notes += (self._explain_missing_rules(tree),)
        exported_tree = export_tree(tree, rules.target)
        if self.split == "values" and (self.window or self.validation or self.pruning_method != "none"):
            # The values that were absent from a node during growth share one leaf, which may have examples by now.
            rules = rules.recount(task.examples)
            exported_tree = PreprocessedTask(task, task).restore_tree(exported_tree)
        trace = Trace([*trace_steps, *get_steps(rules.trace)])
        return replace(rules, notes=notes, tree=exported_tree, trace=trace)

    def fit_tree(self, task: Task) -> tuple[FittedTree, tuple[str, ...], tuple[Step, ...]]:
        """Return the pruned tree, the notes on its pruning, and the steps of its growth and pruning."""
        examples = TrainingSet.from_task(
            task, self.split, unknown=self.unknown, candidates=self.candidates, tree_count=self._estimate_tree_count()
        )
        growing_set, validation_set = self._split_validation_set(examples)
        recorder = None
        if task.trace:
            recorder = TraceRecorder(
                task.labels.attribute, examples.features, self.grower.settings, growing_set.class_totals[None]
            )
            if validation_set:
                recorder.root_title = "the growing set"

        tree, leaves = self.grow_tree(growing_set, recorder, splits_at_midpoint=self.reroutes_examples)
        growth_steps = build_growth_steps(recorder, tree, task.examples) if recorder else ()
        pruning_trace = PruningTrace(is_enabled=task.trace)
        notes = self.prune_tree(tree, growing_set, leaves, validation_set, pruning_trace)

        if validation_set:  # report the counts of all examples, but keep the classes of the growing set
            tree = tree.with_counts(examples.count_classes(tree.nodes), label_counts=tree.nodes.class_counts)
        return tree, notes, (*growth_steps, *pruning_trace.steps)

    def grow_tree(
        self, examples: TrainingSet, recorder: TraceRecorder | None = None, *, splits_at_midpoint: bool = True
    ) -> tuple[FittedTree, Array]:
        """Return an unpruned tree with the class counts of `examples`, and the leaf of each example."""
        on_level = recorder.record_level if recorder else None
        if not self.window:
            return examples.grow_tree(self.grower, on_level, splits_at_midpoint=splits_at_midpoint)
        initial_size = None if self.window is True else self.window
        window, round_steps = find_best_window(examples, self.grower, initial_size, self.seed)
        if recorder:
            recorder.preamble += round_steps
            recorder.root_title = "the window"
            recorder.class_counts = window.class_totals[None]
        tree, _ = window.grow_tree(self.grower, on_level)
        leaves = examples.find_leaves(tree.nodes)
        return tree.with_counts(examples.count_classes(tree.nodes, leaves)), leaves

    def prune_tree(
        self,
        tree: FittedTree,
        growing_set: TrainingSet,
        leaves: Array,
        validation_set: TrainingSet | None,
        trace: PruningTrace,
    ) -> tuple[str, ...]:
        """Prune `tree` in place, and return notes for the user. `leaves` has the leaf of each example."""
        if validation_set and self.validation:
            with trace.record_pass(tree, "validation") as log:
                stop_by_validation(tree, validation_set, log)
        if self.uses_c45_heuristics:
            _collapse_useless_subtrees(tree, trace)

        if self.pruning_method == "pessimistic" and self.raising:
            level, confidence = growing_set.build_root_level(), get_confidence_level(self.confidence)
            with trace.record_pass(tree, "pessimistic", confidence=self.confidence) as log:
                prune_pessimistically(growing_set.codes, level, leaves, tree, confidence, log)
        elif self.pruning_method == "reduced-error" and validation_set:
            with trace.record_pass(tree, "reduced-error") as log:
                prune_by_reduced_error(tree, validation_set, log)
        elif self.cross_validates_alpha:
            selection = self._select_alpha(tree, growing_set)
            trace.record_alpha_selection(tree, selection)
            _prune_by_cost_complexity(tree, selection.alpha, trace)
            return (f"pruned at alpha={selection.alpha:.4g}, chosen by {self.folds}-fold cross-validation",)
        else:
            self.prune_by_counts(tree, trace)
        return ()

    def prune_by_counts(self, tree: FittedTree, trace: PruningTrace) -> None:
        """Apply the pruning methods that need only the class counts of `tree`, and no examples."""
        if self.alpha is not None:
            _prune_by_cost_complexity(tree, self.alpha, trace)
        elif self.pruning_method == "pessimistic":
            counts = tree.nodes.class_counts
            kernel = select_kernel(estimate_node_errors, tree.step_count)
            estimates = kernel(counts.sum(axis=1), count_leaf_errors(counts), get_confidence_level(self.confidence))
            with trace.record_pass(tree, "pessimistic", confidence=self.confidence) as log:
                tree.prune(estimates, log, PRUNING_MARGIN)

    def convert_to_rules(self, tree: FittedTree, task: Task) -> RuleSet:
        """Return the rule list of C4.5rules if `simplify` is true, and otherwise one rule per leaf."""
        if self.simplify and tree.nodes.feature[0] != LEAF:
            return build_simplified_rules(tree, task, self.confidence)
        return extract_rules(tree, task.labels.attribute)

    def _explain_missing_rules(self, tree: FittedTree) -> str:
        """Return the note for a result without rules. It suggests only changes to the options that are in force."""
        if tree.nodes.feature[0] != LEAF:
            return "only else was learned: no rule of the tree was worth keeping; try simplify=false"
        was_split = len(tree.nodes.feature) > 1
        changes = {
            "alpha=0": was_split and bool(self.alpha),
            "prune=none": was_split and self.alpha is None and self.prune != "none",
            "validation=none": was_split and self.validation is not None,
            "a greater max_depth": was_split and self.max_depth is not None,
            "patience=none": self.patience is not None,
            "min_leaf=1": self.min_leaf > 1,
            "min_gain=0": self.min_gain > 0,
        }
        suggestions = [change for change, is_applicable in changes.items() if is_applicable]
        hint = f"{', '.join(suggestions)}, or more attributes" if suggestions else "more attributes"
        return f"only else was learned: no test was worth keeping; try {hint}"

    def _estimate_tree_count(self) -> int:
        """Underestimate the number of trees to grow, so that small inputs skip JIT compilation."""
        fold_tree_count = self.folds // 3 if self.cross_validates_alpha else 0
        window_tree_count = 2 if self.window else 0
        return 1 + fold_tree_count + window_tree_count

    def _split_validation_set(self, examples: TrainingSet) -> tuple[TrainingSet, TrainingSet | None]:
        """Return the growing set, and the validation set if an option needs one."""
        if not self.validation and self.pruning_method != "reduced-error":
            return examples, None
        fraction = self.validation or _DEFAULT_VALIDATION_FRACTION
        return split_holdout(examples, shuffle_by_class(examples, self.seed), fraction)

    def _select_alpha(self, tree: FittedTree, examples: TrainingSet) -> AlphaSelection:
        """Grow a tree on each fold of `examples`, and return the α that cross-validation selects for `tree`."""

        def grow_fold_tree(growing_set: TrainingSet) -> FittedTree:
            return self.grow_tree(growing_set)[0]

        return cross_validate_alpha(tree, examples, grow_fold_tree, self.folds, self.seed, self.tolerance)


def _collapse_useless_subtrees(tree: FittedTree, trace: PruningTrace) -> None:
    """Prune each subtree that makes as many training errors as a leaf would."""
    with trace.record_pass(tree, "collapse") as log:
        tree.prune(count_leaf_errors(tree.nodes.class_counts), log)


def _prune_by_cost_complexity(tree: FittedTree, alpha: float, trace: PruningTrace) -> None:
    """Prune to the smallest subtree that minimises the error rate plus `alpha` times the number of leaves."""
    counts = tree.nodes.class_counts
    leaf_price = float(alpha * counts[0].sum())
    with trace.record_pass(tree, "cost-complexity", alpha=alpha, leaf_price=leaf_price) as log:
        tree.prune(count_leaf_errors(counts) + leaf_price, log)
