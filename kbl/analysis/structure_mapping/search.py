"""The one-to-one mapping of items that satisfies the greatest weight of hypotheses.

The problem contains subgraph isomorphism. A mapping is grown along the relations from the pair of items that look most
alike, first by colour refinement and then by graduated assignment (Gold and Rangarajan, 1996), which tolerates more
differences. It is the best if it reaches an upper bound. Otherwise a small problem is solved as an integer program.
"""

from collections import defaultdict
from collections.abc import Sequence
from heapq import nlargest

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from kbl.analysis.structure_mapping.colour_refinement import count_equal_rounds
from kbl.analysis.structure_mapping.hypotheses import Hypothesis
from kbl.model.columns import Array, Mask
from kbl.model.terms import Signature, Struct, Term
from kbl.support.diagnostics import report_progress

MAX_EXACT_HYPOTHESIS_COUNT = 300

_MAX_BRANCH_COUNT = 200  # of the integer program
_INVERSE_TEMPERATURES = np.geomspace(1, 60, 40)  # the factor on the support of a pair, at each step
_NORMALISATION_COUNT = 10  # of rows and columns in turn, at each step
_MIN_SIMILARITY = 0.01  # of a pair that the annealing has rejected, so that it can still be chosen
_SEED_FACTOR = 1e-6  # on a pair without a relation to the mapping so far, which therefore comes last


def select_hypotheses(hypotheses: Sequence[Hypothesis]) -> tuple[list[Hypothesis], bool]:
    """Return a consistent set of `hypotheses`, and whether it is proved to have the greatest weight."""
    if not hypotheses:
        return [], True
    problem = _AssignmentProblem(hypotheses)
    upper_bound = _compute_upper_bound(hypotheses)
    best = problem.grow_mapping(problem.compare_neighbourhoods())
    if problem.weights @ best < upper_bound:
        best = max(best, problem.grow_mapping(problem.anneal_assignment()), key=problem.weights.__matmul__)
    is_optimal = bool(problem.weights @ best >= upper_bound)
    if not is_optimal and len(hypotheses) <= MAX_EXACT_HYPOTHESIS_COUNT:
        exact, is_optimal = problem.solve_exactly()
        best = max(best, exact, key=problem.weights.__matmul__)
    return [hypotheses[index] for index in np.flatnonzero(best).tolist()], is_optimal


def _compute_upper_bound(hypotheses: Sequence[Hypothesis]) -> int:
    """Return the weight if each name had as many of its best relations matched as both cases allow."""
    base_weights: dict[Signature, dict[Struct, int]] = defaultdict(lambda: defaultdict(int))
    targets: dict[Signature, set[Struct]] = defaultdict(set)
    for hypothesis in hypotheses:
        signature = hypothesis.base.signature
        base_weights[signature][hypothesis.base] = max(base_weights[signature][hypothesis.base], hypothesis.weight)
        targets[signature].add(hypothesis.target)
    return sum(sum(nlargest(len(targets[signature]), weights.values())) for signature, weights in base_weights.items())


class _AssignmentProblem:
    """An assignment is a matrix with a row for each base item and a column for each target item."""

    def __init__(self, hypotheses: Sequence[Hypothesis]) -> None:
        self.weights = np.array([hypothesis.weight for hypothesis in hypotheses], float)
        self._hypotheses = hypotheses
        # Items are sorted, since the order of a set of terms changes from run to run.
        pairs = [*hypothesis.item_pairs for hypothesis in hypotheses]
        sides = [[pair[side] for pair in pairs] for side in (0, 1)]
        self._items = [sorted(set(items), key=repr) for items in sides]
        rows, columns = map(_find_indices, sides, self._items)
        self._shape = len(self._items[0]), len(self._items[1])
        pair_counts = [len(hypothesis.item_pairs) for hypothesis in hypotheses]
        entries = (
            np.ones(len(pairs)),
            (np.repeat(np.arange(len(hypotheses)), pair_counts), rows * self._shape[1] + columns),
        )
        # A row for each hypothesis, with a 1 for each cell of the assignment that it requires.
        self._requirements = sparse.csr_array(entries, shape=(len(hypotheses), self._shape[0] * self._shape[1]))
        self._requirements.sort_indices()
        self._pair_counts = np.array(pair_counts)

    def grow_mapping(self, similarities: Array) -> Mask:
        """Repeatedly add the pair with the greatest product of similarity and weight of partly satisfied hypotheses."""
        by_cell = self._requirements.T.tocsr()  # a row for each cell, with its hypotheses
        open_weights = self.weights.copy()  # 0 for a hypothesis that conflicts with the mapping
        missing_counts = self._pair_counts.copy()
        weights_per_pair = np.zeros(len(self.weights))  # 0 until a hypothesis has one of its pairs
        similarities = similarities.flatten()  # 0 for a pair of which an item is mapped
        cell_grid = np.arange(similarities.size).reshape(self._shape)

        def compute_gains(cells: Array) -> Array:
            rows = by_cell[cells]
            return (rows @ weights_per_pair + _SEED_FACTOR * (rows @ open_weights > 0)) * similarities[cells]

        gains = compute_gains(cell_grid.ravel())
        gain_matrix = gains.reshape(self._shape)
        row_bounds = gain_matrix.max(axis=1)
        for step in range(min(self._shape)):
            report_progress("growing a mapping", step, min(self._shape))
            cell = _find_greatest_cell(gain_matrix, row_bounds)
            if not gains[cell]:
                break
            row, column = divmod(cell, self._shape[1])
            mapped_cells = np.append(cell_grid[row], cell_grid[:, column])
            similarities[mapped_cells] = 0

            conflicting = by_cell[mapped_cells[mapped_cells != cell]].indices
            open_weights[conflicting] = weights_per_pair[conflicting] = 0
            advanced = by_cell[[cell]].indices
            missing_counts[advanced] -= 1
            weights_per_pair[advanced] = open_weights[advanced] / np.maximum(missing_counts[advanced], 1)

            changed_cells = np.append(mapped_cells, self._requirements[np.append(conflicting, advanced)].indices)
            gains[changed_cells] = compute_gains(changed_cells)
            np.maximum.at(row_bounds, changed_cells // self._shape[1], gains[changed_cells])
        is_satisfied: Mask = missing_counts == 0
        return is_satisfied

    def compare_neighbourhoods(self) -> Array:
        bases = {hypothesis.base for hypothesis in self._hypotheses}
        targets = {hypothesis.target for hypothesis in self._hypotheses}
        return 1 + count_equal_rounds([bases, targets], self._items)

    def anneal_assignment(self) -> Array:
        """Return a soft assignment that is annealed towards the pairs with the most support from other pairs."""
        assignment = _normalise(np.ones(self._shape))
        for step, inverse_temperature in enumerate(_INVERSE_TEMPERATURES):
            report_progress("annealing a mapping", step, len(_INVERSE_TEMPERATURES))
            support = self._compute_support(assignment)
            relative_support = support / np.maximum(support.max(axis=1, keepdims=True), np.finfo(float).tiny)
            assignment = _normalise(np.exp(inverse_temperature * (relative_support - 1)))
        return assignment + _MIN_SIMILARITY

    def _compute_support(self, assignment: Array) -> Array:
        """Return, for each pair, the weight of its hypotheses times the geometric mean of their other pairs."""
        log_cells = np.log(assignment.ravel())
        rows = np.repeat(np.arange(len(self.weights)), self._pair_counts)
        cells = self._requirements.indices
        log_others = (self._requirements @ log_cells)[rows] - log_cells[cells]
        supports = self.weights[rows] * np.exp(log_others / np.maximum(self._pair_counts[rows] - 1, 1))
        return np.bincount(cells, supports, assignment.size).reshape(self._shape)

    def solve_exactly(self) -> tuple[Mask, bool]:
        """Return the hypotheses of the best assignment found, and whether the search finished.

        The variables are the cells that some hypothesis requires, and then the hypotheses.
        """
        requirements = self._requirements.tocoo()
        cells, cell_indices = np.unique(requirements.col, return_inverse=True)
        # Of the hypotheses of one base relation that require a cell, one at most holds, and only if the cell is chosen.
        bases = [hypothesis.base for hypothesis in self._hypotheses]
        relations = _find_indices(bases, list(dict.fromkeys(bases)))[requirements.row]
        groups, group_indices = np.unique(relations * len(cells) + cell_indices, return_inverse=True)
        group_members = sparse.csr_array((np.ones(len(group_indices)), (group_indices, requirements.row)))
        group_cells = _make_indicator_matrix(groups % len(cells)).T
        item_cells = sparse.vstack([_make_indicator_matrix(items) for items in np.divmod(cells, self._shape[1])])
        matrix = sparse.block_array([[-group_cells, group_members], [item_cells, None]])
        limits = np.repeat([0, 1], [len(groups), item_cells.shape[0]])
        solution = milp(
            np.concatenate([np.zeros(len(cells)), -self.weights]),
            integrality=np.repeat([1, 0], [len(cells), len(self.weights)]),
            bounds=Bounds(0, 1),
            constraints=LinearConstraint(matrix, ub=limits),
            options={"node_limit": _MAX_BRANCH_COUNT, "mip_rel_gap": 0},
        )
        assignment = np.zeros(self._shape).ravel()
        if solution.x is not None:
            assignment[cells] = np.rint(solution.x[: len(cells)])
        return self._requirements @ assignment == self._pair_counts, bool(solution.success)


def _find_greatest_cell(matrix: Array, row_bounds: Array) -> int:
    """Return `matrix.argmax()`. `row_bounds` has an upper bound of each row, and is tightened for the rows read."""
    while True:
        row = int(row_bounds.argmax())
        column = int(matrix[row].argmax())
        if matrix[row, column] == row_bounds[row]:
            return int(row * matrix.shape[1] + column)
        row_bounds[row] = matrix[row, column]


def _find_indices(terms: Sequence[Term], distinct_terms: Sequence[Term]) -> Array:
    indices = {term: index for index, term in enumerate(distinct_terms)}
    return np.array([indices[term] for term in terms])


def _make_indicator_matrix(rows: Array) -> sparse.csr_array:
    """Return the matrix whose column `k` has a 1 in the row `rows[k]`."""
    return sparse.csr_array((np.ones(len(rows)), (rows, np.arange(len(rows)))))


def _normalise(assignment: Array) -> Array:
    """Return `assignment` with a sum of about 1 for each item of the smaller case, and at most 1 for the others."""
    sum_axis = int(assignment.shape[0] <= assignment.shape[1])
    for _ in range(_NORMALISATION_COUNT):
        assignment = assignment / assignment.sum(axis=sum_axis, keepdims=True)
        assignment = assignment / np.maximum(assignment.sum(axis=1 - sum_axis, keepdims=True), 1)
    return assignment
