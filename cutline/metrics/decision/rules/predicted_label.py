"""The rule for predicted labels."""

import math
from dataclasses import dataclass, field
from typing import override

from cutline.metrics.decision.rules.threshold import Rule


@dataclass(frozen=True)
class PredictedLabelRule(Rule):
    """A rule for data that has predicted labels but no score, and therefore no threshold."""

    threshold: float = field(default=math.nan, compare=False)
    name: str = ""

    @override
    def __str__(self) -> str:
        return "as predicted"

    @property
    @override
    def effective_threshold(self) -> float:
        return 1.0

    @property
    @override
    def thresholds(self) -> dict[str, float]:
        return {}

    @override
    def to_dict(self) -> dict[str, object]:
        return {"rule": None, "threshold": self.threshold}

    @property
    @override
    def cut_id(self) -> str:
        return self.name

    @property
    @override
    def cut_name(self) -> str:
        return self.name
