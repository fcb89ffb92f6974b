"""The rule with a single threshold."""

import operator
from dataclasses import dataclass, field, replace
from typing import override

import numpy as np
import numpy.typing as npt

from cutline.metrics.classification.confusion_counts import Counts
from cutline.metrics.curves.survey_design import Moments
from cutline.metrics.curves.threshold_sweep import Sweep, cast_threshold, get_comparison_operator
from cutline.metrics.decision.multiclass_matrix import MulticlassConfusionMatrix
from cutline.metrics.decision.rules.base import UNDECIDED, DecisionRule, EncodedGroups
from cutline.metrics.decision.rules.expression import DecisionExpression, DecisionStep
from cutline.metrics.inputs.score_scale import NUMERIC_SCALE, ScoreScale
from cutline.utils.arrays import Array, Numeric
from cutline.utils.number_format import format_exact

_COMPARISONS = {">=": operator.ge, "<=": operator.le}


def apply_threshold(scores: npt.ArrayLike, comparison_operator: str, threshold: Numeric) -> Array:
    """Return the decision code for each of `scores`, compared with `threshold` by `comparison_operator`."""
    scores = np.asarray(scores)
    scores = scores if scores.dtype.kind == "f" else scores.astype(float)
    is_predicted_positive = _COMPARISONS[comparison_operator](scores, cast_threshold(threshold, scores.dtype))
    return np.where(np.isnan(scores), np.int8(UNDECIDED), is_predicted_positive)


@dataclass(frozen=True)
class Rule(DecisionRule):
    """A rule that predicts positive at or above `threshold`, or at or below it if `lower_is_positive`."""

    threshold: float = field()  # `field()` removes the inherited default
    lower_is_positive: bool = False
    scale: ScoreScale = field(default=NUMERIC_SCALE, repr=False)

    @classmethod
    def from_sweep(cls, sweep: Sweep, threshold: float) -> Rule:
        """Return a rule at `threshold` with the direction and scale of `sweep`."""
        return cls(threshold, sweep.lower_is_positive, sweep.scale)

    @override
    def __str__(self) -> str:
        return f"{self.comparison_operator} {self.format_threshold(self.threshold)} {self.scale.unit}".strip()

    @override
    def format_threshold(self, threshold: float) -> str:
        return self.scale.format_threshold(threshold, self.lower_is_positive)

    @property
    def comparison_operator(self) -> str:
        """The operator that selects predicted positives: ">=" or "<="."""
        return get_comparison_operator(self.lower_is_positive)

    @property
    def effective_threshold(self) -> float:
        """The value that scores are compared with. It differs from `threshold` only for predicted labels."""
        return self.threshold

    @property
    @override
    def thresholds(self) -> dict[str, float]:
        return {"": self.threshold}

    @override
    def compute_decisions(self, scores: npt.ArrayLike, groups: EncodedGroups | None = None) -> Array:
        return apply_threshold(scores, self.comparison_operator, self.effective_threshold)

    @override
    def compute_counts(self, sweep: Sweep) -> Counts:
        assert sweep.lower_is_positive == self.lower_is_positive
        counts, confusion = sweep.count_cells(self.effective_threshold), self.build_multiclass_matrix(sweep)
        return replace(counts, classes=confusion.per_class_counts) if confusion else counts

    @override
    def build_multiclass_matrix(self, sweep: Sweep) -> MulticlassConfusionMatrix | None:
        return (
            MulticlassConfusionMatrix(sweep, sweep.to_oriented_score(self.effective_threshold))
            if sweep.class_names
            else None
        )

    @override
    def compute_moments(self, sweep: Sweep) -> Moments | None:
        return sweep.compute_moments(self.effective_threshold)

    @override
    def to_dict(self) -> dict[str, object]:
        return {"rule": self.comparison_operator, "threshold": float(self.threshold)}

    @override
    def format_saved_text(self) -> str:
        return format_exact(self.threshold)

    @property
    @override
    def expression(self) -> DecisionExpression:
        return DecisionExpression((DecisionStep(self.effective_threshold),))
