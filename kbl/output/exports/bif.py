"""A Bayesian network in the Bayesian Interchange Format."""

from kbl.output.exports._request import ExportRequest
from kbl.probability.bif_writer import format_bif
from kbl.probability.protocols import require_network


def write(request: ExportRequest) -> str:
    return format_bif(require_network(request.require_single_result()))
