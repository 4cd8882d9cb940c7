"""Plain and compiled kernels must learn the same rules."""

import pytest
from learners.covering.helpers import make_noisy_frame

import kbl


def test_compiled_and_plain_kernels_agree_on_a_long_rule_list(monkeypatch):
    workbench = kbl.load(make_noisy_frame(1500, noise_rate=0.2))
    outputs = []
    for choice in ("plain", "compiled"):
        monkeypatch.setenv("KBL_KERNELS", choice)
        outputs.append(workbench.learn("aq", simplicity=0.3, balanced=True).format_block())
    assert outputs[0] == outputs[1] and outputs[0].count("->") > 5


@pytest.mark.parametrize("spec", ["ae", "ae:variant=ae9", "hcv"])
def test_compiled_and_plain_kernels_agree_on_numeric_attributes(spec, monkeypatch):
    workbench = kbl.load("loans")
    outputs = set()
    for choice in ("plain", "compiled"):
        monkeypatch.setenv("KBL_KERNELS", choice)
        outputs.add(workbench.learn(spec, discretise=None).format_block())
    assert len(outputs) == 1


@pytest.mark.parametrize("spec", ["aq", "aq:exact=true", "ae", "ae:variant=ae9", "hcv", "gs"])
def test_compiled_and_plain_kernels_agree_when_each_class_fills_whole_words(spec, monkeypatch):
    frame = make_noisy_frame(300, noise_rate=0.05)
    assert frame.label.value_counts().min() > 64
    outputs = []
    for choice in ("plain", "compiled"):
        monkeypatch.setenv("KBL_KERNELS", choice)
        rules = kbl.load(frame).learn(spec, trace=True)
        outputs.append((rules.format_block(), rules.trace))
    assert outputs[0] == outputs[1] and len(rules.rules) > 1
