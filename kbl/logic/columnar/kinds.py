"""The kind of a column of constants."""

from kbl.logic.columnar.constants import UNKNOWN_CODE, Codes, get_kind_masks, to_magnitudes
from kbl.model.attributes import Kind


def find_common_kind(codes: Codes) -> Kind:
    """Return the kind of the known `codes`, which is nominal if there are none or they differ in kind."""
    codes = codes[codes != UNKNOWN_CODE]
    kinds = list(get_kind_masks(codes))
    if kinds == [Kind.NUMBER] and not (to_magnitudes(codes) % 1).any():
        return Kind.INTEGER
    return kinds[0] if len(kinds) == 1 else Kind.NOMINAL
