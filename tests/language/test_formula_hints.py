"""The hint for a formula whose target was read as classes."""

import pandas as pd
import pytest

import kbl


def test_formula_for_integer_classes_suggests_a_declaration():
    workbench = kbl.load(pd.DataFrame({"a": [0.5, 1.5, 2.5], "y": [-1, 2, 3]}))
    rules = "rules mine for y { else -> 0.5 + 2 * a }"
    with pytest.raises(kbl.KblError, match="declare: attribute y: number"):
        workbench.tell(rules)
    workbench.tell(f"attribute y: number\n{rules}")
    assert workbench.predict("mine", on=pd.DataFrame({"a": [1.0]})).values.tolist() == [2.5]
