"""Reversible escaping of the CSV cells that a spreadsheet would evaluate as formulas."""

import re

_ESCAPE_PREFIX = "'"
_FULL_WIDTH_TO_ASCII = str.maketrans("＝＋－＠（）", "=+-@()")  # East Asian spreadsheets accept these in formulas
_FORMULA_STARTS = tuple("=+-@＝＋－＠")

# The patterns are compiled on first use, because few tables have a cell that starts like a formula.
_EXTERNAL_REFERENCE = r"\||![$\w]"  # a DDE command such as `cmd|x!A1`, or a cell of another sheet
# `SUM(`, or `SUM (` unless the parentheses hold only words, as in `-ve (weak)`. `LOG10` ends in digits.
_FUNCTION_CALL = r"[^\W\d]\d*+(?:\(|\s++\((?!(?:[^\W\d]|[ ,'-])++\)))"
_NUMBER = r"(?:\d[\d.,]*+|\.\d++)(?:[eE][-+]?\d++)?+"
_CELL = r"\$?[A-Za-z]{1,3}+\$?\d++"
_OPERAND = rf'[-+@(\s]*+(?>{_NUMBER}|{_CELL}(?::{_CELL})?|"(?:[^"]|"")*+"|(?i:true|false))[\s)%]*+'
_OPERATION = rf"{_OPERAND}(?:(?:[-+*/^&]|[<>=]++){_OPERAND})++"
_CELL_REFERENCE = rf"[-+@(\s]++{_CELL}(?::{_CELL})?[\s)%]*+"


def escape_formula(text: str) -> str:
    """Return `text` with a leading apostrophe if it is a formula, or would be read back as an escaped one.

    >>> escape_formula("=1+1"), escape_formula("'=1+1"), escape_formula("-ve (weak)")
    ("'=1+1", "''=1+1", '-ve (weak)')
    """
    return _ESCAPE_PREFIX + text if _is_formula(text.lstrip(_ESCAPE_PREFIX)) else text


def unescape_formula(text: str) -> str:
    """Invert `escape_formula`."""
    if text.startswith(_ESCAPE_PREFIX) and _is_formula(text.lstrip(_ESCAPE_PREFIX)):
        return text.removeprefix(_ESCAPE_PREFIX)
    return text


def _is_formula(text: str) -> bool:
    """Return whether `text` starts with `=`, or has a sign or `@` and then a call, a reference or an operation."""
    text = text.strip()
    if not text.startswith(_FORMULA_STARTS):
        return False
    text = text.translate(_FULL_WIDTH_TO_ASCII)
    if text.startswith("="):
        return text != "="
    if re.search(f"{_EXTERNAL_REFERENCE}|{_FUNCTION_CALL}", text):
        return True
    return re.fullmatch(f"{_OPERATION}|{_CELL_REFERENCE}", text) is not None
