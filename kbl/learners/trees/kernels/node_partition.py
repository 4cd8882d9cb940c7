"""Distribution of the examples of a node to its children in the next level."""

import numpy as np

from kbl.learners.trees.kernels.arrays import Level, NodeArrays, Run, get_weight
from kbl.learners.trees.kernels.node_tests import BranchArrays
from kbl.model.columns import Array
from kbl.support.jit import inline_kernel


@inline_kernel
def partition_examples(
    run: Run, nodes: NodeArrays, node: int, branches: BranchArrays, next_level: Level, position: int, leaves: Array
) -> None:
    """Copy `run` to runs of the open children of `node`, from this `position` in `next_level`, and update `leaves`.

    The examples of the other children overwrite the last element of `next_level`, which avoids a mispredicted branch.
    """
    first_child, child_count = nodes.first_child[node], nodes.child_count[node]
    run_starts = next_level.run_starts
    for branch in range(child_count):
        branches.cursors[branch] = len(next_level.rows) - 1
        if branches.is_open[branch]:
            branches.cursors[branch] = run_starts[position]
            run_starts[position + 1] = run_starts[position] + branches.example_counts[branch]
            position += 1

    for index in range(len(run.rows)):
        assigned_branch = int(branches.assignments[index])
        if assigned_branch < child_count:
            _append_example(run, index, 1.0, branches, assigned_branch, next_level)
            leaves[run.rows[index]] = first_child + assigned_branch
        else:
            for branch in range(child_count):
                if branches.unknown_fractions[branch] > 0:
                    _append_example(run, index, branches.unknown_fractions[branch], branches, branch, next_level)
                    leaves[run.rows[index]] = first_child + branch


@inline_kernel
def _append_example(run: Run, index: int, fraction: float, branches: BranchArrays, branch: int, level: Level) -> None:
    cursor = branches.cursors[np.uint64(branch)]
    branches.cursors[np.uint64(branch)] = cursor + int(branches.is_open[np.uint64(branch)])
    level.rows[np.uint64(cursor)] = run.rows[index]
    level.labels[np.uint64(cursor)] = run.labels[index]
    if len(level.weights):
        level.weights[np.uint64(cursor)] = fraction * get_weight(run.weights, index)
