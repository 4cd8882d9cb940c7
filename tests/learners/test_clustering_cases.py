"""Conceptual clustering with unknown cells, a given number of concepts, and earlier results."""

import numpy as np
import pandas as pd
import pytest

import kbl
from kbl.support.errors import KblError

BLANK_COUNT = 80


def make_table(blank_count=0):
    random = np.random.default_rng(0)
    labels = np.arange(200) % 2
    frame = pd.DataFrame({name: 10 * labels + random.normal(size=200) for name in "xy"})
    frame.iloc[:blank_count] = np.nan
    return frame.assign(colour=np.array(["red", "blue"])[labels])


@pytest.mark.parametrize("method", ["kmeans", "cobweb"])
def test_unknown_cells_neither_hide_clusters_nor_form_one(method):
    workbench = kbl.load(make_table(BLANK_COUNT))
    workbench.learn("clustering", method=method)
    clusters = list(workbench.predict().classes)
    assert not set(clusters[::2]) & set(clusters[1::2])
    assert set(clusters[:BLANK_COUNT]) <= set(clusters[BLANK_COUNT:])


def test_column_without_values_does_not_change_the_rules():
    expected, actual = (
        kbl.load(frame).learn("clustering:n_clusters=2").format_block()
        for frame in (make_table(), make_table().assign(empty=np.nan))
    )
    assert actual == expected


@pytest.mark.parametrize("cluster_count", [1, 2, 3, 4, 5])
def test_cobweb_gives_the_number_of_clusters_that_is_asked_for(cluster_count):
    rules = kbl.load("animals").learn("clustering", method="cobweb", n_clusters=cluster_count)
    assert len(rules.target.values) == cluster_count


def test_clusters_that_are_learned_again_beside_saved_ones_keep_their_attribute(tmp_path):
    make_table().to_csv(tmp_path / "rows.csv", index=False)
    workbench = kbl.load(tmp_path / "rows.csv")
    workbench.save(tmp_path / "clusters.kbl", [workbench.learn("clustering:n_clusters=2")])
    loaded = kbl.load(tmp_path / "rows.csv", tmp_path / "clusters.kbl")
    assert loaded.learn("three=clustering:n_clusters=3").target.name == "cluster"
    assert not loaded.diff("clustering", "three").equivalent
    expected = list(loaded.predict("three").classes)
    loaded.save(tmp_path / "both.kbl", ["clustering", "three"])
    assert list(kbl.load(tmp_path / "rows.csv", tmp_path / "both.kbl").predict("three").classes) == expected


def test_column_named_cluster_is_not_overwritten():
    frame = make_table().rename(columns={"colour": "cluster"})
    assert kbl.load(frame).learn("clustering:n_clusters=2").target.name == "cluster_2"


def test_values_of_names_an_existing_hierarchy():
    workbench = kbl.load("animals")
    workbench.learn("clustering:values_of=cover")
    with pytest.raises(KblError, match="cover already has a hierarchy"):
        workbench.learn("clustering:values_of=cover")


def test_profile_of_a_concept_sets_it_apart_within_its_parent():
    rules = kbl.load(make_table()).learn("clustering:method=cobweb,n_clusters=4")
    name, parent = next(node for node in rules.target.nodes if node[1])
    traits = rules.profiles[name][1:]
    assert traits and all(f"({parent}: " in trait and "colour" not in trait for trait in traits)
