"""The result of `decide`: the policy, its expected value, the value of information, and the ranges of probabilities."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass
from typing import Any

from kbl.model.literals import format_word
from kbl.model.text_format import format_percent, join_paragraphs
from kbl.model.traces import Trace
from kbl.probability.decision_analysis.information import InformationValues, compute_information_values
from kbl.probability.decision_analysis.nodes import CHOICE, format_amount
from kbl.probability.decision_analysis.rollback import Rollback, Solution, State
from kbl.probability.decision_analysis.sensitivity import ProbabilityRange, iter_probability_ranges
from kbl.probability.decision_analysis.trace import trace_rollback
from kbl.probability.trace_entries import make_trace_entries
from kbl.support.text_layout import align_columns

_MAX_SENSITIVITY_WORK = 200_000  # table entries times situations; each takes about ten evaluations


@dataclass(frozen=True)
class PolicyStep:
    """What to do at one choice that the policy can reach."""

    choice: str
    given: dict[str, str]  # the observations that all paths to it share
    probability: float  # of reaching it
    action: str
    values: dict[str, float]  # of each action, from this choice on


@dataclass(frozen=True, repr=False)
class DecisionAnalysis:
    name: str
    expected_value: float
    policy: tuple[PolicyStep, ...]
    information: InformationValues | None  # None, as `ranges`, if the decision is too large to solve repeatedly
    ranges: tuple[ProbabilityRange, ...] | None
    trace: Trace  # the steps of the rollback
    shows_trace: bool = False  # in its text and its JSON

    def to_dict(self) -> dict[str, Any]:
        information = self.information
        return {
            "name": self.name,
            "expected_value": self.expected_value,
            "policy": list(map(asdict, self.policy)),
            "expected_value_without_information": information and information.reference,
            "value_of_perfect_information": information and information.perfect,
            "value_of_variable_information": information and information.by_variable,
            "value_of_sample_information": information and information.by_sample,
            "sensitivity": None if self.ranges is None else list(map(asdict, self.ranges)),
            **(make_trace_entries(self.trace) if self.shows_trace else {}),
        }

    def __repr__(self) -> str:
        paragraphs = [[f"{format_word(self.name)}: expected value {format_amount(self.expected_value)}"]]
        paragraphs.append(self._format_policy())
        if self.information is None or self.ranges is None:
            paragraphs.append(
                ["The decision is too large for the value of information and the ranges of probabilities."]
            )
        elif self.policy and self.ranges:
            paragraphs += [_format_information(self.information), _format_ranges(self.ranges)]
        return join_paragraphs([self.trace, *paragraphs] if self.shows_trace else paragraphs)

    def _format_policy(self) -> list[str]:
        rows = [["choice", "when", "reached", "action", "value", "other actions"]]
        for step in self.policy:
            others = (
                f"{format_word(action)} {format_amount(value)}"
                for action, value in step.values.items()
                if action != step.action
            )
            reached, value = format_percent(round(step.probability, 12)), format_amount(step.values[step.action])
            situation = [format_word(step.choice), _format_states(step.given), reached]
            rows.append([*situation, format_word(step.action), value, ", ".join(others)])
        return align_columns(rows, "<<><><") if self.policy else []


def _format_states(states: Mapping[str, str]) -> str:
    return ", ".join(f"{format_word(name)} = {format_word(state)}" for name, state in states.items())


def _format_information(information: InformationValues) -> list[str]:
    amounts = {"perfect information": information.perfect}
    if len(information.by_variable) > 1:
        amounts |= {f"knowing {format_word(name)}": value for name, value in information.by_variable.items()}
    amounts |= {f"the sample {format_word(name)}": value for name, value in information.by_sample.items()}
    rows = (["", name, "too many cases" if value is None else format_amount(value)] for name, value in amounts.items())
    heading = f"Value of information, above the {format_amount(information.reference)} that is expected without any"
    return [heading, *align_columns(rows, "<<>")]


def _format_ranges(ranges: Collection[ProbabilityRange]) -> list[str]:
    rows = [["", "", "now", "from", "to"]]
    for entry in ranges:
        condition = f" | {_format_states(entry.given)}" if entry.given else ""
        numbers = (f"{number:.3g}" for number in (entry.probability, entry.low, entry.high))
        rows.append(["", f"P({_format_states({entry.variable: entry.state})}{condition})", *numbers])
    return ["The policy stays the best while one probability moves in its range", *align_columns(rows, "<<>")]


def analyse_decision(name: str, rollback: Rollback, samples: Collection[int]) -> DecisionAnalysis:
    solution = rollback.solve()
    policy = _list_policy_steps(rollback, solution)
    information = ranges = None
    if sum(table.entries.size for table in rollback.tables) * len(solution.values) <= _MAX_SENSITIVITY_WORK:
        ranges = tuple(iter_probability_ranges(rollback, solution))  # first, since it copies the cached posteriors
        information = compute_information_values(rollback, samples)
    return DecisionAnalysis(name, solution.value, policy, information, ranges, trace_rollback(rollback, solution))


def _list_policy_steps(rollback: Rollback, solution: Solution) -> tuple[PolicyStep, ...]:
    """Follow the policy from the root, and visit each state after all that lead to it."""
    probabilities = {solution.root: 1.0}
    observations: dict[State, dict[str, str]] = {solution.root: {}}
    paths: dict[State, tuple[int, ...]] = {solution.root: ()}  # the first path to each state, to sort the steps
    steps = {}
    for state in filter(probabilities.__contains__, reversed(solution.values)):
        node, outcomes = rollback.nodes[state.node], rollback.list_outcomes(solution, state)
        if node.kind == CHOICE:
            action = outcomes[solution.policy[state]]
            values = {outcome.label: outcome.value for outcome in outcomes}
            steps[state] = PolicyStep(node.name, observations[state], probabilities[state], action.label, values)
            outcomes = [action]
        for index, outcome in enumerate(outcomes):
            if (successor := outcome.successor) is None:
                continue
            observed = observations[state] | ({} if node.kind == CHOICE else {node.name: outcome.label})
            shared = observations.get(successor, observed)
            observations[successor] = {name: label for name, label in shared.items() if observed.get(name) == label}
            probability = probabilities[state] * (outcome.probability or 1)
            probabilities[successor] = probabilities.get(successor, 0) + probability
            path = (*paths[state], index)
            paths[successor] = min(paths.get(successor, path), path)
    return tuple(steps[state] for state in sorted(steps, key=paths.__getitem__))
