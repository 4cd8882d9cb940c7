"""The trace of a rollback: each situation after those that follow it, with Bayes' rule where a chance node needs it."""

from kbl.model.literals import format_word
from kbl.model.traces import Step, StepRecorder, StepRow, StepTable, Trace
from kbl.probability.decision_analysis.nodes import CHOICE, format_amount
from kbl.probability.decision_analysis.posterior_cache import Evidence, Question
from kbl.probability.decision_analysis.rollback import Outcome, Rollback, Solution, State

_MAX_SITUATIONS = 200


def trace_rollback(rollback: Rollback, solution: Solution) -> Trace:
    recorder = StepRecorder(_MAX_SITUATIONS, "situation")
    for state in solution.values:
        build_step = _build_choice_step if rollback.nodes[state.node].kind == CHOICE else _build_chance_step
        recorder.record_step(build_step, rollback, solution, state)
    return Trace(recorder.steps)


def _build_choice_step(rollback: Rollback, solution: Solution, state: State) -> Step:
    outcomes = rollback.list_outcomes(solution, state)
    best = outcomes[solution.policy[state]]

    def build_row(outcome: Outcome) -> StepRow:
        return StepRow((outcome.label, *_list_amounts(outcome)), mark="chosen" if outcome is best else "rejected")

    table = StepTable.from_items(["action", "payoff", "later", "total"], outcomes, build_row)
    text = f"{_format_situation(rollback, state)}: take {format_word(best.label)}, worth {format_amount(best.value)}"
    data = {"name": rollback.nodes[state.node].name, "action": best.label, "value": best.value}
    return Step("choice", text, data, table=table)


def _build_chance_step(rollback: Rollback, solution: Solution, state: State) -> Step:
    def build_row(outcome: Outcome) -> StepRow:
        weighted_value = (outcome.probability or 0) * outcome.value
        return StepRow((outcome.label, outcome.probability, *_list_amounts(outcome), weighted_value))

    name, value = rollback.nodes[state.node].name, solution.values[state]
    columns = [name, "probability", "payoff", "later", "total", "probability * total"]
    table = StepTable.from_items(columns, rollback.list_outcomes(solution, state), build_row)
    text = f"{_format_situation(rollback, state)}: expected value {format_amount(value)}"
    question = rollback.get_question(state)
    needs_bayes = any(observed not in rollback.tables[question.variable].parents for observed, _ in question.evidence)
    children = (_build_bayes_step(rollback, question),) if needs_bayes else ()
    return Step("chance", text, {"name": name, "value": value}, table=table, children=children)


def _build_bayes_step(rollback: Rollback, question: Question) -> Step:
    observations = sorted(question.evidence)
    evidence_probability = 1.0
    for index, (observed, code) in enumerate(observations):
        evidence_probability *= rollback.get_posterior(observed, frozenset(observations[:index]))[code]

    def build_row(entry: tuple[str, float, float]) -> StepRow:
        state, prior, posterior = entry
        joint = posterior * evidence_probability
        return StepRow((state, prior, joint / prior if prior else None, joint, posterior))

    variable = rollback.variables[question.variable]
    priors, posteriors = rollback.get_posterior(question.variable, frozenset()), rollback.get_posterior(*question)
    columns = [variable.name, "prior", "likelihood", "joint", "posterior"]
    table = StepTable.from_items(columns, zip(variable.states, priors, posteriors), build_row)
    evidence = _format_evidence(rollback, question.evidence)
    text = f"the probabilities are from Bayes' rule, with P({evidence}) = {evidence_probability:.4g}:"
    return Step("bayes", text, {"evidence_probability": evidence_probability}, table=table)


def _list_amounts(outcome: Outcome) -> tuple[float, float | None, float]:
    """Return the payoff of a branch, the value of the node that follows it, and their sum."""
    return outcome.payoff, outcome.value - outcome.payoff if outcome.successor else None, outcome.value


def _format_situation(rollback: Rollback, state: State) -> str:
    node = rollback.nodes[state.node]
    condition = f", given {_format_evidence(rollback, state.evidence)}" if state.evidence else ""
    return f"{node.kind} {format_word(node.name)}{condition}"


def _format_evidence(rollback: Rollback, evidence: Evidence) -> str:
    return ", ".join(rollback.variables[index].format_assignment(code) for index, code in sorted(evidence))
