"""The operating point of a multiclass model, which leaves the cases below a confidence threshold undecided."""

from dataclasses import dataclass
from functools import cached_property
from typing import override

from cutline.exceptions import InputError
from cutline.metrics.classification.confusion_counts import Counts
from cutline.metrics.classification.multiclass import MulticlassCounts
from cutline.metrics.classification.registry import MULTICLASS_METRICS, metric
from cutline.metrics.classification.settings import Setting
from cutline.metrics.decision.confidence_intervals import Estimate
from cutline.metrics.strategies.base import Cut


@dataclass(frozen=True, repr=False)
class MulticlassCut(Cut):
    """A cut with a `confusion` matrix of all classes. In its `cells`, a correct prediction is a positive case."""

    @property
    @override
    def counts(self) -> MulticlassCounts:  # type: ignore[override]
        return MulticlassCounts.from_cells(self.cells)

    @cached_property
    @override
    def classes(self) -> dict[str, Cut]:
        assert self.confusion
        assert self.cells.classes
        setting = Setting(interval=self.setting.interval, beta=self.setting.beta)
        class_cells = zip(*(cell.tolist() for cell in self.cells.classes.to_dict().values()), strict=True)
        entries = zip(self.confusion.sweep.class_names, class_cells, self.confusion.iter_class_moments(), strict=True)
        return {name: Cut(self.rule, Counts(*cells), setting, moments=moments) for name, cells, moments in entries}

    @override
    def value(self, name: str) -> float:
        if metric(name).key not in MULTICLASS_METRICS:
            raise InputError(f"{name} is for two classes. For one class, use cut.classes[CLASS].value({name!r}).")
        return super().value(name)

    @override
    def estimate(self, name: str) -> Estimate:
        assert self.confusion
        requested_metric = metric(name).resolve_variant(self.setting)
        if not (requested_metric.needs_per_class_counts or requested_metric.needs_costs):
            return super().estimate(name)
        return Estimate(self.value(name), *self.confusion.compute_confidence_interval(requested_metric, self.setting))
