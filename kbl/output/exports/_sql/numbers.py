"""SQL that parses a formatted number, such as `($1,200.50)` or `7%`, as kbl's readers do."""

from itertools import permutations

from kbl.model.cell_formats import CURRENCY_SYMBOLS, PERCENT, CellFormat
from kbl.output.exports._sql.engines import RegexEngine, Steps, format_case
from kbl.output.exports._sql.text_steps import (
    DIGITS,
    map_wide_characters,
    partition,
    split_prefix,
    split_suffix,
    to_integer,
)

_FOUR_DIGITS = "*[0-9][0-9][0-9][0-9]*"
_PERCENT_EXPONENT = 2
_SIGNED_BODY = "^(([-+]?[$!]? ?|[$!] ?[-+])({body}) ?[$!]?|[(][$!]? ?({body}) ?[$!]?[)])$"
_BODY = (
    "([0-9]+[{mark}]?[0-9]*|[{mark}][0-9]+)(e[-+]?[0-9]{{1,3}})?"
    "|[1-9][0-9]{{0,2}}([{separator} ][0-9]{{2,3}})*[{separator} ][0-9]{{3}}([{mark}][0-9]*)?"
)


def parse_number(steps: Steps, text: str, cell_format: CellFormat) -> str:
    """Return the value of the trimmed, lower-case `text`, or NULL if it is not a number in `cell_format`."""
    engine = steps.engine
    text = engine.replace_all(steps, text, _map_characters(cell_format.unit))
    marks = ",." if cell_format.decimal == "comma" else ".,"
    if isinstance(engine, RegexEngine):
        mantissa, exponent = _split_by_regex(steps, engine, text, marks)
    else:
        mantissa, exponent = _split_by_trimming(steps, text, marks[0])
    has_valid_unit = f"{text} NOT LIKE '%!%'"
    if cell_format.unit == PERCENT:
        has_valid_unit += f" AND {text} LIKE '%$%'"
        exponent = f"{exponent} - {_PERCENT_EXPONENT}"  # dividing by 100 would round twice
    is_zero = f"LTRIM({mantissa}, '-+0.') = ''"  # which is equal in every unit
    number = engine.to_double(f"{mantissa} || 'e' || CAST({exponent} AS TEXT)")
    return format_case([(f"({has_valid_unit}) OR {is_zero}", number)])


def _map_characters(unit: str | None) -> dict[str, str]:
    """Return replacements that make a number ASCII, with `$` for a symbol that `unit` allows and `!` for another."""
    allowed_symbols = unit or CURRENCY_SYMBOLS
    symbols = {symbol: "$" if symbol in allowed_symbols else "!" for symbol in CURRENCY_SYMBOLS + PERCENT}
    plain_replacements = symbols | {"'": " ", "’": " "}  # `$` comes first, so no replacement is replaced again
    variants = map_wide_characters(DIGITS + "+-.,() " + "".join(symbols))
    replacements = plain_replacements | {old: plain_replacements.get(new, new) for old, new in variants.items()}
    return {old: new for old, new in replacements.items() if old != new}


def _split_by_regex(steps: Steps, engine: RegexEngine, text: str, marks: str) -> tuple[str, str]:
    """Return the signed mantissa as a plain numeral, and the exponent. `marks` are the decimal marks to try."""
    branches = []
    for mark, separator in permutations(marks):
        pattern = _SIGNED_BODY.format(body=_BODY.format(mark=mark, separator=separator))
        # Parentheses are accounting notation. TRANSLATE deletes the characters that have no counterpart.
        branches.append((engine.matches_regex(text, pattern), f"TRANSLATE({text}, '({mark}{separator} $!)', '-.')"))
    numeral = steps.define("numeral", format_case(branches))
    exponent = f"CAST(COALESCE(NULLIF(SPLIT_PART({numeral}, 'e', 2), ''), '0') AS INTEGER)"
    return f"SPLIT_PART({numeral}, 'e', 1)", exponent


def _split_by_trimming(steps: Steps, text: str, preferred_mark: str) -> tuple[str, str]:
    """Like `_split_by_regex`, for a database without regular expressions."""
    prefix, text = split_prefix(steps, "prefix", text, "(+-$! ")
    text, suffix = split_suffix(steps, "suffix", text, ")$! ")
    mantissa, exponent_text = partition(steps, "mantissa", text, "e")
    affixes = steps.define(
        "affixes", f"REPLACE(REPLACE(REPLACE({prefix} || '#' || {suffix}, '$', ''), '!', ''), ' ', '')"
    )
    sign = format_case([(f"{affixes} IN ('#', '+#')", "''"), (f"{affixes} IN ('-#', '(#)')", "'-'")])
    digits = _normalize_mantissa(steps, mantissa, preferred_mark)
    return f"{sign} || {digits}", _parse_exponent(exponent_text)


def _parse_exponent(text: str) -> str:
    """Return the value of an exponent such as `e-3`, 0 for an empty `text`, and otherwise NULL."""
    unsigned = to_integer(f"SUBSTR({text}, 3)")
    signed_branches = [(f"{text} = ''", "0"), (f"{text} LIKE 'e-%'", f"-{unsigned}")]
    return format_case(signed_branches, to_integer(f"REPLACE(SUBSTR({text}, 2), '+', '0')"))


def _normalize_mantissa(steps: Steps, mantissa: str, preferred_mark: str) -> str:
    """Return `mantissa` with a decimal point and no group separators, or NULL if it is malformed.

    The last mark is the decimal mark if it occurs once, unless it is the other mark and can separate thousands.
    """
    engine = steps.engine
    head, last_digits = split_suffix(steps, "last_digits", mantissa, DIGITS)
    mark = steps.define("mark", f"SUBSTR({head}, LENGTH({head}))")
    before_mark = steps.define("before_mark", f"SUBSTR({head}, 1, ABS(LENGTH({head}) - 1))")
    separates_thousands = (
        f"{mark} <> '{preferred_mark}' AND LENGTH({last_digits}) = 3 AND {engine.matches(before_mark, '[1-9]*')}"
        f" AND NOT {engine.matches(before_mark, _FOUR_DIGITS)} AND {before_mark} NOT LIKE '%{preferred_mark}%'"
    )
    is_decimal = f"{mark} IN ('.', ',') AND {engine.find(before_mark, mark)} = 0 AND NOT ({separates_thousands})"
    whole = steps.define("whole", format_case([(is_decimal, before_mark)], mantissa))
    fraction = steps.define("fraction", format_case([(is_decimal, last_digits)], "''"))

    groups = steps.define("groups", f"REPLACE(REPLACE({whole}, '.', ' '), ',', ' ')")
    has_valid_groups = " AND NOT ".join(
        [
            engine.matches(groups, "[1-9]* [0-9][0-9][0-9]"),
            *(engine.matches(groups, glob) for glob in (_FOUR_DIGITS, "*  *", "* [0-9] *")),
            f"({whole} LIKE '%.%' AND {whole} LIKE '%,%')",
        ]
    )
    is_valid = (
        f"{whole} || {fraction} <> '' AND LTRIM({groups}, '{DIGITS} ') = ''"
        f" AND ({groups} NOT LIKE '% %' OR ({has_valid_groups}))"
    )
    return steps.define("digits", format_case([(is_valid, f"'0' || REPLACE({groups}, ' ', '') || '.' || {fraction}")]))
