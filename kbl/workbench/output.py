"""Pictures, exports and templates. A file is replaced without `force` only if nothing in it would be lost."""

from pathlib import Path
from typing import Any

from kbl.learners.spec_resolution import Choice
from kbl.model.results import Result
from kbl.support.diagnostics import log_info
from kbl.workbench.base import PathLike, WorkbenchBase
from kbl.workbench.capabilities import require_support
from kbl.workbench.inference import resolve_network
from kbl.workbench.resolution import resolve_results
lazy from kbl.analysis.inference import EvidenceInput
lazy from kbl.output.exports import export
lazy from kbl.output.init_template import make_template
lazy from kbl.output.pictures import DEFAULT_NODE_LIMIT, draw, get_picture_format
lazy from kbl.session.safe_write import STANDARD_OUTPUT, write_output


class OutputMethods(WorkbenchBase):
    def draw(
        self,
        path: PathLike,
        result: Choice | None = None,
        *,
        show: str | None = None,
        goal: str | None = None,
        example: str | None = None,
        evidence: EvidenceInput = "",
        limit: int | None = None,
        force: bool = False,
    ) -> None:
        """Write a picture of a result, of a goal's proof or of the knowledge base, as .svg, .png or .dot.

        A Bayesian network is drawn with its posteriors given `evidence`.
        """
        picture_format = get_picture_format(Path(path))
        kb = self.session.load_all_partitions()
        model: Result | None = None
        if evidence:
            kb, model = resolve_network(kb, result)
        elif result is not None:
            kb, (model,) = resolve_results(kb, [result])
            if show is None and goal is None and example is None:
                require_support(kb, model, "draw")
        picture = draw(
            kb,
            model,
            picture_format,
            show=show,
            goal=goal,
            example=example,
            evidence=evidence,
            limit=limit or DEFAULT_NODE_LIMIT,
        )
        write_output(self.session, Path(path), picture, "picture", force)

    def export(
        self,
        to: str,
        *results: Choice,
        dialect: str = "sqlite",
        table: str = "examples",
        output: PathLike | None = None,
        force: bool = False,
    ) -> Any:
        """Return results in the format `to`, and write them to any `output`.

        `sql`, `python`, `prolog`, `pmml`, `bif`, `json`, `csv`, `markdown` and `graphml` are text, and `xlsx` is bytes.
        """
        kb, models = resolve_results(self.knowledge, results)
        if to == "bif" and len(models) == 1:
            require_support(kb, models[0], "infer", subject="bif")
        content = export(kb, models, to, dialect, table, Path() if output is None else Path(output).parent)
        if output is not None:
            write_output(
                self.session, Path(output), content, "results" if to == "json" else "export", force, results=models
            )
        return content

    def init(self, output: PathLike | None = None, force: bool = False) -> str:
        """Return a `.kbl` file that declares the columns of the loaded tables, and write it to any `output`."""
        text = make_template(self.session, Path() if output is None else Path(output).parent)
        if output is not None:
            write_output(self.session, Path(output), text, "template", force)
            if Path(output) != STANDARD_OUTPUT:
                log_info(f"wrote {output}")
        return text
