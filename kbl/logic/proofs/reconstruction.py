"""Reconstruction of proofs from the derivations that a traced query recorded.

Each answer gets a proof of minimum height (Knuth's generalisation of Dijkstra's algorithm). Ties go to the earlier
clause, and then to the earlier fact, reading the proof from left to right.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cmp_to_key
from itertools import count
from typing import cast

from kbl.logic.builtins import BRANCHING_SIGNATURES, CONDITIONALS
from kbl.logic.engine.derivation_log import DerivationLog
from kbl.logic.engine.resolvents import FACT_LOOKUP_INDEX, DerivationSchema, SourcedAnswer
from kbl.logic.fact_relations import FactRelation
from kbl.logic.relations import Relation, Row
from kbl.logic.unification import substitute
from kbl.model.proofs import Proof
from kbl.model.terms import Struct


@dataclass(eq=False, slots=True)
class _Derivation:
    """One application of a clause, which derives `conclusion` from `premises`."""

    schema: DerivationSchema
    row: Row
    conclusion: SourcedAnswer
    premises: dict[int, SourcedAnswer]  # by goal index, in ascending order
    derived_premises: list[SourcedAnswer]  # those that are not stored facts
    pending_premise_count: int  # derived premises whose height is not yet known

    @property
    def alternative_index(self) -> int:
        return self.schema.trace.alternative_index

    @property
    def added_height(self) -> int:
        """1 for a clause with a body; 0 for a fact, a lookup or a branch of a disjunction."""
        clause = self.schema.trace.clause
        return 1 if clause and clause.body else 0


class ProofBuilder:
    """Builds the proofs of `answers` from a log of derivations. Equal subproofs are one object."""

    def __init__(self, log: DerivationLog, answers: Iterable[SourcedAnswer]) -> None:
        self._derivations = _collect_derivations(log, answers)
        self._heights = _compute_min_heights(self._derivations)
        self._selected_derivations: dict[SourcedAnswer, _Derivation] = {}
        self._proofs: dict[SourcedAnswer, Proof] = {}
        self._proofs_by_goal: dict[Struct, Proof] = {}

    def build_proof(self, root: SourcedAnswer) -> Proof:
        stack = [root]
        while stack:
            answer = stack[-1]
            if answer in self._proofs:
                stack.pop()
                continue
            candidates = self._find_candidate_derivations(answer)
            premises = (*candidate.derived_premises for candidate in candidates)
            if unproved_premises := [premise for premise in premises if premise not in self._proofs]:
                stack += unproved_premises
            else:
                derivation = min(candidates, key=cmp_to_key(self._compare_derivations))
                self._selected_derivations[answer] = derivation
                self._proofs[answer] = self._build_node(derivation)
        return self._proofs[root]

    def _find_candidate_derivations(self, answer: SourcedAnswer) -> list[_Derivation]:
        """Return the answer's minimum-height derivations that use the earliest clause."""
        derivations = self._derivations[answer]
        if len(derivations) == 1:
            return derivations
        min_height = self._heights[answer]
        shortest = [derivation for derivation in derivations if self._compute_height(derivation) == min_height]
        first_index = min(derivation.alternative_index for derivation in shortest)
        return [derivation for derivation in shortest if derivation.alternative_index == first_index]

    def _compute_height(self, derivation: _Derivation) -> int:
        return derivation.added_height + max(map(self._heights.__getitem__, derivation.derived_premises), default=0)

    def _compare_derivations(self, left: _Derivation, right: _Derivation) -> int:
        """Order two applications of one clause by the first clause or fact, in preorder, in which they differ."""
        stack = _pair_premises_reversed(left, right)
        while stack:
            left_premise, right_premise = stack.pop()
            if left_premise == right_premise:
                continue
            left_source, left_row = left_premise
            right_source, right_row = right_premise
            if isinstance(left_source, Relation) and isinstance(right_source, Relation):
                return left_source.compare_rows(left_row, right_row)
            left = self._selected_derivations[left_premise]
            right = self._selected_derivations[right_premise]
            if difference := left.alternative_index - right.alternative_index:
                return difference
            stack += _pair_premises_reversed(left, right)
        return 0

    def _build_node(self, derivation: _Derivation) -> Proof:
        trace = derivation.schema.trace
        bindings = {variable: derivation.row[column] for variable, column in derivation.schema.columns.items()}
        head, *body = cast(tuple[Struct, ...], substitute(trace.instance, bindings).args)
        children = tuple(self._build_child(goal, derivation.premises.get(index)) for index, goal in enumerate(body))
        if trace.alternative_index == FACT_LOOKUP_INDEX:
            return children[0]
        if head.signature in CONDITIONALS and trace.alternative_index == 0:
            children = (*children[0].children, *children[1:])  # the goals of the condition, in place of their wrapper
        if trace.clause is None:
            branch = trace.alternative_index if head.signature in BRANCHING_SIGNATURES else None
            return Proof(head, children=children, branch=branch)
        return self._proofs_by_goal.setdefault(head, Proof(head, trace.clause, children))

    def _build_child(self, goal: Struct, premise: SourcedAnswer | None) -> Proof:
        if premise is None:  # a built-in goal
            return Proof(goal)
        source, _ = premise
        if isinstance(source, Relation):
            return Proof(goal, source.get_clause(goal.args) if isinstance(source, FactRelation) else None)
        proof = self._proofs[premise]
        is_inline = proof.clause is None and self._selected_derivations[premise].alternative_index != FACT_LOOKUP_INDEX
        if is_inline and goal.signature not in BRANCHING_SIGNATURES:  # `goal` is a construct around the proved goals
            return Proof(goal, children=proof.children if proof.branch is None else (proof,))
        return proof if proof.goal.ground else replace(proof, goal=goal)


def _pair_premises_reversed(left: _Derivation, right: _Derivation) -> list[tuple[SourcedAnswer, SourcedAnswer]]:
    return list(zip(left.premises.values(), right.premises.values()))[::-1]


def _collect_derivations(
    log: DerivationLog, answers: Iterable[SourcedAnswer]
) -> dict[SourcedAnswer, list[_Derivation]]:
    """Return every derivation of `answers` and, transitively, of their premises."""
    derivations: dict[SourcedAnswer, list[_Derivation]] = {}
    stack = list(answers)
    while stack:
        conclusion = stack.pop()
        if conclusion in derivations:
            continue
        for schema, row in log.get_derivations(conclusion):
            premises = schema.get_premises(row)
            derived = [premise for premise in premises.values() if not isinstance(premise[0], Relation)]
            derivation = _Derivation(schema, row, conclusion, premises, derived, pending_premise_count=len(derived))
            derivations.setdefault(conclusion, []).append(derivation)
            stack += derived
    return derivations


def _compute_min_heights(derivations: dict[SourcedAnswer, list[_Derivation]]) -> dict[SourcedAnswer, int]:
    """Return the minimum proof height of each answer."""
    tie_breaker = count()  # answers are not comparable, so equal heights are popped in insertion order
    heap = []
    dependents = defaultdict(list)
    for derivation in (*group for group in derivations.values()):
        for premise in derivation.derived_premises:
            dependents[premise].append(derivation)
        if not derivation.derived_premises:
            heap.append((derivation.added_height, next(tie_breaker), derivation.conclusion))
    heapq.heapify(heap)

    heights: dict[SourcedAnswer, int] = {}
    while heap:
        height, _, answer = heapq.heappop(heap)
        if answer in heights:
            continue
        heights[answer] = height
        for derivation in dependents[answer]:
            derivation.pending_premise_count -= 1
            if derivation.pending_premise_count == 0:
                heapq.heappush(heap, (height + derivation.added_height, next(tie_breaker), derivation.conclusion))
    return heights
