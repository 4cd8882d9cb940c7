"""Goal regression through a proof (Mitchell, Keller and Kedar-Cabelli, 1986).

    REGRESS(proof node, general goal):
        if the goal is operational: append the general goal to the body
        otherwise: rename the clause that the node used, unify its head with the general goal,
                   and REGRESS each child with the corresponding goal of that clause's body
    finally, apply the general substitution to the head and the body

PROLOG-EBG carries the general goal beside the specific one during the search. Here the engine finds the proof
first, so the general substitution never backtracks.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from kbl.logic.builtins import EQUAL, OR
from kbl.logic.unification import Bindings, rename_apart, resolve, restore_variable_names, unify_in_place
from kbl.model.proofs import Proof
from kbl.model.terms import Clause, Signature, Struct, format_term_truncated, split_disjunction, to_goals
from kbl.model.traces import StepColumn, StepRow, StepTable
from kbl.support.errors import LimitError

MAX_PROOF_GOALS = 1_000  # a longer clause is neither readable nor useful as a macro
_MAX_INDENT_DEPTH = 20
_MAX_TRACED_GOALS = 200


@dataclass(frozen=True)
class RegressionStep:
    """A goal of the proof with its generalisation."""

    depth: int
    specific_goal: Struct
    general_goal: Struct
    is_kept: bool  # whether `general_goal` is in the learned clause's body

    def build_row(self) -> StepRow:
        goals = format_term_truncated(self.specific_goal), format_term_truncated(self.general_goal)
        depth = min(self.depth, _MAX_INDENT_DEPTH)
        return StepRow((*goals, "kept"), mark="chosen", depth=depth) if self.is_kept else StepRow(goals, depth=depth)


@dataclass(frozen=True)
class GeneralizedProof:
    """A learned clause, with the regression steps that produced it in preorder."""

    clause: Clause
    steps: tuple[RegressionStep, ...]

    def build_table(self) -> StepTable:
        """Return the goals of the proof beside their generalisations."""
        columns = (StepColumn("proof", is_nested=True), StepColumn("generalisation", is_nested=True), StepColumn(""))
        return StepTable.from_items(columns, self.steps, RegressionStep.build_row, _MAX_TRACED_GOALS)


def regress(proof: Proof, is_operational: Callable[[Signature], bool]) -> GeneralizedProof:
    """Return the most general clause whose proof has the structure of `proof`, down to its operational goals."""
    assert proof.clause is not None
    substitution: Bindings = {}
    steps: list[RegressionStep] = []
    goal_concept = rename_apart(proof.clause, 0).head
    stack = [(0, proof, goal_concept)]  # explicit, because a proof may be deeper than Python's recursion limit
    while stack:
        depth, node, general_goal = stack.pop()
        is_kept = depth > 0 and _is_leaf(node, general_goal, is_operational)
        steps.append(RegressionStep(depth, node.goal, general_goal, is_kept=is_kept))
        _check_proof_size(proof, goal_count=len(steps))
        if not is_kept:
            subgoals = _regress_goal(node, general_goal, substitution, suffix=len(steps))
            stack += reversed([(depth + 1, child, subgoal) for child, subgoal in zip(node.children, subgoals)])
    return _build_generalized_proof(steps, substitution)


def is_ground_fact(clause: Clause) -> bool:
    """Return whether the clause describes an example. `same(X, X).` has no body either, but belongs to the theory."""
    return not clause.body and clause.head.ground


def _is_leaf(node: Proof, general_goal: Struct, is_operational: Callable[[Signature], bool]) -> bool:
    """Return whether regression stops at this goal: it is operational, built in, or proved by an example's fact.

    An example's facts never bind general variables. Disjunctions and equations are always regressed. An
    if-then-else is kept whole, because a branch alone would not commit to the first solution of its condition.
    """
    if general_goal.signature in (OR, EQUAL):
        return False
    return node.clause is None or is_ground_fact(node.clause) or is_operational(general_goal.signature)


def _regress_goal(node: Proof, general_goal: Struct, substitution: Bindings, suffix: int) -> Sequence[Struct]:
    """Repeat the node's inference on the general goal, extending `substitution`. Return the general subgoals."""
    if node.branch is not None:
        return to_goals(split_disjunction(general_goal)[node.branch])
    if general_goal.signature == EQUAL:
        unify_in_place(general_goal.args[0], general_goal.args[1], substitution)
        return ()
    assert node.clause is not None
    clause = rename_apart(node.clause, suffix)
    unify_in_place(clause.head, general_goal, substitution)
    return clause.body


def _check_proof_size(proof: Proof, goal_count: int) -> None:
    if goal_count > MAX_PROOF_GOALS:
        raise LimitError(
            f"the proof of {format_term_truncated(proof.goal)} has more than {MAX_PROOF_GOALS:,} goals",
            hint="give a smaller example, or declare its recursive predicate operational",
        )


def _build_generalized_proof(steps: list[RegressionStep], substitution: Bindings) -> GeneralizedProof:
    """Apply the final substitution to every general goal, and form the clause from the root and the kept goals."""
    goals = [resolve(step.general_goal, substitution) for step in steps]
    body = [goal for goal, step in zip(goals, steps) if step.is_kept]
    # Name all variables together, the clause's first, so that it gets the names without numbers.
    named = restore_variable_names(Clause(goals[0], (*body, *goals)))
    named_body, named_goals = named.body[: len(body)], named.body[len(body) :]
    named_steps = tuple(replace(step, general_goal=goal) for step, goal in zip(steps, named_goals))
    return GeneralizedProof(Clause(named.head, named_body), named_steps)
