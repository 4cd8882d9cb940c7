"""CART for a numeric target: grow by reduction of variance, prune by cost-complexity, and give each leaf its mean."""

from dataclasses import replace

import numpy as np

from kbl.learners.base import Task
from kbl.learners.kernels.regression_weights import normalize_weights
from kbl.learners.kernels.rounding import round_within
from kbl.learners.options import get_options
from kbl.learners.trees.base import TreeLearner
from kbl.learners.trees.fitted_tree import FittedTree
from kbl.learners.trees.grower import TreeGrower
from kbl.learners.trees.kernels.arrays import EPSILON, LEAF
from kbl.learners.trees.regression.pruning import prune_at_alpha, select_alpha
from kbl.learners.trees.regression.regression_set import RegressionSet, compute_errors, compute_means
from kbl.learners.trees.regression.trace import GainRecorder, build_alpha_step
from kbl.learners.trees.rules.rule_extraction import NodeSummary, insert_tree_in_trace, make_lazy_tree
from kbl.learners.trees.rules.traversal import TreeTraversal
from kbl.model.columns import Array
from kbl.model.formulas import Formula, make_constant, make_sum
from kbl.model.numeric_rules import NumericRule, NumericRuleSet
from kbl.model.rules import round_count
from kbl.model.traces import Trace
from kbl.support.errors import NotApplicable

_SUPPORTED_OPTIONS = frozenset(
    {"split", "max_depth", "min_leaf", "min_gain", "prune", "alpha", "folds", "tolerance", "candidates", "seed"}
    | {"relations", "max_joins", "cutoff"}
)
_MIN_GAIN = 2 * EPSILON  # a node with a constant target is not pure in Gini's sense, but no test gains there
_ROUNDING_FRACTION = 0.02  # of a leaf's standard deviation: how far rounding may move its mean
_MIN_ROUNDING_FRACTION = 1e-13  # of the target's standard deviation: the rounding error of a mean


def induce_regression_tree(learner: TreeLearner, task: Task) -> NumericRuleSet:
    """Return one rule per leaf. `else` gives the overall mean, for values that no branch accepts."""
    _check_options(learner, task)
    tree_count = 1 + learner.folds if learner.cross_validates_alpha else 1
    data = RegressionSet.from_task(normalize_weights(task), learner.split, learner.candidates, tree_count)
    grower = _make_grower(learner, data)
    recorder = GainRecorder(data)

    tree = data.grow_tree(grower, data.examples, recorder.record_level if task.trace else None)
    moments = data.compute_moments(tree, data.examples)
    steps = recorder.build_steps(tree, moments) if task.trace else []

    alpha = learner.alpha
    notes: tuple[str, ...] = ()
    if learner.cross_validates_alpha:
        selection = select_alpha(data, grower, learner.folds, learner.tolerance, learner.seed)
        alpha = selection.alpha
        notes = (f"pruned at alpha={alpha:.4g}, chosen by {learner.folds}-fold cross-validation",)
        steps.append(build_alpha_step(selection))
    if alpha is not None:
        prune_at_alpha(tree, moments, alpha)

    rules = _extract_rules(task, data, tree, moments)
    rules = replace(rules, notes=notes, trace=Trace(steps if task.trace else []))
    return insert_tree_in_trace(rules.recount(task.examples))


def _check_options(learner: TreeLearner, task: Task) -> None:
    """Raise `NotApplicable` if an option is set that needs classes."""
    for name, option in get_options(type(learner)).items():
        value = getattr(learner, name)
        is_supported = name in _SUPPORTED_OPTIONS and value not in ("pessimistic", "reduced-error")
        if value != option.default and not is_supported:
            message = (
                f"{name}={option.format_value(value)} needs classes, and {task.labels.attribute.name!r} is a number"
            )
            raise NotApplicable(message, hint="leave it out to grow a regression tree")


def _make_grower(learner: TreeLearner, data: RegressionSet) -> TreeGrower:
    grower = learner.grower
    min_gain = max(learner.min_gain * data.gini_per_variance, _MIN_GAIN)
    impurity_scale = data.share_variance / max(data.mean_share * (1 - data.mean_share), EPSILON)
    return replace(grower, settings=grower.settings._replace(min_gain=min_gain, impurity_scale=impurity_scale))


def _extract_rules(task: Task, data: RegressionSet, tree: FittedTree, moments: Array) -> NumericRuleSet:
    scores, weights = compute_means(moments), moments[:, 0]
    deviations = np.sqrt(compute_errors(moments, scores) / np.maximum(weights, EPSILON))
    if task.examples.weights is not None:  # undo any normalisation
        weights = weights * (task.examples.weights.sum() / weights[0])
    means = data.target_mean + data.target_deviation * scores
    tolerances = data.target_deviation * np.maximum(_ROUNDING_FRACTION * deviations, _MIN_ROUNDING_FRACTION)

    def make_formula(node: int) -> Formula:
        return make_sum(make_constant(round_within(float(means[node]), float(tolerances[node]))), [])

    def describe_nodes(nodes: list[int]) -> list[NodeSummary]:
        return [(str(make_formula(node)), {"examples": round_count(float(weights[node]))}) for node in nodes]

    traversal = TreeTraversal(tree)
    rules = tuple(
        NumericRule(traversal.get_conditions(path), make_formula(node))
        for node, depth, _, path in traversal
        if depth and tree.nodes.feature[node] == LEAF
    )
    default = NumericRule((), make_formula(0))
    return NumericRuleSet(task.labels.attribute, rules, default, tree=make_lazy_tree(tree, describe_nodes))
