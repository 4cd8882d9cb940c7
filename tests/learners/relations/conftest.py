import pandas as pd
import pytest

import kbl


@pytest.fixture
def load_tables(tmp_path):
    """A function that writes `examples` and tables of facts, each a dict of columns, and loads them."""

    def load(examples, declarations="", **tables):
        for name, columns in {"examples": examples, **tables}.items():
            pd.DataFrame(columns).to_csv(tmp_path / f"{name}.csv", index=False)
        statements = [f'facts {name} from "{name}.csv"' for name in tables]
        (tmp_path / "linked.kbl").write_text("\n".join(['examples from "examples.csv"', *statements, declarations, ""]))
        return kbl.load(tmp_path / "linked.kbl")

    return load
