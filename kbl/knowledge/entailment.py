"""Testing whether the theory entails a clause, which makes the clause safe as a macro."""

from collections.abc import Iterator
from functools import cache
from heapq import heappop, heappush
from itertools import count

from kbl.knowledge.simplification import ClauseSimplifier
from kbl.knowledge.view import KnowledgeView
from kbl.logic.checks import BUILTINS
from kbl.logic.transforms.subsumption import subsumes
from kbl.logic.unification import (
    Bindings,
    canonicalize_variables,
    instantiate_clause,
    rename_apart,
    resolve,
    rewrite_term,
    unify,
)
from kbl.model.terms import Clause, Struct, Term, get_variables, split_disjunction, to_goals

type _Goals = tuple[Struct, ...]

# The search budget, in symbols generated. It is scaled by the square of the body's length over the base length.
_BASE_SYMBOL_BUDGET = 30_000
_BASE_BODY_LENGTH = 4
_MAX_BUDGET_SCALE = 50
_PENDING_GOAL_COST = 3  # the estimated resolution steps that each unsolved goal needs
_SKOLEM_FUNCTOR = "an arbitrary"  # wraps a variable in a Skolem term, which unifies with no term of the theory


def is_entailed(kb: KnowledgeView, clause: Clause) -> bool:
    """Return True if some unfolding of the theory subsumes `clause`. False means only that none was found."""
    simplify = ClauseSimplifier(kb)
    variants = [variant for variant in (clause, simplify(clause)) if variant]
    return any(
        subsumes(general, specific)
        for unfolding in _iter_unfoldings(kb, clause)
        for general in (unfolding, simplify(unfolding))
        if general
        for specific in variants
    )


def _iter_unfoldings(kb: KnowledgeView, clause: Clause) -> Iterator[Clause]:
    """Yield the unfoldings that prove the Skolemised head of `clause` from its body. Built-in goals become leaves.

    The search is best-first, and visits no state twice.
    """
    variables = get_variables(clause.head, *clause.body)
    skolemized = instantiate_clause(
        clause, {variable: Struct(_SKOLEM_FUNCTOR, (variable.name, variable)) for variable in variables}
    )
    scale = len(clause.body) ** 2 // _BASE_BODY_LENGTH**2
    budget = _BASE_SYMBOL_BUDGET * min(_MAX_BUDGET_SCALE, max(1, scale))
    get_rules = cache(
        lambda signature: [rule for rule in kb.definitions[signature] if rule.body or not rule.head.ground]
    )
    get_facts = cache(lambda signature: {fact.head for fact in kb.definitions[signature] if not fact.body})
    serial_numbers = count(1)
    visited: set[Struct] = set()
    # An entry has a priority, a tie-breaker, a depth, the collected leaves and the unsolved goals.
    queue: list[tuple[int, int, int, _Goals, _Goals]] = [(0, 0, 0, (), (skolemized.head,))]

    def iter_resolution_steps(goal: Struct) -> Iterator[tuple[Bindings | None, _Goals | None]]:
        """Yield each unifier (None if it fails), with the subgoals of `goal`, or None if `goal` becomes a leaf."""
        if goal.signature == (";", 2):
            yield from (({}, to_goals(branch)) for branch in split_disjunction(goal))
        elif goal.signature == ("=", 2):
            yield unify(goal.args[0], goal.args[1]), ()
        elif goal.signature in BUILTINS and goal.signature not in kb.definitions:
            yield {}, None
        else:
            yield from ((unify(goal, premise), None) for premise in skolemized.body if premise.name == goal.name)
            if goal.signature in kb.definitions:
                yield ({} if goal in get_facts(goal.signature) else None), ()
                fresh_rules = (rename_apart(rule, next(serial_numbers)) for rule in get_rules(goal.signature))
                yield from ((unify(rule.head, goal), rule.body) for rule in fresh_rules)

    while queue and budget > 0:
        _, _, depth, leaves, goals = heappop(queue)
        if not goals:
            yield Clause(clause.head, tuple(rewrite_term(leaf, _unwrap_skolem_term) for leaf in leaves))
            continue
        for bindings, body in iter_resolution_steps(goals[0]):
            budget -= 1
            if bindings is not None:
                new_leaves, pending = (leaves + goals[:1], goals[1:]) if body is None else (leaves, body + goals[1:])
                new_leaves, pending = (
                    tuple(resolve(goal, bindings) for goal in part) for part in (new_leaves, pending)
                )
                state = canonicalize_variables(Struct("", (Struct("", tuple(dict.fromkeys(new_leaves))), *pending)))
                budget -= state.size + len(new_leaves)
                if state not in visited:
                    visited.add(state)
                    heappush(
                        queue,
                        (
                            depth + _PENDING_GOAL_COST * len(pending),
                            next(serial_numbers),
                            depth + 1,
                            new_leaves,
                            pending,
                        ),
                    )


def _unwrap_skolem_term(term: Term) -> Term | None:
    return term.args[1] if isinstance(term, Struct) and term.name == _SKOLEM_FUNCTOR else None
