"""Exact inference in Bayesian networks."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from kbl.knowledge.base import KnowledgeBase
from kbl.learners.registry import LearnerSpec
from kbl.learners.spec_resolution import Choice
from kbl.probability.protocols import find_networks, require_network
from kbl.readers.options import Header
from kbl.support.diagnostics import format_parameter, log_info, warn
from kbl.support.errors import KblError, suggest_name
from kbl.workbench.base import PathLike, WorkbenchBase
from kbl.workbench.resolution import resolve_one_result
from kbl.workbench.trace_files import write_trace
lazy from kbl.analysis.inference import EvidenceInput, PosteriorTable, RowInference, read_evidence
lazy from kbl.output.posterior_files import append_posterior_columns
lazy from kbl.output.tables import encode_table
lazy from kbl.probability.elimination import MAX_FACTOR_SIZE
lazy from kbl.probability.network import Network
lazy from kbl.probability.posteriors import Posterior
lazy from kbl.readers.raw import RawTable
lazy from kbl.readers.type_inference.value_matching import match_names
lazy from kbl.session.new_cases import get_case_files, iter_case_batches, locate_cases, read_cases
lazy from kbl.session.safe_write import write_output


class InferenceMethods(WorkbenchBase):
    def infer(
        self,
        variable: str,
        evidence: EvidenceInput = "",
        result: Choice | None = None,
        *,
        on: Any = None,
        on_sheet: str | None = None,
        encoding: str | None = None,
        header: Header = None,
        max_factor_size: int | None = None,
        output: PathLike | None = None,
        trace: bool = False,
        trace_output: PathLike | None = None,
        force: bool = False,
    ) -> Posterior | PosteriorTable:
        """Return the exact distribution of `variable` given `evidence`, which is "a=x,b=y" or a mapping.

        With a frame or table `on`, each row is further evidence, and `output` gets the table with its posteriors.
        A question that needs a factor of more than `max_factor_size` entries, by default 20 million, is refused.
        The `trace` of a single answer has the steps of variable elimination. `trace=True` adds them to its text, and
        `trace_output` is a file for them.
        """
        kb, network = resolve_network(self.session.load_all_partitions(), result)
        query = network.get_index(variable)
        question = network, query, read_evidence(network, evidence, query)
        max_factor_size = MAX_FACTOR_SIZE if max_factor_size is None else max_factor_size
        if on is None:
            if output is not None:
                raise KblError(f"{format_parameter('output')} needs a table of evidence in {format_parameter('on')}")
            posterior = Posterior(*question, max_factor_size, shows_trace=trace)
            if trace_output is not None:
                write_trace(self.session, network, posterior.trace, Path(trace_output), force)
            return posterior

        if trace or trace_output is not None:
            raise KblError(f"a trace is for one question, without {format_parameter('on')}")
        inference = RowInference(*question, max_factor_size)
        on = locate_cases(on, on_sheet, encoding, header, kb.attributes)
        batches = (
            (table, inference.infer_batch(_read_evidence_rows(kb, network, table))) for table in iter_case_batches(on)
        )
        if output is None:
            for _ in batches:
                pass
        else:
            tables = (append_posterior_columns(table, inference.variable, posteriors) for table, posteriors in batches)
            content = encode_table(Path(output), tables)
            write_output(
                self.session, Path(output), content, "table of predictions", force, input_paths=get_case_files(on)
            )
        return inference.collect()


def resolve_network(kb: KnowledgeBase, choice: Choice | None) -> tuple[KnowledgeBase, Network]:
    """Return the network of `choice`, by default the only one stored. The examples fill in any missing tables."""
    if choice is None:
        choice = _choose_stored_network(kb)
    kb, result = resolve_one_result(kb, choice, "infer")
    network = require_network(result)
    if not network.is_complete and len(kb.table):
        log_info(f"completing {network.name} from the examples")
        spec = replace(LearnerSpec.parse("bayesnet", network=result.name), name=result.name)
        kb, result = resolve_one_result(kb, spec, "infer")
        network = require_network(result)
    return kb, network


def _choose_stored_network(kb: KnowledgeBase) -> str:
    """Return the choice of the only stored network. An incomplete one counts only if none is complete.

    If no stored result is a network, return one for `infer` to refuse.
    """
    networks = find_networks(kb.results)
    names = [name for name, network in networks.items() if network.is_complete] or list(networks)
    if not kb.results:
        raise KblError(
            "no network is stored", hint=f"load one, or learn one with {format_parameter('result', 'bayesnet')}"
        )
    if len(names) > 1:
        raise KblError(
            f"several networks are stored: {', '.join(names)}", hint=f"name one with {format_parameter('result')}"
        )
    return f"@{(names or list(kb.results))[0]}"


def _read_evidence_rows(kb: KnowledgeBase, network: Network, table: RawTable) -> KnowledgeBase:
    """Return the cases of `table`, which may lack any column. One that resembles an absent variable is reported."""
    cases = read_cases(replace(kb, roles=replace(kb.roles, target=None)), table, [])
    absent_names = [variable.name for variable in network.variables if variable.name not in cases.source]
    for name in match_names(table.column_names, kb.attributes):
        if name not in kb.attributes and (hint := suggest_name(name, absent_names)):
            warn(f"the column {name!r} is no variable of {network.name}, so it is not evidence; {hint}")
    return cases
