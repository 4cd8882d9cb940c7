"""Conversion of Arrow arrays to numpy arrays through their buffers, because Arrow's `to_numpy` imports pandas."""

from typing import Any

import numpy as np
import pyarrow as pa

from kbl.model.columns import UNKNOWN, Array, get_code_dtype

_NAT = np.int64(np.iinfo(np.int64).min)


def convert_to_floats(array: Any) -> Array:
    """Return a chunked array as float64, with NaN for null. A single float64 chunk without nulls is not copied."""
    if array.num_chunks == 1:
        return _read_buffer(array.chunk(0).cast(pa.float64()), np.float64, np.nan)
    numbers = np.empty(len(array))
    start = 0
    for chunk in array.chunks:
        numbers[start : start + len(chunk)] = _read_buffer(chunk.cast(pa.float64()), np.float64, np.nan)
        start += len(chunk)
    return numbers


def convert_to_ticks(array: Any) -> Array:
    """Return the integers that a chunked temporal array stores, with numpy's NaT for null."""
    dtype = np.dtype(f"i{array.type.byte_width}")
    chunks = [_read_buffer(chunk, dtype, _NAT) for chunk in array.chunks]
    return np.concatenate([np.empty(0, np.int64), *chunks])


def encode_dictionary(array: Any) -> tuple[Array, list[Any]]:
    """Return a code for each element of a chunked array, and the distinct values. Null has the code `UNKNOWN`."""
    if pa.types.is_string_view(array.type):
        array = array.cast(pa.large_string())
    if pa.types.is_dictionary(array.type) and pa.types.is_string_view(array.type.value_type):
        array = array.cast(pa.dictionary(pa.int32(), pa.large_string()))
    array = array.unify_dictionaries() if pa.types.is_dictionary(array.type) else array.dictionary_encode()
    distinct_values = array.chunks[-1].dictionary.to_pylist() if array.num_chunks else []
    codes = np.empty(len(array), get_code_dtype(len(distinct_values)))
    start = 0
    for chunk in array.chunks:
        codes[start : start + len(chunk)] = _read_buffer(chunk.indices.cast(pa.int32()), np.int32, UNKNOWN)
        start += len(chunk)
    return codes, distinct_values


def _read_buffer(chunk: Any, dtype: Any, null_value: Any) -> Array:
    """Return the values of a fixed-width array, with `null_value` where its validity bitmap is 0."""
    if not len(chunk):
        return np.empty(0, dtype)
    validity_bitmap, value_buffer = chunk.buffers()
    rows = slice(chunk.offset, chunk.offset + len(chunk))
    values = np.frombuffer(value_buffer, dtype, rows.stop)[rows]
    if not chunk.null_count:
        return values
    is_valid = np.unpackbits(np.frombuffer(validity_bitmap, np.uint8), bitorder="little")[rows]
    return np.where(is_valid, values, null_value)
