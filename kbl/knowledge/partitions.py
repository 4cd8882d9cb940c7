"""One partition of streamed examples as a knowledge base."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from kbl.knowledge.view import KnowledgeView
from kbl.model.tables import Table, TablePartition
from kbl.support.diagnostics import format_parameter
from kbl.support.errors import NotApplicable


@dataclass(frozen=True)
class StreamedExamples:
    """The `TableSource` of the examples while one partition of them is read. It has no rows to give."""

    head: Table = field(default_factory=Table)
    partitions: Sequence[TablePartition] = ()
    is_partitioned: bool = True

    def __contains__(self, name: str) -> bool:
        return False

    def require_in_memory(self) -> Table:
        raise make_streamed_error("the clauses read other examples than the one that they classify")


def make_streamed_error(cause: str) -> NotApplicable:
    hint = f"load the files without {format_parameter('stream', True)}"
    return NotApplicable(f"{cause}, and the examples are streamed", hint=hint)


def with_partition[K: KnowledgeView](kb: K, partition: Table) -> K:
    """Return `kb` about the rows of `partition`. A goal that needs the other rows raises `NotApplicable`."""
    return replace(kb, source=partition, own_examples=StreamedExamples())
