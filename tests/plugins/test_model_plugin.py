"""A plugin adds a model type, and the verbs work on it with no change to kbl."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from plugins.nearest_centroid import NearestCentroid
from sklearn.datasets import load_iris
from sklearn.neighbors import NearestCentroid as ReferenceNearestCentroid

import kbl

ENTRY_POINTS = """\
[kbl.learners]
centroid = nearest_centroid:NearestCentroid

[kbl.models]
centroids = nearest_centroid:CentroidModel
"""


@pytest.fixture
def iris():
    dataset = load_iris()
    frame = pd.DataFrame(dataset.data, columns=["a", "b", "c", "d"])
    return frame.assign(species=dataset.target_names[dataset.target])


@pytest.fixture
def expected_classes(iris):
    features = iris.drop(columns="species")
    return list(ReferenceNearestCentroid().fit(features, iris["species"]).predict(features))


@pytest.fixture
def run_kbl(tmp_path, iris):
    """Run the command line in a new process, in which the plugin is installed."""
    iris.to_csv(tmp_path / "iris.csv", index=False)
    metadata_directory = tmp_path / "site" / "centroid-1.0.dist-info"
    metadata_directory.mkdir(parents=True)
    (metadata_directory / "METADATA").write_text("Metadata-Version: 2.1\nName: centroid\nVersion: 1.0\n")
    (metadata_directory / "entry_points.txt").write_text(ENTRY_POINTS)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path / "site"), str(Path(__file__).parent)])}

    def run(*arguments):
        command = [sys.executable, "-m", "kbl", *arguments]
        process = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert process.returncode == 0, process.stderr
        return process.stdout

    return run


def test_a_saved_model_predicts_in_another_process(run_kbl, expected_classes):
    printed = run_kbl("learn", "iris.csv", "--with", "centroid", "--save", "model.kbl")
    assert "from 150 examples: size 12, training accuracy 92.67%" in printed
    run_kbl("export", "model.kbl", "--to", "json", "--output", "model.json")
    run_kbl("fmt", "--check", "model.kbl")
    for source in ("model.kbl", "model.json"):
        predictions = json.loads(run_kbl("predict", source, "--on", "iris.csv", "--json"))["predictions"]
        assert [entry["class"] for entry in predictions] == expected_classes
    assert run_kbl("predict", "model.kbl", "--on", "iris.csv").splitlines()[1].endswith(",setosa,setosa,,")


def test_it_is_cross_validated_and_reported_beside_rules(run_kbl, tmp_path):
    arguments = ("compare", "iris.csv", "--with", "centroid", "--with", "c45", "--html", "report.html", "--json")
    score = json.loads(run_kbl(*arguments))["results"][0]
    assert (score["name"], score["validated"], score["size"]) == ("centroid", True, 12)
    assert 0.9 < score["accuracy"] < 0.95
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "a model of its type may store records" in page
    assert "setosa: 5.00" not in page
    assert "compared on the examples alone" in page


def test_queries_and_diff_see_its_predictions(iris, expected_classes):
    workbench = kbl.load(iris)
    model = workbench.learn(NearestCentroid(), name="centroid")
    answers = list(workbench.query("predicted(centroid, E, virginica)"))
    assert len(answers) == expected_classes.count("virginica")
    assert workbench.diff(model, "c45").equivalent is False
    assert "setosa: 5.00" in model._repr_html_()


def test_verbs_that_it_does_not_support_refuse_it_by_name(iris, tmp_path):
    workbench = kbl.load(iris)
    workbench.learn(NearestCentroid(), name="centroid")
    for run_verb in (
        lambda: workbench.explain("centroid", 1),
        lambda: workbench.audit("centroid"),
        lambda: workbench.draw(tmp_path / "model.dot", "centroid"),
        lambda: workbench.export("sql"),
        lambda: workbench.export("prolog"),
    ):
        with pytest.raises(kbl.KblError, match="centroid"):
            run_verb()


def test_optional_protocols_add_explain_and_draw(iris, tmp_path):
    workbench = kbl.load(iris)
    model = workbench.learn(NearestCentroid(explained=True))
    assert "nearest to the centroid of setosa" in str(workbench.explain(model, 1))
    workbench.draw(tmp_path / "model.dot", model)
    assert "virginica" in (tmp_path / "model.dot").read_text()


def test_a_model_of_an_unknown_type_names_the_cause():
    with pytest.raises(kbl.KblError, match="unknown model type 'forest'; install the plugin"):
        kbl.loads("attribute y: {a, b}\nmodel forest f for y {\n}\n")
