"""`--trace` and `--trace-output` of `infer` and `decide`, and a network that is typed without attributes."""

import json
from pathlib import Path

import pytest

import kbl

COIN = (
    "network coin {\nvariable fair: yes, no\n0.5, 0.5\nvariable side given fair: h, t\nyes -> 0.5, 0.5\nno -> 1, 0\n}"
)


@pytest.mark.parametrize(
    ("command", "step", "answer"),
    [
        ("infer lawn --variable rain --evidence wet=true", "sum out cloudy", "posterior"),
        ("decide oil_well", "choice survey: take test", "policy"),
    ],
)
def test_the_steps_are_printed_and_written(command, step, answer, cli):
    assert step in cli(*command.split(), "--trace").stdout
    assert {answer, "trace_steps"} <= json.loads(cli(*command.split(), "--trace", "--json").stdout).keys()
    assert step not in cli(*command.split(), "--trace-output", "steps.html").stdout
    assert step in Path("steps.html").read_text()


def test_a_network_declares_its_own_variables():
    workbench = kbl.loads(COIN)
    assert workbench.infer("fair", "side=h")["yes"] == pytest.approx(1 / 3)
    assert kbl.loads(workbench.text()).result("coin") == workbench.result("coin")


def test_a_network_that_names_an_attribute_must_declare_the_others():
    with pytest.raises(kbl.KblError, match="unknown attribute 'side'"):
        kbl.loads(f"attribute fair: {{yes, no}}\n{COIN}")


def test_a_complete_network_needs_no_column_of_unrelated_examples(cli):
    assert "gives cloudy a value" not in cli("check", "tennis", "lawn").output
