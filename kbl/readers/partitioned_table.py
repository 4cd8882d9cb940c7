"""Typed examples that stay on disk, behind the same `TableSource` interface as a table in memory."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from kbl.model.attributes import Attribute, Roles
from kbl.model.tables import Table
from kbl.readers.examples import conform_cases
from kbl.readers.partitions import Partition, PartitionSet
from kbl.support.errors import NotApplicable


@dataclass(frozen=True)
class PartitionSchema:
    """The columns that every partition must have, and the domains in which they are read."""

    column_names: tuple[str, ...]
    first_file_name: str  # the file that `column_names` came from
    attributes: Mapping[str, Attribute]
    roles: Roles
    required_columns: tuple[str, ...]  # a cell of these that is outside its domain is an error


@dataclass(frozen=True)
class FilePartition:
    location: Partition
    schema: PartitionSchema

    def read(self) -> Table:
        schema = self.schema
        raw_table = self.location.read(schema.column_names, schema.first_file_name)
        return conform_cases(raw_table, schema.attributes, schema.roles, schema.required_columns)


@dataclass(frozen=True)
class PartitionedTable:
    head: Table
    partitions: tuple[FilePartition, ...]
    is_partitioned: bool = True

    def __contains__(self, name: str) -> bool:
        return name in self.head

    def require_in_memory(self) -> Table:
        hint = "load the files without stream=True"
        raise NotApplicable("the examples are streamed, and this operation needs them in memory", hint=hint)


def make_partitioned_table(
    head: Table,
    files: PartitionSet,
    attributes: Mapping[str, Attribute],
    roles: Roles,
    excluded_columns: Collection[str],
) -> PartitionedTable:
    """Return the table whose rows are those of `files`, read in the domains that were inferred from `head`."""
    required_columns = tuple(name for name in attributes if name in head and name not in excluded_columns)
    schema = PartitionSchema(files.column_names, files.partitions[0].path.name, attributes, roles, required_columns)
    return PartitionedTable(
        head, tuple(FilePartition(location, schema) for location in files.get_absolute_partitions())
    )
