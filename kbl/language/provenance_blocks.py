"""A result's text with its `provenance` block: printing it, and verifying it when it is read back.

The layout is the trace as comments, the `provenance` block, the notes as comments, and the model's block. The
`provenance` block has a checksum of each of the other three, so that kbl can prove that they are its own and unedited.
The names and notes of rules are outside the checksum, because they change neither an answer nor a count.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from kbl.language.statements import ProvenanceBlock, ResultStatement
from kbl.model.literals import QUOTED_TEXT, format_comments, format_word
from kbl.model.protocols import SupportsAnnotations
from kbl.model.provenance import Provenance, ProvenanceEntries
from kbl.model.results import Result
from kbl.support.digests import compute_digest

_MAX_ADJACENT_USER_LINES = 50  # directly above or below generated comments; bounds the search for those
_STRING_OR_LAYOUT = re.compile(rf"({QUOTED_TEXT})|\s+|#.*")


@dataclass(frozen=True)
class SourceSpan:
    """The part of `text` that one statement occupies."""

    text: str
    start: int
    end: int

    def get_comments_above(self) -> tuple[str, ...]:
        """Return the text of the comment lines that directly precede the statement."""
        comments = []
        line_start = self.text.rfind("\n", 0, self.start) + 1
        while line_start:
            line_end = line_start - 1
            line_start = self.text.rfind("\n", 0, line_end) + 1
            line = self.text[line_start:line_end].strip()
            if not line.startswith("#"):
                break
            comments.append(line.removeprefix("#").removeprefix(" "))
        return tuple(reversed(comments))


@dataclass(frozen=True)
class ResultMetadata:
    provenance: Provenance | None = None
    notes: tuple[str, ...] = ()
    trace: tuple[str, ...] = ()

    def attach_to[R: ResultStatement](self, statement: R) -> R:
        return replace(statement, provenance=self.provenance, notes=self.notes, trace=self.trace)


def format_preamble(result: Result, is_stale: bool = False) -> list[str]:
    """Return the lines that a file stores above the block of `result`: its trace, its provenance and its notes."""
    if result.provenance is None:
        return format_comments([*result.trace, *result.notes])
    block = (result.without_annotations() if isinstance(result, SupportsAnnotations) else result).format_block()
    provenance = replace(result.provenance, is_stale=is_stale or result.provenance.is_stale)
    entries = provenance.to_entries(_compute_block_checksum(block))
    for key, lines in (("notes", result.notes), ("trace", result.trace)):
        if lines:
            entries[key] = [_compute_comments_checksum(lines)]
    provenance_lines = format_provenance_block(result.name, entries)
    return [*format_comments(result.trace), *provenance_lines, *format_comments(result.notes)]


def format_provenance_block(result_name: str, entries: ProvenanceEntries) -> list[str]:
    return [
        f"provenance {format_word(result_name)} {{",
        *(f"  {format_word(key)}: {', '.join(map(format_word, values))}" for key, values in entries.items()),
        "}",
    ]


def read_metadata(
    block: ProvenanceBlock, block_span: SourceSpan, model_span: SourceSpan, model_text: str
) -> ResultMetadata:
    """Return what `block` says of the model at `model_span`. Comments count only if their checksum matches.

    `model_text` is the part of the model that its checksum covers.
    """

    def get_verified_comments(key: str, span: SourceSpan) -> tuple[str, ...]:
        comments = span.get_comments_above()
        checksums = block.entries.get(key, ())
        for user_line_count in range(min(len(comments), _MAX_ADJACENT_USER_LINES + 1) if checksums else 0):
            for lines in (comments[user_line_count:], comments[: len(comments) - user_line_count]):
                if _compute_comments_checksum(lines) in checksums:
                    return lines
        return ()

    checksum = _compute_block_checksum(model_text)
    return ResultMetadata(
        Provenance.from_entries(block.entries, checksum),
        get_verified_comments("notes", model_span),
        get_verified_comments("trace", block_span),
    )


def _compute_block_checksum(block: str) -> str:
    """Return a checksum that ignores comments and white space outside strings."""
    return compute_digest("".join(map(_remove_layout, block.split("\n"))))


def _remove_layout(line: str) -> str:
    if '"' in line or "#" in line:
        return _STRING_OR_LAYOUT.sub(r"\1", line)
    return "".join(line.split())  # several times faster


def _compute_comments_checksum(lines: Sequence[str]) -> str:
    return compute_digest(format_comments(tuple(lines)))
