"""Selection of the reader for a table file."""

import importlib
import re
from dataclasses import replace
from pathlib import Path

from kbl.readers.compression import get_content_suffix, is_compressed_path
from kbl.readers.hive_partitions import add_partition_columns
from kbl.readers.options import DEFAULT_READ_OPTIONS, ReadOptions
from kbl.readers.raw import RawTable
from kbl.readers.table_input import TableInput
from kbl.readers.text import STDIN_PATH
from kbl.support.errors import KblError

# Each key is a module of `kbl.readers.formats` with a function `read(table_input) -> RawTable`.
FORMATS = frozendict(
    delimited=(".csv", ".tsv", ".txt", ".psv", ".dat", ".part"),
    excel=(".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"),
    parquet=(".parquet", ".pq"),
    jsonl=(".jsonl", ".ndjson", ".json"),
    arff=(".arff",),
    c45=(".data", ".names", ".test"),
    orange=(".tab",),
)

_PART_NAME = re.compile(r"part-[-\w]+|\d+_\d+")  # Hadoop and Hive write parts without a suffix
_PARQUET_MAGIC = b"PAR1"
_WORKBOOK_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # of ZIP and OLE containers


def get_table_format(path: Path | str) -> str | None:
    """Return the key of `FORMATS` for the suffix of `path`, or None."""
    suffix = get_content_suffix(Path(path))
    return next((name for name, suffixes in FORMATS.items() if suffix in suffixes), None)


def is_table_path(path: Path | str) -> bool:
    """Return whether `path` is standard input, is compressed, or has the name of a table or of one of its parts."""
    if str(path) == STDIN_PATH or is_compressed_path(Path(path)):
        return True
    return get_table_format(path) is not None or _PART_NAME.fullmatch(Path(path).name) is not None


def read_table(
    path: Path | str, options: ReadOptions = DEFAULT_READ_OPTIONS, row_groups: range | None = None
) -> RawTable:
    """Read a table in the format of its suffix, or else of its content. The path `-` is standard input."""
    table_input = TableInput(Path(path), options, row_groups)
    if get_content_suffix(table_input.path) == ".kbl":
        hint = "give a file such as cases.csv"
        raise KblError("a table is needed here, not a knowledge base", table_input.get_position(), hint)
    format_name = get_table_format(path) or _detect_format(table_input)
    table: RawTable = importlib.import_module(f"kbl.readers.formats.{format_name}").read(table_input)
    return replace(add_partition_columns(table, table_input.path), guessed_encoding=table_input.guessed_encoding)


def _detect_format(table_input: TableInput) -> str:
    magic = table_input.content[: len(_PARQUET_MAGIC)]
    if magic == table_input.content[-len(_PARQUET_MAGIC) :] == _PARQUET_MAGIC:
        return "parquet"
    if magic in _WORKBOOK_MAGIC:
        return "excel"
    text = table_input.text
    if re.match(r'\s*(\[\s*)?\{\s*"', text):
        return "jsonl"
    if re.match(r"(?:\s*+%.*+)*+\s*@relation", text, re.IGNORECASE):
        return "arff"
    return "delimited"
