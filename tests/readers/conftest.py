"""Fixtures that write files and load them through the public API."""

import pytest

import kbl


@pytest.fixture
def write_file(tmp_path):
    """A function that writes text or bytes to a temporary file and returns its path."""

    def write_content(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_content


@pytest.fixture(scope="session")
def load_columns():
    """A function that loads sources and returns {attribute name: (kind, cells as text)}."""

    def load_sources(*sources, **options):
        knowledge = kbl.load(*sources, **options).knowledge
        return {
            name: (attribute.kind, knowledge.table[name].format_cells().tolist())
            for name, attribute in knowledge.attributes.items()
        }

    return load_sources


@pytest.fixture(scope="session")
def get_problem_messages():
    """A function that loads sources and returns all of their problems as one string."""

    def format_problems(*sources, **options):
        workbench = kbl.Workbench()
        workbench.load(*sources, **options, strict=False)
        return "\n".join(map(str, workbench.knowledge.problems))

    return format_problems
