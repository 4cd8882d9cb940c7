"""Provenance: how a result was learned, and what it depends on.

Staleness, leak control in cross-validation and the overwrite guard all read it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

STALE_MESSAGE = "stale: what it was learned from has changed"
_HISTOGRAM_PREFIX = "histogram "  # of the key, before the attribute's name

type ProvenanceEntries = Mapping[str, Sequence[str]]


class Integrity(StrEnum):
    """Whether a model is as its learner produced it."""

    INTACT = "intact"
    EDITED = "edited"
    UNVERIFIED = "unverified"  # its file has no checksum, as in format 1


@dataclass(frozen=True)
class Provenance:
    learner: str  # with its options, as in `aq:max_rules=5`
    used_results: tuple[str, ...] = ()  # the stored results that the learner built on
    invented_attributes: tuple[str, ...] = ()  # those that the learner chose with the labels in view
    examples_fingerprint: str | None = None  # of the labels, the weights and the cells that the model reads
    definitions_fingerprint: str | None = None  # of the formulas and clauses that the model reads
    facts_fingerprint: str | None = None  # of the rows of the fact files that the model reads
    counts_fingerprint: str | None = None  # of the rules and definitions as they were last recounted, if they were
    weights: tuple[str, ...] = ()  # the column of the examples' weights, and the weight of one effective example
    histograms: Sequence[tuple[str, str]] = ()  # each attribute that the model reads, with its `Histogram` as text
    is_unsupervised: bool = False  # it was learned without a target
    is_stale: bool = False  # it was known to be stale when it was saved
    integrity: Integrity = Integrity.INTACT

    def to_entries(self, model_checksum: str) -> dict[str, list[str]]:
        """Return the non-empty entries to store beside a model whose stored form has `model_checksum`."""
        entries = {
            "learner": [self.learner],
            "unsupervised": ["true"] if self.is_unsupervised else [],
            "uses": list(self.used_results),
            "invented": list(self.invented_attributes),
            "examples": [self.examples_fingerprint] if self.examples_fingerprint else [],
            "definitions": [self.definitions_fingerprint] if self.definitions_fingerprint else [],
            "facts": [self.facts_fingerprint] if self.facts_fingerprint else [],
            "counts": [self.counts_fingerprint] if self.counts_fingerprint else [],
            "model": [model_checksum if self.integrity is Integrity.INTACT else str(self.integrity)],
            "stale": ["true"] if self.is_stale else [],
            "weights": list(self.weights),
            **{_HISTOGRAM_PREFIX + name: [text] for name, text in self.histograms},
        }
        return {key: values for key, values in entries.items() if values}

    @classmethod
    def from_entries(cls, entries: ProvenanceEntries, model_checksum: str) -> Self:
        """Invert `to_entries`. `model_checksum` is that of the model as it is stored now."""

        def get_single(key: str) -> str | None:
            return next(iter(entries.get(key, ())), None)

        recorded_checksum = get_single("model")
        if recorded_checksum == model_checksum:
            integrity = Integrity.INTACT
        elif recorded_checksum in (None, Integrity.UNVERIFIED):
            integrity = Integrity.UNVERIFIED
        else:
            integrity = Integrity.EDITED
        return cls(
            learner=get_single("learner") or "",
            used_results=tuple(entries.get("uses", ())),
            invented_attributes=tuple(entries.get("invented", ())),
            examples_fingerprint=get_single("examples"),
            definitions_fingerprint=get_single("definitions"),
            facts_fingerprint=get_single("facts"),
            counts_fingerprint=get_single("counts"),
            weights=tuple(entries.get("weights", ())),
            histograms=tuple(
                (key.removeprefix(_HISTOGRAM_PREFIX), " ".join(values))
                for key, values in entries.items()
                if key.startswith(_HISTOGRAM_PREFIX)
            ),
            is_unsupervised=get_single("unsupervised") == "true",
            is_stale=get_single("stale") == "true",
            integrity=integrity,
        )
