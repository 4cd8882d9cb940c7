"""Learner discovery through the `kbl.learners` entry point, and specifications such as `short=aq:max_rules=5`."""

import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from kbl.knowledge.base import KnowledgeBase
from kbl.knowledge.law_attributes import find_law_attributes
from kbl.learners.base import Learner
from kbl.learners.options import get_option, get_options
from kbl.model.literals import QUOTED_TEXT, quote, unquote
from kbl.model.provenance import Provenance
from kbl.model.results import Result
from kbl.readers.case_syntax import check_argument_length
from kbl.support.errors import KblError, make_unknown_name_error
lazy from kbl.learners.baselines.learners import BASELINES

_SPEC_PATTERN = re.compile(
    rf"(?:\s*+(?P<name>{QUOTED_TEXT}|[^=:]++)\s*=)?(?P<learner>[^=:]*)(?::(?P<options>.*))?", re.DOTALL
)
_SETTING_PATTERN = re.compile(rf"[^,=]*=\s*{QUOTED_TEXT}\s*(?=,|\Z)|[^,]+", re.DOTALL)


@cache
def get_installed_learners() -> Mapping[str, EntryPoint]:
    """Return the learners' entry points by name, unloaded. Built-in learners come first and take precedence."""
    entry_by_name: dict[str, EntryPoint] = {}
    for entry in sorted(
        entry_points(group="kbl.learners"), key=lambda entry: (not entry.value.startswith("kbl."), entry.name)
    ):
        entry_by_name.setdefault(entry.name, entry)
    return entry_by_name


def is_baseline_name(name: str) -> bool:
    """Return whether `name` denotes a scikit-learn baseline. An installed learner of that name takes precedence."""
    return name not in get_installed_learners() and name in BASELINES


def make_baseline_error(name: str) -> KblError:
    """Return the refusal of a scikit-learn baseline by any verb but `compare`."""
    message = f"{name} is a scikit-learn baseline: it has no rules to show or store, so only compare takes it"
    return KblError(message, hint="for a model that every command takes, use a learner such as aq, c45 or cart")


def load_learner_class(name: str, allow_baseline: bool = False) -> type[Learner]:
    if is_baseline_name(name):
        if not allow_baseline:
            raise make_baseline_error(name)
        return BASELINES[name]
    if name not in get_installed_learners():
        raise make_unknown_name_error(
            "learner", name, [*get_installed_learners(), *(BASELINES if allow_baseline else ())]
        )
    entry = get_installed_learners()[name]
    try:
        learner_class = entry.load()
    except (Exception, SystemExit) as error:  # a plugin may raise anything on import
        raise KblError(f"learner {name!r} ({entry.value}) failed to load: {error!r}") from error
    if not (isinstance(learner_class, type) and issubclass(learner_class, Learner)):
        raise KblError(f"learner {name!r} ({entry.value}) is not a subclass of kbl.Learner")
    return learner_class


def _find_registered_name(learner_class: type) -> str | None:
    """Return the name under which `learner_class` is installed. No entry point is loaded."""
    for name, entry in get_installed_learners().items():
        if getattr(sys.modules.get(entry.module), entry.attr or "", None) is learner_class:
            return name
    return None


def _parse_name(text: str) -> str:
    return unquote(text) if re.fullmatch(QUOTED_TEXT, text, re.DOTALL) else text.strip()


def _parse_settings(text: str, learner_class: type[Learner]) -> dict[str, Any]:
    """Parse `option=value,...`. An option without a value is true."""
    values: dict[str, Any] = {}
    previous_name = None
    for setting in filter(str.strip, _SETTING_PATTERN.findall(text)):
        name, separator, value_text = (part.strip() for part in setting.partition("="))
        follows_free_text = previous_name and str in get_option(learner_class, previous_name).accepted_types
        if follows_free_text and not separator and name not in get_options(learner_class):
            example = f"{previous_name}={quote(f'{values[str(previous_name)]},{setting}')}"
            raise KblError(f"unknown option {name!r}", hint=f"a value with a comma needs double quotes: {example}")
        values[name] = get_option(learner_class, name).parse(value_text if separator else "true")
        previous_name = name
    return values


@dataclass(frozen=True)
class LearnerSpec:
    """A learner with its options, and the name that its result will take."""

    name: str
    kind: str  # the name under which the learner is registered
    learner: Learner

    @classmethod
    def from_learner(cls, learner: Learner) -> LearnerSpec:
        """Return the spec of `learner`. If it is not installed, it is named after its class."""
        kind = _find_registered_name(type(learner)) or type(learner).__name__.lower()
        return cls(name=kind, kind=kind, learner=learner)

    @classmethod
    def parse(cls, spec: str, allow_baseline: bool = False, /, **options: Any) -> LearnerSpec:
        """Parse `[name=]learner[:option=value,...]`. Keyword `options` override those in `spec`.

        A name or a value may be in double quotes, as a value that contains a comma must be.
        """
        check_argument_length(spec, "a learner with its options")
        match = _SPEC_PATTERN.fullmatch(spec)
        if not match:
            raise KblError(f"cannot read {spec!r}", hint="write it like short=aq:max_rules=5,maxstar=20")
        kind = match["learner"].strip()
        learner_class = load_learner_class(kind, allow_baseline)
        option_values = _parse_settings(match["options"] or "", learner_class)
        option_values |= {get_option(learner_class, name).name: value for name, value in options.items()}
        return cls(_parse_name(match["name"] or kind), kind, learner_class(**option_values))

    def __str__(self) -> str:
        overrides = ",".join(
            f"{name}={option.format_value(value)}"
            for name, option in get_options(type(self.learner)).items()
            if (value := getattr(self.learner, name)) != option.default
        )
        return f"{self.kind}:{overrides}" if overrides else self.kind

    def run(self, knowledge: KnowledgeBase, trace: bool = False) -> Result:
        spec = replace(self, learner=self.learner.resolve_options(knowledge))
        result = spec.learner.run(knowledge, trace)
        invented_names = list_invented_names(knowledge, result)
        provenance = Provenance(
            str(spec), invented_attributes=invented_names, is_unsupervised=spec.learner.is_unsupervised()
        )
        return replace(result, name=self.name, provenance=provenance)


def list_invented_names(knowledge: KnowledgeBase, result: Result) -> tuple[str, ...]:
    """Return the attributes that `result` reads and that a learner made, now or as a stored law."""
    private_names = knowledge.withheld_names | {law.name for law in find_law_attributes(knowledge.results).values()}
    return tuple(
        attribute.name
        for attribute in result.input_attributes
        if attribute.name not in knowledge.attributes or attribute.name in private_names
    )
