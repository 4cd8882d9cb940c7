"""Readers for in-memory tables, in which only null is unknown."""

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
lazy import pyarrow as pa

from kbl.model.attributes import BOOLEANS, Attribute, Kind
from kbl.model.columns import Array
from kbl.model.literals import MAX_EXACT_INTEGER
from kbl.readers.raw import RawColumn, RawTable, format_cell, make_open_domain, make_source_locator
from kbl.readers.type_inference.floats import widen_floats
from kbl.readers.typed_cells import convert_datetimes, convert_objects, convert_timedeltas
from kbl.support.errors import KblError, Position
lazy from kbl.readers.arrow import convert_arrow_array

_FRAME_POSITION = Position("frame")
_locate_frame_row = make_source_locator(_FRAME_POSITION.source)
_FRAME_LIBRARIES = ("pandas", "polars", "pyarrow")
_POLARS_TYPES_WITHOUT_ARROW = ("Object", "Int128")  # parts of the names of dtypes that Arrow cannot represent


def read_frame(frame: Any, column_indices: Container[int] | None = None) -> RawTable:
    """Read a data frame, an Arrow table or stream, a numpy array, a dict of columns, or a list of dicts or of rows.

    Unnamed columns are named x0, x1, ... With `column_indices`, no other column is read.
    """
    columns = [
        _read_column(str(name), cells)
        for index, (name, cells) in enumerate(_get_named_columns(frame))
        if column_indices is None or index in column_indices
    ]
    if len({len(column.data) for column in columns}) > 1:
        lengths = ", ".join(f"{column.name!r} has {len(column.data)}" for column in columns)
        raise KblError(f"the columns differ in length: {lengths}", _FRAME_POSITION)
    return RawTable(columns, _FRAME_POSITION)


def _read_column(name: str, cells: Any) -> RawColumn:
    """Read one series, array or list."""
    library = _get_library_name(cells)
    if library == "pandas":
        return _convert_pandas(name, cells)
    if library == "polars":
        return _convert_polars(name, cells)
    if library == "pyarrow":
        return _convert_arrow(name, cells)
    if isinstance(cells, np.ndarray) and cells.ndim == 1:
        return _convert_numpy(name, cells)
    if isinstance(cells, Sequence) and not isinstance(cells, str):
        return _convert_objects(name, cells)
    raise KblError(f"column {name!r} must be a sequence of values, got {type(cells).__name__}", _FRAME_POSITION)


def _make_frame_column(name: str, data: Array, texts: Sequence[str] | None = None, **fields: Any) -> RawColumn:
    """Return a column whose texts are all literal."""
    return RawColumn(name, data, texts, range(len(texts or ())), locate_row=_locate_frame_row, **fields)


def _adapt_column(column: RawColumn, **changes: Any) -> RawColumn:
    """Return `column`, from a converter that file readers share, as `_make_frame_column` would build it."""
    return replace(column, literal_codes=range(len(column.texts or ())), locate_row=_locate_frame_row, **changes)


def _get_library_name(value: Any) -> str | None:
    return _find_library_name(value.__class__)


@cache
def _find_library_name(value_type: type) -> str | None:
    """Return the data frame library that defines `value_type`, without importing any of them."""
    packages = (base_class.__module__.partition(".")[0] for base_class in value_type.__mro__)
    return next((package for package in packages if package in _FRAME_LIBRARIES), None)


def _is_masked(array: Any) -> bool:
    """Return whether `array` is a masked array, without importing `numpy.ma`."""
    return isinstance(array, np.ndarray) and hasattr(array, "mask")


def _materialize(frame: Any) -> Any:
    """Return the rows of a Dask collection, an Arrow dataset or an Arrow stream such as a DuckDB query."""
    frame_type = type(frame)  # a frame's own attributes include its columns
    if hasattr(frame_type, "__dask_graph__"):
        return frame.compute()
    if _get_library_name(frame) in ("pandas", "polars") or hasattr(frame_type, "column_names"):
        return frame
    try:
        if _get_library_name(frame) == "pyarrow" and hasattr(frame_type, "to_table"):
            return frame.to_table()
        return pa.table(frame) if hasattr(frame_type, "__arrow_c_stream__") else frame
    except (pa.ArrowException, OSError) as error:
        raise KblError(f"cannot read this {frame_type.__name__}: {error}", _FRAME_POSITION) from error


def _get_named_columns(frame: Any) -> Iterable[tuple[Any, Any]]:
    """Return (name, cells) for each column of `frame`."""
    frame = _materialize(frame)
    library = _get_library_name(frame) if hasattr(frame, "columns") else None
    if library == "pandas":
        names = list_index_values(frame.columns)
        if names == list(range(len(names))):
            names = [f"x{index}" for index in names]
        return zip(names, frame._iter_column_arrays())  # `items` takes 20 times as long, to wrap each in a series
    if library == "polars":
        eager_frame = frame.lazy().collect() if hasattr(frame, "collect") else frame
        return eager_frame.to_dict().items()
    if library == "pyarrow":
        return zip(frame.column_names, frame.columns)
    if isinstance(frame, Mapping):
        return frame.items()
    if isinstance(frame, np.ndarray) and frame.dtype.names:
        return ((name, frame[name]) for name in frame.dtype.names)
    if isinstance(frame, Sequence) and all(isinstance(row, Mapping) for row in frame):
        keys = dict.fromkeys(key for row in frame for key in row)
        return ((key, [row.get(key) for row in frame]) for key in keys)
    array = frame if _is_masked(frame) else np.asarray(frame, object if isinstance(frame, Sequence) else None)
    if array.ndim != 2:
        hint = "give a data frame, a 2-dimensional array, a list of dicts or a dict of columns"
        raise KblError(f"this {type(frame).__name__} is not a table", _FRAME_POSITION, hint)
    return ((f"x{index}", cells) for index, cells in enumerate(array.T))


def list_index_values(index: Any) -> list[Any]:
    """Return the values of a pandas index. Arrow converts its strings several times faster than `tolist` does."""
    is_arrow = getattr(index.dtype, "storage", None) == "pyarrow"
    return index.array.__arrow_array__().to_pylist() if is_arrow else index.tolist()


def _convert_pandas(name: str, cells: Any) -> RawColumn:
    """Convert a series, an index or an extension array."""
    dtype = cells.dtype
    if isinstance(dtype, np.dtype):
        return _convert_numpy(name, np.asarray(cells))
    array = getattr(cells, "array", cells)
    if dtype.name == "category":
        texts = [format_cell(category) or "" for category in list_index_values(dtype.categories)]
        return _make_frame_column(
            name,
            array.codes,
            texts,
            declared_attribute=Attribute(name, Kind.NOMINAL, tuple(dict.fromkeys(texts)), open=True, is_observed=True),
            load_source_cells=lambda: _replace_nulls(array.tolist()),
        )
    if hasattr(array, "start_time"):  # periods
        column = convert_datetimes(name, array.start_time.to_numpy())
        return _adapt_column(column, load_source_cells=lambda: list(map(format_cell, array.tolist())))
    if hasattr(array, "tz"):
        return _convert_arrow(name, pa.array(array))
    if hasattr(array, "__arrow_array__") and dtype.name.partition("[")[0] != "interval":
        return _convert_arrow(name, array.__arrow_array__())
    return _convert_objects(name, array.tolist())


def _convert_polars(name: str, series: Any) -> RawColumn:
    if any(type_name in str(series.dtype) for type_name in _POLARS_TYPES_WITHOUT_ARROW):
        return _convert_objects(name, series.to_list())
    return _convert_arrow(name, series.to_arrow())


def _convert_arrow(name: str, array: Any) -> RawColumn:
    chunked_array = array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])
    column = convert_arrow_array(name, chunked_array)
    domain = column.declared_attribute
    if domain and domain.values:  # categories
        domain = make_open_domain(name, column.texts or ())
    return _adapt_column(column, declared_attribute=domain, load_source_array=lambda: chunked_array)


def _convert_numpy(name: str, array: Any) -> RawColumn:
    if _is_masked(array):
        if array.dtype.kind not in "fMm":
            return _convert_objects(name, array.tolist())  # a masked cell becomes None
        array = array.filled(np.array(None, array.dtype))  # NaN or NaT
    load_source_array = partial(_convert_to_arrow, array)
    match array.dtype.kind:
        case "b":
            return _make_frame_column(name, array.view(np.int8), BOOLEANS, load_source_array=load_source_array)
        case "f":
            numbers = np.ascontiguousarray(widen_floats(array.view()))  # a view marks the data as shared
            return _make_frame_column(name, numbers, load_source_array=load_source_array)
        case "i" | "u" if _fits_float64(array):
            numbers = array.astype(np.float64)
            return _make_frame_column(name, numbers, has_integer_type=True, load_source_array=load_source_array)
        case "c":  # scikit-learn's estimator checks match the start of this message
            raise KblError(f"Complex data not supported: column {name!r} holds complex numbers", _FRAME_POSITION)
        case "M":
            column = convert_datetimes(name, array)
        case "m":
            column = convert_timedeltas(name, array)
        case _:
            return _convert_objects(name, array.tolist())
    return _adapt_column(column, load_source_array=load_source_array)


def _fits_float64(integers: Array) -> bool:
    if integers.itemsize < np.dtype(float).itemsize or not len(integers):
        return True
    return bool(integers[integers.argmin()] >= -MAX_EXACT_INTEGER and integers[integers.argmax()] <= MAX_EXACT_INTEGER)


def _convert_to_arrow(array: Array) -> Any:
    if array.dtype.kind in "Mm" and np.datetime_data(array.dtype)[0] not in ("s", "ms", "us", "ns"):
        array = np.array(array.tolist(), object)  # Arrow lacks the coarser units
    return pa.chunked_array([pa.array(array, from_pandas=True)])


def _convert_objects(name: str, cells: Sequence[Any]) -> RawColumn:
    column = convert_objects(name, cells)
    domain = make_open_domain(name) if column.texts and _has_only_strings(cells) else column.declared_attribute
    return _adapt_column(column, declared_attribute=domain, load_source_cells=partial(_replace_nulls, cells))


def _has_only_strings(cells: Sequence[Any]) -> bool:
    if set(map(type, cells)) <= {str, type(None)}:
        return True
    return all(isinstance(cell, str) or format_cell(cell) is None for cell in cells)


def _replace_nulls(cells: Sequence[Any]) -> list[Any]:
    """Return `cells` with None for NaN, NaT and NA."""
    return [None if format_cell(cell) is None else cell for cell in cells]
