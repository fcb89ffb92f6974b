"""Load pickles of format version 1, which Cutline 0.2.0 wrote and which name modules that no longer exist."""

import pickle
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any, override

from cutline.api.study import Study
from cutline.exceptions import InputError
from cutline.io.sources.base import FileSource, FrameSource, Source
from cutline.io.sources.lazy import LazySource
from cutline.metrics import Costs, Setting, metric
from cutline.metrics.decision.rules import GreyZoneRule, GroupRule, PredictedLabelRule, Rule
from cutline.metrics.inputs.grouping import Grouping
from cutline.metrics.inputs.score_scale import ScoreScale
from cutline.metrics.strategies import objectives
from cutline.options import get_options
from cutline.study.plan import Plan


def _make_stand_in(new_class: type, *old_attributes: str) -> type:
    """Return a class whose instances become instances of `new_class` when pickle restores their attributes.

    The values of `old_attributes` are the constructor's arguments, in order. Other attributes were cached values.
    """

    class StandIn:
        def __setstate__(self, state: dict[str, Any]) -> None:
            # Pickle has already handed out references to this object, so it must change in place.
            self.__class__ = new_class
            type(self).__init__(self, *(state[name] for name in old_attributes))

    return StandIn


class _PlanStandIn:
    def __setstate__(self, state: dict[str, Any]) -> None:
        plan: Any = self
        plan.__class__ = Plan
        plan.__init__(**{name: value for name, value in state.items() if name in get_options(Plan)})


class _FrameStandIn:
    def __setstate__(self, state: dict[str, Any]) -> None:
        frame: Any = self
        frame.__class__ = FrameSource
        frame.__dict__.update(state)  # `name`, `table` and, if it was computed, `sha256` have kept their names


def _restore_lazy_source(name: str, _native_frame: None, path: Path, parts: list[Path] | dict[str, Path]) -> LazySource:
    if isinstance(parts, list):
        parts = {part.relative_to(path).as_posix() if path in part.parents else part.name: part for part in parts}
    return LazySource(name, path=path, parts=parts)


def _restore_study(source: Source, plan: Plan, validation_source: Source | None, notes: tuple[str, ...]) -> Study:
    if plan.split and plan.strategies:
        notes += (
            "Strategies now choose without the test rows, so thresholds may differ from those that were pickled.",
        )
    return Study.from_saved_plan(source, plan, validation_source, notes)


_REPLACEMENTS: dict[str, dict[str, Callable[..., Any]]] = {
    "cutline.metrics.definitions": {"metric": metric},
    "cutline.metrics.grouping": {"Grouping": _make_stand_in(Grouping, "column", "names", "bands", "ranges")},
    "cutline.metrics.rules": {
        "Rule": _make_stand_in(Rule, "threshold", "lower_is_positive", "scale"),
        "AsPredicted": _make_stand_in(PredictedLabelRule, "threshold", "lower_is_positive", "scale", "name"),
        "GreyRule": _make_stand_in(GreyZoneRule, "loose", "strict"),
        "GroupRule": _make_stand_in(GroupRule, "grouping", "own", "fallback"),
    },
    "cutline.metrics.scale": {"Scale": _make_stand_in(ScoreScale, "unit", "prefix", "steps", "names")},
    "cutline.metrics.setting": {
        "Costs": _make_stand_in(Costs, "fn", "fp", "tp", "tn", "grey", "wrong"),
        "Setting": _make_stand_in(
            Setting, "costs", "prevalence", "currency", "interval", "beta", "has_amounts", "tail", "many_classes"
        ),
    },
    "cutline.metrics.strategies.model": {
        "Constraint": _make_stand_in(objectives.Constraint, "metric", "is_floor", "level"),
        "Optimum": _make_stand_in(objectives.ConstrainedObjective, "objective", "maximise", "constraints"),
        "Guarantee": _make_stand_in(objectives.Guarantee, "floor", "confidence"),
        "TwoLines": _make_stand_in(objectives.GreyZoneObjective, "loose", "strict"),
        "CheapestZone": _make_stand_in(objectives.MinCostGreyZone, "constraints"),
        "PerGroup": _make_stand_in(objectives.PerGroupObjective, "goal"),
        "GroupLines": _make_stand_in(objectives.FixedGroupThresholds, "own", "fallback"),
        "Strategy": _make_stand_in(objectives.Strategy, "goal", "name"),
    },
    "cutline.reading.remote": {"Remote": _restore_lazy_source},
    "cutline.reading.sources": {"File": FileSource, "Frame": _FrameStandIn},
    "cutline.study.plan": {"Plan": _PlanStandIn},
    "cutline.study.study": {"_restored": _restore_study},
}


class _MigratingUnpickler(pickle.Unpickler):
    @override
    def find_class(self, module_name: str, name: str, /) -> Any:
        if replacement := _REPLACEMENTS.get(module_name, {}).get(name):
            return replacement
        try:
            return super().find_class(module_name, name)
        except ModuleNotFoundError, AttributeError:
            if not module_name.startswith("cutline."):
                raise
            raise InputError(
                f"The pickle holds a {name} of an earlier Cutline. Only studies, plans, rules and estimators can be "
                "loaded; compute other results again from their study."
            ) from None


def load_pickle(path: str | PathLike[str]) -> Any:
    """Load the pickle at `path`, which may hold studies, plans, rules and fitted estimators from Cutline 0.2.0.

    They may be nested in other objects, such as a `Pipeline`. Pickle the result again to store it in the current
    format. Like `pickle.load`, this can run any code, so use it only on files that you trust.
    """
    with Path(path).open("rb") as file:
        return _MigratingUnpickler(file).load()
