"""The trace of a regression tree: the tests at each node, and the choice of α."""

from dataclasses import dataclass, field

import numpy as np

from kbl.learners.trees.fitted_tree import FittedTree
from kbl.learners.trees.grower import ScoredLevel
from kbl.learners.trees.kernels.arrays import GAIN, LEAF
from kbl.learners.trees.pruning.validation import AlphaSelection
from kbl.learners.trees.regression.regression_set import RegressionSet, compute_errors, compute_means
from kbl.learners.trees.rules.traversal import TreeTraversal
from kbl.model.columns import Array
from kbl.model.literals import format_word
from kbl.model.selectors import format_complex
from kbl.model.traces import Step, StepColumn, StepRow, StepTable, format_weight, make_omission_step

_MAX_TRACED_NODES = 15
_TRACED_ALPHA_RADIUS = 5  # the number of α shown on each side of the selected one


@dataclass(frozen=True, eq=False)
class GainRecorder:
    """Keeps the gain of every feature at the nodes nearest to the root."""

    data: RegressionSet
    gains_by_node: dict[int, Array] = field(default_factory=dict)

    def record_level(self, level: ScoredLevel) -> None:
        node_ids = level.node_ids[: _MAX_TRACED_NODES - len(self.gains_by_node)]
        self.gains_by_node.update(zip(node_ids.tolist(), level.scores[:, :, GAIN]))

    def build_steps(self, tree: FittedTree, moments: Array) -> list[Step]:
        """Return a step for each recorded inner node of the unpruned `tree`."""
        traversal = TreeTraversal(tree)
        steps = []
        for node, depth, _, path in traversal:
            if node in self.gains_by_node and tree.nodes.feature[node] != LEAF:
                title = format_complex(traversal.get_conditions(path)) if depth else "all examples"
                steps.append(self._build_node_step(title, tree, node, moments))
        if omitted_count := int(np.count_nonzero(tree.nodes.feature != LEAF)) - len(steps):
            steps.append(make_omission_step(omitted_count, "more node"))
        return steps

    def _build_node_step(self, title: str, tree: FittedTree, node: int, moments: Array) -> Step:
        weight, mean, variance = _summarize_node(self.data, moments, node)
        reductions = self.gains_by_node[node] / self.data.gini_per_variance * self.data.target_variance
        names = [feature.attribute.name for feature in tree.features]
        chosen = tree.nodes.feature[node]
        table = StepTable.from_items(
            ["attribute", "variance reduction"],
            np.flatnonzero(reductions >= 0).tolist(),
            lambda index: StepRow(
                (format_word(names[index]), float(reductions[index])), mark="chosen" if index == chosen else None
            ),
        )
        test = Step("test", f"test {format_word(names[chosen])}", {"attribute": names[chosen]})
        text = f"{title}: weight {format_weight(weight)}, mean {mean:.4g}, variance {variance:.4g}"
        return Step("node", text, {"weight": weight, "mean": mean, "variance": variance}, table=table, children=(test,))


def build_alpha_step(selection: AlphaSelection) -> Step:
    alphas, errors, max_error, selected = selection
    indices = range(max(selected - _TRACED_ALPHA_RADIUS, 0), min(selected + _TRACED_ALPHA_RADIUS + 1, len(alphas)))
    rows = [StepRow((float(alphas[index]), float(errors[index]))) for index in indices]
    rows[indices.index(selected)] = StepRow((selection.alpha, float(errors[selected]), "chosen"), mark="chosen")
    columns = (StepColumn("alpha", 6), StepColumn("relative error", 4), StepColumn(""))
    text = f"cross-validation: take the smallest tree whose squared error is at most {max_error:.4f} of the variance"
    table = StepTable(columns, tuple(rows), len(alphas) - len(rows))
    return Step("alpha_selection", text, {"alpha": selection.alpha, "max_relative_error": max_error}, table=table)


def _summarize_node(data: RegressionSet, moments: Array, node: int) -> tuple[float, float, float]:
    """Return the weight of `node`, and the mean and variance of its targets."""
    node_moments = moments[[node]]
    weight, means = float(node_moments[0, 0]), compute_means(node_moments)
    variance = float(compute_errors(node_moments, means)[0]) / weight if weight else 0.0
    return weight, data.target_mean + data.target_deviation * float(means[0]), data.target_variance * variance
