"""The cache of the columns of invented attributes."""

from dataclasses import replace

import kbl
from kbl.model.attributes import Attribute, Kind

EXAMPLES = "attribute x: integer\nexamples {\n x, y\n 1, a\n 2, b\n}\n"


def test_invented_column_is_computed_once_for_each_theory():
    kb = kbl.loads(f"{EXAMPLES}scaled(E, V) :- x(E, X), V is 2 * X.").knowledge
    attribute = Attribute("scaled", Kind.NUMBER)
    assert kb.get_column(attribute) is kb.get_column(attribute)
    assert kb.get_column(attribute).data.tolist() == [2, 4]
    theory = kbl.loads(f"{EXAMPLES}scaled(E, V) :- x(E, X), V is 3 * X.").knowledge.theory
    assert replace(kb, theory=theory).get_column(attribute).data.tolist() == [3, 6]
