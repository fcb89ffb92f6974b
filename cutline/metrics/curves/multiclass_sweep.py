"""The sweep of multiclass predictions over confidence thresholds, below which a case is left undecided."""

import math
from dataclasses import dataclass, field, replace
from typing import NoReturn, override

import numpy as np

from cutline.metrics.classification.confusion_counts import Counts
from cutline.metrics.classification.multiclass import MulticlassCounts
from cutline.metrics.classification.settings import Setting
from cutline.metrics.curves.threshold_sweep import Sweep
from cutline.utils.arrays import Array, Numeric


@dataclass(frozen=True, eq=False, repr=False)
class MulticlassSweep(Sweep):
    """A sweep of confidences, whose positive and negative cases are the correct and wrong predictions.

    The numbers of correct and wrong predictions are results, not part of the design, so resampling does not fix them.
    """

    class_names: tuple[str, ...] = field(kw_only=True)

    @override
    def __repr__(self) -> str:
        return f"<Sweep of the confidence in {self.unweighted.total:,} predictions of {len(self.class_names)} classes>"

    @property
    @override
    def is_usable(self) -> bool:
        """Whether there is any case. A model may make no wrong prediction, which leaves the negative class empty."""
        return bool(self.total)

    @property
    @override
    def auc(self) -> NoReturn:
        """Not available: it would be the AUC of the confidence, not of the classes."""
        raise AttributeError("A multiclass sweep has no auc. Use study.auc, or the aucs of top_calls().")

    @property
    @override
    def average_precision(self) -> NoReturn:
        """Not available: it would be the average precision of the confidence, not of the classes."""
        raise AttributeError("A multiclass sweep has no average_precision. Take one class against the rest.")

    @override
    def at(self, threshold: Numeric) -> MulticlassCounts:  # type: ignore[override]
        return MulticlassCounts.from_cells(self.count_cells(threshold))

    @override
    def curve(self) -> tuple[Array, MulticlassCounts]:  # type: ignore[override]
        thresholds, cells = self.compute_cell_curve()
        return thresholds, MulticlassCounts.from_cells(cells)

    @override
    def adapt_setting(self, setting: Setting) -> Setting:
        return setting if setting.many_classes else replace(setting, many_classes=True)

    @override
    def draw_class_sizes(self, rng: np.random.Generator) -> list[int]:
        class_sizes = super().draw_class_sizes(rng)
        return list(rng.multinomial(sum(class_sizes), np.divide(class_sizes, sum(class_sizes))))

    @override
    def stratify_clusters(self, clusters_by_class: list[Array]) -> list[Array]:
        return [np.concatenate(clusters_by_class)]

    @override
    def scale_to_sample(self, counts: Counts) -> Counts:
        return counts.scale_classes(self.total / counts.total, self.total / counts.total)

    @override
    def find_threshold_between(self, low: float, high: float) -> float:
        if low == -math.inf and high >= 0:  # all cases are decided, so decide all new ones too
            return 0.0
        return super().find_threshold_between(low, high)
