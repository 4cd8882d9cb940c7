"""Multi-stage decisions."""

from dataclasses import replace
from pathlib import Path

from kbl.learners.spec_resolution import Choice
from kbl.model.protocols import SupportsDecide
from kbl.support.errors import NotApplicable
from kbl.workbench.base import PathLike, WorkbenchBase
from kbl.workbench.resolution import resolve_one_result
from kbl.workbench.trace_files import write_trace
lazy from kbl.probability.decision_analysis.analysis import DecisionAnalysis


class DecisionMethods(WorkbenchBase):
    def decide(
        self,
        result: Choice | None = None,
        *,
        trace: bool = False,
        trace_output: PathLike | None = None,
        force: bool = False,
    ) -> DecisionAnalysis:
        """Roll back a `decision` block, which by default is the only one.

        Return its policy, its expected value, the value of information and the ranges of its probabilities. Their
        `trace` has the steps of the rollback, which `trace=True` adds to their text and `trace_output` writes.
        """
        if result is None and not self.knowledge.results:
            raise NotApplicable("there is no decision block", hint="for an example, run: kbl list oil_well")
        _, model = resolve_one_result(self.knowledge, result, "decide")
        assert isinstance(model, SupportsDecide)
        analysis = model.decide()
        if trace_output is not None:
            write_trace(self.session, model, analysis.trace, Path(trace_output), force)
        return replace(analysis, shows_trace=trace)
