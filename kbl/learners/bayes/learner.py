"""The learner `bayes`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from kbl.learners.base import Task
from kbl.learners.bayes.estimation import count_tables, refine_by_em
from kbl.learners.bayes.model import BayesModel
from kbl.learners.bayesnet.discretisation import discretise_attribute
from kbl.learners.options import option
from kbl.learners.preprocessing.discretisation import Discretisation, find_cut_points
from kbl.learners.preprocessing.pipeline import get_example_weights
from kbl.learners.preprocessing.sample_weights import balance_classes, rescale_weights
from kbl.learners.preprocessing.target import ensure_symbolic_target
from kbl.learners.relations.options import RelationOptions
from kbl.model.attributes import Attribute
from kbl.model.columns import UNKNOWN, Array
from kbl.model.traces import Step, StepRow, StepTable, Trace
from kbl.probability.estimation import count_states
from kbl.probability.network import Network
from kbl.probability.variables import Variable
from kbl.support.text_layout import format_count
lazy from kbl.learners.bayes.augmentation import find_augmenting_edges


@dataclass(frozen=True, kw_only=True)
class Bayes(RelationOptions):
    """A Bayes classifier, naive or tree-augmented, whose printed tables give its probabilities."""

    structure: Literal["naive", "tan"] = option(
        "naive", "the attributes depend only on the class, or with tan also on one other attribute each"
    )
    smoothing: float = option(1.0, "the count that is added for each value within each class", least=0)
    discretise: Discretisation = option(
        "entropy", "how numbers are cut into intervals; entropy is mdl, with at least one cut"
    )
    bins: int = option(
        5, "the intervals of equal width or frequency; a number with no more values keeps them", least=2, most=10_000
    )
    balanced: bool = option(False, "give every class the same total weight")
    unlabelled: bool = option(False, "also learn from the rows without a class, by EM")

    @property
    def uses_unlabelled_rows(self) -> bool:
        return self.unlabelled

    def learn(self, task: Task) -> BayesModel:
        target = task.labels.attribute
        task = rescale_weights(ensure_symbolic_target(task)).task
        if self.balanced:
            task = balance_classes(task).task
        variables = [_make_class_variable(task), *self._make_feature_variables(task)]
        state_counts = [len(variable.states) for variable in variables]
        codes = np.array([variable.encode(task.examples[variable.name]) for variable in variables])
        weights = get_example_weights(task)

        parents = [(), *[(0,)] * (len(variables) - 1)]
        edges = find_augmenting_edges(codes, weights, state_counts) if self.structure == "tan" else []
        for parent, child, _ in edges:
            parents[child] = (0, parent)
        tables = count_tables(codes, weights, state_counts, parents, self.smoothing)
        notes = []
        if self.unlabelled:
            extra_codes, extra_weights = _encode_unlabelled(task, variables)
            if len(extra_weights):
                all_codes, all_weights = np.hstack([codes, extra_codes]), np.concatenate([weights, extra_weights])
                tables, iteration_count = refine_by_em(tables, all_codes, all_weights, self.smoothing)
                rows, iterations = format_count(len(extra_weights), "row"), format_count(iteration_count, "iteration")
                notes.append(f"EM also learned from {rows} without a class, in {iterations}.")

        network = Network.from_tables(variables, [table.round_entries() for table in tables])
        trace = _trace_counts(variables, codes, weights, edges) if task.trace else ()
        attributes = tuple(variable.attribute for variable in variables[1:])
        return BayesModel(target, attributes, network, notes=tuple(notes), trace=trace)

    def _make_feature_variables(self, task: Task) -> list[Variable]:
        """Return a variable for each attribute that has at least two values or intervals."""
        variables = [
            self._discretise(task, attribute)
            if attribute.numeric
            else Variable(attribute, _list_states(task, attribute))
            for attribute in task.attributes
        ]
        return [variable for variable in variables if len(variable.states) > 1]

    def _discretise(self, task: Task, attribute: Attribute) -> Variable:
        column = task.examples[attribute.name]
        if len(np.unique(column.data[column.known])) <= self.bins:
            return discretise_attribute(task, attribute, self.bins)  # an interval for each value
        return Variable.from_cuts(attribute, find_cut_points(task, attribute, self.discretise, self.bins))


def _list_states(task: Task, attribute: Attribute) -> tuple[str, ...]:
    """Return the declared values or, of an open domain, those that the examples have."""
    column = task.examples[attribute.name]
    if not attribute.open:
        return attribute.values
    return tuple(column.attribute.values[code] for code in np.unique(column.data[column.known]))


def _make_class_variable(task: Task) -> Variable:
    """Return the variable of the classes that have examples."""
    target = task.labels.attribute
    return Variable(target, tuple(target.values[code] for code in np.unique(task.labels.data)))


def _encode_unlabelled(task: Task, variables: Sequence[Variable]) -> tuple[Array, Array]:
    """Return the codes and the weights of the rows without a class."""
    kb = task.knowledge
    assert kb.labels is not None
    rows = np.flatnonzero(~kb.labels.known)
    cells = [variable.encode(kb.get_column(variable.attribute).take(rows)) for variable in variables[1:]]
    weights = np.ones(len(rows))
    if kb.table.weights is not None:
        weights = kb.table.weights[rows] * get_example_weights(task).sum() / kb.table.weights[kb.labels.known].sum()
    return np.array([np.full(len(rows), UNKNOWN), *cells]), weights


def _trace_counts(
    variables: Sequence[Variable], codes: Array, weights: Array, edges: Sequence[tuple[int, int, float]]
) -> Trace:
    state_counts = [len(variable.states) for variable in variables]
    classes = variables[0].states
    steps = []
    for index, variable in enumerate(variables[1:], 1):
        counts = count_states(codes, state_counts, [index, 0], weights).tolist()
        rows = [(state, *row) for state, row in zip(variable.states, counts)]
        table = StepTable.from_items([variable.name, *classes], rows, StepRow)
        steps.append(Step("counts", f"count {variable.name} by class", {"attribute": variable.name}, table=table))
    if edges:
        rows = [(variables[parent].name, variables[child].name, round(gain, 2)) for parent, child, gain in edges]
        table = StepTable.from_items(["parent", "child", "nats"], rows, StepRow)
        steps.append(Step("edges", "add the spanning forest of highest gain", {}, table=table))
    return Trace(steps)
