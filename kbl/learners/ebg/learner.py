"""Explanation-based generalisation (Mitchell, Keller and Kedar-Cabelli, 1986).

For each positive example that no learned clause covers: prove it, regress the goal through the proof, and keep
the operational leaves as a clause. The theory entails every learned clause, whether or not the theory is correct.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from kbl.knowledge.base import KnowledgeBase
from kbl.knowledge.clause_classifier import unfold_to_rule_set
from kbl.knowledge.simplification import ClauseSimplifier
from kbl.learners.base import Learner, Task
from kbl.learners.ebg.concepts import (
    add_learned_theory,
    describe_nonoperational_goals,
    find_target_concept,
    is_operational,
    is_unfolding_leaf,
    list_theory_results,
    select_goal_concepts,
)
from kbl.learners.ebg.examples import ExampleSource, TheoryMismatch, collect_example_sources
from kbl.learners.ebg.regression import GeneralizedProof, regress
from kbl.learners.ebg.utility import select_macros
from kbl.learners.options import option
from kbl.logic.transforms.subsumption import remove_subsumed
from kbl.logic.transforms.unfolding import unfold
from kbl.logic.unification import instantiate_clause, restore_variable_names
from kbl.model.proofs import Proof
from kbl.model.results import ClauseSet, Result
from kbl.model.terms import ANONYMOUS_PREFIX, Clause, Signature, Struct, Var, format_term_truncated, iter_variables
from kbl.model.traces import Step, StepRecorder, Trace
from kbl.support.diagnostics import report_progress
from kbl.support.errors import LimitError, NotApplicable
from kbl.support.text_layout import format_count

_MAX_TRACED_CLAUSES = 100
MAX_UNFOLDED_CLAUSES = 2_000  # per goal concept


@dataclass(frozen=True)
class _Candidate:
    """A learned clause before redundant ones are removed, with its trace step and the proof that it generalises."""

    clause: Clause
    build_step: Callable[[], Step]
    proof: Proof | None = None


@dataclass(frozen=True, kw_only=True)
class EBG(Learner):
    """Prove each example from the theory, and generalise the proof to a clause that tests only operational conditions.

    The examples are the labelled rows if clauses define the target, else the `positive` goals.
    """

    goal: str | None = option(None, "the predicate to learn; by default the target, or those of the positive examples")
    theory: str | None = option(None, "the result whose clauses serve as theory, if several define the predicate")
    unfold: bool = option(False, "unfold every clause of the theory, with no need of an example")
    depth: int = option(0, "how many times unfolding unrolls a recursive call", least=0, most=100)
    simplify: bool = option(True, "shorten the arithmetic, and drop conditions that others imply")
    macros: bool = option(False, "keep only the clauses that save inference steps on the examples, best first")

    def learn(self, task: Task) -> Result:
        kb = add_learned_theory(task.knowledge, self.theory)
        concepts = select_goal_concepts(kb, self.goal)
        sources = collect_example_sources(kb, concepts)
        if not sources and (self.macros or not self.unfold):
            hint = "add a positive example, or learn without one: ebg:unfold=true"
            raise NotApplicable(f"there is no example of {concepts[0][0]}", hint=hint)

        if self.unfold:
            candidates = list(self._unfold_concepts(kb, concepts))
        else:
            candidates = list(self._generalize_examples(kb, sources))
        clauses = remove_subsumed(candidate.clause for candidate in candidates)

        mismatches = [*source.find_mismatches() for source in sources]
        notes = [self._format_summary(sources, len(candidates), len(clauses))]
        notes += (mismatch.format_message() for mismatch in mismatches)
        trace = _build_trace(candidates, clauses, mismatches) if task.trace else ()
        if self.macros:
            selection = select_macros(kb.engine, clauses, [*source.sample_goals() for source in sources])
            clauses = list(selection.kept)
            notes += selection.format_lines()
        notes += describe_nonoperational_goals(kb, clauses)

        first_proofs = {candidate.clause: candidate.proof for candidate in reversed(candidates)}
        proofs = tuple(proof for clause in clauses if (proof := first_proofs[clause]))
        result = ClauseSet(tuple(clauses), notes=tuple(notes), trace=trace, proofs=proofs)
        return _convert_to_rule_set(kb, result) if concepts == [find_target_concept(kb)] else result

    def list_used_results(self, knowledge: KnowledgeBase) -> list[str]:
        return list_theory_results(knowledge, self.theory)

    def _generalize_examples(self, kb: KnowledgeBase, sources: Sequence[ExampleSource]) -> Iterator[_Candidate]:
        """Yield a clause for each provable example that the earlier clauses do not cover."""
        learned_clauses: list[Clause] = []
        simplify_clause = ClauseSimplifier(kb)
        for example in (*source.iter_uncovered(learned_clauses) for source in sources):
            report_progress(f"explaining {example}")
            proof = kb.engine.prove(example)
            if proof is None or proof.clause is None:
                continue  # a value stored in a table has no proof to generalise
            generalized = regress(proof, partial(is_operational, kb))
            clause = generalized.clause
            if self.simplify:
                clause = simplify_clause(clause) or clause
            clause = _anonymize_singletons(clause)
            learned_clauses.append(clause)
            yield _Candidate(clause, partial(_build_regression_step, generalized, clause), proof)

    def _unfold_concepts(self, kb: KnowledgeBase, concepts: Sequence[Signature]) -> Iterator[_Candidate]:
        """Yield every unfolding of the concepts, except those that simplification finds unsatisfiable."""
        simplify_clause = ClauseSimplifier(kb)
        for concept in concepts:
            if concept not in kb.definitions:
                continue
            goal = _make_most_general_goal(kb, concept)
            unfoldings = unfold(goal, kb.definitions, partial(is_unfolding_leaf, kb), self.depth)
            for clause_count, unfolded in enumerate(map(restore_variable_names, unfoldings), 1):
                if clause_count > MAX_UNFOLDED_CLAUSES:
                    hint = "declare more predicates operational, or learn from examples"
                    raise LimitError(f"{goal.name} unfolds into more than {MAX_UNFOLDED_CLAUSES:,} clauses", hint=hint)
                clause = simplify_clause(unfolded) if self.simplify else unfolded
                if clause is not None:
                    yield _Candidate(_anonymize_singletons(clause), partial(_build_clause_step, "unfolded", unfolded))

    def _format_summary(self, sources: Sequence[ExampleSource], candidate_count: int, kept_count: int) -> str:
        if self.unfold:
            summary = f"the theory unfolds into {format_count(candidate_count, 'clause')}"
        else:
            provable_count = sum(source.count_provable() for source in sources)
            if provable_count == 0:
                return "the theory proves no example; try ebg:unfold=true, or theory=true on an inductive learner"
            summary = f"explained {format_count(candidate_count, 'example')}"
            if candidate_count < provable_count:
                summary += f", and skipped {provable_count - candidate_count:,} already covered"
        if kept_count < candidate_count:
            summary += f"; {candidate_count - kept_count:,} subsumed"
        return summary


def _build_clause_step(kind: str, clause: Clause, title: str = "") -> Step:
    return Step(kind, f"{title or kind}: {clause}", {"clause": str(clause)})


def _build_regression_step(generalized: GeneralizedProof, learned_clause: Clause) -> Step:
    """Return the step of one example. It shows the regressed clause only if simplification changed it."""
    children = [_build_clause_step("learned", learned_clause)]
    regressed_clause = _anonymize_singletons(generalized.clause)
    if regressed_clause != learned_clause:
        children.insert(0, _build_clause_step("regressed", regressed_clause))
    example = format_term_truncated(generalized.steps[0].specific_goal)
    table = generalized.build_table()
    return Step("explanation", f"example {example}", {"example": example}, table=table, children=tuple(children))


def _build_trace(
    candidates: Sequence[_Candidate], kept_clauses: Sequence[Clause], mismatches: Sequence[TheoryMismatch]
) -> Trace:
    kept = set(kept_clauses)
    derivations = StepRecorder(_MAX_TRACED_CLAUSES, "clause")
    removals = StepRecorder(_MAX_TRACED_CLAUSES, "subsumed clause")
    for candidate in candidates:
        derivations.record_step(candidate.build_step)
        if candidate.clause not in kept:
            removals.record_step(_build_clause_step, "subsumed", candidate.clause, "subsumed, so dropped")
    mismatch_steps = (
        Step("mismatch", mismatch.format_message(list_all=True)) for mismatch in mismatches if mismatch.is_truncated
    )
    return Trace([*derivations.steps, *removals.steps, *mismatch_steps])


def _convert_to_rule_set(kb: KnowledgeBase, learned: ClauseSet) -> Result:
    """Return clauses for the target as a rule set with counts, if they test only the example's attributes."""
    rule_set = unfold_to_rule_set(_materialize_operational_attributes(kb), learned)
    empty_rule_set = unfold_to_rule_set(kb, ClauseSet(()))  # its default is the class of a row with no proof
    if rule_set is None or empty_rule_set is None or kb.labels is None:
        return learned
    rule_set = replace(
        rule_set, default=empty_rule_set.default, notes=learned.notes, trace=learned.trace, proofs=learned.proofs
    )
    return rule_set.recount(kb.get_table_with(rule_set.tested_attributes).with_columns([kb.labels]))


def _materialize_operational_attributes(kb: KnowledgeBase) -> KnowledgeBase:
    """Return `kb` with stored columns in place of the clauses for operational attributes, so that rules test them."""
    attributes = [
        attribute
        for attribute in kb.feature_attributes
        if kb.is_derived(attribute) and kb.find_defining_predicate(attribute) in kb.operational
    ]
    if not attributes:
        return kb
    replaced_predicates = set(map(kb.find_defining_predicate, attributes))
    theory = tuple(clause for clause in kb.theory if clause.head.signature not in replaced_predicates)
    return replace(kb, source=kb.get_table_with(attributes), theory=theory)


def _make_most_general_goal(kb: KnowledgeBase, concept: Signature) -> Struct:
    """Return the concept's goal with distinct variables, each named after the first head variable at its index."""
    name, arity = concept
    variables = []
    for index in range(arity):
        head_args = (clause.head.args[index] for clause in kb.definitions[concept])
        stem = next((arg.name for arg in head_args if isinstance(arg, Var)), "X")
        variables.append(Var(f"{stem}#at{index}"))
    return Struct(name, tuple(variables))


def _anonymize_singletons(clause: Clause) -> Clause:
    """Return the clause with `_` for each variable that occurs once."""
    occurrence_counts = Counter(iter_variables(clause.head, *clause.body))
    singletons = (variable for variable, count in occurrence_counts.items() if count == 1)
    return instantiate_clause(
        clause, {variable: Var(f"{ANONYMOUS_PREFIX}{index}") for index, variable in enumerate(singletons)}
    )
