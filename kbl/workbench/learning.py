"""Running learners, and storing their results."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from kbl.learners.base import Learner
from kbl.learners.registry import LearnerSpec
from kbl.learners.spec_resolution import Choice, find_requested_task, resolve_choices
from kbl.learners.training import train_all
from kbl.model.literals import format_word
from kbl.model.results import Result
from kbl.support.diagnostics import format_parameter, log_info
from kbl.support.errors import KblError
from kbl.workbench.base import PathLike, WorkbenchBase
lazy from kbl.learners.summary import add_details
lazy from kbl.output.traces import get_trace_format, render_traces
lazy from kbl.session.safe_write import write_output
lazy from kbl.support.dask_backend import connect_cluster
lazy from kbl.tasks.registry import get_task_type
lazy from kbl.tasks.regression.target import has_integer_classes


class LearningMethods(WorkbenchBase):
    def learn(
        self, learner: str | Learner | None = None, *, name: str | None = None, trace: bool = False, **options: Any
    ) -> Any:
        """Run a learner with `options`, store its result as `name`, and return it."""
        if learner is None or isinstance(learner, str):
            spec = LearnerSpec.parse(learner or self._choose_default_learner(), **options)
        elif isinstance(learner, Learner):
            spec = LearnerSpec.from_learner(replace(learner, **options))
        else:
            raise TypeError(f"expected a learner or its name, not {learner!r}")
        return self._learn_and_store([replace(spec, name=name or spec.name)], trace)[0]

    def learn_all(
        self,
        *learners: Choice,
        trace: bool = False,
        trace_output: PathLike | None = None,
        tree: bool = False,
        save: PathLike | None = None,
        cluster: str | None = None,
        force: bool = False,
    ) -> list[Result]:
        """Run `learners` in order, store all of their results or none, and return them.

        The notes of those returned hold their decision tables and, if `tree`, their trees. `cluster` is the address
        of a Dask scheduler. `trace_output` is a file for their traces, in the format that its suffix gives.
        """
        if cluster and not self.knowledge.source.is_partitioned:
            raise KblError(f"{format_parameter('cluster')} is for sprint alone, on streamed Parquet or CSV files")
        trace_format = None if trace_output is None else get_trace_format(Path(trace_output))
        with self.session.transaction(), connect_cluster(cluster):
            choices = learners or [self._choose_default_learner()]
            results = self._learn_and_store(choices, trace or bool(trace_format))
            if trace_format:
                self.export_trace(trace_format, *results, output=trace_output, force=force)
                log_info(f"wrote the trace to {trace_output}")
                if not trace:
                    results = [replace(result, trace=()) for result in results]
            if save is not None:
                self.save(save, results, force)
                log_info(f"saved {', '.join(result.name for result in results)} in {save}")
        return [add_details(self.knowledge, result, tree) for result in results]

    def export_trace(self, to: str, *results: Choice, output: PathLike | None = None, force: bool = False) -> str:
        """Return the traces of `results` as `text`, `json`, `markdown` or `html`, and write them to any `output`.

        By default, `results` are the stored ones that have a trace.
        """
        models = self.get_results(*results)
        text = render_traces([model for model in models if results or model.trace], to)
        if output is not None:
            write_output(self.session, Path(output), text, "export", force)
        return text

    def _choose_default_learner(self) -> str:
        return get_task_type(self.knowledge).choose_default_learner(self.knowledge)

    def _learn_and_store(self, choices: Sequence[Choice], trace: bool) -> list[Result]:
        entries = resolve_choices(self.knowledge, choices, stored_first=False)
        with self.session.transaction():
            self._declare_numeric_target(entries)
            _, results = train_all(self.knowledge, entries, trace)
            learned = [result for entry, result in zip(entries, results) if isinstance(entry, LearnerSpec)]
            if learned:
                self._declare_learned_hierarchies(learned)
                self.session.store_results(learned)
        return results

    def _declare_learned_hierarchies(self, results: Sequence[Result]) -> None:
        """Declare each hierarchy that one of `results` has put over the values of a nominal attribute."""
        for attribute in (*result.input_attributes for result in results):
            declared = self.knowledge.attributes.get(attribute.name)
            if declared and attribute.nodes and not declared.nodes:
                self.tell(str(attribute))

    def _declare_numeric_target(self, entries: Sequence[LearnerSpec | Result]) -> None:
        """Declare a target of integers that was read as classes, if one of `entries` needs numbers."""
        target = self.knowledge.target
        task_name = find_requested_task(self.knowledge, entries)
        reads_numbers = task_name and get_task_type(self.knowledge, task_name).reads_target_as_numbers(self.knowledge)
        if target and reads_numbers and has_integer_classes(target):
            self.tell(f"attribute {format_word(target.name)}: integer ...")
