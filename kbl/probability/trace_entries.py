"""The JSON of an answer's trace, with the keys that a learned result has."""

from typing import Any

from kbl.model.traces import Trace


def make_trace_entries(trace: Trace) -> dict[str, Any]:
    return {"trace": list(trace), "trace_steps": [step.to_dict() for step in trace.steps]}
