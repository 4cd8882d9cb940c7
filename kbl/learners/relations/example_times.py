"""The time of examples that have no time column: that of the row which each refers to in a fact table."""

from collections.abc import Sequence
from dataclasses import replace

from kbl.learners.relations.cutoffs import NO_CUTOFF, Cutoff, TimeColumns, resolve_cutoff
from kbl.learners.relations.evaluation import FeatureEvaluator
from kbl.learners.relations.features import Join, Path
from kbl.learners.relations.paths import PathFinder, is_lookup, iter_joins
from kbl.learners.relations.schema import SchemaColumn
from kbl.model.columns import Array
from kbl.support.errors import KblError

# A time that fewer of the related rows precede may be the start of a history, such as the opening of an account.
_MIN_EARLIER_FRACTION = 0.05


def infer_cutoff(times: TimeColumns, finder: PathFinder, sample: Array) -> Cutoff:
    """Return the cutoff by the examples' own time or, if they have none, by the time of a row that describes them.

    That time must be named, or else be the only one that divides the events of the `sample` into earlier and later.
    Raise `KblError` if there are such rows and events, and neither holds.
    """
    if times.candidates[times.examples] or not any(times.candidates.values()):
        return resolve_cutoff(times, finder.graph)
    for table, columns in times.named.items():
        for join in iter_joins(finder.graph, times.examples):
            if columns and join.table is table and is_lookup((join,)):
                return _resolve_joined_cutoff(times, finder, join, columns[0])

    evaluator = FeatureEvaluator(sample, Cutoff())
    dated_paths = [path for path in finder.iter_paths(evaluator) if times.list_example_times(path[-1].table)]
    event_paths = [path for path in dated_paths if not is_lookup(path)]
    candidates = [
        (path, column) for path in dated_paths if is_lookup(path) for column in times.list_example_times(path[-1].table)
    ]
    if not (candidates and event_paths):
        return resolve_cutoff(times, finder.graph)
    nearest_paths = [path for path in event_paths if len(path) == len(event_paths[0])]
    direct_candidates = [(path[0], column) for path, column in candidates if len(path) == 1]
    plausible = [
        (join, column)
        for join, column in direct_candidates
        if _has_earlier_events(times, Cutoff(column, time_join=join), nearest_paths, evaluator)
    ]
    if len(plausible) != 1:
        raise _make_ambiguity_error([column for _, column in plausible or direct_candidates], candidates[0][1])
    return _resolve_joined_cutoff(times, finder, *plausible[0])


def has_example_time(times: TimeColumns, finder: PathFinder) -> bool:
    """Return whether the examples, or the rows that describe them, have a time."""
    tables = [join.table for join in iter_joins(finder.graph, times.examples) if is_lookup((join,))]
    return any(map(times.list_example_times, (times.examples, *tables)))


def _has_earlier_events(times: TimeColumns, cutoff: Cutoff, paths: Sequence[Path], evaluator: FeatureEvaluator) -> bool:
    for path in paths:
        table = path[-1].table
        owners, rows = evaluator.find_matches(path)
        for column in times.list_example_times(table):
            is_earlier = replace(cutoff, fact_times={table: column}).is_before(table, evaluator.sample[owners], rows)
            if is_earlier.mean() >= _MIN_EARLIER_FRACTION:
                return True
    return False


def _resolve_joined_cutoff(times: TimeColumns, finder: PathFinder, join: Join, column: SchemaColumn) -> Cutoff:
    if not column.is_determined_by(join.target):
        message = f"{column} cannot date the examples, since a value of {join.target} has several of them"
        raise KblError(message, hint=f"remove the repeated rows, or let every row count with cutoff={NO_CUTOFF}")
    if join.table not in times.named:
        option = "+".join(filter(None, [str(column), times.option]))  # for the hint of an error
        times = replace(times.with_times({join.table: [column]}), option=option)
    return resolve_cutoff(times, finder.graph, join)


def _make_ambiguity_error(direct_columns: Sequence[SchemaColumn], nearest_column: SchemaColumn) -> KblError:
    names = " or ".join(map(str, direct_columns or [nearest_column]))
    remedy = f"write cutoff={direct_columns[0]}" if direct_columns else "copy that column into the examples"
    return KblError(
        f"the examples have no time column, and the cutoff cannot tell whether {names} dates them",
        hint=f"to read only earlier rows, {remedy}; to let every row count, write cutoff={NO_CUTOFF}",
    )
