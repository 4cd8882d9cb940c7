"""The overwrite guard. kbl replaces a file only if it can show that nothing in it would be lost."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal

from kbl.language.prolog.paths import is_prolog_path
from kbl.model.protocols import SupportsRecords
from kbl.model.results import Result
from kbl.readers.files import get_table_format
from kbl.session.data_loss_check import find_loss
from kbl.session.state import Session
from kbl.session.write_log import is_unchanged_output, record_write
from kbl.support.diagnostics import format_parameter, warn
from kbl.support.errors import KblError, Position
from kbl.support.files import Content, iter_chunks, write_atomically, write_standard_output
from kbl.support.text_layout import format_count

type OutputKind = Literal["results", "export", "picture", "report", "table of predictions", "template"]

STANDARD_OUTPUT = Path("-")


def write_output(
    session: Session,
    path: Path,
    content: Content,
    kind: OutputKind,
    force: bool = False,
    *,
    results: Sequence[Result] = (),
    input_paths: Iterable[Path] = (),
) -> None:
    """Write `content` atomically to `path`, or to standard output if that is `-`.

    `results` are those that a `.kbl` or JSON file of the kind "results" will hold. `input_paths` were read to produce
    `content`; like the session's sources, they are not replaced without `force`.
    """
    for result in results if kind == "results" else ():
        if isinstance(result, SupportsRecords):
            cases = format_count(result.record_count, "training case")
            warn(f"the saved {result.name} holds {cases}, which anyone who gets the file can read")
    if path == STANDARD_OUTPUT:
        write_standard_output(content)
        return
    if not force and _has_content(path):
        if any(source.exists() and path.samefile(source) for source in (*session.loaded_files, *input_paths)):
            raise _make_refusal(path, "this file is one of the sources")
        if kind == "results":
            _check_nothing_lost(session, path, results, content if isinstance(content, str) else "")
        elif not (is_unchanged_output(path, kind) or _has_same_content(path, content)):
            raise _make_refusal(path, f"this file is not an unedited {kind} that kbl wrote, and would be lost")
    write_atomically(path, content)
    if path.is_file():
        record_write(path, kind)


def save_knowledge(session: Session, path: Path, text: str, results: Sequence[Result] | None, force: bool) -> None:
    """Write `text`, which holds `results`.

    If `results` is None, it holds the whole knowledge base, and may replace a file that the session loaded.
    """
    if get_table_format(path) and not (force or _has_content(path)):
        hint = "end its name in .kbl, or use export for another format"
        raise KblError(f"a {path.suffix} file would be read back as a table", Position(str(path)), hint)
    if is_prolog_path(path):
        hint = "end its name in .kbl, or export to prolog"
        raise KblError("a .pl file would be read back as Prolog, which is not kbl's syntax", Position(str(path)), hint)
    if results is not None:
        write_output(session, path, text, "results", force, results=results)
        return
    all_results = list(session.state.knowledge.results.values())
    if not force and _has_content(path) and session.is_loaded_unchanged(path):
        _check_nothing_lost(session, path, all_results, text, is_loaded=True)
        force = True
    write_output(session, path, text, "results", force, results=all_results)
    if path != STANDARD_OUTPUT:
        session.mark_saved(path)


def _check_nothing_lost(
    session: Session, path: Path, results: Sequence[Result], new_text: str, is_loaded: bool = False
) -> None:
    if loss := find_loss(path, session.state.knowledge, results, is_loaded, new_text):
        reason = f"this file holds {loss}, which would be lost"
        if is_loaded and session.state.edited_results:
            raise KblError(
                reason,
                Position(str(path)),
                "write only the edited rules with `save --in-place` (in Python, save_in_place), or choose another file",
            )
        raise _make_refusal(path, reason)


def _has_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def _has_same_content(path: Path, content: Content) -> bool:
    if not isinstance(content, str | bytes):  # a stream can be read only once
        return False
    data = b"".join(iter_chunks(content))
    return path.stat().st_size == len(data) and path.read_bytes() == data


def _make_refusal(path: Path, reason: str) -> KblError:
    hint = f"choose another file, or overwrite it with {format_parameter('force', True)}"
    return KblError(reason, Position(str(path)), hint)
