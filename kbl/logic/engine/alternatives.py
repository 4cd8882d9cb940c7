"""The ways to solve a call: its rules, its stored relations, or the branches of a control construct."""

from dataclasses import dataclass

from kbl.logic.builtins import CONDITIONALS, FIRST_SOLUTION, NOT
from kbl.logic.engine.resolvents import FACT_LOOKUP_INDEX, CallPattern
from kbl.logic.program import LogicProgram
from kbl.logic.relations import Relation
from kbl.model.terms import Clause, Struct, split_conditional, split_disjunction, to_goals


@dataclass(frozen=True, slots=True)
class Alternative:
    """One way to solve a call: a rule, a lookup in a stored relation, or a branch of a disjunction."""

    index: int
    body: tuple[Struct, ...]
    clause: Clause | None = None
    relation: Relation | None = None
    starts_with_condition: bool = False  # the first goal runs first, whichever variables are bound


def list_alternatives(program: LogicProgram, call: CallPattern) -> list[Alternative]:
    goal = call.goal
    if call.is_inline and goal.signature in CONDITIONALS:
        condition, then, otherwise = split_conditional(goal)
        bodies = [(FIRST_SOLUTION, then), (NOT, otherwise)]
        return [
            Alternative(
                index, (Struct(name, (condition,), goal.position), *to_goals(branch)), starts_with_condition=True
            )
            for index, ((name, _), branch) in enumerate(bodies)
        ]
    if call.is_inline:
        return [Alternative(index, to_goals(branch)) for index, branch in enumerate(split_disjunction(goal))]
    if call.only_clause:
        return [Alternative(0, call.only_clause.body, clause=call.only_clause)]
    relations = program.stored_relations.get(goal.signature, [])
    rules = program.rules.get(goal.signature, [])
    return [
        *(Alternative(FACT_LOOKUP_INDEX, (goal,), relation=relation) for relation in relations),
        *(Alternative(index, rule.body, clause=rule) for index, rule in enumerate(rules)),
    ]
