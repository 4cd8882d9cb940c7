"""The concepts of a theory as attributes, so that an inductive learner can use an approximately correct theory.

Each concept `c(E)` gives the boolean `c`, and the *miss count* `c_missed`: the minimum number of unsatisfied
conditions over the concept's clauses. A rule can then accept a near miss, as the m-of-n units of KBANN do
(Towell, Shavlik and Noordewier, 1990).
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from kbl.knowledge.base import KnowledgeBase
from kbl.knowledge.derivation import unfold_clause
from kbl.learners.base import Task
from kbl.logic.unification import instantiate_clause, unify
from kbl.model.attributes import BOOLEANS, Attribute, Kind
from kbl.model.columns import Array, Column
from kbl.model.formulas import Formula, Operand, make_derived_attribute
from kbl.model.rules import include_operands
from kbl.model.selectors import Among, Between, among
from kbl.model.terms import Clause, Struct, Var, get_variables, is_ground, split_disjunction, to_goals
from kbl.support.errors import KblError, NotApplicable

_EXAMPLE_VARIABLE = Var("the example")
_MAX_CONCEPT_DEPTH = 30


def add_concept_attributes(task: Task) -> Task:
    """Return `task` with the non-constant concepts of the theory inserted before its attributes."""
    kb = task.knowledge
    concepts = {
        attribute.name: attribute
        for attribute in _ConceptCompiler(kb).generate_attributes()
        if attribute.name not in kb.attributes
    }
    new_attributes = {attribute.name: attribute for attribute in include_operands(concepts.values())}
    extended_kb = replace(kb, attributes={**new_attributes, **kb.attributes})
    rows = _find_table_rows(task)
    columns = []
    for attribute in concepts.values():
        if attribute.name not in extended_kb.leaking_attributes:
            with suppress(KblError):  # a predicate over other terms, such as numbers, may reject an example
                columns.append(extended_kb.get_column(attribute).take(rows))
    if not (columns or any(kb.is_derived(attribute) and not attribute.formula for attribute in task.attributes)):
        raise NotApplicable("theory=true finds no concept", hint="define one about examples, such as old(E) :- ...")
    features = (column.attribute for column in columns if not _is_constant(column))
    return replace(task, examples=task.examples.with_columns(columns), attributes=(*features, *task.attributes))


def _is_constant(column: Column) -> bool:
    return bool((column.data == column.data[:1]).all())


def _find_table_rows(task: Task) -> Array:
    """Return the row index of each example of `task` in the table of the knowledge base."""
    table = task.knowledge.table
    keys = task.examples.keys
    if keys is None or keys is table.keys:
        return np.arange(len(task.examples))
    if table.keys is None:
        return keys
    row_by_key = {key: row for row, key in enumerate(table.keys.tolist())}
    return np.array([row_by_key[key] for key in keys.tolist()])


class _ConceptCompiler:
    """Compiles concepts to attributes. A concept is a goal about the example: `contact(E)` or `class(E, promoter)`."""

    def __init__(self, kb: KnowledgeBase) -> None:
        self.kb = kb
        self._miss_counts: dict[Struct, Attribute | None] = {}

    def generate_attributes(self) -> Iterator[Attribute]:
        """Yield the boolean and the miss count of each concept, where they exist."""
        heads = (clause.head for clause in self.kb.theory if clause.body and clause.head.args)
        for goal in dict.fromkeys(Struct(head.name, (_EXAMPLE_VARIABLE, *head.args[1:])) for head in heads):
            if self._is_concept(goal):
                yield from filter(None, (self._make_boolean(goal), self._compile_miss_count(goal, depth=0)))

    def _is_concept(self, goal: Struct) -> bool:
        return (
            goal.args[:1] == (_EXAMPLE_VARIABLE,)
            and len(goal.args) <= 2
            and all(map(is_ground, goal.args[1:]))
            and goal.signature in self.kb.definitions
            and goal.name not in self.kb.withheld_names
        )

    def _make_boolean(self, concept: Struct) -> Attribute | None:
        """Return the boolean attribute of a unary concept, or None if the target or another column has its name."""
        attribute = self.kb.attributes.get(concept.name) or Attribute(concept.name, Kind.BOOLEAN, BOOLEANS)
        is_available = concept.name != self.kb.roles.target and self.kb.is_derived(attribute)
        return attribute if is_available and len(concept.args) == 1 and attribute.kind is Kind.BOOLEAN else None

    def _compile_miss_count(self, concept: Struct, depth: int) -> Attribute | None:
        """Return the miss count of `concept`, or None if its conditions do not unfold to selectors."""
        if concept not in self._miss_counts:
            self._miss_counts[concept] = None  # so that a recursive call counts as one condition
            bodies = self._instantiate_bodies(concept) if depth < _MAX_CONCEPT_DEPTH else ()
            minimum = _make_minimum([self._compile_body(body, depth) for body in bodies])
            if isinstance(minimum, Attribute):  # an alias of another concept
                self._miss_counts[concept] = minimum
            elif isinstance(minimum, Formula):
                self._miss_counts[concept] = self._make_count_attribute(concept, minimum)
        return self._miss_counts[concept]

    def _make_count_attribute(self, concept: Struct, formula: Formula) -> Attribute:
        """Return an attribute with an unused name, or an existing one with this formula, as saved rules declare."""
        name = "_".join(map(str, (concept.name, *concept.args[1:], "missed")))
        while (existing := self.kb.attributes.get(name)) or name in self.kb.source:
            if existing and str(existing.formula) == str(formula):
                return existing
            name += "_"
        return make_derived_attribute(name, formula)

    def _instantiate_bodies(self, concept: Struct) -> Iterator[Sequence[Struct]]:
        """Yield the body of each clause that unifies with `concept`. It is empty if the head binds the example."""
        for clause in self.kb.definitions[concept.signature]:
            if (bindings := unify(clause.head, concept)) is not None:
                yield () if _EXAMPLE_VARIABLE in bindings else instantiate_clause(clause, bindings).body

    def _compile_body(self, body: Sequence[Struct], depth: int) -> Operand | None:
        """Return the miss count of a conjunction, or None if it is empty or a condition cannot be compiled."""
        conditions = [self._compile_condition(goals, depth) for goals in _group_into_conditions(body)]
        if not conditions or not all(conditions):
            return None
        return _make_miss_sum([*terms for terms in conditions if terms])

    def _compile_condition(self, goals: list[Struct], depth: int) -> Sequence[Operand] | None:
        """Return the terms of a condition: miss counts, and selectors that each count 1 if they fail."""
        if len(goals) == 1:
            [goal] = goals
            if goal.signature == (";", 2):
                branch_counts = [self._compile_body(to_goals(branch), depth) for branch in split_disjunction(goal)]
                minimum = _make_minimum(branch_counts)
                return None if minimum is None else [minimum]
            if (term := self._compile_concept_literal(goal, depth)) is not None:
                return [term]
        complexes = unfold_clause(self.kb, Clause(Struct("condition", (_EXAMPLE_VARIABLE,)), tuple(goals)))
        if complexes and len(complexes) == 1:
            return complexes[0] or [0]
        minimum = _make_minimum([_make_miss_sum(selectors) for selectors in complexes or ()])
        return None if minimum is None else [minimum]

    def _compile_concept_literal(self, goal: Struct, depth: int) -> Operand | None:
        """Return the term for a concept or its negation, or None if `goal` is neither or has no attribute."""
        is_negated = goal.signature == ("not", 1) and isinstance(goal.args[0], Struct)
        if is_negated and len(negated_goals := to_goals(*goal.args)) == 1:
            goal = negated_goals[0]
        if not self._is_concept(goal):
            return None
        if not is_negated and (miss_count := self._compile_miss_count(goal, depth + 1)):
            return miss_count
        if boolean := self._make_boolean(goal):
            return among(boolean, ["false" if is_negated else "true"])
        return None


def _group_into_conditions(body: Sequence[Struct]) -> list[list[Struct]]:
    """Partition `body` into groups connected by shared variables: `age(E, A), A > 65` is one condition."""
    groups: list[tuple[set[Var], list[Struct]]] = []
    for goal in body:
        goal_variables = set(get_variables(goal)) - {_EXAMPLE_VARIABLE}
        connected = [(variables, goals) for variables, goals in groups if variables & goal_variables]
        groups = [(variables, goals) for variables, goals in groups if not variables & goal_variables]
        merged_variables = goal_variables | {*variables for variables, _ in connected}
        merged_goals = [*goals for _, goals in connected]
        groups.append((merged_variables, [*merged_goals, goal]))
    return [goals for _, goals in groups]


def _make_miss_sum(terms: Sequence[Operand]) -> Operand:
    """Return the total miss count of `terms`, such as `3 - [a = x] - [b = y] - [c = z] + other_missed`."""
    selectors = [term for term in terms if isinstance(term, Among | Between)]
    summands = [term for term in terms if not isinstance(term, Among | Between)]
    if selectors:
        return _make_formula("+", [Formula("-", (len(selectors), *selectors)), *summands])
    return _make_formula("+", summands or [0])


def _make_minimum(miss_counts: Sequence[Operand | None]) -> Operand | None:
    """Return the minimum of `miss_counts`, or None if there are none or any is None."""
    operands = [count for count in miss_counts if count is not None]
    return _make_formula("min", operands) if operands and len(operands) == len(miss_counts) else None


def _make_formula(operator: str, operands: Sequence[Operand]) -> Operand:
    return operands[0] if len(operands) == 1 else Formula(operator, tuple(operands))
