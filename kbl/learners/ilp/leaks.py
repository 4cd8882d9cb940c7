"""Leak control: the fact predicates that copy the labels or record later events, and the cutoff for dated facts.

The facts are seen as the linked tables of `relations=true`, whose rules apply. They join where their types agree.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np
lazy import networkx as nx

from kbl.knowledge.base import KnowledgeBase
from kbl.knowledge.fact_columns import get_fact_tables
from kbl.learners.ilp.background import list_usable_predicates
from kbl.learners.ilp.examples import sample_examples
from kbl.learners.ilp.label_copies import find_label_copies
from kbl.learners.ilp.problem import InductionProblem
from kbl.learners.relations.cutoffs import Cutoff, TimeColumns
from kbl.learners.relations.evaluation import FeatureEvaluator
from kbl.learners.relations.example_times import has_example_time, infer_cutoff
from kbl.learners.relations.join_graph import JoinGraph, list_joined_tables, restrict_graph
from kbl.learners.relations.notes import describe_leak
from kbl.learners.relations.paths import PathFinder, is_lookup, iter_joins
from kbl.learners.relations.schema import EXAMPLES_NAME, Schema, SchemaColumn, SchemaTable, encode_facts
from kbl.learners.relations.time_units import find_time_unit
from kbl.learners.relations.undated_leaks import find_undated_leaks
from kbl.model.columns import Array
from kbl.model.terms import Signature

_MAX_JOIN_COUNT = 3  # from the examples to a table that is checked


@dataclass(frozen=True)
class LeakControl:
    omissions: Mapping[Signature, str]  # a note for each predicate that clauses may not call
    near_copies: Mapping[Signature, str]  # likewise, unless a program that calls them makes no error
    cutoff: Cutoff
    key_columns: Collection[SchemaColumn]  # those that lead to the examples


def find_leaks(
    kb: KnowledgeBase, problem: InductionProblem, cutoff_option: str, allowed: Collection[Signature]
) -> LeakControl:
    """Check the predicates of `problem` that only facts define. Those that are `allowed` are never left out."""
    schema = _build_schema(kb, problem)
    omissions: dict[Signature, str] = {}
    near_copies: dict[Signature, str] = {}
    signatures = list(map(get_signature, schema.fact_tables))
    for signature, is_exact in find_label_copies(problem, signatures, kb.held_out_goals):
        if signature not in allowed:
            name = signature[0]
            notes = omissions if is_exact else near_copies
            notes[signature] = f"{name} is not read: it repeats the labels; if it is no copy, allow={name} reads it"
    graph = _build_join_graph(schema, problem)
    times = TimeColumns.find(schema, list_joined_tables(graph, schema), cutoff_option)
    if not any(times.candidates.values()):
        return LeakControl(omissions, near_copies, Cutoff(), ())
    sample = np.flatnonzero(sample_examples(problem.positive_mask, np.zeros(problem.example_count, bool), problem.seed))
    finder = PathFinder(graph, schema.examples, _MAX_JOIN_COUNT)
    cutoff = _infer_event_cutoff(times, finder, sample)
    if has_example_time(times, finder):
        for table, evidence in find_undated_leaks(
            finder, FeatureEvaluator(sample, cutoff), times, schema.labels
        ).items():
            if get_signature(table) not in allowed:
                omissions.setdefault(get_signature(table), describe_leak(table.name, evidence, f"allow={table.name}"))
    return LeakControl(omissions, near_copies, cutoff, graph.nodes)


def omit_leaks(
    kb: KnowledgeBase, problem: InductionProblem, leaks: LeakControl, allowed: Collection[Signature]
) -> InductionProblem:
    """Return `problem` without the omitted predicates, and those that depend on them and are not `allowed`."""
    usable = {*list_usable_predicates(kb, [problem.target, *leaks.omissions]), *allowed}
    return replace(problem, relations={key: relation for key, relation in problem.relations.items() if key in usable})


def get_signature(table: SchemaTable) -> Signature:
    return table.name, len(table.columns)


def _build_schema(kb: KnowledgeBase, problem: InductionProblem) -> Schema:
    """Return the tables of `problem`. The columns of the examples are their arguments, numbered from 1."""
    pool = problem.pool
    examples = SchemaTable(EXAMPLES_NAME, problem.example_count)
    for index, codes in enumerate(problem.examples):
        examples.columns.append(SchemaColumn(examples, str(index + 1), index, codes, pool))
    labels = SchemaColumn(examples, problem.target[0], -1, problem.positive_mask.astype(np.int64), pool)
    tables = [
        encode_facts(signature[0], facts, pool)
        for signature, facts in get_fact_tables(kb).items()
        if signature in problem.relations
    ]
    return Schema(examples, labels, tuple(tables), ())


def _build_join_graph(schema: Schema, problem: InductionProblem) -> JoinGraph:
    """Join the columns of each type that identifies things, as opposed to times, categories and measurements."""
    columns_by_type: dict[str, list[SchemaColumn]] = {}
    for column in schema.columns.values():
        signature = problem.target if column.table is schema.examples else get_signature(column.table)
        argument = signature, column.index
        is_value = argument in problem.bias.constant_arguments or argument in problem.bias.ordered_arguments
        if column.is_discrete and not (is_value and column.index > 0) and not find_time_unit(column):
            columns_by_type.setdefault(problem.bias.types[argument], []).append(column)
    graph: JoinGraph = nx.Graph([*nx.utils.pairwise(columns) for columns in columns_by_type.values()])
    return restrict_graph(graph, schema, ())


def _infer_event_cutoff(times: TimeColumns, finder: PathFinder, sample: Array) -> Cutoff:
    """Return the cutoff for the predicates that record events.

    A fact that every example has once, such as its due date, describes it, and a definition may need that time.
    Examples with several times, as in `before(Day1, Day2)`, are about time itself.
    """
    own_times = times.candidates[times.examples]
    descriptions = {join.table for join in iter_joins(finder.graph, times.examples) if is_lookup((join,))}
    has_events = any(times.candidates[table] for table in times.fact_tables if table not in descriptions)
    if not times.option and (len(own_times) > 1 or not has_events):
        return Cutoff()
    if own_times:
        times = times.with_times({table: [] for table in descriptions if table not in times.named})
    cutoff = infer_cutoff(times, finder, sample)
    exempt_tables = descriptions - times.named.keys() - {cutoff.time_join and cutoff.time_join.table}
    fact_times = {table: column for table, column in cutoff.fact_times.items() if table not in exempt_tables}
    inclusive_tables = [cutoff.time_join.table] if cutoff.time_join else fact_times
    return replace(cutoff, fact_times=fact_times, parent_joins=(), inclusive_tables=frozenset(inclusive_tables))
