"""Tables that are stored in several Parquet or CSV files and read one partition at a time."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

lazy import pyarrow as pa
lazy import pyarrow.parquet as pq

from kbl.readers.directories import find_table_files
from kbl.readers.files import get_table_format, read_table
from kbl.readers.options import DEFAULT_READ_OPTIONS, ReadOptions
from kbl.readers.raw import RawTable
from kbl.support.errors import KblError, Position

_PARTITION_FORMATS = ("parquet", "delimited")
_ROWS_PER_PARTITION = 500_000  # rows per partition; a longer Parquet file is split by row groups
_INFERENCE_ROWS = 100_000  # rows from which kinds and roles are inferred
_MAX_REPORTED_COLUMNS = 6


@dataclass(frozen=True)
class Partition:
    """A file, or a range of the row groups of a Parquet file."""

    path: Path
    options: ReadOptions = DEFAULT_READ_OPTIONS
    row_groups: range | None = None  # None selects the whole file

    def read(self, expected_names: Sequence[str] | None = None, first_file_name: str = "the first") -> RawTable:
        """Read the rows. The columns must be `expected_names`, in any order, which come from `first_file_name`."""
        raw_table = read_table(self.path, self.options, self.row_groups)
        if expected_names is not None and set(expected_names) != set(raw_table.column_names):
            missing = [f"lacks {name!r}" for name in expected_names if name not in raw_table.column_names]
            unexpected = [f"has {name!r}" for name in raw_table.column_names if name not in expected_names]
            differences = ", ".join([*missing, *unexpected][:_MAX_REPORTED_COLUMNS])
            message = f"this partition has other columns than {first_file_name}: it {differences}"
            raise KblError(message, Position(str(self.path)), "correct it, or leave it out")
        return raw_table


@dataclass(frozen=True)
class PartitionSet:
    """The partitions of one streamed table."""

    partitions: tuple[Partition, ...]
    column_names: tuple[str, ...]
    head_row_count: int  # the number of leading rows that are loaded into memory

    def get_absolute_partitions(self) -> tuple[Partition, ...]:
        """Return the partitions with absolute paths, for workers that have another working directory."""
        return tuple(replace(partition, path=partition.path.absolute()) for partition in self.partitions)


def expand_patterns(sources: Iterable[Any]) -> list[Any]:
    """Return `sources` with each directory and glob pattern replaced by its files, sorted by name."""
    return [*(find_table_files(source) or [source]) for source in sources]


def iter_partitions(paths: Iterable[Path], options: ReadOptions) -> Iterator[Partition]:
    """Yield one partition for each file, or several for a long Parquet file."""
    for path in paths:
        if get_table_format(path) == "parquet":
            yield from _split_parquet_file(path, options)
        else:
            yield Partition(path, options)


def _split_parquet_file(path: Path, options: ReadOptions) -> list[Partition]:
    try:
        metadata = pq.read_metadata(path)
    except pa.ArrowException, OSError:
        return [Partition(path, options)]  # `Partition.read` reports the error
    groups_per_partition = max(1, _ROWS_PER_PARTITION * metadata.num_row_groups // max(metadata.num_rows, 1))
    row_groups = range(metadata.num_row_groups)
    starts = row_groups[::groups_per_partition]
    return [Partition(path, options, row_groups[start : start + groups_per_partition]) for start in starts] or [
        Partition(path, options)
    ]


def split_streamed_sources(sources: Sequence[Any], options: ReadOptions) -> tuple[list[Any], PartitionSet | None]:
    """Return `sources` with the Parquet and CSV files replaced by their leading rows, and those files' partitions."""
    paths: dict[Path, Path] = {}  # keyed by the resolved path, so that a repeated file is read once
    other_sources = []
    for source in sources:
        if _is_streamable(source):
            paths[Path(source).resolve()] = Path(source)
        else:
            other_sources.append(source)
    if not paths:
        return other_sources, None

    partitions = tuple(iter_partitions(paths.values(), options))
    head_tables = [partitions[0].read()]
    column_names = tuple(head_tables[0].column_names)
    row_count = len(head_tables[0])
    for partition in partitions[1:]:
        if row_count >= _INFERENCE_ROWS:
            break
        head_tables.append(partition.read(column_names, partitions[0].path.name))
        row_count += len(head_tables[-1])
    return [*other_sources, *head_tables], PartitionSet(partitions, column_names, row_count)


def _is_streamable(source: Any) -> bool:
    if not isinstance(source, str | os.PathLike):
        return False
    return get_table_format(Path(source)) in _PARTITION_FORMATS and Path(source).is_file()
