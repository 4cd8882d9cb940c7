"""SQL that maps the text of a symbolic cell to the value that it denotes, as kbl's readers do."""

from collections.abc import Iterable, Mapping
from itertools import pairwise, permutations, product
from unicodedata import normalize

from kbl.output.exports._requirements import SymbolDomain
from kbl.output.exports._sql.engines import WHITESPACE, Engine, Steps, format_case
from kbl.output.exports._sql.text_steps import DIGITS, map_wide_characters
from kbl.readers.type_inference.value_matching import clean_spelling

UNKNOWN_SYMBOL = ""

_ZERO_WIDTH_CHARACTERS = "\u200b\u2060\ufeff"
_IDEOGRAPHIC_FULL_STOP = "。"
_SIGMA_MARKER = "\x02"  # stands for Σ, whose lower case depends on its position in a word
_MAX_MARKED_SIGMAS = 8  # each doubles the spellings of a form


def list_shortcuts(engine: Engine, text: str, domain: SymbolDomain, is_open: bool) -> list[tuple[str, str]]:
    """Return CASE branches for a stored `text` that is a value, an alias or plainly neither, and needs no cleaning."""
    branches = []
    if plain_values := [value for value in domain.values if engine.encode_text(value) == value]:
        branches.append((f"{text} IN {engine.quote_cells(plain_values)}", text))
    plain_aliases = {form: value for form, value in domain.aliases.items() if form.isascii() and "\\" not in form}
    if not domain.digits:  # otherwise padding takes precedence over an alias
        branches += _match_spellings(engine, f"LOWER({text})", plain_aliases | {"": None, "?": None})
    if is_open:
        forms = {*domain.aliases, *_list_unpadded_codes(domain), *(clean_spelling(v).lower() for v in domain.values)}
        irregular_globs = ("*[^a-zA-Z0-9_@. -]*", "*  *", " *", "*[. ]", "*[.]0*")
        tests = [f"NOT {engine.matches(text, glob)}" for glob in irregular_globs]
        tests.append(f"LOWER({text}) NOT IN {engine.quote_cells(['', *sorted(filter(str.isascii, forms))])}")
        branches.append((" AND ".join(tests), text))
    return branches


def resolve_symbol(steps: Steps, text: str, domain: SymbolDomain) -> str:
    """Return the value that the trimmed `text` denotes, `UNKNOWN_SYMBOL`, or else `text`."""
    engine = steps.engine
    aliases = domain.aliases | _list_unpadded_codes(domain)
    characters = "".join([*domain.values, *aliases])
    cleaned_text = _clean_text(steps, text, characters)
    normal_form = _fold_case(steps, cleaned_text, "".join(aliases))
    if any(form.removeprefix("-").isdecimal() for form in aliases):
        normal_form = _strip_zero_fraction(steps, normal_form)

    irregular_values = {value.strip(): value for value in domain.values if clean_spelling(value) != value}
    values_by_cleaned_text: dict[str, str | None] = {"": None, "?": None}
    values_by_cleaned_text |= {
        clean_spelling(value): value for value in domain.values if value == f"{clean_spelling(value)}."
    }
    values_by_cleaned_text |= {value: value for value in domain.values if clean_spelling(value) == value}
    marked_aliases = {spelling: value for form, value in aliases.items() for spelling in _mark_sigmas(form)}
    branches = [
        *_match_spellings(engine, text, irregular_values),
        *_match_spellings(engine, cleaned_text, values_by_cleaned_text),
        *_match_spellings(engine, normal_form, marked_aliases),
    ]
    return format_case(branches, text)


def _match_spellings(engine: Engine, text: str, values: Mapping[str, str | None]) -> list[tuple[str, str]]:
    """Return a CASE branch for each value in `values`, which maps a spelling to its value or to None for unknown."""
    spellings_by_value: dict[str | None, list[str]] = {}
    for spelling, value in sorted(values.items(), key=lambda pair: pair[1] is None):  # unknowns are the rarest
        spellings_by_value.setdefault(value, []).append(spelling)
    return [
        (f"{text} IN {engine.quote_cells(spellings)}", engine.quote_cell(value or UNKNOWN_SYMBOL))
        for value, spellings in spellings_by_value.items()
    ]


def _list_unpadded_codes(domain: SymbolDomain) -> dict[str, str | None]:
    """Return each digit code of the domain's width by its spellings with the same or fewer leading zeros."""
    codes = (value for value in domain.values if len(value) == domain.digits and value.isdecimal())
    return {code[count:]: code for code in codes for count in range(len(code)) if not code[:count].strip("0")}


def _clean_text(steps: Steps, text: str, characters: str) -> str:
    """Return `text` as `clean_spelling` does, in so far as that can make it consist of `characters`."""
    engine = steps.engine
    both_cases = characters + characters.upper() + characters.title()
    replacements = map_wide_characters(both_cases + "?.,;0") | dict.fromkeys(_ZERO_WIDTH_CHARACTERS, "")
    has_spaces = any(map(str.isspace, characters))
    if has_spaces:
        replacements |= dict.fromkeys(WHITESPACE.replace(" ", ""), " ")
    text = engine.replace_all(steps, text, replacements)
    text = engine.replace_all(steps, text, _map_decompositions(normalize("NFC", both_cases)))
    if has_spaces:  # no tab is left, so one can mark the end of each space, and be dropped with the next
        text = engine.replace_all(steps, text, {" ": " \t", "\t ": "", "\t": ""})
    text = steps.define("cleaned", f"TRIM({text})")
    stop_length = len(engine.encode_text(_IDEOGRAPHIC_FULL_STOP))
    without_stop = f"SUBSTR({text}, 1, ABS(LENGTH({text}) - {stop_length}))"
    ends_with_stop = f"{text} = {without_stop} || {engine.quote_cell(_IDEOGRAPHIC_FULL_STOP)}"
    branches = [
        (engine.ends_with_letter_and(text, ".,;"), f"SUBSTR({text}, 1, LENGTH({text}) - 1)"),
        (f"{ends_with_stop} AND {engine.ends_with_letter_and(f"({without_stop} || '.')", '.')}", without_stop),
    ]
    return steps.define("cleaned", format_case(branches, text))


def _map_decompositions(letters: str) -> dict[str, str]:
    """Return each accented one of `letters` by the ways to store its accents apart, the longest first."""
    letters_by_sequence: dict[str, str] = {}
    for letter in sorted(set(letters)):
        base, *marks = list(normalize("NFD", letter))
        for order in map("".join, permutations(marks)):
            sequences = (normalize("NFC", base + order[:count]) + order[count:] for count in range(len(order)))
            letters_by_sequence |= {sequence: letter for sequence in sequences if normalize("NFC", sequence) == letter}
    return dict(sorted(letters_by_sequence.items(), key=lambda pair: -len(pair[0])))


def _fold_case(steps: Steps, text: str, forms: str) -> str:
    """Return `text` in lower case, for the letters of `forms`. LOWER may be ASCII-only, and never expands a letter."""
    capitals = {*forms.upper(), *forms.title()}
    capitals |= {normalize("NFC", letter.upper() + mark) for letter, mark in pairwise(forms)}  # İ lowers to two
    replacements = {
        capital: _SIGMA_MARKER if capital == "Σ" else capital.lower()
        for capital in sorted(capitals)
        if len(capital) == 1 and not capital.isascii() and capital.lower() != capital
    }
    return steps.define("folded", f"LOWER({steps.engine.replace_all(steps, text, replacements)})")


def _mark_sigmas(form: str) -> Iterable[str]:
    """Return `form` with each combination of its sigmas written as capitals."""
    choices = [(letter, _SIGMA_MARKER) if letter in "σς" else (letter,) for letter in form]
    if sum(len(choice) > 1 for choice in choices) > _MAX_MARKED_SIGMAS:
        return form, "".join(choice[-1] for choice in choices)
    return map("".join, product(*choices))


def _strip_zero_fraction(steps: Steps, text: str) -> str:
    """Return `1` for `1.00`, and any other `text` as it is."""
    integer = f"RTRIM(RTRIM({text}, '0'), '.')"
    is_integral = (
        f"{text} LIKE '%_.%0' AND LTRIM(RTRIM({text}, '0'), '-{DIGITS}') = '.'"
        f" AND NOT {steps.engine.matches(text, '0[0-9]*')}"
    )
    return steps.define("folded", format_case([(is_integral, integer)], text))
