"""Decision analysis, against the textbook's figures and an enumeration of all policies."""

import itertools
import json

import numpy as np
import pytest

import kbl


def test_plant():
    document = kbl.load("plant").decide().to_dict()
    assert document["expected_value"] == pytest.approx(128)
    assert document["policy"][0]["values"] == pytest.approx({"large": 128, "small": 62})
    assert document["value_of_perfect_information"] == pytest.approx(18)
    (entry,) = document["sensitivity"]  # 240 p - 40 = 60 p + 20
    assert (entry["low"], entry["high"]) == pytest.approx((1 / 3, 1))


def test_oil_well():
    document = json.loads(json.dumps(kbl.load("oil_well").decide().to_dict()))
    assert document["expected_value"] == pytest.approx(22.5)
    assert [(step["given"].get("structure"), step["action"]) for step in document["policy"]] == [
        *[(None, "test"), ("none", "stop")],
        *[("open", "drill"), ("closed", "drill")],
    ]
    assert document["expected_value_without_information"] == pytest.approx(20)
    assert document["value_of_perfect_information"] == pytest.approx(35)
    assert document["value_of_sample_information"] == pytest.approx({"structure": 12.5})


def format_problem(prior, likelihoods, payoffs, price):
    def join(numbers):
        return ", ".join(map(repr, numbers.tolist()))

    lines = ["decision d {", "variable x: x0, x1, x2", join(prior), "sample s given x: s0, s1"]
    lines += [f"x{state} -> {join(row)}" for state, row in enumerate(likelihoods)]
    lines += ["choice buy", f"  yes: {-price} -> chance s", "    else -> choice act", "  no -> choice act"]
    for action, row in enumerate(payoffs):
        lines += [f"    a{action} -> chance x", *(f"      x{state}: {payoff}" for state, payoff in enumerate(row))]
    return "\n".join([*lines, "}"])


def evaluate_policies(prior, likelihoods, payoffs, price):
    """Return the value of each policy: one action, or an action for each result of the sample."""
    values = {(action,): prior @ row for action, row in enumerate(payoffs)}
    for actions in itertools.product(range(len(payoffs)), repeat=2):
        values[actions] = np.sum(prior * likelihoods.T * payoffs[list(actions)]) - price
    return values


@pytest.mark.parametrize("seed", range(12))
def test_value_and_ranges_agree_with_an_enumeration_of_policies(seed):
    random = np.random.default_rng(seed)
    prior, likelihoods = random.dirichlet([2] * 3), random.dirichlet([0.7] * 2, 3)
    payoffs, price = random.integers(-100, 100, (3, 3)), int(random.integers(1, 6))
    analysis = kbl.loads(format_problem(prior, likelihoods, payoffs, price)).decide()
    values = evaluate_policies(prior, likelihoods, payoffs, price)
    policy = tuple(int(step.action[1]) for step in analysis.policy if step.choice == "act")
    assert analysis.expected_value == pytest.approx(max(values.values())) == pytest.approx(values[policy])
    assert analysis.information.perfect == pytest.approx(prior @ payoffs.max(axis=0) - (payoffs @ prior).max())

    for entry in analysis.ranges:
        for probability in np.linspace(0.01, 0.99, 25):
            varied_prior, varied_likelihoods = prior.copy(), likelihoods.copy()
            row = varied_likelihoods[int(entry.given["x"][1])] if entry.given else varied_prior
            row *= (1 - probability) / (1 - entry.probability)
            row[int(entry.state[1])] = probability
            values = evaluate_policies(varied_prior, varied_likelihoods, payoffs, price)
            assert (values[policy] > max(values.values()) - 1e-9) == (entry.low <= probability <= entry.high)


def test_independent_stages_share_their_situations():
    stage_count = 30
    lines = ["decision stages {", *(f"variable v{stage}: up, down\n0.5, 0.5" for stage in range(stage_count))]
    lines.append("choice c0")
    for stage in range(stage_count):
        indent, successor = "    " * stage, f" -> choice c{stage + 1}" if stage + 1 < stage_count else ""
        lines += [f"{indent}  stop: 0", f"{indent}  bet -> chance v{stage}"]
        lines += [f"{indent}    down: -1{successor}", f"{indent}    up: 3{successor}"]
    analysis = kbl.loads("\n".join([*lines, "}"])).decide()
    assert analysis.expected_value == pytest.approx(stage_count)
    assert [(step.action, step.given) for step in analysis.policy] == [("bet", {})] * stage_count


@pytest.mark.parametrize("suffix", ["kbl", "json"])
def test_saved_decision_is_unchanged(tmp_path, suffix):
    workbench = kbl.load("oil_well")
    workbench.save(tmp_path / "well.kbl")
    workbench.export("json", output=tmp_path / "well.json")
    assert kbl.load(tmp_path / f"well.{suffix}").result("oil_well") == workbench.result("oil_well")
    if suffix == "kbl":
        assert "else -> choice drilling  # after any result" in (tmp_path / "well.kbl").read_text()


def test_picture_has_squares_circles_and_posteriors(tmp_path):
    kbl.load("oil_well").draw(tmp_path / "well.dot")
    dot = (tmp_path / "well.dot").read_text()
    assert (dot.count("shape=square"), dot.count("shape=circle")) == (5, 5)
    assert "dry (0.732)" in dot  # 0.5 * 0.6 / 0.41


@pytest.mark.parametrize(
    ("tree", "line", "message"),
    [
        ("chance x\n  a: 1", 4, "no branch for x = b"),
        ("chance x\n  a: 1\n  c: 2", 6, "not a state of x"),
        ("chance y\n  a: 1", 4, "unknown variable"),
        ("choice c\n  go: 1\n  go: 2", 6, "second branch"),
        ("choice c\n  go: 1,200", 5, "expected ':' or '->'"),
        ("choice c\n  go: nan", 5, "expected a payoff"),
        ("choice c\n  go -> choice c", 4, "leads back to itself"),
        ("choice c\n  go -> choice d", 5, "has no branches here"),
        ("choice c\n  go: 1\n    stop: 2", 6, "leads to no node"),
        ("choice c\n  go: 1\nchoice d\n  go: 2", 6, "has one tree"),
        ("variable y: a, b\n0.5, 0.3\nchoice c\n  go", 5, "sums to 0.8"),
        (
            "choice c" + "".join(f"\n{' ' * depth}go -> choice c" for depth in range(1, 300)) + f"\n{' ' * 300}go",
            204,
            "limit",
        ),
    ],
    ids=range(12),
)
def test_invalid_tree_is_an_error_with_its_line(tree, line, message):
    with pytest.raises(kbl.KblError, match=message) as caught:
        kbl.loads(f"decision d {{\nvariable x: a, b\n0.5, 0.5\n{tree}\n}}")
    assert caught.value.problems[0].position.line == line


def test_knowing_a_later_stage_of_a_chain_informs_the_earlier_ones():
    lines = ["decision chain {", "variable v0: up, down\n0.5, 0.5"]
    lines += (f"variable v{n} given v{n - 1}: up, down\nup -> 0.8, 0.2\ndown -> 0.2, 0.8" for n in (1, 2))
    lines.append("chance v0\n  else -> choice bet\n    pass: 0\n    play -> chance v1\n      up: 1\n      down: -5\n}")
    # A bet pays only after v0 = v2 = up, where v1 is up with probability 0.5 * 0.8 * 0.8 and down with 0.5 * 0.2 * 0.2.
    assert kbl.loads("\n".join(lines)).decide().information.by_variable["v2"] == pytest.approx(0.32 - 5 * 0.02)


@pytest.mark.parametrize(
    ("branch", "hint"), [("rain 0.3: 70", "a branch has no probability"), ("rain: 70", "`variable weather: a, b`")]
)
def test_an_error_says_where_the_probabilities_go(branch, hint):
    with pytest.raises(kbl.KblError, match=hint):
        kbl.loads(f"decision umbrella {{\nchance weather\n  {branch}\n}}")
