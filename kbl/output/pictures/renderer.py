"""Rendering of DOT to SVG or PNG, with the Graphviz bundled in pygraphviz."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import batched

from kbl.support.errors import KblError, import_optional

_PNG_ARGUMENTS = "-Gdpi=144 -Gsize=70,70"  # at most about 10,000 pixels a side
_PROBE_LABEL_LENGTH = 100
_STDERR_DESCRIPTOR = 2


def render_dot(dot: str, format: str) -> bytes:
    if format == "dot":
        return dot.encode()
    if format == "svg":
        return _run_graphviz(dot, "svg")
    # "a" represents all of ASCII.
    characters = sorted(character for character in {*dot} if character == "a" or not character.isascii())
    if _has_missing_glyph("".join(characters)):
        character = next((character for character in characters if _has_missing_glyph(character)), characters[-1])
        hint = "install a font for that script, or draw an SVG, which leaves fonts to its viewer"
        raise KblError(
            f"no installed font has {character!r} (U+{ord(character):04X}), so a PNG cannot show it", hint=hint
        )
    return _run_graphviz(dot, "png", _PNG_ARGUMENTS)


def _has_missing_glyph(characters: str) -> bool:
    """Return whether a character has no font. Pango draws it as a box: the only path outside the glyph definitions."""
    labels = map("".join, batched(characters, _PROBE_LABEL_LENGTH, strict=False))
    nodes = " ".join(f'{number} [shape=none, label="{label}"]' for number, label in enumerate(labels))
    return b"<path" in _run_graphviz(f"graph {{ bgcolor=transparent {nodes} }}", "svg:cairo").rpartition(b"</defs>")[2]


def _run_graphviz(dot: str, format: str, arguments: str = "") -> bytes:
    graph = import_optional("pygraphviz", "draw").AGraph(string=dot)
    with _suppress_stderr():
        return bytes(graph.draw(format=format, prog="dot", args=arguments))


@contextmanager
def _suppress_stderr() -> Iterator[None]:
    """Discard C-level stderr, where the bundled Fontconfig warns about system settings newer than itself."""
    saved_stderr = os.dup(_STDERR_DESCRIPTOR)
    try:
        with open(os.devnull, "wb") as null_device:  # noqa: PTH123
            os.dup2(null_device.fileno(), _STDERR_DESCRIPTOR)
        yield
    finally:
        os.dup2(saved_stderr, _STDERR_DESCRIPTOR)
        os.close(saved_stderr)
