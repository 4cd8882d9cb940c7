"""Model rules, after M5 (Quinlan 1992).

1. Grow a binary tree, with a linear model at every node (`growth`, `linear_models`).
2. Prune splits and terms by their estimated error (`pruning`).
3. Write each leaf as a rule of an ordered list (`formulas`).

It differs from M5 in three ways. A split reduces the variance of the residuals of the node's model, not that of the
target. A term may be a hinge, as in MARS (Friedman 1991). Ridge regression takes the place of smoothing along the
path, which would copy the terms of all its ancestors into each leaf.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from kbl.learners.base import Task
from kbl.learners.kernels.regression_weights import normalize_weights
from kbl.learners.m5.encoding import encode_task
from kbl.learners.m5.formulas import FormulaWriter
from kbl.learners.m5.growth import TreeGrower
from kbl.learners.m5.pruning import PrunedNode, prune_tree
from kbl.learners.m5.split_candidates import SplitProposer
from kbl.learners.options import option
from kbl.learners.relations.options import RelationOptions
from kbl.learners.trees.rules.branches import merge_selectors
from kbl.model.numeric_rules import NumericRule, NumericRuleSet
from kbl.model.selectors import Complex
lazy from kbl.learners.m5.trace import TraceBuilder


@dataclass(frozen=True, kw_only=True)
class M5(RelationOptions):
    """Model rules for a numeric target: an ordered list of rules that conclude short linear formulas."""

    task_type = "regression"

    simplicity: float = option(1.0, "the penalty on size: higher gives fewer rules and terms", least=0, most=1000)
    min_leaf: float = option(5, "the least weight of examples on each side of a split", least=1)
    max_depth: int = option(30, "the most splits on the way to a rule; 0 gives one formula", least=0, most=100)
    max_terms: int = option(20, "the most terms in a formula, besides the constant", least=0, most=200)
    hinges: bool = option(True, "allow terms such as min(x, 5) and max(x, 5), which bend a formula")
    clamp: bool = option(True, "keep a formula within the range of its examples' targets, unless its R² is 0.99")
    coalesce: bool = option(
        False, "give every number in a formula a value to use if it is unknown, even if no example lacks it"
    )

    def learn(self, task: Task) -> NumericRuleSet:
        training_set = encode_task(normalize_weights(task), self.hinges)
        proposer = SplitProposer(training_set, float(self.min_leaf))
        tree = TreeGrower(training_set, proposer, self.max_terms, task.trace).grow_tree(self.max_depth)
        pruned_tree = prune_tree(tree, self.simplicity)
        writer = FormulaWriter(training_set, self.clamp, self.coalesce)
        *rules, default = _extract_rules(pruned_tree, writer)
        trace = TraceBuilder(writer).build_trace(pruned_tree) if task.trace else ()
        return NumericRuleSet(task.labels.attribute, tuple(rules), default, trace=trace).recount(task.examples)


def _extract_rules(tree: PrunedNode, writer: FormulaWriter, path: Complex = ()) -> Iterator[NumericRule]:
    """Yield a rule for each leaf. The rules of a second branch omit its selector: the first branch took the rest."""
    if not (tree.children and tree.node.split):
        yield NumericRule(merge_selectors(path), writer.write_formula(tree.node, tree.term_count))
        return
    (selector, first), (_, second) = sorted(
        zip(tree.node.split.selectors, tree.children),
        key=lambda branch: (branch[0].size * branch[1].leaf_count, round(branch[1].node.models.weight)),
    )
    yield from _extract_rules(first, writer, (*path, selector))
    yield from _extract_rules(second, writer, path)
