"""Classifying cases, explaining the class of one, and consulting a rule set about one."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from kbl.knowledge.base import KnowledgeBase
from kbl.learners.spec_resolution import Choice
from kbl.model.protocols import SupportsRegression
from kbl.readers.options import Header
from kbl.readers.raw import format_cell
from kbl.support.diagnostics import format_parameter, log_info
from kbl.support.errors import KblError
from kbl.workbench.base import PathLike, WorkbenchBase
from kbl.workbench.resolution import resolve_one_result
lazy from kbl.analysis.consultation.case_reader import CaseInput
lazy from kbl.analysis.consultation.single_case import SingleCase
lazy from kbl.analysis.consultation.state import Consultation, start_consultation
lazy from kbl.analysis.explain import explain
lazy from kbl.analysis.explanation import Explanation
lazy from kbl.evaluation.numeric_prediction import NumericPredictor, NumericTablePredictions
lazy from kbl.evaluation.prediction import Matching, Predictor, TablePredictions
lazy from kbl.knowledge.partitions import with_partition
lazy from kbl.output.prediction_files import append_prediction_columns, stream_predictions
lazy from kbl.output.tables import encode_table
lazy from kbl.session.new_cases import get_case_files, iter_case_batches, locate_cases, read_cases
lazy from kbl.session.safe_write import write_output


class PredictionMethods(WorkbenchBase):
    def predict(
        self,
        result: Choice | None = None,
        on: Any = None,
        *,
        case: CaseInput | None = None,
        on_sheet: str | None = None,
        encoding: str | None = None,
        header: Header = None,
        match: Matching = "strict",
        reasons: bool = False,
        output: PathLike | None = None,
        force: bool = False,
    ) -> TablePredictions | NumericTablePredictions:
        """Predict each row of a frame, table file, directory or pattern, or one `case`, or else each example.

        `output` gets the table with its predictions. With `match="flexible"`, a case that no rule covers gets the class
        whose rules it comes nearest to. `reasons` adds the conditions that decided each row. A `case` gets no class if
        an attribute that it lacks could change that.
        """
        _reject_both_inputs(case, on)
        kb = self.knowledge if case is None else self.session.load_all_partitions()
        kb, model = resolve_one_result(kb, result, "predict")
        predictor: Predictor | NumericPredictor
        if isinstance(model, SupportsRegression):
            predictor = NumericPredictor(model, match, reasons)
        else:
            predictor = Predictor(model, kb.payoffs, match, reasons)
        on = locate_cases(on, on_sheet, encoding, header, kb.attributes)
        if case is not None:
            single_case = SingleCase(kb, model, case)
            table = append_prediction_columns(single_case.to_raw_table(), single_case.predict(predictor))
            if output is not None:
                content = encode_table(Path(output), [table])
                write_output(self.session, Path(output), content, "table of predictions", force)
        elif output is not None:
            if on is None:
                raise KblError(f"{format_parameter('output')} needs a table of cases in {format_parameter('on')}")
            content = stream_predictions(kb, model, predictor, on, Path(output))
            write_output(
                self.session, Path(output), content, "table of predictions", force, input_paths=get_case_files(on)
            )
        elif on is not None:
            for batch in iter_case_batches(on):
                predictor.predict_batch(read_cases(kb, batch, [model]))
        elif kb.source.is_partitioned:
            for partition in kb.source.partitions:
                predictor.predict_batch(with_partition(kb, partition.read()))
        else:
            predictor.predict_batch(kb)
        return predictor.collect()

    def explain(
        self,
        result: Choice | None = None,
        example: str | int | None = None,
        on: Any = None,
        as_class: Any = None,
        *,
        case: CaseInput | None = None,
        on_sheet: str | None = None,
        encoding: str | None = None,
        header: Header = None,
    ) -> Explanation:
        """Say why an example, given by name or as a row from 1, gets its class, and the least change that alters it.

        A `case` such as "a=x,b=y" takes the place of `example`. If an attribute that it lacks could change its class,
        the explanation says so and gives none.
        """
        _reject_both_inputs(case, on)
        if (case is None) == (example is None):
            raise KblError(f"exactly one of {format_parameter('example')} and {format_parameter('case')} is required")
        kb, model = resolve_one_result(self.session.load_all_partitions(), result, "explain")
        if example is None:
            return SingleCase(kb, model, case or "").explain(format_cell(as_class))
        cases = (
            None if on is None else read_cases(kb, locate_cases(on, on_sheet, encoding, header, kb.attributes), [model])
        )
        is_key_optional = not (len(kb.table) or kb.attach_dependencies(model).key)  # only a saved model declares it
        if cases and is_key_optional and _is_row_reference(example, cases):
            cases = _remove_keys(cases, example)
        return explain(kb, model, (cases or kb).table.find_row(example), cases, format_cell(as_class))

    def consult(self, result: Choice | None = None, case: CaseInput = "", *, costs: CaseInput = "") -> Consultation:
        """Start a consultation in which the values of `case` are given. `costs` are those of asking, by attribute.

        Its `question` is the attribute to ask for, and `answer(value)` returns the next state.
        """
        kb, model = resolve_one_result(self.session.load_all_partitions(), result, "consult")
        return start_consultation(kb, model, case, costs)


def _is_row_reference(example: str | int, cases: KnowledgeBase) -> bool:
    """Return whether `example` is a row number, or a default name such as e1 that is the key of none of `cases`."""
    if not isinstance(example, str):
        return True
    return bool(re.fullmatch(r"e\d+", example)) and example not in cases.table.row_names


def _remove_keys(cases: KnowledgeBase, example: str | int) -> KnowledgeBase:
    """Return `cases` with the default names e1, e2, ..., and log the key that the row `example` had."""
    table = replace(cases.table, keys=None)
    if cases.table.keys is not None:
        row = table.find_row(example)
        log_info(f"{table.get_row_name(row)} is the row whose {cases.roles.key} is {cases.table.get_row_name(row)}")
    return cases.with_table(table)


def _reject_both_inputs(case: CaseInput | None, on: Any) -> None:
    if case is not None and on is not None:
        raise KblError(f"{format_parameter('case')} cannot be combined with {format_parameter('on')}")
