"""CART (Breiman, Friedman, Olshen and Stone 1984). With these defaults, `TreeLearner.induce` takes four steps:

1. Grow a full binary tree by Gini impurity (`grow_tree`).
2. Select the complexity parameter α by cross-validation (`prune_tree`).
3. Prune to the subtree that minimises the error rate plus α times the number of leaves (`prune_tree`).
4. Extract one rule per leaf (`convert_to_rules`).

For a continuous target it grows a regression tree, in `regression/`. Unlike the original, it has no surrogate splits.
"""

from dataclasses import dataclass

from kbl.learners.base import Task
from kbl.learners.trees.decision_tree_learner import DecisionTreeLearner
from kbl.learners.trees.features import Split
from kbl.learners.trees.kernels.criteria import Criterion
from kbl.learners.trees.options import Pruning, make_tree_option
from kbl.model.results import Result
from kbl.tasks.regression.target import is_continuous
lazy from kbl.learners.trees.regression.induction import induce_regression_tree


@dataclass(frozen=True, kw_only=True)
class CART(DecisionTreeLearner):
    """Breiman's CART: a binary tree by Gini impurity or variance, pruned by cross-validated cost-complexity."""

    suggested_name = "cart"

    criterion: Criterion = make_tree_option("criterion", "gini")
    split: Split = make_tree_option("split", "subsets")
    prune: Pruning = make_tree_option("prune", "cost-complexity")

    @property
    def split_criterion(self) -> Criterion:
        return self.criterion

    def learn(self, task: Task) -> Result:  # type: ignore[override]
        if task.labels.attribute.name not in task.knowledge.excluded_columns and is_continuous(task.labels):
            return induce_regression_tree(self, task)
        return super().learn(task)
