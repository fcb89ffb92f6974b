"""Calibration and decision curve analysis, for a score that is a probability."""

import math
from dataclasses import dataclass
from typing import override

from cutline.exceptions import InputError
from cutline.metrics.curves.threshold_sweep import Sweep
from cutline.metrics.inference.calibration import (
    Calibration,
    DecisionCurve,
    calibration,
    convert_percent_to_probability,
    decision_curve,
    has_probability_scores,
    require_probabilities,
)
from cutline.study.analyses.base import Analysis
from cutline.study.context import StudyContext
from cutline.tasks import Capability

_CONVENTIONAL_THRESHOLDS = (0.05, 0.1, 0.2, 0.3, 0.5)


@dataclass(frozen=True)
class CalibrationResult:
    """The calibration and the net benefit of predicted probabilities."""

    calibration_fit: Calibration
    decision_curve: DecisionCurve
    chosen_threshold: float | None  # as a probability; None if net benefit is undefined there
    selected_net_benefits: DecisionCurve  # at `_CONVENTIONAL_THRESHOLDS` and `chosen_threshold`


def _get_probability_sweep(study: StudyContext) -> Sweep:
    return study.cache(convert_percent_to_probability, study.sweep) if study.plan.percent else study.sweep


def _get_chosen_threshold(study: StudyContext) -> float | None:
    """Return the chosen threshold of `study` as a probability, or None if net benefit is undefined there."""
    threshold = study.chosen.threshold / (100 if study.plan.percent else 1) if study.chosen else math.nan
    return threshold if 0 < threshold < 1 else None


class CalibrationAnalysis(Analysis[CalibrationResult]):
    """The analysis of the calibration and net benefit of predicted probabilities."""

    key, title, option_names = "calibration", "calibration", ("probabilities", "percent")
    required_capabilities = Capability.SCORE | Capability.TWO_CLASSES | Capability.SINGLE_ROWS

    @override
    def check_preconditions(self, study: StudyContext) -> None:
        if study.plan.percent and has_probability_scores(study.sweep):
            raise InputError("No score is above 1, so these look like probabilities, not percent.", "probabilities")
        require_probabilities(_get_probability_sweep(study))

    @override
    def compute_result(self, study: StudyContext) -> CalibrationResult:
        sweep, chosen_threshold = _get_probability_sweep(study), _get_chosen_threshold(study)
        selected_thresholds = sorted({*_CONVENTIONAL_THRESHOLDS, *filter(None, [chosen_threshold])})
        return CalibrationResult(
            study.cache(calibration, sweep),
            study.cache(decision_curve, sweep),
            chosen_threshold,
            decision_curve(sweep, selected_thresholds),
        )


CALIBRATION = CalibrationAnalysis()
