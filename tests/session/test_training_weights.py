"""A saved model names its weights column, so the option need not be repeated."""

import pandas as pd
import pytest

import kbl


@pytest.fixture
def frame():
    return pd.DataFrame({"a": list("ppqq") * 5, "w": [1.5, 2, 3, 4] * 5, "y": ["yes", "yes", "no", "no"] * 5})


@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"ignore": "w"}])
def test_model_is_stale_only_if_the_weights_have_changed(frame, tmp_path, options):
    data_path, model_path = tmp_path / "data.csv", tmp_path / "model.kbl"
    frame.to_csv(data_path, index=False)
    kbl.load(data_path, weights="w").learn_all("c45", save=model_path)
    assert not kbl.load(data_path, model_path, **options).knowledge.stale
    frame.assign(w=frame["w"] * 2).to_csv(data_path, index=False)
    assert kbl.load(data_path, model_path, **options).knowledge.stale == {"c45"}


def test_edited_rules_are_recounted_with_the_training_weights(frame, tmp_path):
    model_path = tmp_path / "model.kbl"
    kbl.load(frame, weights="w").learn_all("id3", save=model_path)
    model_path.write_text(model_path.read_text().replace("17.5", "1"))
    assert kbl.load(frame, model_path).result("id3").count_classes() == {"yes": 17.5, "no": 35}
