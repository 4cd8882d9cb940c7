"""`check`: all problems of a knowledge base, and a summary of its contents."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from kbl.analysis.data_quality import find_data_problems
from kbl.knowledge.base import KnowledgeBase
from kbl.model.attributes import Attribute
from kbl.model.literals import format_word
from kbl.model.selectors import format_complex
from kbl.support.errors import Problem, collect_problems
from kbl.support.text_layout import align_columns, format_count

_MAX_DOMAIN_WIDTH = 60


@dataclass(frozen=True)
class CheckReport:
    """The problems found in a knowledge base. It prints with a summary of the attributes and results."""

    knowledge: KnowledgeBase
    problems: tuple[Problem, ...]

    @property
    def ok(self) -> bool:
        """Whether there is no error; warnings and notes do not count."""
        return all(problem.severity != "error" for problem in self.problems)

    def _count_unknown(self, name: str) -> int:
        table = self.knowledge.table
        return len(table) - int(table[name].known.sum()) if name in table else 0

    def _get_role(self, attribute: Attribute) -> str:
        kb = self.knowledge
        if attribute.name == kb.roles.target:
            return "target"
        if attribute.name in kb.excluded_columns:
            return "left out"
        if attribute.name in kb.leaking_attributes or attribute.name in kb.withheld_names:
            return "not offered"
        return "derived" if kb.is_derived(attribute) else ""

    def _format_domain(self, attribute: Attribute) -> str:
        text = f"= {attribute.formula}" if attribute.formula else attribute.format_domain()
        if len(text) > _MAX_DOMAIN_WIDTH:
            return text[:_MAX_DOMAIN_WIDTH] + "…" if attribute.numeric else format_count(len(attribute.values), "value")
        return "" if text == attribute.kind else text.removeprefix(f"{attribute.kind} ")

    def __str__(self) -> str:
        return self.format_text()

    def format_text(self, errors: bool = True) -> str:
        """Return the summary and the problems. `errors=False` omits errors, for a caller that prints them itself."""
        kb = self.knowledge
        has_empty_table = kb.table.columns and not len(kb.table)
        lines = [f"no examples, {kb.summarize()}" if has_empty_table else kb.summarize()]
        rows = [
            [
                format_word(name),
                attribute.kind,
                self._get_role(attribute),
                f"{self._count_unknown(name) or ''}",
                self._format_domain(attribute),
            ]
            for name, attribute in kb.attributes.items()
        ]
        if rows:
            lines += ["", *align_columns([["attribute", "kind", "role", "unknown", "domain"], *rows], "<<<><")]
        if kb.results:
            result_names = (f"{name} (stale)" if name in kb.stale else name for name in kb.results)
            lines += ["", "results: " + ", ".join(result_names)]
        problem_lines = [str(problem) for problem in self.problems if errors or problem.severity != "error"]
        severity_counts = Counter(problem.severity for problem in self.problems)
        totals = (
            ", ".join(format_count(severity_counts[severity], severity) for severity in sorted(severity_counts))
            or "no problems"
        )
        return "\n".join([*lines, "", *problem_lines, totals])

    def to_dict(self) -> dict[str, Any]:
        kb = self.knowledge
        attributes = [
            {
                "values": None,
                **attribute.to_dict(),
                "role": self._get_role(attribute) or None,
                "unknown": self._count_unknown(name),
            }
            for name, attribute in kb.attributes.items()
        ]
        return {
            "examples": len(kb.table),
            "unknown": sum(entry["unknown"] for entry in attributes),
            "target": kb.roles.target,
            "attributes": attributes,
            "results": list(kb.results),
            "problems": [problem.to_dict() for problem in self.problems],
        }


def check(kb: KnowledgeBase) -> CheckReport:
    """Return the problems of the sources, and those found by deriving attributes and inspecting the examples."""
    problems = list(kb.problems)
    if CheckReport(kb, kb.problems).ok:
        for attribute in filter(kb.is_derived, kb.attributes.values()):
            with collect_problems(problems, attribute.position):
                kb.get_column(attribute)
    if CheckReport(kb, tuple(problems)).ok and len(kb.table):
        for selectors in kb.never:
            with collect_problems(problems):
                rows = np.flatnonzero(
                    kb.get_table_with(selector.attribute for selector in selectors).covered(selectors)
                )
                if len(rows):
                    matches = f"{format_count(len(rows), 'example')}, first {kb.table.get_row_name(rows[0])}"
                    problems.append(
                        Problem(f"never {format_complex(selectors)} holds of {matches}", severity="warning")
                    )
        problems += find_data_problems(kb)
    return CheckReport(kb, tuple(dict.fromkeys(problems)))
