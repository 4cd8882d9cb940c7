"""JSON export in kbl's rule format, which kbl also loads as a source."""

import json
from typing import Any

from kbl.language.printer import to_saved_dict
from kbl.model.protocols import SupportsCounts, SupportsRegression
from kbl.model.results import Result
from kbl.output.exports._request import ExportRequest


def write(request: ExportRequest) -> str:
    entries = [_build_entry(request, result) for result in request.require_results()]
    return json.dumps(entries[0] if len(entries) == 1 else {"results": entries}, indent=2, ensure_ascii=False) + "\n"


def _build_entry(request: ExportRequest, result: Result) -> dict[str, Any]:
    entry = to_saved_dict(request.knowledge, result, request.directory, request.results)
    payoffs = request.knowledge.payoffs
    if payoffs is None or isinstance(result, SupportsRegression):
        return entry
    entry["payoffs"] = {
        action: dict(zip(payoffs.classes, amounts)) for action, amounts in zip(payoffs.actions, payoffs.amounts)
    }
    # The actions are not fields of the rules, because the checksum in the provenance covers those.
    if isinstance(result, SupportsCounts):
        *entry["actions"], entry["default_action"] = map(payoffs.choose_action, result.get_outcome_counts())
    else:
        entry["class_actions"] = {label: payoffs.choose_action({label: 1}) for label in payoffs.classes}
    return entry
