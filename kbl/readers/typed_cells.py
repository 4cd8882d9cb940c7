"""Conversion of typed cells to raw columns: dates, times, durations, nested values and other Python objects."""

from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
lazy import json

import numpy as np

from kbl.model.attributes import Attribute, Kind
from kbl.model.cell_formats import CellFormat
from kbl.model.columns import Array
from kbl.model.literals import MAX_EXACT_INTEGER
from kbl.model.times import SECONDS_PER_DAY
from kbl.readers.raw import RawColumn, factorize_cells, format_cell, make_raw_column
from kbl.support.errors import KblError

_NESTED_TYPES = (dict, list, tuple, set, frozenset, np.ndarray)
_TEMPORAL_TYPES = (date, time, timedelta, np.datetime64, np.timedelta64)
_TICKS_PER_SECOND = frozendict(s=1, ms=10**3, us=10**6, ns=10**9)
_NANOSECONDS_PER_MICROSECOND = 1000
_UTC_FORMAT = CellFormat(zone="utc")
_DATE_RANGE = (np.datetime64(date.min), np.datetime64(date.max))


def convert_objects(name: str, cells: Sequence[Any], null_text: str | None = None) -> RawColumn:
    """Return the column for Python values. Among cells of mixed types, `null_text` is equivalent to None."""
    cell_types = set(map(type, cells)) - {type(None)}
    if cell_types == {str}:  # the two common cases need no second pass over the types
        return RawColumn(name, *factorize_cells(cells))
    if cell_types == {float}:
        return RawColumn(name, np.array(cells, float))
    if any(issubclass(cell_type, _NESTED_TYPES) for cell_type in cell_types):
        cells = _format_nested_cells(cells)
    elif any(issubclass(cell_type, _TEMPORAL_TYPES) for cell_type in cell_types):
        cells = [None if _is_null(cell, null_text) else cell for cell in cells]
        if column := _convert_temporal_objects(name, cells):
            return column
    if opaque_type := next(filter(_has_no_text, cell_types), None):
        message = f"column {name!r} holds objects of type {opaque_type.__name__}, which have no value as text"
        raise KblError(message, hint="convert them to strings or numbers, or drop the column")
    return make_raw_column(name, cells, null_text)


def _is_null(cell: Any, null_text: str | None) -> bool:
    if isinstance(cell, str):
        return cell == null_text
    if isinstance(cell, _TEMPORAL_TYPES):
        return bool(cell != cell)  # true only for NaT
    return format_cell(cell) is None


def _has_no_text(cell_type: type[Any]) -> bool:
    """Return whether the text of an instance is only its memory address."""
    return all(getattr(cell_type, method) is getattr(object, method) for method in ("__str__", "__repr__"))


def _format_nested_cells(cells: Sequence[Any]) -> list[Any]:
    """Return `cells` with each nested value as JSON text. One encoder for all is faster than `format_cell`."""
    encoder = json.JSONEncoder(ensure_ascii=False, default=format_cell)
    return [encoder.encode(_convert_to_list(cell)) if isinstance(cell, _NESTED_TYPES) else cell for cell in cells]


def _convert_to_list(cell: Any) -> Any:
    """Return an array, a tuple or a set as a list, and any other cell unchanged."""
    if isinstance(cell, np.ndarray):
        return cell.tolist()
    if isinstance(cell, set | frozenset):
        return sorted(cell, key=str)
    return list(cell) if isinstance(cell, tuple) else cell


def _convert_temporal_objects(name: str, cells: Sequence[Any]) -> RawColumn | None:
    """Return the column if all cells that are not None are of one temporal kind."""
    known_cells = [cell for cell in cells if cell is not None]
    zone_flags = {getattr(cell, "tzinfo", None) is not None for cell in known_cells}
    cell_types = set(map(type, known_cells))

    def are_all(*types: type) -> bool:
        return all(issubclass(cell_type, types) for cell_type in cell_types)

    if len(zone_flags) != 1 or any(getattr(cell, "nanosecond", 0) for cell in known_cells):
        return None
    [has_zone] = zone_flags
    if are_all(timedelta, np.timedelta64):
        return convert_timedeltas(name, np.array(cells, "timedelta64[us]"))
    if are_all(time) and not has_zone:
        offsets = [None if cell is None else datetime.combine(date.min, cell) - datetime.min for cell in cells]
        return convert_timedeltas(name, np.array(offsets, "timedelta64[us]"), Kind.TIME)
    if are_all(date, np.datetime64):
        if has_zone:
            cells = [None if cell is None else cell.astimezone(UTC).replace(tzinfo=None) for cell in cells]
        return convert_datetimes(name, np.array(cells, "datetime64[us]"), is_utc=has_zone)
    return None


def convert_datetimes(name: str, array: Array, *, is_utc: bool = False) -> RawColumn:
    """Return a column of timestamps for a datetime64 array, or of dates if it has no zone and only midnights."""
    known_days = array[~np.isnat(array)].astype("datetime64[D]")
    if ((known_days < _DATE_RANGE[0]) | (known_days > _DATE_RANGE[1])).any():
        raise KblError(f"column {name!r} holds a date outside the years 1 to 9999", hint="replace it with null")
    seconds = _convert_to_seconds(array)
    if seconds is None:
        texts = np.datetime_as_string(array, timezone="UTC" if is_utc else "naive").tolist()
        return _make_text_column(name, [None if text == "NaT" else text for text in texts], Kind.TIMESTAMP)
    if is_utc:
        return RawColumn(name, seconds, number_kind=Kind.TIMESTAMP, cell_format=_UTC_FORMAT)
    days = seconds / SECONDS_PER_DAY
    if (np.floor(days) * SECONDS_PER_DAY < seconds).any():
        return RawColumn(name, seconds, number_kind=Kind.TIMESTAMP)
    return RawColumn(name, days, number_kind=Kind.DATE)


def convert_timedeltas(name: str, array: Array, kind: Kind = Kind.DURATION) -> RawColumn:
    """Return a column of durations, or of times since midnight, for a timedelta64 array."""
    if np.datetime_data(array.dtype)[0] in ("Y", "M"):
        raise make_calendar_duration_error(name)
    seconds = _convert_to_seconds(array)
    if seconds is None:
        texts = [
            None if count is None else f"{Decimal(count) / _TICKS_PER_SECOND['ns']:f}s" for count in array.tolist()
        ]
        return _make_text_column(name, texts, Kind.DURATION)
    return RawColumn(name, seconds, number_kind=kind)


def _make_text_column(name: str, texts: Sequence[str | None], kind: Kind) -> RawColumn:
    """Return the exact texts of values that float64 would merge. That is an error only if the column is used."""
    return RawColumn(name, *factorize_cells(texts), declared_attribute=Attribute(name, kind))


def make_calendar_duration_error(name: str) -> KblError:
    return KblError(f"column {name!r} holds months or years, which have no fixed length", hint="convert it to days")


def _convert_to_seconds(array: Array) -> Array | None:
    """Return the seconds of a datetime64 or timedelta64 array, or None if float64 would merge two values."""
    unit, step = np.datetime_data(array.dtype)
    if unit not in _TICKS_PER_SECOND or step != 1:
        unit = "ns" if unit in ("ns", "ps", "fs", "as") else "us"
        array = array.astype(f"{array.dtype.kind}8[{unit}]")
    is_null = np.isnat(array)
    ticks = np.where(is_null, 0, array.view(np.int64))
    if unit == "ns" and np.abs(ticks).max(initial=0) > MAX_EXACT_INTEGER:
        microseconds, remainders = np.divmod(ticks, _NANOSECONDS_PER_MICROSECOND)
        seconds = microseconds / _TICKS_PER_SECOND["us"] + remainders / _TICKS_PER_SECOND["ns"]
        if remainders.any() and len(np.unique(seconds)) < len(np.unique(ticks)):
            return None
        return np.where(is_null, np.nan, seconds)
    return np.where(is_null, np.nan, ticks / _TICKS_PER_SECOND[unit])
