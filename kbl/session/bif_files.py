"""BIF files as sources."""

from pathlib import Path

from kbl.language.statements import SourceWord, Statement, WrittenBlock
from kbl.readers.compression import decompress, get_content_suffix
from kbl.readers.text import decode_text, read_bytes
from kbl.support.errors import Position
lazy from kbl.probability.bif_reader import parse_bif

_PLACEHOLDER_NAME = "unknown"  # which bnlearn and pgmpy write for a network without a name


def is_bif_path(path: Path) -> bool:
    return get_content_suffix(path) == ".bif"


def read_bif(path: Path) -> list[Statement]:
    """Return an attribute for each variable, and a `network` block. An unnamed one takes the name of its file."""
    source = str(path)
    text, _ = decode_text(bytes(decompress(read_bytes(path), path, source)), source)
    network = parse_bif(text, source)
    name = SourceWord(path.name[: path.name.lower().rindex(".bif")], Position(source))
    if network.name and network.name.text != _PLACEHOLDER_NAME:
        name = SourceWord(network.name.text, network.name.position)
    return [*network.attributes, WrittenBlock(name, "network", tuple(network.lines))]
