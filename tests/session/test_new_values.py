"""A saved model knows from its histograms which values were in its examples."""

import logging

import pytest

import kbl


@pytest.mark.parametrize("learner", ["c45", "m5"])
def test_only_values_that_no_example_had_get_a_note(learner, tmp_path, caplog):
    origins = ["usa", "japan", "europe", "korea", "india"] * 40
    values = [(origin == "usa") + 0.5 for origin in origins]
    targets = values if learner == "m5" else [origin == "usa" for origin in origins]
    kbl.load({"origin": origins, "y": targets}).learn_all(learner, save=tmp_path / "model.kbl")
    with caplog.at_level(logging.INFO, "kbl"):
        kbl.load(tmp_path / "model.kbl").predict(learner, {"origin": ["usa", "japan", "korea", "peru"]})
    [note] = [message for message in caplog.messages if "'origin'" in message]
    assert "does not name 'peru';" in note
