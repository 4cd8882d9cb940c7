"""EBG's goal concept (the predicates to learn) and operationality criterion (the predicates that clauses may test)."""

from collections.abc import Iterable

from kbl.knowledge.base import KnowledgeBase
from kbl.knowledge.learned_clauses import add_learned_clauses, find_defining_results, is_defined_by_rules
from kbl.learners.ebg.regression import is_ground_fact
from kbl.logic.builtins import OR
from kbl.model.terms import Clause, Signature, format_signature, iter_called_goals
from kbl.support.diagnostics import warn
from kbl.support.errors import NotApplicable
from kbl.tasks.relational_targets import find_signatures


def list_theory_results(kb: KnowledgeBase, name: str | None) -> list[str]:
    """Return the results that may serve as theory: that called `name`, or else all that define a predicate.

    By default those of EBG are left out, since they only restate another.
    """
    if name is not None:
        return [kb.get_result(name.removeprefix("@")).name]
    return [
        result.name
        for result in kb.results.values()
        if (result.learner or "").partition(":")[0] != "ebg"
        and any(find_defining_results(kb, clause.head.signature) for clause in result.clauses)
    ]


def add_learned_theory(kb: KnowledgeBase, name: str | None) -> KnowledgeBase:
    """Return `kb` with the learned clauses that its examples need in its theory. `name` selects their result."""
    goals = {goal.signature: goal for goal in kb.positives}.values()
    return add_learned_clauses(kb, goals, list_theory_results(kb, name), "ebg:theory={}".format)


def find_target_concept(kb: KnowledgeBase) -> Signature | None:
    """Return the predicate whose rules define the target attribute, or None."""
    signature = kb.find_defining_predicate(kb.target) if kb.target else None
    return signature if signature and is_defined_by_rules(kb, signature) else None


def has_labelled_rows(kb: KnowledgeBase) -> bool:
    return kb.labels is not None and bool(kb.labels.known.any())


def select_goal_concepts(kb: KnowledgeBase, goal_name: str | None) -> list[Signature]:
    """Return the predicates to learn. Raise NotApplicable if the theory defines none of them.

    In order of preference they are: those called `goal_name`; the target, if it has labels or there are no positive
    examples; those of the positive examples; and, with neither a target nor examples, the theory's root predicates.
    """
    theory_predicates = [
        signature
        for signature in kb.definitions
        if is_defined_by_rules(kb, signature) and signature[0] not in kb.withheld_names
    ]
    if goal_name is not None and theory_predicates:
        return find_signatures(goal_name, theory_predicates, "predicate with rules")

    target_concept = find_target_concept(kb)
    concepts = list(dict.fromkeys(goal.signature for goal in kb.positives))
    if target_concept and (not concepts or has_labelled_rows(kb)):
        if ignored := next((concept for concept in concepts if concept != target_concept), None):
            warn(f"ebg learns the target; for the examples of {format_signature(ignored)}, use ebg:goal={ignored[0]}")
        return [target_concept]

    if not concepts and not kb.target:
        concepts = _find_root_predicates(kb, theory_predicates) or theory_predicates
    if any(concept in theory_predicates for concept in concepts):
        return concepts

    if concepts:
        description = format_signature(concepts[0])
    else:
        description = f"the target {kb.target.name}" if kb.target else "any goal"
    raise NotApplicable(
        f"no theory defines {description}", hint="ebg needs clauses that prove the examples, which ilp can learn"
    )


def _find_root_predicates(kb: KnowledgeBase, predicates: list[Signature]) -> list[Signature]:
    """Return the predicates that no clause of another name calls."""
    called = {
        subgoal.signature
        for clause in kb.theory
        for goal in clause.body
        for subgoal, _ in iter_called_goals(goal)
        if subgoal.name != clause.head.name
    }
    return [signature for signature in predicates if signature not in called]


def is_operational(kb: KnowledgeBase, signature: Signature) -> bool:
    """Return whether a learned clause may test the predicate: as declared, or by default if it has no rules."""
    if signature not in kb.definitions:  # a built-in or a column
        return True
    if kb.operational:
        return signature in kb.operational
    return not kb.engine.has_rules(signature)


def is_unfolding_leaf(kb: KnowledgeBase, signature: Signature) -> bool:
    """Return whether unfolding keeps the predicate. Unfolding ground facts would only copy them into the clauses."""
    return is_operational(kb, signature) or not is_defined_by_rules(kb, signature)


def describe_nonoperational_goals(kb: KnowledgeBase, clauses: Iterable[Clause]) -> list[str]:
    """Return a note for each non-operational predicate that the clauses call, with the reason that it remains."""
    notes: dict[Signature, str] = {}
    body_goals = (*clause.body for clause in clauses)
    calls = ((goal, *call) for goal in body_goals for call in iter_called_goals(goal))
    for goal, subgoal, is_enclosed in calls:
        signature = subgoal.signature
        if signature in notes or is_operational(kb, signature):
            continue
        if is_enclosed and goal.name in ("not", "findall"):
            reason = "it is under not or findall"
        elif is_enclosed or (subgoal is not goal and goal.signature != OR):
            reason = "it is inside a control construct"
        elif any(map(is_ground_fact, kb.definitions[signature])):
            reason = "a fact proves it"
        else:
            reason = "it is recursive"
        if is_defined_by_rules(kb, signature):
            reason += ", so the clauses still need the theory"
        notes[signature] = f"{format_signature(signature)} is not operational, but stays: {reason}"
    return list(notes.values())
