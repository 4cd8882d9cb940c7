"""`kbl lsp`, driven by a real client over standard input and output."""

import asyncio
import sys

from lsprotocol import types as lsp
from pygls.lsp.client import LanguageClient
from pygments.lexers import get_lexer_for_filename
from pygments.token import Error, Keyword

from kbl.session.sources import get_bundled_lessons

DOCUMENT_TEXT = """include "domains.kbl"
examples {
  sky,   play
  sunny, yes
  rain,  no
  rain,  yes
}
rules r for play {
  [sky=rain] -> no
  else -> yes
}
"""


async def run_editor_session(directory):
    client = LanguageClient("test", "1")
    published = asyncio.Queue()
    client.feature(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda params: published.put_nowait(params.diagnostics))
    await client.start_io(sys.executable, "-m", "kbl", "lsp")
    try:
        await client.initialize_async(lsp.InitializeParams(lsp.ClientCapabilities()))
        client.initialized(lsp.InitializedParams())
        uri = (directory / "main.kbl").as_uri()
        document = lsp.TextDocumentIdentifier(uri)
        responses = {}
        client.text_document_did_open(lsp.DidOpenTextDocumentParams(lsp.TextDocumentItem(uri, "kbl", 1, DOCUMENT_TEXT)))
        responses["clean"] = await published.get()
        sky_position = lsp.Position(8, 4)
        responses["hover"] = await client.text_document_hover_async(lsp.HoverParams(document, sky_position))
        responses["definition"] = await client.text_document_definition_async(
            lsp.DefinitionParams(document, sky_position)
        )
        responses["values"] = await client.text_document_completion_async(
            lsp.CompletionParams(document, lsp.Position(8, 7))
        )
        formatting_params = lsp.DocumentFormattingParams(document, lsp.FormattingOptions(2, True))
        responses["edits"] = await client.text_document_formatting_async(formatting_params)
        invalid_change = lsp.TextDocumentContentChangeWholeDocument(
            DOCUMENT_TEXT + 'never [sky in {"😀", suny}]\nnever [sky = suny]'
        )
        client.text_document_did_change(
            lsp.DidChangeTextDocumentParams(lsp.VersionedTextDocumentIdentifier(2, uri), [invalid_change])
        )
        responses["broken"] = await published.get()
        await client.shutdown_async(None)
        return responses
    finally:
        client.exit(None)
        await client.stop()


def test_an_editor_gets_diagnostics_hover_definition_completion_and_formatting(tmp_path):
    tmp_path /= "my café 100%"  # its URI has percent-escapes
    tmp_path.mkdir()
    (tmp_path / "domains.kbl").write_text("\nattribute sky: {sunny, rain}\nattribute play: {no, yes}")
    responses = asyncio.run(asyncio.wait_for(run_editor_session(tmp_path), timeout=90))

    def filter_errors(diagnostics):
        return [diagnostic for diagnostic in diagnostics if diagnostic.severity == lsp.DiagnosticSeverity.Error]

    assert filter_errors(responses["clean"]) == []
    assert responses["hover"].contents.value.split("\n") == [
        "attribute sky: {sunny, rain}",
        "# rule 1 covers 2 examples and decides 2: -> no (no: 1, yes: 1)",
    ]
    assert (responses["definition"].uri, responses["definition"].range.start) == (
        (tmp_path / "domains.kbl").as_uri(),
        lsp.Position(1, 10),
    )
    assert [item.label for item in responses["values"]] == ["sunny", "rain"]
    assert responses["edits"][0].new_text == DOCUMENT_TEXT.replace("sky=rain", "sky = rain")
    emoji_error, typo_error = filter_errors(responses["broken"])
    assert emoji_error.range == lsp.Range(lsp.Position(11, 15), lsp.Position(11, 19))  # UTF-16 units
    assert "did you mean 'sunny'" in typo_error.message


def test_registered_pygments_lexer_tokenizes_every_lesson():
    lexer = get_lexer_for_filename("any.kbl")
    for path in get_bundled_lessons().values():
        token_types = {token_type for token_type, _ in lexer.get_tokens(path.read_text("utf-8"))}
        assert Keyword in token_types and Error not in token_types
