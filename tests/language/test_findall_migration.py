"""Stored files of format 1 keep the answers of their `findall`, and those of format 2 keep theirs."""

import json

import pytest

import kbl

THEORY = [
    "parent(ann, bob).",
    "parent(ann, cy).",
    "has_child(X) :- parent(X, _).",
    "count(N) :- findall(X, has_child(X), L), length(L, N).",
]


@pytest.mark.parametrize(("entries", "expected"), [({}, 1), ({"version": 2}, 2), ({"provenance": {}}, 2)])
def test_json_without_a_version_is_format_1(tmp_path, entries, expected):
    document = {"name": "mine", "clauses": ["size(N) :- count(N)."], "theory": THEORY, **entries}
    (path := tmp_path / "model.json").write_text(json.dumps(document))
    workbench = kbl.load(path)
    assert list(workbench.query("size(N)")) == [{"N": expected}]
    (path := tmp_path / "exported.json").write_text(workbench.export("json"))
    assert list(kbl.load(path).query("size(N)")) == [{"N": expected}]


@pytest.mark.parametrize(("version", "expected"), [(1, 1), (2, 2)])
def test_clauses_block_is_migrated(version, expected):
    *theory, last = THEORY
    workbench = kbl.loads("\n".join([f"kbl {version}", *theory, "clauses mine {", last, "}"]))
    assert list(workbench.query("count(N)")) == [{"N": expected}]
