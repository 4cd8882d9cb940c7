"""The main loop: gather clauses by sequential covering, and choose a program from them by description length.

    for each beam width, from narrow to wide:
        cover the positive examples with precise clauses
        select a program from all clauses so far
        cover the positives that its consistent clauses leave, with consistent clauses, and select again
        cover the positives that it leaves, tolerating errors, and select again
        try recursive programs
        stop if the program makes no error and this width did not shorten it, or if the budget is spent

Covering is FOIL's (Quinlan, 1990). Unlike FOIL's, its clauses are only candidates, so an early mistake is not final.
"""

from contextlib import suppress
from heapq import nlargest
from operator import attrgetter

from kbl.learners.covering.bitsets import convert_bitset_to_mask
from kbl.learners.ilp.beam_search import Scores
from kbl.learners.ilp.budget import BudgetExhausted
from kbl.learners.ilp.clause_search import ClauseSearch
from kbl.learners.ilp.examples import sample_examples
from kbl.learners.ilp.literals import Body
from kbl.learners.ilp.problem import InductionProblem
from kbl.learners.ilp.programs import ClausePool, Program, ProgramSelector, TestedClause, unite_coverage
from kbl.learners.ilp.recursion import find_recursive_program
from kbl.learners.ilp.revision import iter_shorter_bodies, move_thresholds
from kbl.model.columns import Mask
from kbl.support.text_layout import format_count

_BEAM_WIDTHS = (2, 4, 8, 16, 32, 64, 128)
# A program with no error can only get shorter. That is worth this multiple of the work so far, and a little more.
_SHORTENING_WORK_FACTOR = 1.5
_MIN_SHORTENING_WORK = 300_000
_FIRST_WORK_FACTOR = 5  # of the work limit, for the narrowest search, which must finish to give a whole program
_MIN_RECURSIVE_LENGTH = 5  # two heads, a base literal, a step and a call
_RECURSION_MARGIN = 3  # in literals, so that a coincidence does not make an exact definition recursive
_MAX_RECURSION_WIDTH = 4  # the search for recursive clauses does not gain from wider beams
_TOLERANT, _STRICT, _EXACT = 0, 3, 20  # degrees of strictness: see `Objective`
_POOLED_CLAUSE_COUNT = 4  # from each search, by each score


class Induction:
    def __init__(self, problem: InductionProblem) -> None:
        self._problem = problem
        self._pool = ClausePool(problem)
        self._selector = ProgramSelector(problem)
        self._best_nonrecursive = self._selector.make_program([])
        self._best_recursive: Program | None = None
        self._search = ClauseSearch(problem, self._sample_examples())
        self.history: list[tuple[int, Program]] = []  # the best program after each beam width
        self._candidates: dict[Body, Scores] = {}  # of the last search for a clause, even if it was cut short

    @property
    def best(self) -> Program:
        if self._best_recursive and self._best_recursive.bits < self._get_recursion_threshold():
            return self._best_recursive
        return self._best_nonrecursive

    def _get_recursion_threshold(self) -> float:
        """Return the bits below which a recursive program is the best."""
        margin = 0 if self._best_nonrecursive.error_count else _RECURSION_MARGIN
        return self._best_nonrecursive.bits - margin * self._selector.code.literal_bits

    def find_program(self, work_limit: float) -> Program:
        """Return the best program. The narrowest search gets more than `work_limit`, so that it can finish."""
        self._problem.budget.start_search(_FIRST_WORK_FACTOR * work_limit)
        with suppress(BudgetExhausted):
            for width in _BEAM_WIDTHS:
                previous = self.best
                self._search_at_width(width)
                self.history.append((width, self.best))
                if self.best.error_count == 0 and not self.best.is_better_than(previous):
                    return self.best
                if self.best.error_count == 0:
                    work_limit = min(
                        work_limit, _SHORTENING_WORK_FACTOR * self._problem.budget.work + _MIN_SHORTENING_WORK
                    )
                self._problem.budget.work_limit = work_limit
        self._problem.budget.end_search()
        self._pool_candidates()
        self._select_program([])
        return self.best

    def _search_at_width(self, width: int) -> None:
        errors = format_count(self.best.error_count, "error")
        self._problem.budget.status = f"ilp: beam width {width}; the best program so far makes {errors}"
        sample_mask = self._sample_examples()
        if (sample_mask & ~self._search.sample_mask).any():
            self._search = ClauseSearch(self._problem, sample_mask)
        self._cover_positives([], width, _STRICT)
        if self.best.error_count:
            self._cover_positives(list(filter(self._is_consistent, self._best_nonrecursive.clauses)), width, _EXACT)
        if self.best.error_count:
            self._cover_positives(list(self._best_nonrecursive.clauses), width, _TOLERANT)
        if self._problem.allows_recursion and width <= _MAX_RECURSION_WIDTH:
            self._try_recursion()

    def _try_recursion(self) -> None:
        min_bits = _MIN_RECURSIVE_LENGTH * self._selector.code.literal_bits
        if min_bits < self._get_recursion_threshold() and (self.best.error_count or not self.best.recursive_bodies):
            program = find_recursive_program(self._problem, self._search, self._pool, self._best_nonrecursive)
            if program.recursive_bodies and program.is_better_than(self.best):
                self._best_recursive = program

    def _sample_examples(self) -> Mask:
        error_mask = self._problem.mark_errors(unite_coverage(self.best.clauses))
        return sample_examples(self._problem.positive_mask, error_mask, self._problem.seed)

    def _is_consistent(self, clause: TestedClause) -> bool:
        _, false_positives = self._problem.count_covered(clause.coverage)
        return false_positives == 0

    def _cover_positives(self, clauses: list[TestedClause], width: int, strictness: int) -> None:
        """Extend `clauses` with the best clause for the positives that they leave, for as long as one is good."""
        while clause := self._find_next_clause(unite_coverage(clauses), width, strictness):
            clauses.append(clause)
        self._select_program(clauses)

    def _find_next_clause(self, coverage: int, width: int, strictness: int) -> TestedClause | None:
        """Search for a clause for the positives outside `coverage`. The next best join the pool too."""
        objective = self._search.make_objective(
            convert_bitset_to_mask(coverage, self._problem.example_count), strictness
        )
        if not objective.code.positive_count:
            return None
        self._candidates = {}
        self._candidates.update(self._search.find_clauses(objective, width))
        return self._pool_candidates()

    def _pool_candidates(self) -> TestedClause | None:
        """Add the best clauses of the last search to the pool. Return the very best, if its score is positive."""
        scores = {body: scores for body, scores in self._candidates.items() if body}
        strict_bodies = nlargest(_POOLED_CLAUSE_COUNT, scores, key=lambda body: scores[body].strict)
        tolerant_bodies = nlargest(_POOLED_CLAUSE_COUNT, scores, key=lambda body: scores[body].tolerant)
        clauses = {body: self._pool.add(body) for body in [*strict_bodies, *tolerant_bodies]}
        return next((clauses[body] for body in strict_bodies if clauses[body] and scores[body].strict > 0), None)

    def _select_program(self, clauses: list[TestedClause]) -> None:
        """Search the pool from `clauses` and from the best program, and revise the clauses of the best result."""
        starts = (self._selector.make_program(clauses), self._best_nonrecursive)
        program = min((self._selector.improve(start, self._pool.clauses) for start in starts), key=attrgetter("bits"))
        self._keep_if_best(program)
        while True:
            revised = self._selector.improve(self._revise_clauses(program), self._pool.clauses)
            self._keep_if_best(revised)
            if not revised.is_better_than(program):
                return
            program = revised

    def _revise_clauses(self, program: Program) -> Program:
        """Return `program` with its thresholds moved, and add the other revisions of its clauses to the pool."""
        clauses = list(program.clauses)
        for index, clause in enumerate(clauses):
            other_coverage = unite_coverage(clauses[:index] + clauses[index + 1 :])
            body = move_thresholds(self._problem, self._selector.code, clause.body, other_coverage)
            clauses[index] = self._pool.add(body) or clause
            for revision in iter_shorter_bodies(self._problem, body):
                self._pool.add(revision)
        return self._selector.make_program(clauses)

    def _keep_if_best(self, program: Program) -> None:
        if not self._best_nonrecursive.is_better_than(program):
            self._best_nonrecursive = program
