"""Steps that take a text apart without regular expressions, which SQLite lacks."""

from kbl.output.exports._sql.engines import Steps, format_case
from kbl.readers.type_inference.numbers import convert_to_ascii

DIGITS = "0123456789"
LETTERS = "abcdefghijklmnopqrstuvwxyz"
_TYPOGRAPHIC_CHARACTERS = "".join(map(chr, range(ord("！"), ord("～") + 1))) + "−￥￡\u00a0\u2009\u202f\u3000"
_MAX_INTEGER_DIGITS = 9  # fits any database's integer


def map_wide_characters(plain_characters: str) -> dict[str, str]:
    """Return each of `plain_characters` by its full-width or typographic variants."""
    pairs = zip(_TYPOGRAPHIC_CHARACTERS, convert_to_ascii(_TYPOGRAPHIC_CHARACTERS))
    return {variant: plain for variant, plain in pairs if plain in plain_characters}


def split_prefix(steps: Steps, description: str, text: str, characters: str) -> tuple[str, str]:
    """Return the longest prefix of `text` that consists of `characters`, and the rest."""
    rest = f"LTRIM({text}, '{characters}')"
    prefix = steps.define(description, f"SUBSTR({text}, 1, LENGTH({text}) - LENGTH({rest}))")
    return prefix, steps.define("rest", rest)


def split_suffix(steps: Steps, description: str, text: str, characters: str) -> tuple[str, str]:
    """Return `text` without its longest suffix that consists of `characters`, and that suffix."""
    rest = f"RTRIM({text}, '{characters}')"
    return steps.define("rest", rest), steps.define(description, f"SUBSTR({text}, LENGTH({rest}) + 1)")


def partition(steps: Steps, description: str, text: str, separator: str) -> tuple[str, str]:
    """Return the part of `text` before the first `separator`, and the part that starts with it, which may be empty."""
    index = steps.engine.find(f"{text} || '{separator}'", f"'{separator}'")
    return steps.define(description, f"SUBSTR({text}, 1, {index} - 1)"), steps.define(
        "rest", f"SUBSTR({text}, {index})"
    )


def to_integer(text: str) -> str:
    """Return the value of a short run of digits, or NULL for any other `text`."""
    is_integer = f"LENGTH({text}) BETWEEN 1 AND {_MAX_INTEGER_DIGITS} AND LTRIM({text}, '{DIGITS}') = ''"
    return format_case([(is_integer, f"CAST({text} AS BIGINT)")])
