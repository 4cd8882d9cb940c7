"""An initial decision list from the leaves of a tree, for a task with many classes.

Stars draw on a few cuts and values of each attribute, which cannot delimit hundreds of classes. A tree chooses its
tests anew at each node, so its leaves supply the missing ones.
"""

import numpy as np

from kbl.learners.base import Task
from kbl.learners.rule_list.candidate_tests import CandidateTests
from kbl.learners.rule_list.decision_list import DecisionList
from kbl.learners.rule_list.rule_matrix import make_rule_matrix
from kbl.learners.trees.c45 import C45
from kbl.learners.trees.rules.rule_extraction import extract_rules
from kbl.learners.trees.training_set import MAX_CLASS_COUNT


def build_tree_list(task: Task, candidate_tests: CandidateTests) -> DecisionList | None:
    """Return a rule for each leaf of a pruned tree, and register the tests. Return None if no tree can be grown."""
    target = task.labels.attribute
    if len(target.values) > MAX_CLASS_COUNT:
        return None
    # Information gain keeps the tree balanced, where the gain ratio would split off one class at a time.
    tree, _, _ = C45(criterion="gain", min_leaf=1).fit_tree(task)
    max_selectors = candidate_tests.conditions.max_selectors or len(task.attributes)
    leaves = [
        rule for rule in extract_rules(tree, target).rules if rule.counts and len(rule.selectors) <= max_selectors
    ]
    labels = np.array([target.codes[rule.label] for rule in leaves], np.intp)
    rules = make_rule_matrix(labels, candidate_tests.encode_selectors([rule.selectors for rule in leaves]))
    return DecisionList.from_rules(candidate_tests.conditions, rules, default=int(tree.get_labels()[0]))
