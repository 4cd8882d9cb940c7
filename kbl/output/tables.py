"""Selection of a table's output format by file suffix."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path

from kbl.output.csv_encoding import encode_csv
from kbl.output.jsonl_encoding import encode_jsonl
from kbl.output.parquet_encoding import encode_parquet
from kbl.output.xlsx_encoding import encode_xlsx
from kbl.readers.files import get_table_format
from kbl.readers.raw import RawTable
from kbl.support.errors import KblError, Position

_ENCODERS: Mapping[str, Callable[[Iterable[RawTable]], Iterator[bytes]]] = {
    ".csv": encode_csv,
    ".txt": encode_csv,
    ".tsv": partial(encode_csv, delimiter="\t"),
    ".jsonl": encode_jsonl,
    ".parquet": encode_parquet,
    ".xlsx": encode_xlsx,
}


def encode_table(path: Path, partitions: Iterable[RawTable]) -> Iterator[bytes]:
    """Return the chunks of one file with all `partitions`, in the format for the suffix of `path` (default CSV)."""
    suffix = path.suffix.lower()
    if suffix not in _ENCODERS and (suffix == ".kbl" or get_table_format(path)):
        raise KblError(f"kbl does not write tables as {suffix}", Position(str(path)), f"use {', '.join(_ENCODERS)}")
    return _ENCODERS.get(suffix, encode_csv)(partitions)
