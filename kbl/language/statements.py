"""The abstract syntax tree: statements as written, before name resolution."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Literal

from kbl.model.attributes import Attribute
from kbl.model.block_lines import BlockLine
from kbl.model.fact_files import FactFile
from kbl.model.payoffs import Payoffs
from kbl.model.provenance import Provenance, ProvenanceEntries
from kbl.model.results import Result
from kbl.model.terms import Clause, Signature, Struct
from kbl.readers.options import ReadOptions
from kbl.readers.partitions import PartitionSet
from kbl.readers.raw import RawTable
from kbl.support.errors import Position, Problem

FORMAT_VERSION = 2
READABLE_FORMAT_VERSIONS = (1, 2)
TYPED_SOURCE = "<input>"  # the name of the source of what is typed in the REPL or given to `tell`


@dataclass(frozen=True, slots=True)
class SourceWord:
    """An unquoted name or value, with its source position."""

    text: str
    position: Position = field(compare=False)


@dataclass(frozen=True, slots=True)
class Comments:
    """The user's comments on one line of code, each with its `#`. An empty string in `above` is a blank line."""

    above: tuple[str, ...] = ()
    trailing: str = ""

    def __bool__(self) -> bool:
        return any(self.lines)

    @property
    def lines(self) -> list[str]:
        return [*self.above, self.trailing] if self.trailing else list(self.above)

    def append_trailing(self, code: str) -> str:
        return f"{code}  {self.trailing}" if self.trailing else code

    def merge(self, other: Comments) -> Comments:
        """Return both, without the lines of `other` that these have already, as when two sources repeat a statement."""
        if not self:
            return other
        own_lines = set(self.lines)
        new_lines = [line for line in other.lines if line and line not in own_lines]
        if not self.trailing and new_lines[-1:] == [other.trailing]:
            return Comments((*self.above, *new_lines[:-1]), other.trailing)
        return Comments((*self.above, *new_lines), self.trailing)


@dataclass(frozen=True, slots=True)
class WrittenSelector:
    """An unresolved selector. Each relation is `in`, `not in`, `<`, `<=`, `>` or `>=`, with its values."""

    attribute: SourceWord
    relations: tuple[tuple[str, tuple[SourceWord, ...]], ...]
    unknown: bool = False


@dataclass(frozen=True)
class FormulaCall:
    """An operator or function of a formula, with its operands. A word is an attribute's name."""

    operator: SourceWord
    operands: tuple[Expression, ...]


@dataclass(frozen=True)
class FormulaConstant:
    """A number, date, time, timestamp or duration in a formula."""

    word: SourceWord


Expression = FormulaCall | WrittenSelector | SourceWord | FormulaConstant


@dataclass(frozen=True)
class Derivation:
    """`attribute name = expression`."""

    name: SourceWord
    expression: Expression


@dataclass(frozen=True)
class RoleDeclaration:
    role: str  # target, key, weights or ignore
    column: SourceWord
    overrides: bool = field(default=False, compare=False)  # from an option or the REPL: takes precedence over files


@dataclass(frozen=True)
class ImmutableDeclaration:
    """An attribute that no counterfactual may change."""

    attribute: SourceWord


@dataclass(frozen=True)
class Include:
    path: SourceWord


@dataclass(frozen=True)
class TableFile:
    """`examples from`, or with a predicate `facts ... from`, `positive ... from` or `negative ... from`."""

    path: SourceWord
    options: ReadOptions
    predicate: SourceWord | None = None
    polarity: bool | None = None  # whether the rows are positive or negative examples; None for facts


@dataclass(frozen=True)
class TableBlock:
    table_kind: Literal["examples", "payoffs"]
    text: str
    position: Position


@dataclass(frozen=True)
class GoalExample:
    """A `positive` or `negative` ground goal."""

    goal: Struct
    positive: bool


@dataclass(frozen=True)
class OperationalDeclaration:
    signature: Signature
    position: Position = field(compare=False)


@dataclass(frozen=True)
class NeverConstraint:
    selectors: tuple[WrittenSelector, ...]


@dataclass(frozen=True, slots=True)
class WrittenRule:
    selectors: tuple[WrittenSelector, ...] | None  # None is `else`
    label: SourceWord  # the class, or the first word of `formula`
    counts: tuple[tuple[SourceWord, float], ...] = ()
    name: SourceWord | None = None
    note: str | None = None
    formula: Expression | None = None
    comments: Comments = field(default=Comments(), compare=False)


@dataclass(frozen=True)
class WrittenResult:
    """A model's block, before its names are resolved."""

    name: SourceWord
    provenance: Provenance | None = field(default=None, compare=False, kw_only=True)
    notes: tuple[str, ...] = field(default=(), compare=False, kw_only=True)
    trace: tuple[str, ...] = field(default=(), compare=False, kw_only=True)


@dataclass(frozen=True)
class WrittenRules(WrittenResult):
    target: SourceWord
    rules: tuple[WrittenRule, ...]


@dataclass(frozen=True)
class WrittenModel(WrittenResult):
    """A `model` block. The class that is registered for `kind` parses its `body`."""

    target: SourceWord
    kind: SourceWord
    tested_attributes: tuple[SourceWord, ...]
    body: tuple[str, ...]
    body_position: Position | None = field(default=None, compare=False)  # of its first line; None in JSON


@dataclass(frozen=True)
class WrittenBlock(WrittenResult):
    """A block with a keyword of its own, such as `network`. The class that is registered for it parses its `lines`."""

    keyword: str
    lines: tuple[BlockLine, ...]


@dataclass(frozen=True)
class ProvenanceBlock:
    """A `provenance` block. The parser merges it into the result that it names."""

    result_name: str
    entries: ProvenanceEntries


@dataclass(frozen=True)
class InvalidStatement:
    """A statement that could not be read. Unknown-name errors are suppressed for the `names` that it may define."""

    names: tuple[str, ...] | None  # None for a whole file or table, which may have defined any


@dataclass(frozen=True, eq=False)
class SourceFile:
    """A record of a file that was read, from which the loader tells which definitions each result owns."""

    path: Path  # resolved
    name: str  # as positions give it
    statements: tuple[Statement, ...]  # without those of its includes
    included_paths: tuple[Path, ...]  # resolved
    has_examples: bool


@dataclass(frozen=True, eq=False)
class CommentRecord:
    """The comments on one `line`, counted from 0, of the printed `subject`. Without a subject, that is the file."""

    CLOSING_LINE: ClassVar[int] = -1

    subject: Statement | None
    line: int
    comments: Comments


# `SourceReader` replaces each Include, TableFile and TableBlock with its contents.
Statement = (
    Attribute
    | Derivation
    | RoleDeclaration
    | ImmutableDeclaration
    | Include
    | TableFile
    | TableBlock
    | SourceFile
    | FactFile
    | RawTable
    | PartitionSet
    | Payoffs
    | Clause
    | GoalExample
    | OperationalDeclaration
    | NeverConstraint
    | WrittenResult
    | Result
    | InvalidStatement
    | Problem
)


type ResultStatement = Result | WrittenResult


def get_result_position(statement: ResultStatement) -> Position | None:
    return statement.position if isinstance(statement, Result) else statement.name.position


def get_declared_name(statement: Attribute | Derivation | ResultStatement) -> str:
    return statement.name if isinstance(statement.name, str) else statement.name.text
