"""General-to-specific beam search for a conjunction of conditions on one binding table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from kbl.learners.covering.bitsets import convert_mask_to_bitset
from kbl.learners.ilp.binding_tables import BindingTable
from kbl.learners.ilp.conditions import Condition, ConditionSet
from kbl.learners.ilp.description_length import HEAD_LENGTH, DescriptionLength
from kbl.learners.ilp.literals import Body, count_literals, list_variables
from kbl.model.columns import Array, Mask

# A precise clause saves more bits once the others cover their positives too, so it need not pay for itself at once.
_STRICT_LENGTH_WEIGHT = 0.5
_OPTION_WORK, _REFINEMENT_WORK = 0.6, 1.8
_ROWS_PER_UNIT = 6000  # of work, in one pass over a bit set
_SCORING_WORK = 300


class Scores(NamedTuple):
    """The bits that a clause saves, less its own. Each is a number, or an array with one for each clause.

    The saving favours a clause that merges several true clauses, errors and all, so the strict score discounts it.
    """

    strict: Any
    tolerant: Any


@dataclass(frozen=True)
class Objective:
    """Cover the positive examples in `uncovered_mask`, and no negative example."""

    uncovered_mask: Mask
    code: DescriptionLength
    min_positives: int
    strictness: int  # the strict score multiplies the saving by the clause's purity to this power

    def compute_scores(self, length: Any, true_positives: Any, false_positives: Any) -> Scores:
        saving = self.code.compute_saving(true_positives, false_positives)
        prior_error = self.code.negative_count / (self.code.positive_count + self.code.negative_count)
        error = false_positives / np.maximum(true_positives + false_positives, 1)
        purity = np.maximum(1 - error / prior_error, 0)
        clause_bits = length * self.code.literal_bits
        return Scores(saving * purity**self.strictness - _STRICT_LENGTH_WEIGHT * clause_bits, saving - clause_bits)

    def count_required_positives(self, length: float, score: float) -> int:
        """Return the fewest positives with which a clause of `length` can exceed `score`."""
        best_scores = self.compute_scores(length, np.arange(self.code.positive_count + 1), 0).strict
        return max(self.min_positives, int(np.searchsorted(best_scores, score, "right")))


class Candidate(NamedTuple):
    """A clause of the search."""

    conditions: tuple[Condition, ...]
    support: int  # the table's literals that it has
    length: float
    positive_rows: int
    negative_rows: int
    true_positives: int
    false_positives: int
    options: Sequence[Condition]  # those that may still improve it

    def build_body(self, table: BindingTable) -> Body:
        """Return its literals, with each condition as early as its variables allow."""
        # The highest bit of a variable's support is the literal that introduces it.
        numbers = {variable.term: variable.support.bit_length() for variable in table.variables}
        literals = [literal for index, literal in enumerate(table.literals) if self.support >> index & 1]
        literals += [condition.literal for condition in self.conditions]
        return tuple(sorted(literals, key=lambda literal: max(map(numbers.__getitem__, list_variables(literal)))))


class BeamSearch:
    def __init__(self, condition_set: ConditionSet, objective: Objective) -> None:
        self._set = condition_set
        self._objective = objective
        self._problem = condition_set.table.problem

    def make_root(self) -> Candidate:
        """Return the clause that has only the table's joins. It has no options, because computing them is costly."""
        positives, negatives = self._set.positives, self._set.negatives
        support = self._set.table.required_literals
        positive_rows = convert_mask_to_bitset(self._objective.uncovered_mask[positives.example_indices])
        counts = positives.count_examples(positive_rows), negatives.count_examples(negatives.all_rows)
        return Candidate((), support, HEAD_LENGTH + support.bit_count(), positive_rows, negatives.all_rows, *counts, ())

    def find_best(self, start: Candidate, width: int, score_to_beat: float) -> list[tuple[Scores, Candidate]]:
        """Return the best specialisations of `start` at each depth, by each score.

        A clause is not explored if it has too few positives to exceed `score_to_beat`, or the best strict score so far.
        """
        best = [(self.score_candidate(start), start)]
        beam = [start]
        while beam:
            score_to_beat = max(score_to_beat, *(scores.strict for scores, _ in best))
            min_positives = self._objective.count_required_positives(min(c.length for c in beam), score_to_beat)
            beam = [candidate for candidate in beam if candidate.false_positives]
            refinements = [*self.refine(candidate, min_positives) for candidate in beam]
            if not refinements:
                break
            scores = self._score_all(refinements)
            rankings = [np.argsort(-values, kind="stable") for values in scores]
            best += [(Scores(*(values[order[0]] for values in scores)), refinements[order[0]]) for order in rankings]
            beam = _select_beam(refinements, rankings, width)
        return best

    def refine(self, parent: Candidate, min_positives: int = 1) -> list[Candidate]:
        """Return `parent` with each of its options that removes a negative row and keeps `min_positives`."""
        if parent.true_positives < min_positives:
            return []
        count_positives, count_negatives = self._set.positives.count_examples, self._set.negatives.count_examples
        spare_literals = self._problem.max_literals - count_literals(c.literal for c in parent.conditions)
        base_length = parent.length - parent.support.bit_count()
        refinements = []
        options: list[Condition] = []  # shared by the refinements: what fails here fails for them too
        for condition in parent.options:
            positive_rows = parent.positive_rows & condition.positive_rows
            true_positives = count_positives(positive_rows)
            if true_positives < min_positives:
                continue
            negative_rows = parent.negative_rows & condition.negative_rows
            support = parent.support | condition.support
            support_size = support.bit_count()
            if negative_rows == parent.negative_rows or support_size + (condition.literal.name != "=") > spare_literals:
                continue
            options.append(condition)
            refinements.append(
                Candidate(
                    (*parent.conditions, condition),
                    support,
                    base_length + support_size + condition.length,
                    positive_rows,
                    negative_rows,
                    true_positives,
                    count_negatives(negative_rows),
                    options,
                )
            )
        row_work = len(self._set.table) / _ROWS_PER_UNIT
        self._problem.budget.charge(
            len(parent.options) * (_OPTION_WORK + row_work) + len(options) * (_REFINEMENT_WORK + 2 * row_work)
        )
        return refinements

    def score_candidate(self, candidate: Candidate) -> Scores:
        return self._objective.compute_scores(candidate.length, candidate.true_positives, candidate.false_positives)

    def _score_all(self, candidates: Sequence[Candidate]) -> Scores:
        self._problem.budget.charge(_SCORING_WORK)
        columns = zip(*((c.length, c.true_positives, c.false_positives) for c in candidates))
        return self._objective.compute_scores(*map(np.array, columns))


def _select_beam(candidates: Sequence[Candidate], rankings: Sequence[Array], width: int) -> list[Candidate]:
    """Take the `width` best that cover a negative, from each ranking in turn, but none that is alike in its counts."""
    beam: dict[tuple[int, ...], Candidate] = {}
    indices: Iterator[int] = chain.from_iterable(zip(*rankings))
    for candidate in map(candidates.__getitem__, indices):
        if candidate.false_positives:
            row_counts = candidate.positive_rows.bit_count(), candidate.negative_rows.bit_count()
            beam.setdefault((candidate.true_positives, candidate.false_positives, *row_counts), candidate)
            if len(beam) == width:
                break
    return list(beam.values())
