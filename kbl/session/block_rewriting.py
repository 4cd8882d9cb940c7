"""Writing a stored rule set back into its source file. All text outside its block and its provenance stays."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from lark import Token

from kbl.language.comment_extraction import find_part_starts
from kbl.language.comment_index import CommentIndex
from kbl.language.name_references import iter_referenced_names
from kbl.language.parser import StatementTree, iter_statement_trees, parse_statements
from kbl.language.provenance_blocks import format_provenance_block
from kbl.language.rule_conclusions import convert_to_expression
from kbl.language.statements import TYPED_SOURCE, CommentRecord, WrittenRule, WrittenRules
from kbl.model.literals import format_comments, unquote
from kbl.model.provenance import STALE_MESSAGE, Integrity
from kbl.model.rules import format_counts
from kbl.readers.text import decode_text, read_bytes
from kbl.session.rule_references import AnyRuleSet
from kbl.session.source_formatting import encode_like
from kbl.session.sources import get_bundled_lessons
from kbl.session.state import Session
from kbl.support.errors import KblError, Position
from kbl.support.files import write_atomically


def rewrite_blocks(session: Session, rule_sets: Iterable[AnyRuleSet], is_edit_allowed: bool) -> list[Path]:
    """Write stored `rule_sets` into the files that they come from, and return the files that changed.

    Unless `is_edit_allowed`, only counts may differ from a file. A refusal raises `KblError` before any file changes.
    """
    files: dict[Path, _SourceFile] = {}
    names = []
    for rule_set in rule_sets:
        statement, path = _find_source(session, rule_set.name)
        if path not in files:
            files[path] = _SourceFile.read(session, path, statement)
        files[path].update_block(rule_set, statement, is_edit_allowed)
        names.append(rule_set.name)
    changed_files = [file for file in files.values() if file.text != file.original_text]
    for file in changed_files:
        write_atomically(file.path, encode_like(file.text, file.content, file.encoding))
        if file.is_unchanged:
            session.record_file_version(file.path)
    session.mark_results_saved(names)
    return [file.path for file in changed_files]


def is_from_user_file(session: Session, result_name: str) -> bool:
    """Return whether a stored result is a `rules` block of a `.kbl` file that is not a bundled one."""
    statement = session.get_result_statement(result_name)
    if not isinstance(statement, WrittenRules):
        return False
    path = Path(statement.name.position.source)
    user_files = session.loaded_files - {*map(Path.resolve, get_bundled_lessons().values())}
    return path.resolve() in user_files and path.suffix.lower() != ".json" and path.is_file()


def _find_source(session: Session, result_name: str) -> tuple[WrittenRules, Path]:
    if not is_from_user_file(session, result_name):
        raise _make_refusal(f"{result_name} does not come from a .kbl file of yours", None)
    statement = session.get_result_statement(result_name)
    assert isinstance(statement, WrittenRules)
    return statement, Path(statement.name.position.source)


def _make_refusal(reason: str, path: Path | None) -> KblError:
    return KblError(reason, Position(str(path)) if path else None, "save it to another file")


@dataclass
class _SourceFile:
    path: Path
    content: bytes
    encoding: str
    original_text: str
    text: str
    is_unchanged: bool  # since the session loaded or wrote it

    @classmethod
    def read(cls, session: Session, path: Path, statement: WrittenRules) -> _SourceFile:
        content = read_bytes(path)
        text, encoding = decode_text(content, str(path))
        is_unchanged = text == statement.name.position.text or session.has_file_version(path)
        return cls(path, content, encoding, text, text, is_unchanged)

    def update_block(self, rule_set: AnyRuleSet, statement: WrittenRules, is_edit_allowed: bool) -> None:
        """Put `rule_set`, which is `statement` resolved, into `text`."""
        blocks = (block for block in parse_statements(self.text, "") if isinstance(block, WrittenRules))
        original = next((block for block in blocks if block.name == statement.name), None)
        if original and original.rules == statement.rules:
            return
        has_same_rules = original is not None and _remove_counts(original) == _remove_counts(statement)
        if original is None or not (has_same_rules or (is_edit_allowed and self.is_unchanged)):
            reason = "has changed since it was loaded" if is_edit_allowed else f"holds other rules for {rule_set.name}"
            raise _make_refusal(f"this file {reason}", self.path)
        name = statement.name.text
        gap_start, provenance_span, tokens = _locate_block(self.text, name)
        start, end = tokens[0].start_pos or 0, tokens[-1].end_pos or 0
        if has_same_rules:
            block = "".join(_iter_block_parts(self.text, tokens, statement.rules))
        else:
            self._check_attributes(rule_set, statement)
            block = _replace_rules(self.text, tokens, rule_set, statement)
        gap = self.text[gap_start:start]
        provenance = statement.provenance
        if provenance and provenance.integrity is Integrity.EDITED:  # its notes describe the rules as they were learned
            gap = self.text[gap_start : provenance_span.start] + self.text[provenance_span.stop : start]
            generated_lines = set(format_comments([*original.trace, *original.notes, STALE_MESSAGE]))
            gap = "\n".join(line for line in gap.split("\n") if line.strip() not in generated_lines)
            gap += "".join(f"{line}\n" for line in format_provenance_block(name, provenance.to_entries("")))
        elif provenance and original.provenance and original.provenance.integrity is Integrity.EDITED:
            raise _make_refusal(f"this file holds an edited version of {rule_set.name}", self.path)
        self.text = self.text[:gap_start] + gap + block + self.text[end:]

    def _check_attributes(self, rule_set: AnyRuleSet, statement: WrittenRules) -> None:
        """Raise `KblError` if the file could not resolve a name in the printed rules."""
        written_names = set(iter_referenced_names(statement))
        for attribute in rule_set.tested_attributes:
            is_typed = attribute.position is not None and attribute.position.source == TYPED_SOURCE
            if is_typed or (attribute.name not in written_names):
                raise _make_refusal(f"the rules test {attribute.name!r}, whose declaration is in no file", self.path)


def _remove_counts(block: WrittenRules) -> WrittenRules:
    """Return `block` without its counts, and without the difference that they make to parsing a one-word conclusion."""
    rules = (
        replace(rule, counts=(), formula=rule.formula or convert_to_expression(rule.label)) for rule in block.rules
    )
    return replace(block, rules=tuple(rules))


def _locate_block(text: str, name: str) -> tuple[int, range, list[Token]]:
    """Return the end of the statement before a result, the span of any provenance block, and the block's tokens."""
    preceding_end = 0
    provenance_span = None
    for parsed in iter_statement_trees(text, ""):
        if not isinstance(parsed, StatementTree):
            continue
        tokens = parsed.tokens
        start, end = tokens[0].start_pos or 0, tokens[-1].end_pos or 0
        if tokens[0].type == "_RULES" and unquote(tokens[1]) == name:
            return preceding_end, provenance_span or range(start, start), tokens
        if tokens[0].type == "_PROVENANCE" and unquote(tokens[1]) == name:
            provenance_span = range(start, end + text.startswith("\n", end))
        elif provenance_span is None:
            preceding_end = end
    raise LookupError(name)


def _replace_rules(text: str, tokens: list[Token], rule_set: AnyRuleSet, statement: WrittenRules) -> str:
    """Return the block of `tokens` with the rules of `rule_set`, and the comments of the block and of `statement`."""
    block_text = text[tokens[0].start_pos : tokens[-1].end_pos]
    records: list[CommentRecord] = []
    parse_statements(block_text, "", records)
    comments = CommentIndex()
    for record in records:
        comments.add("", record.line, record.comments)
    for line, rule in enumerate(statement.rules, 1):
        comments.add("", line, rule.comments)
    return comments.attach("", replace(rule_set, name=statement.name.text).format_block())


def _iter_block_parts(text: str, tokens: list[Token], rules: tuple[WrittenRule, ...]) -> Iterator[str]:
    """Yield the text of a `rules` block in parts, with the counts of `rules` after each conclusion."""
    offset = tokens[0].start_pos
    for (start, end), rule in zip(pairwise(sorted(find_part_starts(tokens))), rules, strict=True):
        conclusion_end, counts_end = _locate_counts(tokens[start:end])
        yield text[offset:conclusion_end]
        yield format_counts({label.text: count for label, count in rule.counts})
        offset = counts_end
    yield text[offset : tokens[-1].end_pos]


def _locate_counts(rule_tokens: list[Token]) -> tuple[int | None, int | None]:
    """Return the offsets of the end of a rule's conclusion, and of the end of any counts after it."""
    types = [token.type for token in rule_tokens]
    end = types.index("_NOTE") if "_NOTE" in types else len(types)
    if "_THEN" in types:
        start = types.index("_THEN") + 2
    else:
        start = types.index("_STATISTICS") if "_STATISTICS" in types else end
    return rule_tokens[start - 1].end_pos, rule_tokens[end - 1].end_pos
