"""Analogies between cases."""

from kbl.support.errors import KblError, make_unknown_name_error
from kbl.workbench.base import WorkbenchBase
from kbl.workbench.capabilities import require_support
lazy from kbl.analysis.structure_mapping.mapping import StructureMapping, map_situations
lazy from kbl.model.situations import Situation


class AnalogyMethods(WorkbenchBase):
    def map(self, from_case: str, to_case: str) -> StructureMapping:
        """Map the `case` block `from_case` onto `to_case`, and return the mapping with its candidate inferences."""
        cases = {name: result for name, result in self.knowledge.results.items() if isinstance(result, Situation)}
        for name in (from_case, to_case):
            if name in self.knowledge.results:
                require_support(self.knowledge, self.knowledge.results[name], "map")
        if not cases:
            raise KblError("there is no case block", hint="for an example, run: kbl list atom")
        for name in (from_case, to_case):
            if name not in cases:
                raise make_unknown_name_error("case", name, cases)
        return map_situations(cases[from_case], cases[to_case])
