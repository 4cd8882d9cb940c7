"""The base class of everything that a learner returns, and learned clauses."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kbl.model.attributes import Attribute
from kbl.model.fact_files import CURRENT_DIRECTORY, format_entries
from kbl.model.literals import format_comments, format_word
from kbl.model.proofs import Proof
from kbl.model.provenance import Provenance
from kbl.model.terms import Clause, Signature
from kbl.model.traces import Trace, get_steps
from kbl.support.digests import compute_digest
from kbl.support.display import HtmlDisplay
from kbl.support.errors import Position
from kbl.support.text_layout import format_count

# The entries of a result's JSON that are the model itself, and that its checksum therefore covers.
_MODEL_KEYS = ("target", "rules", "default", "default_counts", "clauses", "body")
_ANNOTATION_KEYS = ("name", "note")  # of a rule; they change neither an answer nor a count


@dataclass(frozen=True, kw_only=True, repr=False)
class Result(HtmlDisplay):
    """A named model with its metadata. What else it can do is stated by the protocols in `kbl.model.protocols`."""

    name: str = "result"
    provenance: Provenance | None = field(default=None, compare=False)  # None if a person wrote it
    notes: tuple[str, ...] = field(default=(), compare=False)  # printed as comments above it
    trace: tuple[str, ...] = field(default=(), compare=False)  # the learner's steps, if requested; see `Trace`
    proofs: tuple[Proof, ...] = field(default=(), compare=False)
    clauses: tuple[Clause, ...] = field(default=(), compare=False)  # the model as clauses, if it was learned so
    theory: tuple[Clause, ...] = field(default=(), compare=False)  # the clauses that it needs, set when it is stored
    invented_clauses: tuple[Clause, ...] = field(default=(), compare=False)  # those of `theory` that its learner wrote
    background: tuple[Attribute, ...] = field(default=(), compare=False)  # the attributes that `theory` needs
    key: str | None = field(default=None, compare=False)  # the key column, if `theory` refers to examples by name
    position: Position | None = field(default=None, compare=False)  # None unless it was read from text

    def __post_init__(self) -> None:
        if not isinstance(self.trace, Trace):
            object.__setattr__(self, "trace", Trace(self.trace))

    @property
    def learner(self) -> str | None:
        """The learner that produced it, with its options."""
        return self.provenance.learner if self.provenance else None

    @property
    def size(self) -> int:
        """The number of values, bounds or literals that a reader must check."""
        raise NotImplementedError

    @property
    def rule_count(self) -> int:
        """The number of rules or clauses; 0 for a model that has neither."""
        return 0

    @property
    def attributes(self) -> tuple[Attribute, ...]:
        """The attributes that a file must declare for this result."""
        return self.background

    @property
    def input_attributes(self) -> tuple[Attribute, ...]:
        """The attributes that it may read, directly or through definitions."""
        return self.background

    def describe_size(self) -> str:
        return f"size {self.size}"

    def format_block(self) -> str:
        """Return the model as a statement of the language."""
        raise NotImplementedError

    def _get_model_entries(self) -> dict[str, Any]:
        """Return the entries of `to_dict` that are particular to the model type."""
        raise NotImplementedError

    def to_dict(self, directory: Path = CURRENT_DIRECTORY) -> dict[str, Any]:
        """Return the JSON document. The paths of fact files are relative to `directory`."""
        document = {"name": self.name, **self._get_model_entries()}
        optional_entries = {
            "theory": format_entries(self.theory, directory),
            "notes": list(self.notes),
            "trace": list(self.trace),
            "trace_steps": [step.to_dict() for step in get_steps(self.trace)],
            "key": self.key,
            "provenance": self.provenance and self._get_provenance_entries(self.provenance, document),
        }
        return document | {key: value for key, value in optional_entries.items() if value}

    def _get_provenance_entries(self, provenance: Provenance, document: Mapping[str, Any]) -> dict[str, list[str]]:
        """Return the entries of `provenance`, with the checksums of the model in `document` and of the notes."""
        return provenance.to_entries(compute_json_checksum(document)) | {"notes": [compute_digest(list(self.notes))]}

    def __str__(self) -> str:
        return "\n".join([*format_comments(self.trace), *format_comments(self.notes), self.format_block()])

    def __repr__(self) -> str:
        return self.format_block()


def compute_json_checksum(document: Mapping[str, Any]) -> str:
    """Return the checksum of the model in a result's JSON document."""
    model = {key: document.get(key) for key in _MODEL_KEYS}
    if model["rules"]:
        model["rules"] = [
            {key: value for key, value in rule.items() if key not in _ANNOTATION_KEYS} for rule in model["rules"]
        ]
    return compute_digest(list(model.values()))


@dataclass(frozen=True, repr=False)
class ClauseSet(Result):
    """Learned clauses, kept apart from the theory."""

    clauses: tuple[Clause, ...] = field(kw_only=False)

    @property
    def size(self) -> int:
        return sum(len(clause.body) for clause in self.clauses)

    @property
    def rule_count(self) -> int:
        return len(self.clauses)

    @property
    def defined_predicates(self) -> frozenset[Signature]:
        return frozenset(clause.head.signature for clause in self.clauses)

    def describe_size(self) -> str:
        return format_count(self.rule_count, "clause")

    def format_block(self) -> str:
        return "\n".join([f"clauses {format_word(self.name)} {{", *(f"  {clause}" for clause in self.clauses), "}"])

    def _get_model_entries(self) -> dict[str, Any]:
        return {
            "clauses": [str(clause) for clause in self.clauses],
            "attributes": [attribute.to_dict() for attribute in self.attributes],
        }
