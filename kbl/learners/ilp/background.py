"""The background knowledge as relations: fact tables, predicates that clauses define, and the table's attributes."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from itertools import combinations, product

import numpy as np

from kbl.knowledge.base import KnowledgeBase
from kbl.knowledge.fact_columns import compute_answer_table, get_fact_tables
from kbl.knowledge.graphs import find_reachable
from kbl.knowledge.predicates import RESULT_PREDICATES, get_signatures
from kbl.learners.ilp.budget import Budget
from kbl.learners.ilp.relations import ComputedRelation, Indices, Relation, concatenate_rows
from kbl.logic.columnar.constants import UNKNOWN_CODE, ConstantPool
from kbl.logic.columnar.keys import Columns, find_distinct_codes
from kbl.logic.unification import make_general_goal
from kbl.model.fact_tables import FactTable
from kbl.model.terms import Signature, Struct, Var, format_signature, is_ground
from kbl.support.diagnostics import report_progress
from kbl.support.errors import KblError

MAX_STEPS = 500_000  # of one call of the engine, so that an endless predicate costs under a second
_MAX_INPUT_COUNT = 3
_PROBE_SIZE = 32  # inputs from one column on which a predicate is tried
_PROBE_ROUNDS = 2  # the second tries the outputs of the first, such as the items of lists
_ENGINE_CALL_WORK = 600
_WORK_PER_STEP = 2


def list_usable_predicates(kb: KnowledgeBase, hidden: Collection[Signature]) -> list[Signature]:
    """Return the predicates that clauses may call: none that depends on one of `hidden`, on labels or on results."""
    label_nodes = [("predicate", *signature) for signature in (*hidden, ("labelled", 2), *RESULT_PREDICATES)]
    dependents = find_reachable(kb.dependencies.reverse(copy=False), [*label_nodes, ("attribute", kb.roles.target)])
    attributes = [attribute for attribute in kb.feature_attributes if ("attribute", attribute.name) not in dependents]
    signatures = [*kb.definitions, *(*get_signatures(attribute)[:1] for attribute in attributes)]
    return [
        (name, arity)
        for name, arity in dict.fromkeys(signatures)
        if arity and name not in kb.withheld_names and ("predicate", name, arity) not in {*dependents, *label_nodes}
    ]


class BackgroundReader:
    def __init__(self, kb: KnowledgeBase, pool: ConstantPool, budget: Budget) -> None:
        self._kb = kb
        self._pool = pool
        self._budget = budget

    @cached_property
    def _limited_kb(self) -> KnowledgeBase:
        """A copy with an engine of its own, whose limit of steps is low."""
        kb = replace(self._kb)
        kb.engine.max_steps = MAX_STEPS
        return kb

    def read_relations(self, signatures: Collection[Signature], examples: Columns) -> dict[Signature, Relation]:
        """Return a relation for each of `signatures` that has an answer, for some values of the facts or `examples`."""
        tables = get_fact_tables(self._kb)
        relations: dict[Signature, Relation] = {}
        computed_signatures = []
        for signature in signatures:
            report_progress(f"ilp: reading {format_signature(signature)}")
            try:
                table = tables[signature] if signature in tables else compute_answer_table(self._limited_kb, signature)
            except KblError:
                computed_signatures.append(signature)
                continue
            if len(table):
                relations[signature] = Relation(signature, self._pool.encode_table(table))
        for signature in computed_signatures * _PROBE_ROUNDS:
            sources = [*examples, *(*relation.columns for relation in relations.values())]
            if signature not in relations and (relation := self._probe_predicate(signature, sources)):
                relations[signature] = relation
        return relations

    def _probe_predicate(self, signature: Signature, sources: Columns) -> ComputedRelation | None:
        """Return the relation with the fewest inputs that has answers for values of `sources`, if there is one."""
        for input_count in range(1, _MAX_INPUT_COUNT + 1):
            for input_indices in combinations(range(signature[1]), input_count):
                solve = partial(self._solve, signature, input_indices)
                samples = []
                for inputs in _iter_probes(sources, input_count):
                    with suppress(KblError):
                        samples.append(solve(inputs))
                if any(len(columns[0]) for columns in samples):
                    return ComputedRelation(signature, concatenate_rows(samples), input_indices, solve)
        return None

    def _solve(self, signature: Signature, input_indices: Indices, inputs: Columns) -> Columns:
        """Return the columns of the answers for `inputs`. Raise `KblError` if one is not ground, or past the limit."""
        goal = make_general_goal(signature)
        key = Var("Key")
        unpack_key = Struct("=", (key, Struct("key", tuple(goal.args[index] for index in input_indices))))
        keys = [Struct("key", row) for row in zip(*map(self._pool.decode, inputs))]
        engine = self._limited_kb.engine
        initial_step_count = engine.step_count
        try:
            answers = [*instances for instances in engine.solve_for_each([unpack_key, goal], key, keys, goal)]
        finally:
            self._budget.charge(_ENGINE_CALL_WORK + _WORK_PER_STEP * (engine.step_count - initial_step_count))
        if not all(map(is_ground, answers)):
            raise KblError(f"{goal} has an answer that leaves a variable unbound")
        rows = [answer.args for answer in answers if isinstance(answer, Struct)]
        return self._pool.encode_table(FactTable.from_rows(rows, signature[1]))


def _iter_probes(sources: Columns, input_count: int) -> Iterator[Columns]:
    """Yield, for each distinct source, the tuples of `input_count` evenly spaced values of it, as columns."""
    value_count = round(_PROBE_SIZE ** (1 / input_count))
    samples: dict[tuple[int, ...], None] = {}
    for codes in sources:
        values = find_distinct_codes(codes[codes != UNKNOWN_CODE])
        if len(values):
            samples[tuple(values[np.unique(np.linspace(0, len(values) - 1, value_count).astype(int))].tolist())] = None
    for sample in samples:
        yield [np.array(codes) for codes in zip(*product(sample, repeat=input_count))]
