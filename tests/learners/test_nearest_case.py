"""The estimate of `recall`, and how stored cases are displayed."""

import logging
from types import SimpleNamespace

import click
import pandas as pd
import pytest

import kbl
from kbl.app.verbs.recall import _prompt_for_answer
from kbl.support.diagnostics import PROGRESS_LOGGER


@pytest.mark.filterwarnings("ignore::kbl.KblWarning")
@pytest.mark.parametrize("template", ["2024-01-{:02}", "ticket-{:04}"])
def test_estimate_may_be_a_date_or_an_identifier(template):
    frame = pd.DataFrame({"km": range(10, 310, 10), "answer": [template.format(day) for day in range(1, 31)]})
    assert kbl.load(frame, target="answer").recall("km=52", nearest=True).answer == template.format(5)


def test_progress_bar_ends_before_the_prompt(tmp_path, caplog, monkeypatch):
    caplog.set_level(logging.DEBUG, PROGRESS_LOGGER.name)
    monkeypatch.setattr(PROGRESS_LOGGER, "handlers", [caplog.handler])
    monkeypatch.setattr(click, "confirm", lambda *args, **options: caplog.messages[-1] == "")
    rote_memory, case = kbl.load("repairs").memory(tmp_path / "costs.db"), "make=audi,part=door"
    with rote_memory.memory:
        assert _prompt_for_answer(rote_memory, case, rote_memory.recall(case, nearest=True)).stored


def test_notebook_display_has_the_distance_and_no_case():
    model = kbl.load(pd.DataFrame({"pay": [1.5, 98765.25, 3.5], "band": ["a", "b", "a"]}), target="band").learn(
        "analogy"
    )
    texts = []
    model._repr_pretty_(SimpleNamespace(text=texts.append), cycle=False)
    assert "98765.25" in str(model) and model._repr_html_() is None
    assert "distance pay" in texts[0] and "98765" not in texts[0]
