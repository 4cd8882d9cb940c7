"""Attributes and their domains."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date
from enum import StrEnum
from functools import cached_property
from typing import Any, Protocol

lazy import networkx as nx

from kbl.model import literals, times
from kbl.model.cell_formats import DEFAULT_CELL_FORMAT, CellFormat
from kbl.model.literals import format_word
from kbl.support.errors import Position

BOOLEANS = ("false", "true")


class Kind(StrEnum):
    NOMINAL = "nominal"
    ORDERED = "ordered"
    HIERARCHY = "hierarchy"
    BOOLEAN = "boolean"
    INTEGER = "integer"
    NUMBER = "number"
    DATE = "date"  # days since 1970-01-01
    TIME = "time"  # seconds since midnight
    TIMESTAMP = "timestamp"  # seconds since 1970-01-01T00:00
    DURATION = "duration"  # seconds


NUMBER_KINDS = (Kind.INTEGER, Kind.NUMBER)  # the numeric kinds that are not temporal
KINDS_IN_SECONDS = frozenset({Kind.TIME, Kind.TIMESTAMP, Kind.DURATION})
TEMPORAL_KINDS = KINDS_IN_SECONDS | {Kind.DATE}
_NUMERIC_KINDS = TEMPORAL_KINDS | {Kind.INTEGER, Kind.NUMBER}


def format_magnitude(value: float, kind: Kind) -> str:
    """Return `value` as a literal of the numeric `kind`."""
    match kind:
        case Kind.DATE:
            return literals.format_date(value)
        case Kind.TIME:
            return times.format_time(value)
        case Kind.TIMESTAMP:
            return times.format_timestamp(value)
        case Kind.DURATION:
            return times.format_duration(value)
    return literals.format_number(value)


def parse_literal(text: str, kind: Kind) -> float:
    """Return the value of a literal of the numeric `kind`. Raise `ValueError` if `text` is not one."""
    match kind:
        case Kind.DATE:
            return literals.to_epoch_days(date.fromisoformat(text))
        case Kind.TIME:
            return times.parse_time(text)
        case Kind.TIMESTAMP:
            return times.parse_timestamp(text)
        case Kind.DURATION:
            return times.parse_duration(text)
    return float(text)


class AttributeFormula(Protocol):
    """The formula of a derived attribute. Its operands are attributes, so `formulas.Formula` implements it."""

    @property
    def operator(self) -> str: ...

    @property
    def operands(self) -> tuple[Any, ...]: ...

    def iter_attributes(self) -> Iterator[Attribute]: ...

    def evaluate(self, get_column: Callable[[Attribute], Any]) -> Any: ...


@dataclass(frozen=True)
class Attribute:
    """A name with a domain. Symbolic kinds list their `values`; numeric kinds may have a range."""

    name: str
    kind: Kind
    values: tuple[str, ...] = field(default=(), hash=False, repr=False)  # a hierarchy's leaves; BOOLEANS for a boolean
    open: bool = False  # the domain admits undeclared values; nominal only
    low: float | None = None
    high: float | None = None
    nodes: tuple[tuple[str, str | None], ...] = field(default=(), hash=False, repr=False)  # (node, parent), preorder
    formula: AttributeFormula | None = field(default=None, hash=False, repr=False)
    may_widen: bool = field(default=False, compare=False, repr=False)  # integers so far: a fraction makes it a number
    position: Position | None = field(default=None, compare=False, repr=False)  # its declaration
    is_observed: bool = field(default=False, compare=False, repr=False)  # `values` has all those of the examples
    cell_format: CellFormat = field(default=DEFAULT_CELL_FORMAT, hash=False, repr=False)

    def __post_init__(self) -> None:
        if self.may_widen and self.kind is not Kind.INTEGER:  # it has been widened
            object.__setattr__(self, "may_widen", False)

    @property
    def numeric(self) -> bool:
        """Whether cells are stored as floats rather than as indices into `values`."""
        return self.kind in _NUMERIC_KINDS

    @property
    def temporal(self) -> bool:
        """Whether the attribute is a date, a time, a timestamp or a duration."""
        return self.kind in TEMPORAL_KINDS

    @property
    def has_order(self) -> bool:
        """Whether the attribute is numeric, or has an ordered domain."""
        return self.numeric or self.kind is Kind.ORDERED

    @cached_property
    def codes(self) -> Mapping[str, int]:
        return {value: code for code, value in enumerate(self.values)}

    @cached_property
    def hierarchy(self) -> nx.DiGraph[str]:
        """A forest with an edge from each group to each of its members; bare values for other kinds."""

        graph: nx.DiGraph[str] = nx.DiGraph()
        graph.add_nodes_from([node for node, _ in self.nodes] or self.values)
        graph.add_edges_from((parent, node) for node, parent in self.nodes if parent is not None)
        return nx.freeze(graph)

    @cached_property
    def groups(self) -> Mapping[str, frozenset[str]]:
        """Each inner node of a hierarchy, outermost first, with the leaves under it."""
        if not self.nodes:
            return {}

        graph = self.hierarchy
        return {node: frozenset(nx.descendants(graph, node) & self.codes.keys()) for node in graph if graph[node]}

    def get_leaves(self, label: str) -> frozenset[str]:
        """Return the values that `label` denotes: the leaves of a group, or else the value itself."""
        return self.groups.get(label) or frozenset([label])

    def is_within(self, label: str | None, other: str | None) -> bool:
        """Return whether `other` denotes every value that `label` does. None, for no answer, is only within itself."""
        if label is None or other is None or not self.nodes:
            return label == other
        return self.get_leaves(label) <= self.get_leaves(other)

    def are_compatible(self, label: str | None, other: str | None) -> bool:
        """Return whether both labels can be correct for one case: they are equal, or one is a group above the other."""
        return self.is_within(label, other) or self.is_within(other, label)

    def get_ancestors(self, value: str) -> list[str]:
        """Return the groups that contain `value`, innermost first."""
        if not self.nodes:
            return []

        return [parent for parent, _, _ in nx.edge_dfs(self.hierarchy, value, orientation="reverse")]

    def format_value(self, value: float) -> str:
        """Return `value`, a cell of a numeric attribute, as text."""
        return format_magnitude(value, self.kind)

    def parse_value(self, text: str) -> float:
        """Return the value that `format_value` formats as `text`. Raise `ValueError` if there is none."""
        return parse_literal(text, self.kind)

    def to_json_value(self, value: float) -> str | float:
        return self.format_value(value) if self.temporal else literals.normalize_number(value)

    def format_domain(self) -> str:
        match self.kind:
            case Kind.NOMINAL:
                words = [format_word(value) for value in self.values]
                if self.open:
                    words.append("...")
                return "{" + ", ".join(words) + "}"
            case Kind.ORDERED:
                return "{" + " < ".join(map(format_word, self.values)) + "}"
            case Kind.HIERARCHY:
                return self._format_subtrees([node for node, parent in self.nodes if parent is None])
        low, high = ("" if bound is None else self.format_value(bound) for bound in (self.low, self.high))
        if low or high:
            return f"{self.kind} {low}..{high}"
        return f"{self.kind} ..." if self.may_widen else str(self.kind)

    def _format_subtrees(self, nodes: list[str]) -> str:
        graph = self.hierarchy
        subtrees = (
            f"{format_word(node)}: {self._format_subtrees(list(graph[node]))}" if graph[node] else format_word(node)
            for node in nodes
        )
        return "{" + ", ".join(subtrees) + "}"

    def __str__(self) -> str:
        if self.formula:
            return f"attribute {format_word(self.name)} = {self.formula}"
        declaration = f"attribute {format_word(self.name)}: {self.format_domain()}"
        return f"{declaration} {self.cell_format}" if self.cell_format else declaration

    def to_dict(self) -> dict[str, Any]:
        entry: dict[str, Any] = {"name": self.name, "kind": str(self.kind)}
        if not self.numeric:
            entry |= {"values": list(self.values), "open": self.open}
        entry |= {
            key: self.to_json_value(bound)
            for key, bound in (("min", self.low), ("max", self.high))
            if bound is not None
        }
        if self.may_widen:
            entry["open"] = True
        if self.nodes:
            entry["parents"] = dict(self.nodes)
        if self.cell_format:
            entry["format"] = self.cell_format.to_dict()
        if self.formula:
            entry["formula"] = str(self.formula)
        return entry


@dataclass(frozen=True)
class Roles:
    """The columns that have a role other than feature."""

    target: str | None = None
    key: str | None = None
    weights: str | None = None
    ignored: tuple[str, ...] = ()
    positions: Mapping[str, Position] = field(default_factory=dict, compare=False, repr=False)  # where each was named
    has_default_target: bool = field(default=False, compare=False, repr=False)  # no source declares `target`
