"""The search for one clause: a beam search over binding tables, with a beam search over conditions in each."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from operator import itemgetter

import numpy as np

from kbl.learners.ilp.beam_search import BeamSearch, Objective, Scores
from kbl.learners.ilp.binding_tables import Join, build_child_table, build_root_table, compute_fingerprint, get_support
from kbl.learners.ilp.conditions import ConditionSet
from kbl.learners.ilp.description_length import HEAD_LENGTH, DescriptionLength
from kbl.learners.ilp.literals import Body
from kbl.learners.ilp.problem import InductionProblem
from kbl.model.columns import Mask

_MAX_JOIN_COUNT = 5
_CATEGORY_JOIN_COST = 3  # what a join on a colour or a size finds is the same for all examples that share the value
_WORK_PER_WIDTH = 200_000  # for one clause; the next search finds these tables built, and so gets further
_FEW_POSITIVES = 10  # with fewer, a clause may rest on a single example
_MAX_CACHED_CELLS = 40_000_000  # of the tables that are kept from one search to the next


class ClauseSearch:
    """A search on a sample of the examples. The tables that it builds serve all later calls."""

    def __init__(self, problem: InductionProblem, sample_mask: Mask) -> None:
        self._problem = problem
        self.sample_mask = sample_mask
        self._sampled_positive_mask = sample_mask & problem.positive_mask
        self._negative_count = int(np.count_nonzero(sample_mask & ~problem.positive_mask))
        self._children: dict[Join, ConditionSet | None] = {}
        self._tables_by_fingerprint: dict[tuple[int, ...], ConditionSet] = {}
        self._cached_cell_count = 0

    @cached_property
    def root(self) -> ConditionSet:
        return ConditionSet(build_root_table(self._problem, np.flatnonzero(self.sample_mask)))

    def make_objective(self, covered_mask: Mask, strictness: int) -> Objective:
        uncovered_mask = self._sampled_positive_mask & ~covered_mask
        code = DescriptionLength(self._problem, int(uncovered_mask.sum()), self._negative_count)
        min_positives = 1 if self._problem.positive_count < _FEW_POSITIVES else 2
        return Objective(uncovered_mask, code, min_positives, strictness)

    def find_clauses(self, objective: Objective, width: int) -> Iterator[tuple[Body, Scores]]:
        """Yield good clauses for `objective`, from `width` tables at each number of joins and beams of `width`.

        A join may help only together with further ones, so the search looks ahead: the wider it is, the further.
        """
        budget = self._problem.budget
        work_limit = budget.work + _WORK_PER_WIDTH * width
        lookahead = width.bit_length() - 1
        best_score, best_join_count = -objective.code.literal_bits, 0
        level: Iterable[ConditionSet] = [self.root]
        for join_count in range(_MAX_JOIN_COUNT + 1):
            table_scores = {}
            for conditions in level:
                search = BeamSearch(conditions, objective)
                start = search.make_root()
                if start.true_positives < objective.count_required_positives(start.length, best_score):
                    continue
                results = search.find_best(start._replace(options=conditions.conditions), width, best_score)
                yield from ((candidate.build_body(conditions.table), scores) for scores, candidate in results)
                table_scores[conditions] = max(sum(scores) for scores, _ in results)
                if (score := max(scores.strict for scores, _ in results)) > best_score:
                    best_score, best_join_count = score, join_count
                if join_count and budget.work > work_limit:
                    return
            if join_count >= best_join_count + lookahead:
                break
            parents = sorted(table_scores, key=lambda conditions: -table_scores[conditions])
            level = islice(self.iter_children(parents, objective, best_score), width)

    def iter_children(
        self, parents: Sequence[ConditionSet], objective: Objective, score_to_beat: float
    ) -> Iterator[ConditionSet]:
        """Yield the tables that have one more join than `parents`, the most promising first, as `parents` are."""
        children = set()
        for _, parent, join in sorted(self._iter_ranked_joins(parents, objective, score_to_beat), key=itemgetter(0)):
            if (child := self._get_child(parent, join)) and child not in children:
                children.add(child)
                yield child

    def _iter_ranked_joins(
        self, parents: Sequence[ConditionSet], objective: Objective, score_to_beat: float
    ) -> Iterator[tuple[float, ConditionSet, Join]]:
        """Yield the joins that can beat the score, each with a cost.

        The cost is low if the parent is good, and the join is short, multiplies rows little and keeps the positives.
        """
        for rank, parent in enumerate(parents, 1):
            table = parent.table
            min_length = HEAD_LENGTH + table.required_literals.bit_count() + 1
            min_positives = objective.count_required_positives(min_length, score_to_beat)
            if min_positives > objective.code.positive_count:
                continue
            for join in table.joins:
                self._problem.budget.charge(5)
                positive_count = np.count_nonzero(objective.uncovered_mask[join.example_indices])
                if positive_count >= min_positives:
                    rows_per_example = join.row_count / len(join.example_indices)
                    literal_count = (table.required_literals | get_support(join.call.inputs)).bit_count()
                    cost = math.log2(rank * rows_per_example / positive_count) + literal_count
                    yield cost + (_CATEGORY_JOIN_COST if self._has_only_category_inputs(join) else 0), parent, join

    def _has_only_category_inputs(self, join: Join) -> bool:
        return all(variable.origin in self._problem.bias.constant_arguments for variable in join.call.inputs)

    def _get_child(self, parent: ConditionSet, join: Join) -> ConditionSet | None:
        if join not in self._children:
            if self._cached_cell_count > _MAX_CACHED_CELLS:
                self._children, self._tables_by_fingerprint, self._cached_cell_count = {}, {}, 0
            self._children[join] = self._build_child(parent, join)
        return self._children[join]

    def _build_child(self, parent: ConditionSet, join: Join) -> ConditionSet | None:
        table = build_child_table(join)
        if table is None:
            return None
        fingerprint = compute_fingerprint(table)
        if fingerprint not in self._tables_by_fingerprint:
            table.add_determinate_literals()
            self._tables_by_fingerprint[fingerprint] = ConditionSet(table, parent)
            self._cached_cell_count += len(table) * len(table.variables)
        return self._tables_by_fingerprint[fingerprint]
