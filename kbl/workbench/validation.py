"""Scoring stored rules on new rows."""

from pathlib import Path
from typing import Any

from kbl.learners.spec_resolution import Choice
from kbl.readers.options import Header
from kbl.readers.raw import format_cell
from kbl.support.diagnostics import format_parameter, log_info
from kbl.support.errors import KblError
from kbl.workbench.base import PathLike, WorkbenchBase
from kbl.workbench.resolution import resolve_one_result
lazy from kbl.evaluation.validation.numeric_validation import NumericValidation
lazy from kbl.evaluation.validation.result import Validation
lazy from kbl.evaluation.validation.validate import validate_result
lazy from kbl.output.validation_report import render_validation_report
lazy from kbl.session.new_cases import get_case_files, iter_case_batches, locate_cases
lazy from kbl.session.safe_write import write_output


class ValidationMethods(WorkbenchBase):
    def validate(
        self,
        result: Choice | None = None,
        on: Any = None,
        *,
        reference: Any = None,
        group_by: str | None = None,
        as_class: Any = None,
        html: PathLike | None = None,
        include_records: bool = False,
        force: bool = False,
        on_sheet: str | None = None,
        encoding: str | None = None,
        header: Header = None,
    ) -> Validation | NumericValidation:
        """Score each rule on a frame, table file, directory or pattern, and measure the drift of each attribute.

        The rows are compared with the training examples, or with `reference`: earlier rows that the rules were not
        learned from, which are read like `on`. `group_by` adds each group's errors, and its rates of the
        class `as_class`. `html` gets a report, which holds no individual's record unless `include_records`.
        """
        if on is None:
            raise KblError(f"validate needs a table of new rows in {format_parameter('on')}")
        kb, model = resolve_one_result(self.knowledge, result, "validate")
        on, reference = (locate_cases(cases, on_sheet, encoding, header, kb.attributes) for cases in (on, reference))
        reference_tables = None if reference is None else iter_case_batches(reference)
        validation = validate_result(
            kb, model, iter_case_batches(on), reference_tables, group_by, format_cell(as_class)
        )
        if html is not None:
            page = render_validation_report(self.session.load_all_partitions(), validation, include_records)
            input_paths = [*get_case_files(on), *get_case_files(reference)]
            write_output(self.session, Path(html), page, "report", force, input_paths=input_paths)
            log_info(f"wrote {html}")
        return validation
