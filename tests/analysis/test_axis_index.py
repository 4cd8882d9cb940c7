"""The index of rules by segment, compared with a scan of the rules."""

import random

from kbl.analysis.cases.axis_index import AxisIndex
from kbl.analysis.cases.dimensions import make_dimension
from kbl.analysis.cases.space import Space
from kbl.model.attributes import Attribute, Kind


def test_lookup_matches_a_scan_before_and_after_rules_are_generalised():
    rng = random.Random(0)
    for value_count in range(1, 40):
        dimension = make_dimension(Attribute("a", Kind.NOMINAL, tuple(map(str, range(value_count)))))
        full_mask = dimension.full_mask
        masks = [rng.randint(0, full_mask) & rng.randint(0, full_mask) for _ in range(20)] + [full_mask]
        rules_by_mask = {
            mask: sum(1 << rule for rule, other in enumerate(masks) if other == mask) for mask in masks[:-1]
        }
        index = AxisIndex(Space({"a": dimension}).axes["a"], rules_by_mask, all_rules=(1 << len(masks)) - 1)
        for _ in range(30):
            start = rng.randint(0, value_count)
            query = (1 << rng.randint(start + 1, value_count + 1)) - (1 << start)
            assert index.find_rules(query) == sum(1 << rule for rule, mask in enumerate(masks) if mask & query)

            rule = rng.randrange(len(masks))
            masks[rule] |= rng.choice([full_mask, query, 1 << start])
            index.add_rules(1 << rule, masks[rule])
