"""The Language Server Protocol handlers. They convert between the protocol's types and `DocumentAnalysis`."""

import asyncio
from dataclasses import replace
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path
from urllib.parse import unquote

from lsprotocol import types as lsp
from pygls.lsp.server import LanguageServer

from kbl.app.completion import complete_text
from kbl.app.lsp.document import DocumentAnalysis
from kbl.language.formatter import format_source
from kbl.readers.text import normalize_line_endings
from kbl.support.errors import KblError, Position, Problem
from kbl.support.text_layout import detect_line_ending

_DEBOUNCE_SECONDS = 0.2  # the time without edits after which a document is checked
_ANALYSIS_CACHE_SIZE = 8

_SEVERITIES = {
    "error": lsp.DiagnosticSeverity.Error,
    "warning": lsp.DiagnosticSeverity.Warning,
    "note": lsp.DiagnosticSeverity.Information,
}
_COMPLETION_KINDS = {
    "keyword": lsp.CompletionItemKind.Keyword,
    "attribute": lsp.CompletionItemKind.Field,
    "value": lsp.CompletionItemKind.EnumMember,
    "function": lsp.CompletionItemKind.Function,
    "predicate": lsp.CompletionItemKind.Function,
    "result": lsp.CompletionItemKind.Module,
}

_get_cached_analysis = lru_cache(maxsize=_ANALYSIS_CACHE_SIZE)(DocumentAnalysis)


def create_server() -> LanguageServer:
    ls = LanguageServer("kbl", version("kbl"))
    for event in (lsp.TEXT_DOCUMENT_DID_OPEN, lsp.TEXT_DOCUMENT_DID_CHANGE, lsp.TEXT_DOCUMENT_DID_SAVE):
        ls.feature(event)(publish_diagnostics)
    ls.feature(lsp.TEXT_DOCUMENT_COMPLETION, lsp.CompletionOptions(trigger_characters=["["]))(handle_completion)
    ls.feature(lsp.TEXT_DOCUMENT_HOVER)(handle_hover)
    ls.feature(lsp.TEXT_DOCUMENT_DEFINITION)(handle_definition)
    ls.feature(lsp.TEXT_DOCUMENT_FORMATTING)(handle_formatting)
    return ls


async def publish_diagnostics(ls: LanguageServer, params: lsp.DidOpenTextDocumentParams) -> None:
    """Publish the problems of the document, unless it changes or closes within `_DEBOUNCE_SECONDS`."""
    uri = params.text_document.uri
    text = ls.workspace.get_text_document(uri).source
    await asyncio.sleep(_DEBOUNCE_SECONDS)
    is_open = unquote(uri) in ls.workspace.text_documents  # pygls decodes the percent-escapes of its keys
    if is_open and ls.workspace.get_text_document(uri).source == text:
        _get_cached_analysis.cache_clear()  # a file that it includes may have changed
        analysis = _get_analysis(ls, uri)
        diagnostics = [_to_lsp_diagnostic(ls, analysis, problem) for problem in analysis.problems]
        ls.text_document_publish_diagnostics(lsp.PublishDiagnosticsParams(uri, diagnostics))


def handle_completion(ls: LanguageServer, params: lsp.CompletionParams) -> list[lsp.CompletionItem]:
    analysis, line, column = _resolve_cursor(ls, params.text_document.uri, params.position)
    prefix, candidates = complete_text(analysis.knowledge, analysis.get_text_before(line, column))
    prefix_range = _to_lsp_range(ls, Position("", line, column - len(prefix), len(prefix), analysis.text))
    return [
        lsp.CompletionItem(
            candidate.text, kind=_COMPLETION_KINDS[candidate.kind], text_edit=lsp.TextEdit(prefix_range, candidate.text)
        )
        for candidate in candidates
    ]


def handle_hover(ls: LanguageServer, params: lsp.HoverParams) -> lsp.Hover | None:
    analysis, line, column = _resolve_cursor(ls, params.text_document.uri, params.position)
    text = analysis.get_hover_text(line, column)
    return lsp.Hover(lsp.MarkupContent(lsp.MarkupKind.PlainText, text)) if text else None


def handle_definition(ls: LanguageServer, params: lsp.DefinitionParams) -> lsp.Location | None:
    analysis, line, column = _resolve_cursor(ls, params.text_document.uri, params.position)
    if (position := analysis.find_definition(line, column)) is None:
        return None
    uri = (
        params.text_document.uri if position.source == str(analysis.path) else Path(position.source).resolve().as_uri()
    )
    return lsp.Location(uri, _to_lsp_range(ls, position))


def handle_formatting(ls: LanguageServer, params: lsp.DocumentFormattingParams) -> list[lsp.TextEdit]:
    analysis = _get_analysis(ls, params.text_document.uri)
    try:
        formatted_text = format_source(analysis.text, str(analysis.path))
    except KblError:  # the diagnostics report the error
        return []
    if formatted_text == analysis.text:
        return []
    line_ending = detect_line_ending(ls.workspace.get_text_document(params.text_document.uri).source)
    document_range = lsp.Range(lsp.Position(0, 0), lsp.Position(analysis.text.count("\n") + 1, 0))
    return [lsp.TextEdit(document_range, formatted_text.replace("\n", line_ending))]


def _get_analysis(ls: LanguageServer, uri: str) -> DocumentAnalysis:
    document = ls.workspace.get_text_document(uri)
    return _get_cached_analysis(normalize_line_endings(document.source.removeprefix("\ufeff")), Path(document.path))


def _resolve_cursor(ls: LanguageServer, uri: str, position: lsp.Position) -> tuple[DocumentAnalysis, int, int]:
    """Return the document's analysis, and the 1-based line and column of `position`."""
    analysis = _get_analysis(ls, uri)
    cursor = ls.workspace.position_codec.position_from_client_units(analysis.text.split("\n"), position)
    return analysis, cursor.line + 1, cursor.character + 1


def _to_lsp_range(ls: LanguageServer, position: Position) -> lsp.Range:
    """Return `position` in the client's code units. A position without a column spans its whole line."""
    line = max(position.line, 1) - 1
    text = "".join(position.text.split("\n")[line : line + 1])
    count_units = ls.workspace.position_codec.client_num_units
    start, end = (position.column - 1, position.column - 1 + position.width) if position.column else (0, len(text))
    return lsp.Range(lsp.Position(line, count_units(text[:start])), lsp.Position(line, count_units(text[:end])))


def _to_lsp_diagnostic(ls: LanguageServer, analysis: DocumentAnalysis, problem: Problem) -> lsp.Diagnostic:
    """Return `problem` as a diagnostic, on the first line unless its position is in this document."""
    position = problem.position if problem.position and problem.position.source == str(analysis.path) else None
    location_prefix = f"{problem.position}: " if problem.position and not position else ""
    message = location_prefix + problem.message + (f"; {problem.hint}" if problem.hint else "")
    shown_position = replace(position or Position(""), text=analysis.text)
    return lsp.Diagnostic(_to_lsp_range(ls, shown_position), message, _SEVERITIES[problem.severity], source="kbl")
