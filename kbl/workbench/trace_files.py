"""Writing the trace of a question to a model."""

from dataclasses import replace
from pathlib import Path

from kbl.model.results import Result
from kbl.model.traces import Trace
from kbl.session.state import Session
from kbl.support.diagnostics import log_info
lazy from kbl.output.traces import get_trace_format, render_traces
lazy from kbl.session.safe_write import write_output


def write_trace(session: Session, model: Result, trace: Trace, path: Path, force: bool) -> None:
    """Write `trace`, followed by `model`, in the format that the suffix of `path` gives."""
    text = render_traces([replace(model, trace=trace, provenance=None)], get_trace_format(path))
    write_output(session, path, text, "export", force)
    log_info(f"wrote the trace to {path}")
