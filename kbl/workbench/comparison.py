"""Scoring learners and results against each other."""

from pathlib import Path
from typing import Any

from kbl.learners.spec_resolution import Choice, get_default_candidates, resolve_candidates
from kbl.model.results import Result
from kbl.readers.options import Header
from kbl.support.diagnostics import log_info
from kbl.tasks.base import EvaluationSettings, FoldCount
from kbl.workbench.base import PathLike, WorkbenchBase
from kbl.workbench.capabilities import require_support
lazy from kbl.evaluation.compare import compare_candidates
lazy from kbl.evaluation.cross_validation import map_folds_on_cluster
lazy from kbl.output.report import render_report
lazy from kbl.session.new_cases import get_case_files, locate_cases, read_cases
lazy from kbl.session.safe_write import write_output
lazy from kbl.support.dask_backend import connect_cluster
lazy from kbl.tasks.comparison import BaseComparison


class ComparisonMethods(WorkbenchBase):
    def compare(
        self,
        *learners: Choice,
        folds: FoldCount = 10,
        time_split: str | None = None,
        group_by: str | None = None,
        on: Any = None,
        on_sheet: str | None = None,
        encoding: str | None = None,
        header: Header = None,
        seed: int = 0,
        html: PathLike | None = None,
        include_records: bool = False,
        cluster: str | None = None,
        force: bool = False,
    ) -> BaseComparison[Any]:
        """Cross-validate learners beside stored results, or score all of them `on` a test table.

        With the column `time_split`, the later examples are tested by models of the earlier ones. With the column
        `group_by`, examples with equal values share a fold. Learners do not get either column.
        `html` gets a report, which holds no individual's record unless `include_records`.
        `cluster` is the address of a Dask scheduler that runs the folds.
        """
        kb = self.session.load_all_partitions()
        candidates = resolve_candidates(kb, learners)
        stored_results = [candidate for candidate in candidates if isinstance(candidate, Result)]
        if len(stored_results) == 1 and (len(candidates) == 1 or not (len(kb.table) or kb.positives)):
            require_support(kb, stored_results[0], "compare")  # beside other candidates, it is listed as not applicable
        on = locate_cases(on, on_sheet, encoding, header, kb.attributes)
        test = None if on is None else read_cases(kb, on, stored_results)
        settings = EvaluationSettings(folds, seed, test, time_split, group_by)
        optional_names = () if learners else get_default_candidates(kb)
        with connect_cluster(cluster):
            comparison = compare_candidates(
                kb, candidates, settings, optional_names, map_folds_on_cluster if cluster else None
            )
        if html is not None:
            write_output(
                self.session,
                Path(html),
                render_report(kb, comparison, include_records),
                "report",
                force,
                input_paths=get_case_files(on),
            )
            log_info(f"wrote {html}")
        return comparison
