"""Third-party files, compared with counts from other readers."""

import csv

import numpy as np

from kbl.model.attributes import Roles
from kbl.readers.examples import assemble_examples
from kbl.readers.files import read_table
from kbl.tasks.default_target import choose_default_target


def load_examples(path):
    return assemble_examples([read_table(path)], {}, Roles(), choose_default_target)


def test_published_files_have_the_expected_shape(data):
    with (data / "formats" / "expected.csv").open(encoding="utf-8") as file:
        entries = list(csv.DictReader(file))
    actual = {}
    expected = {}
    for entry in entries:
        examples = load_examples(data / "formats" / entry["file"])
        columns = examples.table.columns.values()
        unknown_count = sum(np.count_nonzero(~column.known) for column in columns)
        problems = [str(problem) for problem in examples.problems if problem.severity != "note"]
        actual[entry["file"]] = len(examples.table), len(columns), examples.roles.target, unknown_count, problems
        row_count, width, expected_unknown_count = (int(entry[key]) for key in ("rows", "columns", "unknown_cells"))
        expected[entry["file"]] = row_count, width, entry["class_column"], expected_unknown_count, []
    assert len(actual) >= 29
    assert actual == expected
