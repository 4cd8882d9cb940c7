"""The learner `ilp`: its options, and the steps from a knowledge base to a program. The search is in `induction`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Literal

from kbl.knowledge.base import KnowledgeBase
from kbl.learners.base import Learner, Task
from kbl.learners.options import option
from kbl.model.results import ClauseSet
from kbl.model.terms import Signature, Struct, format_signature
from kbl.model.traces import Trace, get_steps
from kbl.support.diagnostics import warn
from kbl.support.errors import NotApplicable
lazy from kbl.knowledge.learned_clauses import is_defined_by_rules
lazy from kbl.learners.ilp import declarations, report
lazy from kbl.learners.ilp.background import BackgroundReader, list_usable_predicates
lazy from kbl.learners.ilp.bias import Bias, infer_bias
lazy from kbl.learners.ilp.budget import Budget
lazy from kbl.learners.ilp.dated_calls import apply_cutoff, state_cutoff
lazy from kbl.learners.ilp.examples import assume_negatives, encode_examples, select_examples, select_targets
lazy from kbl.learners.ilp.induction import Induction
lazy from kbl.learners.ilp.leaks import LeakControl, find_leaks, omit_leaks
lazy from kbl.learners.ilp.literals import build_clause
lazy from kbl.learners.ilp.problem import InductionProblem
lazy from kbl.learners.ilp.programs import Program
lazy from kbl.learners.ilp.relations import concatenate_rows
lazy from kbl.learners.ilp.revision import bind_head_variables
lazy from kbl.logic.columnar.constants import ConstantPool

# The work of a search at effort 1. Few examples get less, since a longer search would find only coincidences in them.
_MIN_WORK, _WORK_PER_EXAMPLE, _MAX_WORK = 500_000, 30_000, 4_000_000
# Negative examples are too few to constrain a clause if they are under this number, and this fraction of the positives.
_MIN_NEGATIVE_COUNT = 5
_MIN_NEGATIVE_RATIO = 0.1


@dataclass(frozen=True, kw_only=True)
class ILP(Learner):
    """Induce clauses for a predicate from its positive and negative examples, the facts and the theory.

    It infers types, constants and thresholds from the data, and learns recursion and negation. Of the programs that
    it finds, it returns the one that compresses the labels most, and names the examples that it leaves unexplained.
    """

    task_type: ClassVar[str] = "relational"

    goal: str | None = option(None, "the predicate to learn; by default, each that has positive examples")
    predicates: str | None = option(None, "the only predicates that clauses may call, as in parent+male")
    exclude: str | None = option(None, "predicates that clauses may not call")
    allow: str | None = option(None, "predicates to call although they look like copies of the labels or later events")
    cutoff: str = option(
        "", "the arguments that date examples and facts, as in case.3+pay.booked; none uses every fact"
    )
    types: str | None = option(
        None, 'types in place of the inferred ones, as in "age(person, years)+likes(person, food)"'
    )
    constants: Literal["auto", "none"] | str = option("auto", "where constants are tried, as in shape+load.2")
    thresholds: Literal["auto", "none"] | str = option("auto", "where numbers are compared, as in age+load.3")
    negation: bool = option(True, "allow not and \\= in clauses")
    recursion: bool = option(True, "allow a clause to call the predicate that it defines")
    max_literals: int = option(8, "the most literals in the body of a clause", least=1, most=20)
    closed_world: bool | Literal["auto"] = option(
        "auto", "assume that whatever is not a positive example is false; by default, if there are hardly any negatives"
    )
    effort: float = option(1.0, "multiplies the work of the search; 1 is a few seconds", least=0.01)
    time_limit: float = option(60.0, "the seconds after which it returns the best program so far", least=0.001)
    seed: int = option(0, "for sampling from very many examples, or from a closed world", least=0)

    def learn(self, task: Task) -> ClauseSet:
        targets = select_targets(task.knowledge, self.goal)
        parts = [self._learn_predicate(task, target, self.time_limit / len(targets)) for target in targets]
        return ClauseSet(
            tuple(*part.clauses for part in parts),
            notes=(
                *(*part.notes for part in parts),
                *([] if self.goal else report.iter_misspelling_notes(task.knowledge)),
            ),
            trace=Trace([*get_steps(part.trace) for part in parts]),
        )

    def _learn_predicate(self, task: Task, target: Signature, time_limit: float) -> ClauseSet:
        kb = task.knowledge
        problem = self._build_problem(kb, target, Budget(time_limit))
        signatures = list_usable_predicates(kb, [target])
        allowed = [*declarations.parse_predicates(text or "", signatures) for text in (self.allow, self.predicates)]
        leaks = find_leaks(kb, problem, self.cutoff, allowed)
        problem = omit_leaks(kb, problem, leaks, allowed)
        program, history = self._search(problem, leaks)
        if program.error_count and leaks.near_copies:
            leaks = replace(leaks, omissions={**leaks.omissions, **leaks.near_copies})
            problem = omit_leaks(kb, problem, leaks, allowed)
            program, history = self._search(problem, leaks)
        bodies = bind_head_variables(problem, program.bodies)

        notes = [*report.iter_notes(problem, program, bodies), *report.iter_leak_notes(leaks)]
        if problem.budget.is_timed_out:
            notes.append(
                f"The search stopped at time_limit={self.time_limit:g}, so another run may find another program."
            )
        if is_defined_by_rules(kb, problem.target):
            warn(
                f"the theory defines {format_signature(problem.target)}, so queries use it and not the learned clauses"
            )
        # With no clause, a query would find the predicate undefined instead of false.
        clauses = tuple(build_clause(problem.head, body) for body in bodies or [(Struct("false"),)])
        trace = report.build_trace(problem, history, program) if task.trace else ()
        return ClauseSet(clauses, notes=tuple(notes), trace=trace)

    def _search(self, problem: InductionProblem, leaks: LeakControl) -> tuple[Program, list[tuple[int, Program]]]:
        """Return the best program, and the best one after each beam width."""
        work_limit = self.effort * min(_MAX_WORK, _MIN_WORK + _WORK_PER_EXAMPLE * problem.example_count)
        if not leaks.cutoff.fact_times:
            induction = Induction(problem)
            return induction.find_program(work_limit), induction.history
        induction = Induction(apply_cutoff(problem, leaks.cutoff, leaks.key_columns))
        program = state_cutoff(problem, leaks.cutoff, induction.find_program(work_limit))
        return program, [(width, state_cutoff(problem, leaks.cutoff, best)) for width, best in induction.history]

    def _build_problem(self, kb: KnowledgeBase, target: Signature, budget: Budget) -> InductionProblem:
        positives, negatives = select_examples(kb.positives, target), select_examples(kb.negatives, target)
        pool = ConstantPool()
        examples = encode_examples([*positives, *negatives], target, pool)

        signatures = list_usable_predicates(kb, [target])
        relations = BackgroundReader(kb, pool, budget).read_relations(self._select_predicates(signatures), examples)
        if not relations:
            hint = "add facts or clauses about the arguments of the examples"
            raise NotApplicable(f"there is no background from which to define {format_signature(target)}", hint=hint)
        signatures += dict.fromkeys(goal.signature for goal in kb.positives if goal.signature not in signatures)
        declared_types = declarations.parse_types(self.types or "", signatures)
        bias = self._narrow_bias(
            infer_bias(target, examples, len(positives), relations, declared_types, pool), signatures
        )

        if self._assumes_closed_world(len(positives), len(negatives)):
            domains = [bias.domains[type_name] for type_name in bias.get_types(target)]
            examples = concatenate_rows([examples, assume_negatives(examples, domains, self.seed)])
        if len(examples[0]) == len(positives):
            hint = f"add some, like negative {positives[0]}. with arguments for which it is false"
            raise NotApplicable(f"there is no negative example of {format_signature(target)}", hint=hint)
        return InductionProblem(
            target=target,
            examples=examples,
            positive_count=len(positives),
            assumed_count=len(examples[0]) - len(positives) - len(negatives),
            relations=relations,
            bias=bias,
            pool=pool,
            budget=budget,
            max_literals=self.max_literals,
            allows_negation=self.negation,
            allows_recursion=self.recursion,
            seed=self.seed,
        )

    def _select_predicates(self, signatures: Sequence[Signature]) -> list[Signature]:
        included = signatures if self.predicates is None else declarations.parse_predicates(self.predicates, signatures)
        excluded = declarations.parse_predicates(self.exclude or "", signatures)
        return [signature for signature in signatures if signature in included and signature not in excluded]

    def _narrow_bias(self, bias: Bias, signatures: Sequence[Signature]) -> Bias:
        return replace(
            bias,
            constant_arguments=declarations.select_arguments(self.constants, bias.constant_arguments, signatures),
            ordered_arguments=declarations.select_arguments(self.thresholds, bias.ordered_arguments, signatures),
        )

    def _assumes_closed_world(self, positive_count: int, negative_count: int) -> bool:
        if self.closed_world == "auto":
            return negative_count < min(_MIN_NEGATIVE_COUNT, _MIN_NEGATIVE_RATIO * positive_count)
        return self.closed_world
