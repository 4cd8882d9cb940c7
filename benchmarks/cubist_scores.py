"""Print Cubist's scores on one Parquet table as JSON. `regression.py` runs this in the peers' interpreter."""

import json
import re
import sys

import pandas as pd
from cubist import Cubist
from regression_scores import cross_validate


class CubistModel:
    """One committee and no neighbours. Cubist rejects an unseen value, so that becomes the commonest one."""

    def fit(self, features: pd.DataFrame, target: pd.Series) -> CubistModel:
        self.counts = {name: features[name].value_counts() for name in features.select_dtypes(object)}
        self.cubist = Cubist(n_committees=1).fit(features, target)
        return self

    def predict(self, features: pd.DataFrame) -> pd.Series:
        features = features.copy()
        for name, counts in self.counts.items():
            features[name] = features[name].where(
                features[name].isin(counts.index) | features[name].isna(), counts.idxmax()
            )
        return self.cubist.predict(features)

    def measure_size(self) -> dict[str, int]:
        """Count the conditions and coefficients. A set counts its members or its complement's, whichever are fewer."""
        size = 0
        for line in self.cubist.model_.splitlines():
            if match := re.match(r'type="3" att="(.*?)" elts=(.*)', line):
                member_count = match[2].count('","') + 1
                size += max(1, min(member_count, len(self.counts[match[1]]) - member_count))
            elif line.startswith(("type=", "coeff=")):
                size += max(1, line.count("coeff="))
        return {"size": size, "strict_size": size}


if __name__ == "__main__":
    table = pd.read_parquet(sys.argv[1])
    table = table.astype(dict.fromkeys(table.select_dtypes("category"), object))
    print(json.dumps(cross_validate(table, CubistModel, CubistModel.measure_size)))
