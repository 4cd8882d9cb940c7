"""Recognition of column names that denote identifiers, codes or the index of a data frame."""

import re

_WORD = re.compile(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*|#")  # splits customer_id, CustomerID and customerId
_IDENTIFIER_WORDS = frozenset(
    {"id", "uid", "uuid", "pk", "key", "no", "nr", "#", "row", "rowid", "rownum", "rownames", "idx", "serial"}
    | {"序号", "编号"}
)
_RUN_NAME = re.compile(r"(run|trial|sample|obs|observation|experiment|measurement|replicate)( (num|number|index))?")
_CODE_WORDS = _IDENTIFIER_WORDS | {"code", "zip"}
_INDEX_NAME = re.compile(r"Unnamed: \d+(\.\d+)?|__index_level_\d+__|level_\d+|index|\.\.\.1|_c0|")  # pandas, R, Spark


def is_identifier_name(name: str) -> bool:
    """Return whether `name` ends in a word such as `id` or `no`, or starts with `id` or `row`.

    >>> [is_identifier_name(name) for name in ("CustomerID", "order_no", "row number", "dose", "acid", "no_of_doors")]
    [True, True, True, False, False, False]
    """
    words = split_words(name)
    return bool(words) and (words[-1] in _IDENTIFIER_WORDS or words[0] in ("id", "row"))


def is_run_name(name: str) -> bool:
    """Return whether `name` is one under which measurements are usually numbered.

    >>> [is_run_name(name) for name in ("Run", "sample_number", "run time")]
    [True, True, False]
    """
    return _RUN_NAME.fullmatch(" ".join(split_words(name))) is not None


def is_code_name(name: str) -> bool:
    """Return whether `name` says that its digit strings are identifiers or codes."""
    return is_identifier_name(name) or not _CODE_WORDS.isdisjoint(split_words(name)[-1:])


def is_index_name(name: str) -> bool:
    """Return whether a data frame library gives `name` to a saved index."""
    return _INDEX_NAME.fullmatch(name) is not None


def split_words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]
