"""The learner `bayesnet`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from kbl.knowledge.base import KnowledgeBase
from kbl.learners.base import Learner, Task
from kbl.learners.bayesnet.given_network import find_incomplete_network, get_given_network, make_constraints
from kbl.learners.bayesnet.score import GraphScore
from kbl.learners.bayesnet.search import Constraints
from kbl.learners.bayesnet.structure import learn_structure
from kbl.learners.bayesnet.variable_sets import make_set
from kbl.learners.options import option
from kbl.model.columns import Array, Column
from kbl.model.literals import format_word
from kbl.model.tables import Table
from kbl.model.traces import Step, StepRow, StepTable, Trace
from kbl.probability.equivalence import Edge, find_reversible_edges
from kbl.probability.estimation import estimate_tables
from kbl.probability.network import Network
from kbl.probability.tables import Parents
from kbl.probability.variables import Variable
from kbl.support.diagnostics import warn
from kbl.support.errors import LimitError, NotApplicable
from kbl.support.text_layout import format_count
from kbl.tasks.unsupervised.examples import (
    drop_default_target,
    encode_examples,
    has_cells,
    list_example_rows,
    list_modelled_attributes,
)
lazy from kbl.learners.bayesnet.discretisation import discretise_attribute
lazy from kbl.learners.preprocessing.sample_weights import rescale_weights

_MAX_TABLE_SIZE = 1_000_000  # entries in the table of a given family; more would print as megabytes of noise


@dataclass(frozen=True, kw_only=True)
class BayesNet(Learner):
    """A Bayesian network over all attributes: its graph by equivalence search, and its tables by counting or EM."""

    task_type: ClassVar[str] = "unsupervised"

    network: str | None = option(None, "the stored network to complete; by default, the one that lacks tables")
    max_parents: int | None = option(None, "the most parents that the search gives a variable", least=0)
    edge_penalty: float = option(0.75, "the cost of an edge, in units of ln(variables); more gives fewer", least=0)
    smoothing: float = option(1.0, "the count that is added to each entry of a table", least=0)
    bins: int | None = option(None, "the intervals of a numeric attribute; by default 2 to 5", least=2)
    seed: int = option(0, "for the values that the search draws for unknown cells", least=0)

    def resolve_options(self, knowledge: KnowledgeBase) -> Self:
        return replace(self, network=self.network or find_incomplete_network(knowledge))

    def learn(self, task: Task) -> Network:
        kb = drop_default_target(task.knowledge)
        rows = list_example_rows(kb)
        attributes = list_modelled_attributes(kb)
        if not len(rows) or not attributes:
            raise NotApplicable("no examples", hint="give a table")
        known_attributes = [attribute for attribute in attributes if kb.get_column(attribute).known.any()]
        given = get_given_network(kb, self.network, known_attributes)
        if not given.variables:
            raise NotApplicable("every cell is unknown")
        task = _make_example_task(kb, given.variables, rows, task.trace)
        variables = [
            variable if variable.states else self._choose_states(task, variable) for variable in given.variables
        ]
        codes = encode_examples(kb, variables)[:, rows]
        weights = task.examples.weights

        constraints = make_constraints(given, self.max_parents)
        parents: Parents = [given.parents.get(index, ()) for index in range(len(variables))]
        score = None
        if len(given.parents) < len(variables):
            found_parents, score = learn_structure(codes, weights, constraints, self.edge_penalty, self.seed)
            parents = [given.parents.get(index, family) for index, family in enumerate(found_parents)]
        _check_table_sizes(variables, parents)

        state_counts = [len(variable.states) for variable in variables]
        tables = estimate_tables(
            codes, state_counts, parents, weights=weights, smoothing=self.smoothing, fixed_tables=given.given_tables
        )
        tables = [given.given_tables.get(index) or table.round_entries() for index, table in enumerate(tables)]
        network = Network.from_tables(variables, tables, _list_given_directions(parents, constraints))
        trace = _trace_edges(network, score) if task.trace and score else ()
        return replace(network, notes=_make_notes(network, codes), trace=trace)

    def _choose_states(self, task: Task, variable: Variable) -> Variable:
        if not variable.attribute.numeric:
            raise NotApplicable(f"{variable.name} has no values", variable.attribute.position)
        return discretise_attribute(task, variable.attribute, self.bins)


def _make_example_task(kb: KnowledgeBase, variables: Sequence[Variable], rows: Array, trace: bool) -> Task:
    """Return a task with the cells of `variables` in `rows`, whether or not those have a label."""
    attributes = tuple(variable.attribute for variable in variables)
    columns = {
        attribute.name: kb.get_column(attribute)
        if has_cells(kb, attribute)
        else Column.make_unknown(attribute, len(kb.table))
        for attribute in attributes
    }
    for name in (name for name, column in columns.items() if not column.known.any()):
        warn(f"no example has a value of {name}, so it is learned as a hidden variable, whose states may be swapped")
    task = Task(Table(columns, len(kb.table), weights=kb.table.weights).take(rows), attributes, None, kb, trace)
    return task if kb.table.weights is None else rescale_weights(task).task


def _check_table_sizes(variables: Sequence[Variable], parents: Parents) -> None:
    for variable, family in zip(variables, parents):
        size = len(variable.states) * math.prod(len(variables[parent].states) for parent in family)
        if size > _MAX_TABLE_SIZE:
            message = f"the table of {variable.name} would have {size:,} entries, and the limit is {_MAX_TABLE_SIZE:,}"
            raise LimitError(message, hint="give it fewer parents")


def _list_given_directions(parents: Parents, constraints: Constraints) -> list[Edge]:
    """Return the edges that the data cannot orient, and that `constraints` do."""
    return [
        (parent, child)
        for parent, child in find_reversible_edges(parents)
        if constraints.required[child] >> parent & 1 or not constraints.allowed[parent] >> child & 1
    ]


def _make_notes(network: Network, codes: Array) -> tuple[str, ...]:
    notes = []
    if unknown_count := np.count_nonzero(codes < 0):
        notes.append(f"No row is left out for its unknown cells ({unknown_count:,} in all).")
    if edges := network.reversible_edges:
        notes.append(f"The data cannot orient {format_count(len(edges), 'edge')}; the other direction fits as well:")
        notes += (f"  {format_word(parent)} -- {format_word(child)}" for parent, child in edges)
    elif network.edges and not network.required:
        notes.append("Reversing any edge would change which variables are independent.")
    return tuple(notes)


def _trace_edges(network: Network, score: GraphScore) -> Trace:
    """Return a step that lists each edge with the score that the graph would lose without it."""
    losses = []
    for parent_name, child_name in network.edges:
        parent, child = network.indices[parent_name], network.indices[child_name]
        parents = make_set(network.parents[child])
        loss = score.score_family(child, parents) - score.score_family(child, parents ^ 1 << parent)
        losses.append((parent_name, child_name, round(loss, 1)))
    losses.sort(key=lambda row: -row[2])
    table = StepTable.from_items(["parent", "child", "nats"], losses, StepRow)
    return Trace([Step("edges", "the score that the graph would lose without each edge", {}, table=table)])
