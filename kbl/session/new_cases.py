"""Tables of new cases, which are read in the domains of a knowledge base and never added to it."""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from kbl.knowledge.base import KnowledgeBase
from kbl.model.results import Result
from kbl.probability.protocols import SupportsInfer
from kbl.readers.directories import find_table_files
from kbl.readers.examples import conform_cases
from kbl.readers.files import read_table
from kbl.readers.frames import read_frame
from kbl.readers.options import Header, ReadOptions, make_read_options
from kbl.readers.partitions import iter_partitions
from kbl.readers.raw import RawTable
from kbl.readers.type_inference.value_matching import match_names
from kbl.session.case_checks import find_read_option_problems, reject_misdecoded_values
from kbl.support.diagnostics import format_parameter
from kbl.support.errors import KblError
lazy from kbl.knowledge.training_histograms import find_training_values


@dataclass(frozen=True)
class CaseFiles:
    """The files of a table of cases, and how they are read."""

    paths: Sequence[Path]
    options: ReadOptions


def locate_cases(
    cases: Any,
    sheet: str | None = None,
    encoding: str | None = None,
    header: Header = None,
    known_columns: Iterable[str] = (),
) -> Any:
    """Return the `CaseFiles` of a path, directory or pattern. Anything else, such as a frame, is returned unchanged."""
    if not isinstance(cases, str | os.PathLike):
        return cases
    options = replace(
        make_read_options(sheet, encoding, header),
        is_new_cases=True,
        known_columns=frozenset(map(str.lower, known_columns)),
    )
    return CaseFiles(find_table_files(cases) or [Path(cases)], options)


def get_case_files(cases: Any) -> list[Path]:
    """Return the files that a path, directory or pattern names; none for a frame."""
    cases = locate_cases(cases)
    return list(cases.paths) if isinstance(cases, CaseFiles) else []


def read_cases(
    kb: KnowledgeBase, cases: Any, results: Sequence[Result], quiet_names: Collection[str] = ()
) -> KnowledgeBase:
    """Return the knowledge base about the rows of a table file or frame, which must hold what `results` read.

    The unseen values of the columns in `quiet_names` get no warning.
    """
    cases = locate_cases(cases)
    if isinstance(cases, CaseFiles):
        if len(cases.paths) > 1:
            message = (
                f"{format_parameter('on')} names {len(cases.paths)} files, and only predict and validate read several"
            )
            raise KblError(message, hint="give one file")
        cases = read_table(cases.paths[0], cases.options)
    raw_table = cases if isinstance(cases, RawTable) else read_frame(cases)
    required_names = _list_validated_columns(kb, raw_table, results)
    try:
        table = conform_cases(
            raw_table, kb.attributes, kb.roles, required_names, quiet_names, partial(find_training_values, results)
        )
    except KblError as error:
        causes = find_read_option_problems(raw_table, error, required_names)
        raise KblError.from_problems([*error.problems, *causes]) from None
    reject_misdecoded_values(raw_table, table, kb.attributes, required_names)
    return kb.with_cases(table)


def _list_validated_columns(kb: KnowledgeBase, raw_table: RawTable, results: Sequence[Result]) -> list[str]:
    """Return the columns whose absence or invalid cell is an error. A network sums out a value that is undeclared."""
    names = list(kb.get_input_columns(results))
    if not all(isinstance(result, SupportsInfer) for result in results):
        return names
    closed_names = {name for name, attribute in kb.attributes.items() if not (attribute.numeric or attribute.open)}
    lenient_names = closed_names.intersection(match_names(raw_table.column_names, kb.attributes))
    return [name for name in names if name not in lenient_names]


def iter_case_batches(cases: Any) -> Iterator[RawTable]:
    """Yield a frame, or the partitions of a file, directory or pattern with their columns in the order of the first."""
    cases = locate_cases(cases)
    if not isinstance(cases, CaseFiles):
        yield read_frame(cases)
        return
    column_names = None
    for partition in iter_partitions(cases.paths, cases.options):
        batch = partition.read(column_names)
        column_names = column_names or batch.column_names
        columns = dict(zip(batch.column_names, batch.columns))
        yield replace(batch, columns=[columns[name] for name in column_names])
