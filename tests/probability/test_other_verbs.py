"""Networks in the verbs that are made for models with a target."""

from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("arguments", "has_note"),
    [
        ("export --to bif", False),
        ("compare --with pair --on rows.csv", False),
        ("learn", True),
        ("learn --with id3", True),
    ],
)
def test_the_default_target_is_not_noted_for_a_stored_network(cli, arguments, has_note):
    Path("rows.csv").write_text("a,b\n" + "x,u\ny,v\n" * 5)
    Path("pair.kbl").write_text('examples from "rows.csv"\nnetwork pair {\n  variable a: x, y\n    0.5, 0.5\n}\n')
    verb, *options = arguments.split()
    result = cli(verb, "pair.kbl", *options)
    assert result.stdout
    assert ("the target is the last column" in result.stderr) == has_note
