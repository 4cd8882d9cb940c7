"""Equivalence of spellings: when two texts denote the same value or the same column."""

import re
import unicodedata
from collections.abc import Collection, Container, Iterable, Mapping, Sequence

from kbl.model.attributes import BOOLEANS, Attribute, Kind
from kbl.readers.type_inference.numbers import MISSING_VALUE_TEXTS, convert_to_ascii, is_numeral

_FALSE_WORDS = "false no off nein falsch non faux falso não nee нет ложь 否 不是 假 いいえ 아니오"
_TRUE_WORDS = "true yes on ja wahr oui vrai sí sì si verdadero sim да истина 是 真 はい 예"
_BOOLEAN_WORDS = frozendict(dict.fromkeys(_FALSE_WORDS.split(), "false") | dict.fromkeys(_TRUE_WORDS.split(), "true"))
BOOLEAN_ALIASES = frozendict({**_BOOLEAN_WORDS, **dict.fromkeys("fn0", "false"), **dict.fromkeys("ty1", "true")})

_TWO_LETTER_WORDS = frozenset({"no", "ok", "on", "up", "in", "go", "ja", "si", "sí", "да"})
_LETTER_RUN = re.compile(r"[^\W\d_]{3,}")
_REPEATED_LETTERS = re.compile(r"(?:(.)\1++)+")  # as in the genotype AaBb, once it is lowercased
_INTEGRAL_DECIMAL = re.compile(r"(?P<integer>-?(?:0|[1-9][0-9]*))\.0+")
_ZERO_WIDTH_CHARACTERS = re.compile("[\u200b\u2060\ufeff]")
_FINAL_PUNCTUATION = re.compile(r"(?<=[^\W\d_])[.。,;]$")  # after a letter
_VARIANT_SUBSTRINGS = (".\0", ",\0", ";\0", ".0", "  ", "\t", "\n")  # in ASCII texts that each end with NUL


def clean_spelling(text: str) -> str:
    """Return `text` without typographic variation: character width, repeated spaces and a final full stop or comma.

    >>> clean_spelling("ｈｉｇｈ"), clean_spelling("<=50K."), clean_spelling("New  York"), clean_spelling("1.")
    ('high', '<=50K', 'New York', '1.')
    """
    if not text.isascii():
        text = unicodedata.normalize("NFC", _ZERO_WIDTH_CHARACTERS.sub("", convert_to_ascii(text)))
    elif text.isalnum():
        return text
    return _FINAL_PUNCTUATION.sub("", " ".join(text.split()))


def is_word(text: str) -> bool:
    """Return whether `text` is natural language, and not a case-sensitive code such as `Aa`, `AaBb` or `b12`.

    >>> [is_word(text) for text in ("Sunny", "No", "type 2", "Aa", "AaBb", "b12")]
    [True, True, True, False, False, False]
    """
    key = normalize_spelling(text)
    return key in _TWO_LETTER_WORDS or any(not _REPEATED_LETTERS.fullmatch(run) for run in _LETTER_RUN.findall(key))


def normalize_spelling(text: str) -> str:
    """Return the normal form of `text`, which is equal for `Sunny` and `SUNNY`, and for `1` and `1.0`."""
    text = clean_spelling(text)
    if text.endswith("0") and (match := _INTEGRAL_DECIMAL.fullmatch(text)):
        return match["integer"]
    return text.lower()


def has_equivalent_spellings(distinct_texts: Collection[str]) -> bool:
    """Return whether two of `distinct_texts` have the same normal form."""
    concatenation = "\0".join(distinct_texts) + "\0"
    if concatenation.isascii() and not any(map(concatenation.__contains__, _VARIANT_SUBSTRINGS)):
        # Only the case can differ, which is faster to test.
        if concatenation.islower() or concatenation.isupper():
            return False
        return len(set(map(str.lower, distinct_texts))) < len(distinct_texts)
    return len(set(map(normalize_spelling, distinct_texts))) < len(distinct_texts)


def group_by_normal_form(spellings: Iterable[str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for spelling in spellings:
        groups.setdefault(normalize_spelling(spelling), []).append(spelling)
    return groups


def is_mergeable(text: str) -> bool:
    """Return whether `text` is merged with its equivalent spellings in an open domain: a word or an integer."""
    return is_word(text) or _INTEGRAL_DECIMAL.fullmatch(text) is not None or text.removeprefix("-").isdecimal()


def build_alias_map(attribute: Attribute) -> dict[str, str | None]:
    """Return a map from the normal form of a cell to the value of `attribute` that it denotes, or None for unknown."""
    unknown_aliases: dict[str, str | None] = dict.fromkeys(sorted(MISSING_VALUE_TEXTS))
    if attribute.kind is Kind.BOOLEAN:
        return {**unknown_aliases, **BOOLEAN_ALIASES}
    value_aliases: dict[str, str | None] = {
        key: spellings[0]
        for key, spellings in group_by_normal_form(attribute.values).items()
        if len(spellings) == 1 and (not attribute.open or is_mergeable(spellings[0]))
    }
    if attribute.values and all(map(is_numeral, attribute.values)):
        value_aliases = unknown_aliases | value_aliases
    return _build_boolean_aliases(attribute.values) | value_aliases


def is_boolean_pair(values: Sequence[str]) -> bool:
    """Return whether `values` are one spelling of true and one of false."""
    if len(values) != len(BOOLEANS):
        return False
    return {BOOLEAN_ALIASES.get(normalize_spelling(value)) for value in values} == set(BOOLEANS)


def get_confusion_key(value: str) -> str | float:
    """Return a key that is equal for values of which a cell could denote either, such as `007` and `7`."""
    return float(value) if is_numeral(value) else normalize_spelling(value)


def _build_boolean_aliases(values: Sequence[str]) -> dict[str, str | None]:
    """Return the aliases of a domain such as {yes, no} or {t, f}, and none for any other domain."""
    if not is_boolean_pair(values):
        return {}
    value_by_boolean = {BOOLEAN_ALIASES[normalize_spelling(value)]: value for value in values}
    aliases = {**_BOOLEAN_WORDS, "0": "false", "1": "true"}  # not single letters: `f` may mean female
    return {alias: value_by_boolean[boolean] for alias, boolean in aliases.items()}


def resolve_alias(
    text: str, alias_map: Mapping[str, str | None], digits: int | None = None, values: Container[str] = ()
) -> str | None:
    """Return the one of `values` that the trimmed `text` denotes, None for unknown, or else `text` as a new value.

    `alias_map` comes from `build_alias_map`, and `digits` is the width to which a digit code is padded.
    """
    if text in values:
        return text
    key = normalize_spelling(text)
    if digits and key.isdecimal():
        return key.zfill(digits)
    cleaned_text = clean_spelling(text)
    for candidate in (cleaned_text, f"{cleaned_text}."):
        if candidate in values and clean_spelling(candidate) == cleaned_text:
            return candidate
    return alias_map.get(key, text)


def match_names(names: Sequence[str], known_names: Iterable[str]) -> list[str]:
    """Return `names`, each replaced by the known name of the same normal form if the match is one-to-one."""
    known_names = dict.fromkeys(known_names)
    name_set = set(names)
    unmatched_names = [name for name in known_names if name not in name_set]
    if not unmatched_names or name_set <= known_names.keys():
        return list(names)
    name_groups = group_by_normal_form(names)
    candidate_groups = group_by_normal_form(unmatched_names)

    def match_name(name: str) -> str:
        key = normalize_spelling(name)
        candidates = candidate_groups.get(key, [])
        is_one_to_one = len(candidates) == 1 and len(name_groups[key]) == 1
        return candidates[0] if name not in known_names and is_one_to_one else name

    return list(map(match_name, names))
