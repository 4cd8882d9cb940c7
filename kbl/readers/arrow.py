"""Conversion of Arrow arrays to raw columns."""

import json
from dataclasses import replace
from datetime import timedelta
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kbl.model.attributes import Kind
from kbl.model.literals import MAX_EXACT_INTEGER
from kbl.readers.arrow_buffers import convert_to_floats, convert_to_ticks, encode_dictionary
from kbl.readers.raw import RawColumn, format_cell, make_open_domain
from kbl.readers.type_inference.floats import widen_floats
from kbl.readers.typed_cells import convert_datetimes, convert_objects, convert_timedeltas, make_calendar_duration_error
from kbl.support.errors import import_optional

PERIOD_EXTENSION = "pandas.period"

_FLOAT64_DIGITS = 15  # float64 preserves every decimal with this many significant digits


def convert_arrow_array(name: str, array: Any, *, is_categorical: bool = True) -> RawColumn:
    """Return the column for a chunked array. Strings and categories are declared nominal, even if they are numerals.

    With `is_categorical=False`, a dictionary encoding is only compression and does not declare the domain's values.
    """
    data_type = array.type
    if isinstance(data_type, pa.BaseExtensionType) and data_type.extension_name == PERIOD_EXTENSION:
        return convert_periods(name, array.cast(data_type.storage_type), data_type.__arrow_ext_serialize__())
    if pa.types.is_decimal(data_type):
        return _convert_decimals(name, array)
    if pa.types.is_floating(data_type):
        numbers = convert_to_floats(array)
        return RawColumn(name, widen_floats(numbers.astype(f"f{data_type.byte_width}", copy=False)))
    if pa.types.is_integer(data_type) and _fits_float64(array):
        return RawColumn(name, convert_to_floats(array))
    if pa.types.is_temporal(data_type):
        return _convert_temporal(name, array)
    if pa.types.is_nested(data_type) or pa.types.is_null(data_type) or isinstance(data_type, pa.BaseExtensionType):
        return convert_objects(name, array.to_pylist())

    codes, values = encode_dictionary(array)
    if not set(map(type, values)) <= {str}:
        values = [format_cell(value) or "" for value in values]
    column = RawColumn(name, codes, values)
    if pa.types.is_dictionary(data_type) and is_categorical:
        return replace(column, declared_attribute=make_open_domain(name, filter(None, column.values)))
    if "string" in str(data_type):
        return replace(column, declared_attribute=make_open_domain(name))
    return column


def convert_periods(name: str, ordinals: Any, extension_metadata: bytes) -> RawColumn:
    """Return the start of each pandas period. `extension_metadata` is JSON that holds their frequency."""
    pandas = import_optional("pandas", "sklearn")
    frequency = json.loads(extension_metadata)["freq"]
    periods = pandas.PeriodIndex.from_ordinals(convert_to_ticks(ordinals), freq=frequency)
    return convert_datetimes(name, periods.start_time.to_numpy())


def _convert_decimals(name: str, array: Any) -> RawColumn:
    """Return numbers, or texts if a decimal has more digits than float64 preserves."""
    numerals = array.cast(pa.string())  # parsing the digits rounds correctly, unlike a direct cast
    numbers = convert_to_floats(numerals)
    if np.fmax.reduce(np.abs(numbers), initial=0) < 10.0 ** (_FLOAT64_DIGITS - array.type.scale):
        return RawColumn(name, numbers)
    significant_digits = pc.ascii_trim(pc.replace_substring(numerals, ".", ""), "-0")
    if pc.max(pc.binary_length(significant_digits)).as_py() <= _FLOAT64_DIGITS:
        return RawColumn(name, numbers)
    codes, decimals = encode_dictionary(array)
    return RawColumn(name, codes, [format_cell(decimal) or "" for decimal in decimals])


def _convert_temporal(name: str, array: Any) -> RawColumn:
    data_type = array.type
    if pa.types.is_interval(data_type):
        intervals = array.to_pylist()
        if any(interval.months for interval in intervals if interval is not None):
            raise make_calendar_duration_error(name)
        durations = [
            None if interval is None else timedelta(interval.days, microseconds=interval.nanoseconds / 1000)
            for interval in intervals
        ]
        return convert_objects(name, durations)
    ticks = convert_to_ticks(array)
    if pa.types.is_date(data_type):
        return convert_datetimes(name, ticks.view("datetime64[D]" if data_type == pa.date32() else "datetime64[ms]"))
    if pa.types.is_timestamp(data_type):
        return convert_datetimes(name, ticks.view(f"datetime64[{data_type.unit}]"), is_utc=data_type.tz is not None)
    kind = Kind.TIME if pa.types.is_time(data_type) else Kind.DURATION
    return convert_timedeltas(name, ticks.view(f"timedelta64[{data_type.unit}]"), kind)


def _fits_float64(integers: Any) -> bool:
    return all(abs(bound or 0) <= MAX_EXACT_INTEGER for bound in pc.min_max(integers).as_py().values())
