"""The notes and the trace of a learned program."""

from collections.abc import Iterator, Sequence

import numpy as np

from kbl.knowledge.base import KnowledgeBase
from kbl.learners.ilp.leaks import LeakControl
from kbl.learners.ilp.literals import Body, build_clause, find_unbound_variables, get_atom, is_comparison
from kbl.learners.ilp.problem import InductionProblem
from kbl.learners.ilp.programs import Program, unite_coverage
from kbl.learners.ilp.relations import take_rows
from kbl.learners.relations.cutoffs import NO_CUTOFF
from kbl.model.columns import Array
from kbl.model.terms import Struct, format_signature
from kbl.model.traces import Step, StepRow, StepTable, Trace
from kbl.support.text_layout import format_count
from kbl.tasks.relational_targets import (
    MAX_LISTED_EXAMPLES,
    find_misspelt_predicates,
    format_examples,
    list_target_predicates,
)

_MIN_LISTING_CLAUSE_COUNT = 3  # a base clause and a recursive one may well come from two examples


def iter_notes(problem: InductionProblem, program: Program, bodies: Sequence[Body]) -> Iterator[str]:
    """Yield the fit of `program`, its exceptions, and what limits its use. `bodies` are its clauses as printed."""
    false_negatives, false_positives, assumed_positives = _find_errors(problem, program)
    given_count = problem.negative_count - problem.assumed_count
    proved_count = problem.positive_count - len(false_negatives)
    positives = format_count(problem.positive_count, "positive example")
    fit = f"{format_signature(problem.target)}: it proves {proved_count:,} of {positives}"
    yield f"{fit}, and {len(false_positives):,} of {given_count:,} negative." if given_count else f"{fit}."
    if problem.assumed_count:
        yield (
            "Closed world: whatever is not a positive example is assumed to be false. "
            f"It proves {len(assumed_positives):,} of the {problem.assumed_count:,} such goals that were tried."
        )
    if not bodies:
        yield "No clause explains enough examples to pay for its length."
        return
    yield from _describe_exceptions(problem, program, MAX_LISTED_EXAMPLES)
    if len(bodies) >= max(proved_count, _MIN_LISTING_CLAUSE_COUNT):
        yield "It has a clause for each positive example that it proves, so it may only list them."
    if any(find_unbound_variables(problem.head, body) for body in bodies):
        yield "It tests the arguments that a query gives, and cannot list all of their values."
    if len(bodies) == 1 and not program.error_count and _is_renaming(problem, program.bodies[0]):
        name = get_atom(bodies[0][-1]).name
        yield f"{name} alone gives every label. If it is a copy of the labels, leave it out: ilp:exclude={name}"


def iter_leak_notes(leaks: LeakControl) -> Iterator[str]:
    yield from leaks.omissions.values()
    if leaks.cutoff.fact_times:
        yield f"Later facts are not read: {leaks.cutoff}; cutoff={NO_CUTOFF} reads them."


def iter_misspelling_notes(kb: KnowledgeBase) -> Iterator[str]:
    targets = list_target_predicates(kb)
    for signature, intended in find_misspelt_predicates(kb).items():
        if signature not in targets:
            name, intended_name = map(format_signature, (signature, intended))
            yield f"{name} is not learned: it looks like a misspelling of {intended_name}; goal={name} learns it."


def build_trace(problem: InductionProblem, history: Sequence[tuple[int, Program]], program: Program) -> Trace:
    """Return the inferred bias, the best program after each beam width in `history`, and every exception."""
    signatures = [problem.target, *problem.relations]
    modes = StepTable.from_items(
        ["predicate", "types"],
        signatures,
        lambda signature: StepRow((format_signature(signature), problem.bias.format_modes(signature))),
        len(signatures),
    )
    steps = [Step("bias", "inferred types, with # where constants are tried and < where thresholds are", table=modes)]
    steps += (_build_program_step(problem, f"after beam width {width}", best) for width, best in history)
    steps.append(_build_program_step(problem, "chosen", program))
    steps += (Step("exceptions", line) for line in _describe_exceptions(problem, program, problem.example_count))
    return Trace(steps)


def _build_program_step(problem: InductionProblem, title: str, program: Program) -> Step:
    rows = [
        StepRow((*problem.count_covered(clause.coverage), str(build_clause(problem.head, clause.body))))
        for clause in program.clauses
    ]
    rows += (StepRow((None, None, str(build_clause(problem.head, body)))) for body in program.recursive_bodies)
    return Step(
        "program",
        f"{title}: {program.bits:.1f} bits, {format_count(program.error_count, 'error')}",
        {"bits": program.bits, "errors": program.error_count},
        table=StepTable.from_items(["positive", "negative", "clause"], rows, lambda row: row) if rows else None,
    )


def _find_errors(problem: InductionProblem, program: Program) -> list[Array]:
    """Return the indices of the misclassified examples: the positives, the given negatives, and the assumed ones."""
    errors = np.flatnonzero(problem.mark_errors(unite_coverage(program.clauses)))
    bounds = [problem.positive_count, problem.example_count - problem.assumed_count]
    return np.split(errors, np.searchsorted(errors, bounds))


def _describe_exceptions(problem: InductionProblem, program: Program, max_listed: int) -> Iterator[str]:
    titles = ("Positive, but not proved", "Negative, but proved", "Assumed false, but proved")
    for title, indices in zip(titles, _find_errors(problem, program)):
        rows = zip(*map(problem.pool.decode, take_rows(problem.examples, indices[:max_listed])))
        if names := [str(Struct(problem.target[0], row)) for row in rows]:
            yield f"{title}: {format_examples(names, len(indices))}"


def _is_renaming(problem: InductionProblem, body: Body) -> bool:
    """Return whether `body` is one call, negated or not, with exactly the arguments of the head."""
    return len(body) == 1 and not is_comparison(body[0]) and get_atom(body[0]).args == problem.head_variables
