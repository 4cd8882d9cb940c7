"""The baselines as learners. Importing this module does not import scikit-learn."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import ClassVar

from kbl.learners.base import Learner, Task
from kbl.learners.options import option
from kbl.model.results import Result
from kbl.support.errors import import_optional
lazy from kbl.learners.baselines.model import fit_baseline, limit_threads

_INTERRUPT_WARNING = "Training interrupted"  # scikit-learn's neural network catches Ctrl-C, and only warns


@dataclass(frozen=True, kw_only=True)
class Baseline(Learner):
    kind: ClassVar[str]

    balanced: bool = option(False, "give every class the same total weight")
    seed: int = option(0, "the seed of its random choices", least=0, most=999_999)

    def learn(self, task: Task) -> Result:
        return fit_baseline(self.kind, task, self.balanced, self.seed)


class RandomForest(Baseline):
    """A random forest of 100 trees."""

    kind = "random_forest"


class GradientBoosting(Baseline):
    """Gradient-boosted trees on histograms."""

    kind = "gradient_boosting"


class Logistic(Baseline):
    """Logistic regression, or linear regression for a numeric target, with an L2 penalty."""

    kind = "logistic"


class SupportVectorMachine(Baseline):
    """A support vector machine with a Gaussian kernel, and calibrated probabilities."""

    kind = "svm"


class MultilayerPerceptron(Baseline):
    """A neural network with one hidden layer of 100 units."""

    kind = "mlp"


BASELINES: frozendict[str, type[Baseline]] = frozendict(
    (baseline.kind, baseline)
    for baseline in (RandomForest, GradientBoosting, Logistic, SupportVectorMachine, MultilayerPerceptron)
)


@contextmanager
def prepare_fitting(learner: Learner) -> Iterator[None]:
    """If `learner` is a baseline, check that scikit-learn is installed, limit its threads and drop its warnings.

    They advise on parameters that a baseline does not offer. These settings are shared by all threads, so the context
    must enclose all folds and not each fit.
    """
    if not isinstance(learner, Baseline):
        yield
        return
    import_optional("sklearn", "sklearn")
    with limit_threads("blas"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=UserWarning, module=r"sklearn\.")
        warnings.filterwarnings("error", _INTERRUPT_WARNING)
        try:
            yield
        except UserWarning as warning:
            if isinstance(warning.__context__, KeyboardInterrupt):
                raise warning.__context__ from None
            raise
