"""LaTeX export: the equation of a law, without delimiters."""

from kbl.model.protocols import SupportsNumericRules
from kbl.output.exports._request import ExportRequest


def write(request: ExportRequest) -> str:
    result = request.require_single_result()
    rules = result.to_numeric_rules() if isinstance(result, SupportsNumericRules) else None
    if rules is None or rules.rules or rules.default is None:
        raise request.make_unsupported_error(f"{result.name!r}, which is not one formula", "export to json instead")
    return f"{rules.to_latex()}\n"
