"""Sets of cases as boxes.

A *box* is a Cartesian product of one mask for each dimension. It is stored as one integer: the masks are adjacent bit
fields, as in the positional cube notation of logic minimisers, with a *flag* bit above each. So `a & b` is the
intersection, and adding `full_box` to a box carries into the flag of each non-empty field.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from kbl.analysis.cases.bitmasks import iter_set_bits
from kbl.analysis.cases.dimensions import Dimension
from kbl.model.attributes import Attribute
from kbl.model.selectors import Complex, Selector

type Box = int
type AxisSet = int  # the union of the flag bits of some axes

# The lowest bit is set in every box, so that 0 means "no box" even in a space without dimensions.
_SENTINEL_BIT = 1
_RESERVED_BIT_COUNT = 2  # the sentinel and its carry


def get_attribute_key(attribute: Attribute) -> str:
    """Return the identity of `attribute`. Its copies may list different values, and two formulas may share a name."""
    return str(attribute) if attribute.formula else attribute.name


@dataclass(frozen=True, eq=False)
class Axis:
    """A dimension and the position of its bit field in a box."""

    dimension: Dimension
    shift: int
    flag: AxisSet
    field: Box

    def get_mask(self, box: Box) -> int:
        """Return the mask of `box` in this dimension."""
        return (box & self.field) >> self.shift

    def get_excluded_bits(self, mask: int) -> int:
        """Return the bits to clear in a box to restrict this dimension to `mask`."""
        return (self.dimension.full_mask ^ mask) << self.shift


class Space:
    """The bit layout of `dimensions`, with the first in the highest bits.

    `auxiliary_keys` names the dimensions that hold an intermediate result of a definition.
    """

    def __init__(self, dimensions: Mapping[str, Dimension], auxiliary_keys: Iterable[str] = ()) -> None:
        self.axes: dict[str, Axis] = {}
        self.bit_count = _RESERVED_BIT_COUNT
        for key, dimension in reversed(list(dimensions.items())):
            shift = self.bit_count
            flag_index = shift + dimension.full_mask.bit_length()
            self.axes[key] = Axis(dimension, shift, flag=1 << flag_index, field=dimension.full_mask << shift)
            self.bit_count = flag_index + 1
        self.full_box: Box = _SENTINEL_BIT + sum(axis.field for axis in self.axes.values())
        self.all_axes: AxisSet = sum(axis.flag for axis in self.axes.values())
        self.auxiliary_axes: AxisSet = sum(self.axes[key].flag for key in auxiliary_keys)
        self._lowest_bits: Box = _SENTINEL_BIT + sum(1 << axis.shift for axis in self.axes.values())
        self._axis_by_flag_index = {axis.flag.bit_length() - 1: axis for axis in self.axes.values()}
        self._field_cache: dict[AxisSet, Box] = {}
        self._mask_cache: dict[Selector, tuple[Axis, int]] = {}
        self._selector_cache: dict[tuple[Axis, int, int], Complex] = {}

    def make_box(self, satisfied: Complex, violated: Complex = ()) -> Box:
        """Return the cases that pass every selector of `satisfied` and fail every selector of `violated`."""
        excluded_bits = 0
        for selector in satisfied:
            axis, mask = self._find_selector_mask(selector)
            excluded_bits |= axis.get_excluded_bits(mask)
        for selector in violated:
            axis, mask = self._find_selector_mask(selector)
            excluded_bits |= mask << axis.shift
        return self.full_box ^ excluded_bits

    def _find_selector_mask(self, selector: Selector) -> tuple[Axis, int]:
        """Return the axis that `selector` tests, and the segments that satisfy it."""
        if (entry := self._mask_cache.get(selector)) is None:
            axis = self.axes[get_attribute_key(selector.attribute)]
            entry = self._mask_cache[selector] = axis, axis.dimension.to_mask(selector)
        return entry

    def make_box_from_masks(self, masks: Iterable[tuple[Axis, int]]) -> Box:
        """Return the box with the given mask on each given axis, unrestricted on the others."""
        return self.full_box ^ sum(axis.get_excluded_bits(mask) for axis, mask in masks)

    def get_nonempty_axes(self, box: Box) -> AxisSet:
        return (box + self.full_box) & self.all_axes

    def get_disjoint_axes(self, box: Box, other_box: Box) -> AxisSet:
        """Return the axes on which the masks of two boxes do not intersect."""
        return self.all_axes ^ self.get_nonempty_axes(box & other_box)

    def is_nonempty(self, box: Box) -> bool:
        return self.get_nonempty_axes(box) == self.all_axes

    def get_lowest_corner(self, box: Box) -> Box:
        """Return the sub-box with the lowest segment on each axis of a non-empty `box`."""
        return box & ~(box - self._lowest_bits)

    def get_highest_axis(self, axes: AxisSet) -> Axis:
        return self._axis_by_flag_index[axes.bit_length() - 1]

    def iter_axes(self, axes: AxisSet) -> Iterator[Axis]:
        """Yield the members of `axes`, lowest bits first."""
        return map(self._axis_by_flag_index.__getitem__, iter_set_bits(axes))

    def get_field_bits(self, axes: AxisSet) -> Box:
        """Return the union of the bit fields of `axes`."""
        if axes not in self._field_cache:
            self._field_cache[axes] = sum(axis.field for axis in self.iter_axes(axes))
        return self._field_cache[axes]

    def to_selectors(self, box: Box, context: Box) -> Complex:
        """Return a complex that covers `box`, and tests only the axes on which it is narrower than `context`."""
        selectors: Complex = ()
        for axis in self.iter_axes(self.get_nonempty_axes(context & ~box)):
            mask = axis.get_mask(box & context)
            context_mask = axis.get_mask(context)
            cache_key = axis, mask, context_mask
            if cache_key not in self._selector_cache:
                self._selector_cache[cache_key] = axis.dimension.to_selectors(mask, context_mask)
            selectors = self._selector_cache[cache_key] + selectors
        return selectors
