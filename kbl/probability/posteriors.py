"""The answer to one question to a network, with the influence of each piece of evidence."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from kbl.model.columns import UNKNOWN, Array
from kbl.model.literals import format_word
from kbl.model.traces import Trace
from kbl.probability.elimination import MAX_FACTOR_SIZE, iter_batches
from kbl.probability.inference import compute_posteriors
from kbl.probability.network import Network
from kbl.probability.trace_entries import make_trace_entries
from kbl.support.diagnostics import warn
from kbl.support.errors import KblError, LimitError
from kbl.support.text_layout import align_columns, format_count
lazy from kbl.probability.elimination_trace import trace_elimination

type Evidence = Mapping[int, int]  # the state of each observed variable, both as indices

_MAX_LISTED_COUNT = 10  # pieces of evidence in a text
_SHIFT_DIGITS = 12  # a difference beyond these decimals is a rounding error
_MIN_FIXED_PROBABILITY = 0.0001  # a probability nearer to 0 is printed with an exponent


class ImpossibleEvidenceError(KblError):
    """The evidence has probability 0, so no posterior is defined."""


@dataclass(frozen=True)
class Influence:
    """What the posterior would be if one piece of evidence were withdrawn, and all the others kept."""

    variable: str
    value: str
    shift: float  # the total variation distance between the two posteriors
    posterior_without: dict[str, float]


class Posterior(Mapping[str, float]):
    """The probability of each state of the variable `query`, given `evidence`. Impossible evidence is an error."""

    def __init__(
        self,
        network: Network,
        query: int,
        evidence: Evidence,
        max_factor_size: int = MAX_FACTOR_SIZE,
        shows_trace: bool = False,
    ) -> None:
        self._shows_trace = shows_trace  # in its text and its JSON
        self._network = network
        self._query = query
        self._evidence = evidence
        self._max_factor_size = max_factor_size
        self._variable = network.variables[query]
        self._codes = np.full((len(network.variables), 1), UNKNOWN, np.int32)
        self._codes[list(evidence), 0] = list(evidence.values())
        (self._probabilities,) = self._compute(self._codes)
        if not self._probabilities.any():
            raise ImpossibleEvidenceError(
                f"the evidence {self._format_evidence()} is impossible: {network.name} gives it probability 0"
            )

    def __getitem__(self, state: str) -> float:
        return self._probabilities.item(self._variable.codes[state])

    def __iter__(self) -> Iterator[str]:
        return iter(self._variable.states)

    def __len__(self) -> int:
        return len(self._variable.states)

    def __repr__(self) -> str:
        return repr(dict(self))

    def _compute(self, codes: Array) -> Array:
        return compute_posteriors(self._network.tables, codes, self._query, self._max_factor_size)

    def _compute_for_explanation(self, codes: Array, subject: str) -> list[dict[str, float]]:
        """Return the posterior of each column of `codes`, or none: with less evidence, a factor may be too large."""
        try:
            return [dict(zip(self._variable.states, row)) for row in self._compute(codes).tolist()]
        except LimitError as error:
            warn(f"{subject} is not shown: {error.problems[0].message}")
            return []

    @cached_property
    def prior(self) -> dict[str, float] | None:
        """The distribution without evidence, or None if it exceeds the size limit."""
        return next(iter(self._compute_for_explanation(np.full_like(self._codes, UNKNOWN), "the prior")), None)

    @cached_property
    def influences(self) -> list[Influence]:
        """Each piece of evidence, the most influential first."""
        codes = self._codes.repeat(len(self._evidence), axis=1)
        codes[list(self._evidence), range(len(self._evidence))] = UNKNOWN
        alternatives = self._compute_for_explanation(codes, "the influence of the evidence")
        influences = []
        for (index, code), alternative in zip(self._evidence.items(), alternatives):
            variable = self._network.variables[index]
            shift = round(sum(abs(self[state] - alternative[state]) for state in self) / 2, _SHIFT_DIGITS)
            influences.append(Influence(variable.name, variable.states[code], shift, alternative))
        return sorted(influences, key=lambda influence: -influence.shift)

    @cached_property
    def trace(self) -> Trace:
        """The steps of variable elimination."""
        tables = self._network.tables
        (batch,) = iter_batches(tables, self._codes, query=self._query, max_factor_size=self._max_factor_size)
        return trace_elimination(self._network, batch)

    def to_dict(self) -> dict[str, Any]:
        variables = self._network.variables
        return {
            "network": self._network.name,
            "variable": self._variable.name,
            "evidence": {
                variables[index].name: variables[index].states[code] for index, code in self._evidence.items()
            },
            "posterior": dict(self),
            "prior": self.prior,
            "influences": list(map(vars, self.influences)),
            **(make_trace_entries(self.trace) if self._shows_trace else {}),
        }

    def __str__(self) -> str:
        name = format_word(self._variable.name)
        columns: dict[str, Mapping[str, float]] = {"posterior" if self._evidence else "probability": self}
        if self._evidence and self.prior:
            columns["prior"] = self.prior
        rows = [[name, *columns]]
        for code, state in enumerate(self):
            probabilities = (format_probability(column[state]) for column in columns.values())
            rows.append([self._variable.format_state(code), *probabilities])
        title = f"P({name} | {self._format_evidence()})" if self._evidence else f"P({name})"
        lines = [title, *(f"  {line}" for line in align_columns(rows, "<>")), *self._format_influences()]
        return "\n".join([*self.trace, "", *lines] if self._shows_trace else lines)

    def _format_evidence(self) -> str:
        if len(self._evidence) > _MAX_LISTED_COUNT:
            return format_count(len(self._evidence), "observation")
        return format_evidence(self._network, self._evidence)

    def _format_influences(self) -> list[str]:
        if not self.influences:
            return []
        rows = []
        for influence in self.influences[:_MAX_LISTED_COUNT]:
            index = self._network.indices[influence.variable]
            rows.append(
                [self._network.variables[index].format_assignment(self._evidence[index]), self._describe(influence)]
            )
        if omitted_count := len(self.influences) - len(rows):
            rows.append([f"and {omitted_count:,} more"])
        return ["Evidence by influence, each given the rest:", *(f"  {line}" for line in align_columns(rows))]

    def _describe(self, influence: Influence) -> str:
        """Describe the state that `influence` moves most. Of two that it moves equally, that is `true` or the first."""
        if not influence.shift:
            return "changes nothing"
        before = influence.posterior_without
        state = max(self, key=lambda state: (round(abs(self[state] - before[state]), _SHIFT_DIGITS), state == "true"))
        verb = "raises" if self[state] > before[state] else "lowers"
        text = self._variable.format_state(self._variable.codes[state])
        return f"{verb} {text} from {format_probability(before[state])} to {format_probability(self[state])}"


def format_evidence(network: Network, evidence: Evidence) -> str:
    return ", ".join(network.variables[index].format_assignment(code) for index, code in evidence.items())


def format_probability(probability: float) -> str:
    return f"{probability:.1e}" if 0 < probability < _MIN_FIXED_PROBABILITY else f"{probability:.4f}"
