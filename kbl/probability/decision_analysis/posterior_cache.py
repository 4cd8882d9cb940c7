"""The probabilities at chance nodes. The analysis solves a decision many times, each time with one table changed."""

from collections.abc import Container, Sequence
from typing import NamedTuple

import numpy as np

from kbl.model.columns import UNKNOWN, Array
from kbl.probability.inference import compute_expected_counts, compute_posteriors
from kbl.probability.tables import ConditionalTable

type Observation = tuple[int, int]  # the index of a variable, and the code of its state
type Evidence = frozenset[Observation]


class Question(NamedTuple):
    variable: int
    evidence: Evidence


class PosteriorCache:
    def __init__(self, tables: Sequence[ConditionalTable]) -> None:
        self.tables = tables
        self._posteriors: dict[Question, list[float]] = {}
        self._inferred_questions: list[Question] = []  # those whose answer is not a row of their own table
        self._family_marginals: dict[Observation, list[Array]] = {}

    def with_table(self, variable: int, table: ConditionalTable, component: Container[int]) -> PosteriorCache:
        """Return a cache for another table of `variable`, which can affect only the variables of `component`."""
        changed = PosteriorCache([*self.tables[:variable], table, *self.tables[variable + 1 :]])
        changed._posteriors = {key: value for key, value in self._posteriors.items() if key.variable != variable}
        for question in self._inferred_questions:
            if question.variable in component:
                changed._posteriors.pop(question, None)
            else:
                changed._inferred_questions.append(question)
        return changed

    def get_posterior(self, question: Question) -> list[float]:
        if question not in self._posteriors:
            self._posteriors[question] = self._compute_posterior(question).tolist()
        return self._posteriors[question]

    def _compute_posterior(self, question: Question) -> Array:
        table = self.tables[question.variable]
        other_observations = dict(question.evidence)
        row = tuple(other_observations.pop(parent, UNKNOWN) for parent in table.parents)
        if UNKNOWN not in row and not other_observations:
            return table.probabilities[row]
        self._inferred_questions.append(question)
        if row and UNKNOWN not in row and len(other_observations) == 1:
            # Knowing one variable of a chain in advance changes every earlier stage, and one pass gives them all.
            joint = self._get_family_marginals(*other_observations.items())[question.variable][row]
            if joint.any():
                return joint / joint.sum()
        return compute_posteriors(self.tables, self._encode_evidence(question.evidence), question.variable)[0]

    def _get_family_marginals(self, observation: Observation) -> list[Array]:
        """Return the joint posterior of each variable and its parents, in the shape of its table."""
        if observation not in self._family_marginals:
            codes = self._encode_evidence(frozenset([observation]))
            self._family_marginals[observation], _ = compute_expected_counts(self.tables, codes, np.ones(1))
        return self._family_marginals[observation]

    def _encode_evidence(self, evidence: Evidence) -> Array:
        codes = np.full((len(self.tables), 1), UNKNOWN)
        for variable, code in evidence:
            codes[variable] = code
        return codes
