"""The results of identification and verification."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ..matching.mcs import Mcs
from ..matching.measures import compute_measures
from ..model.assessment import Assessment
from ..model.types import Decision, Hand


@dataclass(frozen=True)
class Candidate:
    """A palm, represented by its highest-scoring template. After fusion, `score` is the fused one."""

    subject: str
    hand: Hand
    template: str
    score: float
    _compute_mcs: Callable[[], Mcs] = field(repr=False, compare=False)

    @cached_property
    def mcs(self) -> Mcs:
        """The maximum common subgraph of the probe and the template."""
        return self._compute_mcs()

    @cached_property
    def measures(self) -> dict[str, float]:
        """The vein paper's ten topology measures of the mcs."""
        return compute_measures(self.mcs)

    def to_dict(self) -> dict[str, Any]:
        """Return the fields that the CLI and the HTTP API print."""
        return {
            "subject": self.subject,
            "hand": self.hand,
            "template": self.template,
            "score": self.score,
            "measures": self.measures,
        }


@dataclass(frozen=True)
class Answer:
    """A decision and its candidates, best first. It is true only for a match."""

    decision: Decision
    reason: str | None
    threshold: float | None = None  # None for a rejected image
    extrapolated: bool = False  # whether the rate is lower than the calibration's data could measure
    candidates: list[Candidate] = field(default_factory=list)
    code: str | None = None  # a stable identifier of `reason`: for `rejected`, that of the first image
    assessments: list[Assessment] = field(default_factory=list)  # one for each image, in order

    @property
    def match(self) -> Candidate | None:
        """The recognised palm. It is None unless the decision is `match`."""
        return self.candidates[0] if self.decision == "match" else None

    def __bool__(self) -> bool:
        return self.decision == "match"

    def to_dict(self) -> dict[str, Any]:
        """Return the fields that the CLI and the HTTP API print."""
        return {
            "decision": self.decision,
            "reason": self.reason,
            "threshold": self.threshold,
            "extrapolated": self.extrapolated,
            "candidates": [candidate.to_dict() for candidate in self.candidates],
            "code": self.code,
            "assessments": [assessment.to_dict() for assessment in self.assessments],
        }
