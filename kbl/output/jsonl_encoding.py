"""JSON Lines output."""

from collections.abc import Iterable, Iterator

from kbl.model.columns import Array
from kbl.output.source_cells import format_json_value, get_source_cells, parse_numeral_cells
from kbl.readers.raw import RawColumn, RawTable

_BATCH_ROW_COUNT = 50_000


def encode_jsonl(partitions: Iterable[RawTable]) -> Iterator[bytes]:
    """Yield the UTF-8 chunks of a file with one object for each row of `partitions`."""
    for partition in partitions:
        keys = [format_json_value(name) for name in partition.column_names]
        columns = list(map(_encode_column, partition.columns))
        for start in range(0, len(partition), _BATCH_ROW_COUNT):
            members = (f"{key}: " + column[start : start + _BATCH_ROW_COUNT] for key, column in zip(keys, columns))
            yield "".join(f"{{{', '.join(row)}}}\n" for row in zip(*members)).encode()


def _encode_column(column: RawColumn) -> Array:
    """Return the JSON of each cell. A lossless numeral is valid JSON as it is spelt."""
    cells = get_source_cells(column)
    return cells.encode(str if parse_numeral_cells(column, cells) else format_json_value, "null")
