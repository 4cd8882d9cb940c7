"""Reading of sources: `.kbl` and `.pl` files, the files that they reference, tables, rule JSON and bundled lessons."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from kbl.language.limits import MAX_SOURCE_BYTES
from kbl.language.prolog.paths import is_prolog_path
from kbl.language.statements import (
    CommentRecord,
    GoalExample,
    Include,
    InvalidStatement,
    SourceFile,
    Statement,
    TableBlock,
    TableFile,
)
from kbl.model.fact_files import FactFile
from kbl.model.literals import format_word
from kbl.model.terms import Clause, Struct
from kbl.readers.files import is_table_path, read_table
from kbl.readers.options import DEFAULT_READ_OPTIONS, ReadOptions
from kbl.readers.partitions import PartitionSet, expand_patterns, split_streamed_sources
from kbl.readers.raw import RawTable
from kbl.readers.text import read_text
from kbl.session.bif_files import is_bif_path, read_bif
from kbl.support.diagnostics import report_progress
from kbl.support.errors import KblError, LimitError, Position, Problem, collect_problems, suggest_name
lazy from kbl.language.parser import parse_statements
lazy from kbl.language.prolog.source import parse_prolog
lazy from kbl.language.rule_json import read_rule_json
lazy from kbl.readers.blocks import read_block, read_payoffs
lazy from kbl.readers.facts import make_fact_file, parse_fact_table
lazy from kbl.readers.frames import read_frame

MAX_INCLUDE_DEPTH = 50
_SOURCE_SIMILARITY_CUTOFF = 0.75

type FileUse = tuple[Path, str | None, str | None]  # a file, its sheet, and the predicate whose facts it holds


@dataclass(frozen=True)
class SourceText:
    """A source that is read as if `text` were the content of the file at `path`, such as an earlier version of it."""

    path: Path
    text: str


@cache
def get_bundled_lessons() -> dict[str, Path]:
    """Return the path of each bundled knowledge base by name."""
    directory, *_ = import_module("kbl.knowledge_bases").__path__  # importlib.resources would slow every start
    return {path.stem: path for path in sorted(Path(directory).glob("*.kbl"))}


def locate_source(source: str | os.PathLike[str]) -> Path:
    """Return the path `source` if that is a file, or else the path of the bundled knowledge base of that name."""
    path = Path(source).expanduser()
    return get_bundled_lessons()[str(source)] if str(source) in get_bundled_lessons() and not path.is_file() else path


def expand_sources(sources: Iterable[Any], stream: bool, options: ReadOptions = DEFAULT_READ_OPTIONS) -> list[Any]:
    """Replace each directory or pattern with its table files. With `stream`, read only their first rows."""
    expanded_sources: list[Any] = []
    for source in sources:
        is_bundled = isinstance(source, str) and source in get_bundled_lessons()
        expanded_sources += [source] if is_bundled else expand_patterns([source])
    heads, partitions = split_streamed_sources(expanded_sources, options) if stream else (expanded_sources, None)
    return [*heads, partitions] if partitions else heads


@dataclass
class SourceReader:
    """Reads each file once, however many sources reference it. `file_uses` holds the files read so far."""

    file_uses: dict[FileUse, None] = field(default_factory=dict)  # an ordered set
    comments: list[CommentRecord] = field(default_factory=list, init=False)  # of the sources read so far
    _fact_files: dict[tuple[str, Path, tuple[str, ...]], FactFile] = field(default_factory=dict, init=False)

    def read_source(self, source: Any, options: ReadOptions = DEFAULT_READ_OPTIONS) -> list[Statement]:
        """Return the statements of a file, a bundled knowledge base or a data frame. Each error is a `Problem`."""
        return list(_catch_errors(self._iter_source(source, options), None))

    def _iter_source(self, source: Any, options: ReadOptions) -> Iterator[Statement]:
        if isinstance(source, PartitionSet):
            self.file_uses |= {(part.path.resolve(), None, None): None for part in source.partitions}
        if isinstance(source, SourceText):
            name = str(source.path)
            statements = read_rule_json(source.text, name) if source.path.suffix.lower() == ".json" else None
            if statements is None:
                statements = self._parse_source(source.text, name)
            yield from self._expand_file(source.path, name, statements, (source.path.resolve(),))
            return
        if not isinstance(source, str | os.PathLike):
            yield source if isinstance(source, RawTable | PartitionSet) else read_frame(source)
            return
        path = locate_source(source)
        if str(path) != "-" and not path.exists():
            sibling_files = [str(other) for other in path.parent.glob("*.*")]
            hint = (
                suggest_name(str(source), [*get_bundled_lessons(), *sibling_files], _SOURCE_SIMILARITY_CUTOFF)
                or "`kbl list` shows the bundled ones"
            )
            raise KblError(f"there is no file or bundled knowledge base {str(source)!r}", hint=hint)
        yield from self._iter_file(path, options, None, ())

    def parse_text(self, text: str, path: Path) -> list[Statement]:
        """Return the statements of `text`, as if it were the content of the file at `path`."""
        statements = self._parse_source(text, str(path))
        return [*self._expand_statement(statement, path.parent, (path.resolve(),)) for statement in statements]

    def _parse_source(self, text: str, source_name: str) -> list[Statement]:
        if is_prolog_path(source_name):
            return parse_prolog(text, source_name)
        return parse_statements(text, source_name, self.comments)

    def _iter_file(
        self, path: Path, options: ReadOptions, position: Position | None, include_stack: tuple[Path, ...]
    ) -> Iterator[Statement]:
        """Yield the statements of the file at `path`, which is included at `position` through `include_stack`."""
        if (resolved_path := path.resolve()) in include_stack:
            cycle = " -> ".join(
                file.name for file in (*include_stack[include_stack.index(resolved_path) :], resolved_path)
            )
            yield Problem(f"these files include each other: {cycle}", position)
        if len(include_stack) > MAX_INCLUDE_DEPTH:
            raise LimitError(f"includes are nested more than {MAX_INCLUDE_DEPTH} deep, which is the limit", position)
        if not self._register_use((resolved_path, options.sheet if is_table_path(path) else None, None)):
            return
        report_progress(f"reading {path.name}")
        source_name = str(path)
        is_too_large = path.is_file() and path.stat().st_size > MAX_SOURCE_BYTES
        may_be_rule_json = path.suffix.lower() == ".json" and not is_too_large
        if may_be_rule_json and (json_statements := read_rule_json(read_text(path), source_name)) is not None:
            statements = json_statements
        elif is_bif_path(path):
            statements = read_bif(path)
        elif is_table_path(path):
            yield read_table(path, options)
            return
        elif is_too_large:
            message = f"a source that is not a table may have at most {MAX_SOURCE_BYTES:,} bytes"
            raise LimitError(message, Position(source_name), "move its examples and facts to table files")
        elif path in get_bundled_lessons().values():
            source_name = path.name
            statements = parse_statements(path.read_text("utf-8"), source_name, self.comments)
        else:
            statements = self._parse_source(read_text(path), source_name)
        yield from self._expand_file(path, source_name, statements, (*include_stack, resolved_path))

    def _expand_file(
        self, path: Path, source_name: str, statements: list[Statement], include_stack: tuple[Path, ...]
    ) -> Iterator[Statement]:
        """Yield the expansion of the `statements` of the file at `path`, and then the record of that file."""
        own_statements: list[Statement] = []
        included_paths = []
        for statement in statements:
            if isinstance(statement, Clause):  # most of a large file
                own_statements.append(statement)
                yield statement
                continue
            contents = self._expand_statement(statement, path.parent, include_stack)
            yield from contents
            if not isinstance(statement, Include):
                own_statements += contents
            elif os.path.isfile(included_path := path.parent / statement.path.text):  # noqa: PTH113
                included_paths.append(included_path.resolve())
        has_examples = any(_supplies_examples(entry) for entry in statements if not isinstance(entry, Clause))
        yield SourceFile(path.resolve(), source_name, tuple(own_statements), tuple(included_paths), has_examples)

    def _expand_statement(
        self, statement: Statement, directory: Path, include_stack: tuple[Path, ...]
    ) -> list[Statement]:
        """Return the contents of an include or a table, and any other statement as it is."""
        if not isinstance(statement, Include | TableFile | TableBlock):
            return [statement]
        position = statement.position if isinstance(statement, TableBlock) else statement.path.position
        contents = list(_catch_errors(self._iter_contents(statement, directory, include_stack), position))
        if contents:
            self.comments[:] = [
                replace(record, subject=contents[0]) if record.subject is statement else record
                for record in self.comments
            ]
        return contents

    def _iter_contents(
        self, statement: Include | TableFile | TableBlock, directory: Path, include_stack: tuple[Path, ...]
    ) -> Iterator[Statement]:
        if isinstance(statement, TableBlock):
            raw_table = read_block(statement.text, statement.position)
            yield raw_table if statement.table_kind == "examples" else read_payoffs(raw_table)
            return
        path = directory / statement.path.text
        position = statement.path.position
        if not os.path.isfile(path):  # noqa: PTH113  (also returns False for an invalid file name)
            raise KblError(
                f"there is no file {str(path)!r}", position, "paths are relative to the file that names them"
            )
        if isinstance(statement, Include):
            yield from self._iter_file(path, DEFAULT_READ_OPTIONS, position, include_stack)
        elif statement.polarity is not None:
            yield from self._read_goal_examples(statement, path)
        elif statement.predicate:
            yield self._read_fact_file(statement, path)
        elif self._register_use((path.resolve(), statement.options.sheet, None)):
            yield _read_table_file(statement, path)

    def _read_fact_file(self, statement: TableFile, path: Path) -> FactFile:
        """Return the facts of `statement`. Every file that names them gets them, since its results may own them."""
        assert statement.predicate is not None
        predicate = statement.predicate
        key = predicate.text, path.resolve(), _format_options(statement.options)
        if key not in self._fact_files:
            self._register_use((path.resolve(), statement.options.sheet, predicate.text))
            self._fact_files[key] = make_fact_file(_read_table_file(statement, path), *key, predicate.position)
        return self._fact_files[key]

    def _read_goal_examples(self, statement: TableFile, path: Path) -> Iterator[GoalExample]:
        assert statement.predicate is not None and statement.polarity is not None
        predicate = statement.predicate
        self._register_use((path.resolve(), statement.options.sheet, predicate.text))
        for row in parse_fact_table(_read_table_file(statement, path)):
            yield GoalExample(Struct(predicate.text, row, predicate.position), statement.polarity)

    def _register_use(self, use: FileUse) -> bool:
        """Add `use` to `file_uses`, and return whether it is new."""
        is_new = use not in self.file_uses
        self.file_uses[use] = None
        return is_new


def _read_table_file(statement: TableFile, path: Path) -> RawTable:
    report_progress(f"reading {path.name}")
    return read_table(path, statement.options)


def _format_options(options: ReadOptions) -> tuple[str, ...]:
    """Return `options` as the language writes them after a path."""
    phrases = []
    if options.sheet is not None:
        phrases.append(f"sheet {format_word(options.sheet)}")
    if options.encoding is not None:
        phrases.append(f"encoding {format_word(options.encoding)}")
    if options.header_row is not None:
        phrases.append(f"header {options.header_row}" if options.has_header else "no header")
    return tuple(phrases)


def _supplies_examples(statement: Statement) -> bool:
    match statement:
        case TableBlock():
            return statement.table_kind == "examples"
        case TableFile():
            return statement.predicate is None or statement.polarity is not None
        case Include():
            return (
                is_table_path(path := Path(statement.path.text))
                and not is_bif_path(path)
                and path.suffix.lower() != ".json"
            )
    return isinstance(statement, GoalExample)


def _catch_errors(statements: Iterator[Statement], position: Position | None) -> Iterator[Statement]:
    """Yield `statements` until one raises, and then the problems of that error."""
    problems: list[Problem] = []
    with collect_problems(problems, position):
        yield from statements
    if problems:
        yield from problems
        yield InvalidStatement(None)
