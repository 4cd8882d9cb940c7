"""The facts behind the aggregates of a proof, such as the payments that a count includes."""

from dataclasses import replace
from itertools import islice

from kbl.logic.builtins import AGGREGATE_ALL
from kbl.logic.engine.solver import Engine
from kbl.model.proofs import Proof
from kbl.model.terms import Struct, Var, to_goals

_MAX_LISTED_FACTS = 5
_FACT = Var("$fact")


def add_aggregated_facts(engine: Engine, proof: Proof) -> Proof:
    """Return `proof` with the first facts that each `aggregate_all` among its conditions ranges over."""
    return replace(proof, children=tuple(_add_facts(engine, child) for child in proof.children))


def _add_facts(engine: Engine, proof: Proof) -> Proof:
    if not proof.holds or proof.goal.signature != AGGREGATE_ALL or not engine.program.is_aggregation(proof.goal):
        return proof
    goals = list(to_goals(proof.goal.args[1]))
    calls = [goal for goal in goals if goal.signature in engine.program.facts]
    if not calls:
        return proof
    answers = engine.iter_answers([*goals, Struct("=", (_FACT, calls[-1]))])
    facts = list(
        islice((fact for answer in answers if isinstance(fact := answer[_FACT], Struct)), _MAX_LISTED_FACTS + 1)
    )
    reason = f"{_MAX_LISTED_FACTS} of its facts follow" if len(facts) > _MAX_LISTED_FACTS else None
    return replace(proof, children=tuple(map(Proof, facts[:_MAX_LISTED_FACTS])), reason=reason)
