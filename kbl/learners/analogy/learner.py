"""The learner `analogy`."""

from dataclasses import dataclass, replace

from kbl.learners.analogy.case_base import merge_examples
from kbl.learners.analogy.distance import make_scales
from kbl.learners.analogy.model import CaseModel, make_case_model
from kbl.learners.base import Learner, Task
from kbl.learners.options import option
from kbl.learners.preprocessing.sample_weights import rescale_weights
from kbl.learners.preprocessing.target import ensure_symbolic_target
from kbl.model.attributes import Attribute
from kbl.tasks.regression.target import is_continuous
lazy from kbl.learners.analogy.metric_learning import learn_weights


@dataclass(frozen=True, kw_only=True)
class Analogy(Learner):
    """Answers from the most similar stored cases, by a learned distance. The model holds the cases."""

    neighbours: int = option(20, "the nearest cases that vote, the nearer ones with more weight", least=1, most=1000)

    def learn(self, task: Task) -> CaseModel:
        valid_task = task if is_continuous(task.labels) else ensure_symbolic_target(task)
        return self.store_cases(valid_task, task.labels.attribute)

    def store_cases(self, task: Task, target: Attribute) -> CaseModel:
        """Return the model of `target`, whose labels in `task` are either continuous or symbolic."""
        examples = rescale_weights(task).task.examples
        attributes = sorted(task.attributes, key=lambda attribute: attribute.name)  # so that their order is irrelevant
        cases = merge_examples(examples, attributes, target.name)
        weights = learn_weights(cases, make_scales(cases))
        if len(weights) < len(attributes):
            cases = merge_examples(
                examples, [attribute for attribute in attributes if attribute.name in weights], target.name
            )
        model = make_case_model(target, cases, weights, self.neighbours)
        return replace(
            model, notes=("This model holds the cases themselves, and so does any file that it is saved in.",)
        )
