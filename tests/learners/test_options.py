"""Option types of plugins, the keyword `none`, and the round trip of learner specifications."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from sklearn.exceptions import NotFittedError

import kbl
from kbl.estimators import C45Classifier
from kbl.learners.options import get_options
from kbl.learners.registry import LearnerSpec, get_installed_learners
from kbl.support.errors import KblError

if TYPE_CHECKING:
    from decimal import Decimal

type Mode = Literal["a", "b"]
type OptionalMode = Mode | None
type Maybe[T] = T | None


@dataclass(frozen=True, kw_only=True)
class Plugin(kbl.Learner):
    precision: ClassVar[Decimal]
    mode: Mode = "a"
    nested: OptionalMode | Literal["c"] = None
    generic: Maybe[int] = None
    quoted: "Annotated[Mode, 1] | None" = None  # noqa: UP037


def test_aliases_and_forward_references_are_expanded():
    assert {name: option.accepted_values for name, option in get_options(Plugin).items()} == {
        "mode": "a or b",
        "nested": "a, b, c or none",
        "generic": "a whole number or none",
        "quoted": "a, b or none",
    }


def test_option_type_that_is_absent_at_run_time_is_named():
    @dataclass(frozen=True, kw_only=True)
    class Broken(kbl.Learner):
        step: Decimal | None = None

    with pytest.raises(KblError, match=r"option step .*Decimal"):
        Broken()


@pytest.mark.parametrize("kind", list(get_installed_learners()))
def test_none_is_accepted_in_both_spellings_wherever_it_is_listed(kind):
    for name, option in get_options(type(LearnerSpec.parse(kind).learner)).items():
        if "none" in option.completions and str not in option.accepted_types:
            assert LearnerSpec.parse(kind, **{name: None}) == LearnerSpec.parse(kind, **{name: "none"})


@given(st.text(), st.text())
@example("a,b", "none")
@example(' "a", max_rules=1', '"')
def test_printed_spec_parses_back(class_name, result_name):
    spec = LearnerSpec.parse("aq", only=class_name, keep=result_name, max_rules=2)
    assert LearnerSpec.parse(str(spec)) == spec


@pytest.mark.parametrize("kind", list(get_installed_learners()))
def test_spec_of_a_learner_object_has_its_registered_name(kind):
    assert str(LearnerSpec.from_learner(LearnerSpec.parse(kind).learner)) == kind


def test_unquoted_comma_is_an_error_that_shows_the_quotes():
    with pytest.raises(KblError, match='only="a,b"'):
        LearnerSpec.parse("aq:only=a,b")


def test_estimator_is_not_fitted_after_a_failed_fit():
    classifier = C45Classifier(prune=None, discretise="none").fit([[1], [2]], ["a", "b"])
    with pytest.raises(ValueError, match="continuous"):
        classifier.fit([[1, 2], [2, 3]], [0.5, 1.5])
    with pytest.raises(NotFittedError):
        classifier.predict([[1]])
