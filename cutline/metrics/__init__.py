"""Metrics and threshold selection on arrays, with no I/O. docs/library.md describes the exported names."""

from cutline.exceptions import InputError
from cutline.metrics.classification.confusion_counts import Counts, baselines
from cutline.metrics.classification.registry import METRICS, metric
from cutline.metrics.classification.settings import Costs, Setting
from cutline.metrics.curves.from_arrays import sweep
from cutline.metrics.curves.threshold_sweep import Sweep
from cutline.metrics.decision.confidence_intervals import Estimate
from cutline.metrics.decision.rules import Rule
from cutline.metrics.inference.bootstrap import bootstrap
from cutline.metrics.inference.calibration import calibration, decision_curve
from cutline.metrics.inference.delong import auc_interval, delong_test
from cutline.metrics.inference.multiclass_predictions import top_calls
from cutline.metrics.strategies.base import Cut, Impossible
from cutline.metrics.strategies.evaluation import cut_at
from cutline.metrics.strategies.selection import choose

__all__ = [
    "METRICS",
    "Costs",
    "Counts",
    "Cut",
    "Estimate",
    "Impossible",
    "InputError",
    "Rule",
    "Setting",
    "Sweep",
    "auc_interval",
    "baselines",
    "bootstrap",
    "calibration",
    "choose",
    "cut_at",
    "decision_curve",
    "delong_test",
    "metric",
    "sweep",
    "top_calls",
]
