"""Decisions whose stages observe variables that depend on each other."""

import itertools

import numpy as np
import pytest

import kbl


def load_decision(tmp_path, lines):
    path = tmp_path / "stages.kbl"
    path.write_text("\n".join(["decision stages {", *lines, "}", ""]))
    return kbl.load(path)


def format_variable(index, parents, table):
    condition = " given " + ", ".join(f"v{parent}" for parent in parents) if parents else ""
    lines = [f"variable v{index}{condition}: s0, s1"]
    for codes in np.ndindex(table.shape):
        states = ", ".join(f"s{code}" for code in codes) + " -> " if parents else ""
        lines.append(f"{states}{table[codes]:.2f}, {1 - table[codes]:.2f}")
    return lines


def format_stages(order, payoffs):
    """Return a tree in which each stage may stop, skip its variable, or observe it for a payoff by its state."""
    lines = ["choice c0"]
    for stage, variable in enumerate(order):
        indent = " " * (2 * stage + 1)
        successor = f" -> choice c{stage + 1}" if stage + 1 < len(order) else ""
        lines += [f"{indent}stop: 0", f"{indent}skip: -1{successor}", f"{indent}go -> chance v{variable}"]
        lines += [f"{indent} s{code}: {payoff}{successor}" for code, payoff in enumerate(payoffs[stage])]
    return lines


def roll_back_joint(joint, order, payoffs):
    """Return the best expected payoff times the total of `joint`, which is 0 where it contradicts an observation."""
    if not order:
        return 0
    observed_value = 0
    for code, payoff in enumerate(payoffs[0]):
        part = joint * (np.indices(joint.shape)[order[0]] == code)
        observed_value += payoff * part.sum() + roll_back_joint(part, order[1:], payoffs[1:])
    return max(0, roll_back_joint(joint, order[1:], payoffs[1:]) - joint.sum(), observed_value)


@pytest.mark.parametrize("seed", range(15))
def test_values_agree_with_a_rollback_of_the_joint_distribution(tmp_path, seed):
    random = np.random.default_rng(seed)
    variable_count = 5
    joint, lines = np.ones([2] * variable_count), []
    for index in range(variable_count):
        parents = [parent for parent in range(index) if random.random() < 0.4]
        table = np.array(random.choice([0, 0.1, 0.3, 0.8, 0.95], [2] * len(parents)))
        lines += format_variable(index, parents, table)
        for codes in itertools.product(range(2), repeat=variable_count):
            probability = table[tuple(codes[parent] for parent in parents)]
            joint[codes] *= 1 - probability if codes[index] else probability
    order = random.integers(variable_count, size=4).tolist()
    payoffs = [random.permutation([random.integers(5, 20), -random.integers(5, 20)]).tolist() for _ in order]

    analysis = load_decision(tmp_path, [*lines, *format_stages(order, payoffs)]).decide()

    expected_value = roll_back_joint(joint, order, payoffs)
    assert analysis.expected_value == pytest.approx(expected_value)
    for index, codes in enumerate(np.indices(joint.shape)):
        informed_value = sum(roll_back_joint(joint * (codes == code), order, payoffs) for code in range(2))
        assert analysis.information.by_variable[f"v{index}"] == pytest.approx(informed_value - expected_value, abs=1e-9)


def test_a_markov_chain_remembers_only_its_last_state(tmp_path):
    stage_count = 10
    lines = format_variable(0, [], np.array(0.6))
    for index in range(1, stage_count):
        lines += format_variable(index, [index - 1], np.array([0.7, 0.4]))
    lines += format_stages(range(stage_count), [[5, -2]] * stage_count)
    policy = load_decision(tmp_path, lines).decide().policy
    assert [step.given for step in policy if step.choice == "c7"] == [{"v6": "s0"}, {"v6": "s1"}]


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["choice size", " large plant: 5"], "quote a label of several words"),
        (["variable v: a, b", "30%, 70%", "choice size", " large: 5"], "write decimals"),
    ],
)
def test_a_common_mistake_gets_a_hint(tmp_path, lines, expected):
    with pytest.raises(kbl.KblError, match=expected):
        load_decision(tmp_path, lines)
