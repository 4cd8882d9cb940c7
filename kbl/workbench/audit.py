"""Finding the faults of a result or of the knowledge base."""

from collections.abc import Iterable
from typing import Any

from kbl.analysis import DEFAULT_SEARCH_BUDGET
from kbl.learners.spec_resolution import Choice
from kbl.readers.raw import format_cell
from kbl.support.diagnostics import log_info
from kbl.support.text_layout import format_count
from kbl.workbench.base import PathLike, WorkbenchBase
from kbl.workbench.resolution import resolve_one_result
lazy from kbl.analysis.audit import audit
lazy from kbl.analysis.audit_result import Audit
lazy from kbl.analysis.check import CheckReport, check
lazy from kbl.analysis.properties import make_properties


class AuditMethods(WorkbenchBase):
    def audit(
        self,
        result: Choice | None = None,
        budget: float = DEFAULT_SEARCH_BUDGET,
        *,
        save: PathLike | None = None,
        force: bool = False,
        monotonic_increasing: str | Iterable[str] = (),
        monotonic_decreasing: str | Iterable[str] = (),
        as_class: Any = None,
        independent_of: str | Iterable[str] = (),
    ) -> Audit:
        """Find the dead, shadowed, redundant and conflicting rules, and the gaps. `save` gets the cleaned rules.

        Given attributes, prove instead that the class `as_class`, or a numeric value, is monotone in them, or that the
        answer is independent of them, or find two cases that refute it.
        """
        properties = make_properties(monotonic_increasing, monotonic_decreasing, independent_of, format_cell(as_class))
        kb, model = resolve_one_result(self.session.load_all_partitions(), result, "audit")
        findings = audit(kb, model, budget, properties)
        if save is not None:
            cleaned = findings.cleaned
            self.save(save, [cleaned], force)
            rule_count = format_count(cleaned.rule_count, "rule")
            log_info(f"wrote {save}: {rule_count}, size {cleaned.size:,} (was {findings.rules.size:,})")
        return findings

    def check(self) -> CheckReport:
        """Return a summary, and every problem of the sources, the derived attributes and the examples."""
        return check(self.session.load_all_partitions())
