"""Saved clusters beside the table that they were learned from."""

import pandas as pd

import kbl


def test_saved_clusters_leave_the_default_target_and_cause_no_warning(tmp_path):
    rows_path, clusters_path = tmp_path / "rows.csv", tmp_path / "clusters.kbl"
    pd.DataFrame({"size": [1, 2, 8, 9] * 5, "kind": ["a", "a", "b", "b"] * 5}).to_csv(rows_path, index=False)
    workbench = kbl.load(rows_path)
    workbench.save(clusters_path, [workbench.learn("clustering:n_clusters=2")])
    loaded = kbl.load(rows_path, clusters_path)
    assert not [problem for problem in loaded.knowledge.problems if problem.severity == "warning"]
    assert list(loaded.predict().classes) == list(workbench.predict().classes)
    assert loaded.learn("c45").target.name == "kind"
