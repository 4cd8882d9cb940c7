"""The tokens of a table block: conversion of tokens to a raw column, and of a typed column to tokens."""

import re
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal

import numpy as np

from kbl.model import literals
from kbl.model.attributes import Attribute
from kbl.model.cell_formats import PERCENT
from kbl.model.columns import ANY, MARKS, NOT_APPLICABLE, Array, Column
from kbl.readers.block_lexer import parse_quoted
from kbl.readers.raw import UNKNOWN_TEXTS, RawColumn, make_token_column
from kbl.readers.type_inference.conversion import convert_cases
from kbl.readers.type_inference.numbers import MISSING_VALUE_TEXTS

_MARK_CODES = frozendict({MARKS[ANY]: ANY, MARKS[NOT_APPLICABLE]: NOT_APPLICABLE})
_SPECIAL_SYNTAX = re.compile(r'[,，;"}]|^#|\s#')  # a cell that contains it is quoted


def make_block_column(name: str, tokens: Sequence[str]) -> RawColumn:
    if _MARK_CODES.keys().isdisjoint(tokens):
        return make_token_column(name, tokens, parse_quoted)
    column = make_token_column(name, ["" if token in _MARK_CODES else token for token in tokens], parse_quoted)
    mark_codes = np.array([_MARK_CODES.get(token, 0) for token in tokens], np.int8)
    return replace(column, data=np.where(mark_codes < 0, mark_codes, column.data))


def format_block_cell(text: str) -> str:
    """Return `text` as a token of a block, quoted if it would otherwise be read as another value."""
    if not text.isprintable():
        return "e" + literals.quote(text)
    is_reserved = text in MARKS.values() or text in UNKNOWN_TEXTS or text.casefold() in MISSING_VALUE_TEXTS
    if is_reserved or text != text.strip() or _SPECIAL_SYNTAX.search(text):
        return '"' + text.replace('"', '""') + '"'
    return text


def format_block_column(column: Column) -> list[str]:
    """Return a token for each cell: its source text if that is read as the same value, and else its canonical text."""
    tokens = _format_canonical_tokens(column)
    if column.sources:
        source_tokens = _format_source_tokens(column, tokens)
        rows = np.flatnonzero(source_tokens != tokens)
        raw_column = make_block_column(column.attribute.name, source_tokens[rows].tolist())
        reread_column = convert_cases(column.attribute, raw_column, problems=[])
        is_equal = (reread_column.data == column.data[rows]) | ~(reread_column.known | column.known[rows])
        tokens[rows[is_equal]] = source_tokens[rows[is_equal]]
    return tokens.tolist()


def _format_canonical_tokens(column: Column) -> Array:
    codes, texts = column.factorize()
    if column.marks is not None:
        codes = np.where(column.marks < 0, column.marks, codes)
    if column.attribute.numeric and column.attribute.cell_format:
        texts = tuple(_apply_cell_format(column.attribute, text) for text in texts)
    tokens = [*map(format_block_cell, texts), *(MARKS[mark] for mark in sorted(MARKS))]  # negative codes index the end
    if digits := column.attribute.cell_format.digits:  # a shorter code is quoted, so that it is not padded
        tokens = [f'"{token}"' if token.isdecimal() and len(token) < digits else token for token in tokens]
    return np.array(tokens, object)[codes]


def _apply_cell_format(attribute: Attribute, literal: str) -> str:
    """Return the cell that the cell format of `attribute` parses as `literal`."""
    cell_format = attribute.cell_format
    if cell_format.zone:
        return f"{literal}Z"
    if cell_format.unit == PERCENT:
        literal = f"{Decimal(literal).scaleb(2):f}{PERCENT}"
    return literal.replace(".", ",") if cell_format.decimal == "comma" else literal


def _format_source_tokens(column: Column, canonical_tokens: Array) -> Array:
    """Return the token of each cell's source text, or its canonical token if it has none."""
    token_arrays = []
    for source in column.sources:
        tokens = [_format_source_token(text) for text in source.texts]
        token_arrays.append(np.array([*tokens, *[""] * len(MARKS)], object)[source.codes])
    source_tokens = np.concatenate(token_arrays)
    return np.where(source_tokens == "", canonical_tokens, source_tokens)


def _format_source_token(text: str | None) -> str:
    if text is None:
        return ""
    is_missing_marker = text.casefold() in MISSING_VALUE_TEXTS and text not in _MARK_CODES and text[:1] != "#"
    return text if is_missing_marker else format_block_cell(text)
