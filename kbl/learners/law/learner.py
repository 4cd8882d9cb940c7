"""The learner `law`.

1. Choose the variables and a sample of rows (`variables`).
2. Find laws of several sizes by one of three methods (`search`, `bacon`, `polynomial`).
3. Simplify each, and score it as printed (`simplification`, `selection`).
4. Return the one with the shortest description, with the trade-off and a verdict in its notes.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from kbl.knowledge.base import KnowledgeBase
from kbl.knowledge.law_attributes import find_target_laws
from kbl.learners.base import Learner, Task
from kbl.learners.options import option
from kbl.model.formulas import Formula, make_derived_attribute
from kbl.model.literals import format_identifier
from kbl.model.numeric_rules import NumericRule, NumericRuleSet
from kbl.model.traces import Step, Trace
from kbl.support.errors import KblError
lazy from kbl.learners.law.bacon import Bacon
lazy from kbl.learners.law.fitting import Fit, Fitter
lazy from kbl.learners.law.polynomial import fit_polynomial
lazy from kbl.learners.law.report import describe_fit, make_trade_off_step
lazy from kbl.learners.law.rounding import round_parameters
lazy from kbl.learners.law.search import find_laws, fit_constant
lazy from kbl.learners.law.selection import choose_candidate, write_candidate
lazy from kbl.learners.law.variables import Variables, prepare_variables

_WORK_PER_EFFORT = 2e9  # in array elements: a few seconds


@dataclass(frozen=True, kw_only=True)
class Law(Learner):
    """Law discovery: one formula for a numeric target, with the trade-off between its size and its error."""

    task_type = "regression"

    method: Literal["search", "bacon", "polynomial"] = option(
        "search", "a general search, BACON's ratios and products, or a polynomial"
    )
    effort: float = option(1.0, "a multiplier of the work that the search may do", least=0, most=1000)
    max_nodes: int | None = option(None, "the most operands and operators in the formula", least=1)
    max_variables: int = option(10, "the most variables to search; of more, the most promising", least=1, most=20)
    max_degree: int = option(8, "the highest degree that method=polynomial tries", least=0, most=20)
    tolerance: float = option(0.01, "the relative deviation that method=bacon accepts as constant", least=0, most=1)
    attribute: str | None = option(None, "store the formula as a derived attribute of this name")
    seed: int = option(0, "for the sample of rows", least=0)

    def learn(self, task: Task) -> NumericRuleSet:
        target = task.numeric_labels.attribute
        task = self._exclude_laws(task)
        with np.errstate(all="ignore"):
            variables = prepare_variables(task, self.max_variables, self.seed)
            laws, steps = self._find_laws(variables, format_identifier(target.name))
            simplify = self.method != "polynomial"  # a polynomial stays a sum of powers
            candidates = [item for law in laws if (item := write_candidate(law, variables, task, simplify))]
            chosen = choose_candidate(candidates, self.max_nodes)
            notes = [*variables.notes, *describe_fit(chosen, len(task.examples))]
        trade_off = make_trade_off_step(candidates, chosen)
        formula = chosen.formula
        if self.attribute is not None:
            formula = Formula("", (make_derived_attribute(self.attribute, formula),))
        if self.method == "polynomial":
            notes += [*step.format_lines() for step in steps]
        elif self.method == "search":
            notes += trade_off.format_lines()
            steps = [trade_off]
        rule_set = NumericRuleSet(target, (), NumericRule((), formula), notes=tuple(notes))
        return replace(rule_set, trace=Trace(steps) if task.trace else ()).recount(task.examples)

    def list_used_results(self, knowledge: KnowledgeBase) -> list[str]:
        return []

    def _exclude_laws(self, task: Task) -> Task:
        """Return `task` without the attributes of earlier laws for its target, one of which `attribute` may replace."""
        law_names = {attribute.name for attribute in find_target_laws(task.knowledge).values()}
        if self.attribute == "" or self.attribute in task.knowledge.attributes.keys() - law_names:
            raise KblError(f"attribute={self.attribute!r} is not a new name", hint="choose one that no attribute has")
        return replace(task, attributes=tuple(item for item in task.attributes if item.name not in law_names))

    def _find_laws(self, variables: Variables, target_name: str) -> tuple[list[Fit], list[Step]]:
        """Return laws, among which is the mean, and the steps that led to them."""
        sample = variables.sample
        fitter = Fitter(sample)
        mean = round_parameters(fit_constant(fitter), fitter)
        if mean.is_exact:
            return [mean], []
        if self.method == "polynomial":
            polynomial, step = fit_polynomial(sample, self.max_degree)
            return [mean, polynomial], [step]
        if self.method == "bacon":
            bacon = Bacon(sample, [*variables.names, target_name], self.tolerance)
            return [mean, *filter(None, [bacon.find_law()])], bacon.steps
        linear_model, _ = fit_polynomial(sample, max_degree=1)
        return [mean, linear_model, *find_laws(sample, self.effort * _WORK_PER_EFFORT, self.seed)], []
