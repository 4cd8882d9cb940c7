"""A plugin whose model type is neither rules nor clauses. It uses only the public API."""

from dataclasses import dataclass

import networkx as nx
import numpy as np

import kbl


@dataclass(frozen=True, repr=False)
class CentroidModel(kbl.Model):
    kind = "centroids"

    centroids: dict[str, tuple[float, ...]]

    @property
    def size(self):
        return len(self.centroids) * len(self.tested_attributes)

    def predict(self, table):
        points = np.column_stack([table[attribute.name].data for attribute in self.tested_attributes])
        distances = [np.nansum((points - centroid) ** 2, axis=1) for centroid in self.centroids.values()]
        return kbl.Predictions.from_codes(np.argmin(distances, axis=0), tuple(self.centroids))

    def format_body(self):
        return [f"{label}: {' '.join(map(repr, centroid))}" for label, centroid in self.centroids.items()]

    @classmethod
    def parse_body(cls, lines, target, tested_attributes):
        entries = (line.split(":") for line in lines)
        centroids = {label: tuple(map(float, numbers.split())) for label, numbers in entries}
        return cls(target, tested_attributes, centroids)


@dataclass(frozen=True, repr=False)
class ExplainedCentroidModel(CentroidModel):
    """The same model with the optional protocols for `explain` and `draw`."""

    kind = "explained_centroids"

    def explain_row(self, table, row):
        label = self.predict(table).classes[row]
        return kbl.Decision(f"nearest to the centroid of {label}", self.tested_attributes)

    def to_graph(self):
        return nx.DiGraph((self.target.name, label) for label in self.centroids)


@dataclass(frozen=True, kw_only=True)
class NearestCentroid(kbl.Learner):
    """The class whose mean is nearest."""

    explained: bool = kbl.option(False, "support explain and draw")

    def learn(self, task):
        attributes = tuple(attribute for attribute in task.attributes if attribute.numeric)
        points = np.column_stack([task.examples[attribute.name].data for attribute in attributes])
        centroids = {
            task.target.values[code]: tuple(np.nanmean(points[task.labels.data == code], axis=0).tolist())
            for code in np.unique(task.labels.data)
        }
        model_class = ExplainedCentroidModel if self.explained else CentroidModel
        return model_class(task.target, attributes, centroids)
