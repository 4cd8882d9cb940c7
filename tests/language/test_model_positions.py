"""The positions of errors inside a `model` block."""

import json

import pytest

import kbl

MODEL = """attribute ill, cough: boolean
model bayes clinic for ill from cough {
  variable ill: true, false
    0.5, 0.5
  variable cough given ill: true, false
    true  -> 0.9, 0.1
    false -> 0.2, 0.8
}
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("0.2, 0.8", "0.2, much", "7:19: error: expected a probability"),
        ("    0.5, 0.5", "0.5, 0.7", "4:1: error: this row of ill sums"),
        ("variable cough", "variable couhg", "5:12: error: unknown attribute 'couhg'; did you mean 'cough'"),
    ],
)
def test_an_error_in_the_body_has_its_own_position(tmp_path, old, new, expected, newline):
    path = tmp_path / "model.kbl"
    path.write_text(MODEL.replace(old, new), newline=newline)
    with pytest.raises(kbl.KblError, match=expected):
        kbl.load(path)


def test_an_error_in_a_json_body_names_the_model_type(tmp_path):
    (tmp_path / "model.kbl").write_text(MODEL)
    document = kbl.load(tmp_path / "model.kbl").result("clinic").to_dict()
    (tmp_path / "model.json").write_text(json.dumps(document).replace("0.8", "0.5"))
    with pytest.raises(kbl.KblError, match="invalid bayes model: this row of cough sums"):
        kbl.load(tmp_path / "model.json")


def test_a_network_beside_some_declarations_must_declare_all_its_variables():
    variables = "".join(f"  variable {name}: yes, no\n    0.5, 0.5\n" for name in ("quake", "burglary"))
    with pytest.raises(kbl.KblError, match="5:12: error: unknown attribute 'burglary'"):
        kbl.loads(f"attribute quake: {{yes, no}}\nnetwork alarm {{\n{variables}}}\n")
