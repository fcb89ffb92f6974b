"""Build the template context and the slider data of the interactive panel."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from cutline.metrics.classification.registry import METRICS
from cutline.metrics.decision.rules import GreyZoneRule
from cutline.metrics.strategies.base import Cut
from cutline.metrics.strategies.evaluation import cut_at
from cutline.report.document import messages
from cutline.report.document.elements import ZONE_NAMES
from cutline.report.figures import thresholds as figures
from cutline.report.figures.axis import get_axis
from cutline.report.interactive.slider_table import build_grey_zone_columns, build_slider_table
from cutline.report.tasks import get_task_presenter
from cutline.study.context import StudyContext
from cutline.utils.arrays import Array
from cutline.utils.number_format import MAX_ROUNDNESS, format_exact, format_percent

_MIN_MARK_SPACING = 0.135  # fraction of the slider's length; marks that are closer than this go in separate tiers


@dataclass(frozen=True)
class SliderMark:
    """A labelled threshold beside the slider. Marks that would overlap are stacked in different tiers."""

    label: str
    threshold: str
    position: float
    tier: int
    is_pin: bool
    is_reference: bool


def _list_marked_thresholds(study: StudyContext, reference_thresholds: Sequence[float]) -> list[tuple[float, str, Cut]]:
    """Return (threshold, letter, cut) for the listed cuts of `study` and for `reference_thresholds`.

    The slider displays `reference_thresholds` like pins, but they are not part of the plan.
    """
    cuts = {letter: cut for letter, cut in study.listed_outcomes.items() if isinstance(cut, Cut)}
    cuts |= {
        format_exact(value): cut_at(study.sweep, value) for value in reference_thresholds if value not in study.plan.at
    }
    return figures.list_marked_thresholds(cuts)


def build_slider_marks(study: StudyContext, reference_thresholds: Sequence[float]) -> list[SliderMark]:
    """Build the slider's marks for the cuts of `study` and for `reference_thresholds`.

    Pins go above the slider and strategies below it. Marks that would overlap are staggered.
    """
    slider_marks: list[SliderMark] = []
    spacing_factor = get_task_presenter(study).mark_spacing_factor
    for threshold, _, cut in _list_marked_thresholds(study, reference_thresholds):
        if cut.rule.has_grey_zone:
            continue
        position, is_pin = float(get_axis(study).to_position(threshold)), cut.strategy is None
        min_spacing = _MIN_MARK_SPACING * (0.5 if is_pin else 1) * spacing_factor
        occupied_tiers = {
            mark.tier for mark in slider_marks if mark.is_pin == is_pin and position - mark.position < min_spacing
        }
        tier = min(set(range(len(occupied_tiers) + 1)) - occupied_tiers)
        label, is_reference = (
            cut.rule.format_threshold(threshold) if is_pin else cut.name,
            is_pin and threshold not in study.plan.at,
        )
        slider_marks.append(SliderMark(label, format_exact(threshold), position, tier, is_pin, is_reference))
    return slider_marks


def build_panel_context(study: StudyContext, reference_thresholds: Sequence[float] = ()) -> dict[str, Any]:
    """Return the template variables shared by all panels of `study`, with marks for `reference_thresholds`.

    None of the variables depends on the slider's current threshold.
    """
    presenter = get_task_presenter(study)
    baseline_class, baseline_accuracy = presenter.find_best_baseline(study.setting)
    return {
        "in_app": True,
        "show_intervals": study.plan.show_intervals,
        "cases": study.cases,
        "names": study.cases.class_names,
        "setting": study.setting,
        "metrics": METRICS,
        "marks": build_slider_marks(study, reference_thresholds),
        "pins_caption": "Analysts" if reference_thresholds and not study.plan.at else "",
        "zone_names": ZONE_NAMES,
        "baseline": {"class_name": baseline_class, "accuracy": format_percent(baseline_accuracy)},
        "restated_notes": messages.build_restated_notes(study.setting),
        **presenter.build_panel_context(study),
    }


def select_explore_template(
    study: StudyContext, reference_thresholds: Sequence[float] = ()
) -> tuple[str, dict[str, Any]]:
    """Return the name and context of the single-threshold Explore template for the task of `study`.

    The slider also marks `reference_thresholds`.
    """
    presenter = get_task_presenter(study)
    context = build_panel_context(study, reference_thresholds) | presenter.build_explore_context(study)
    return presenter.panel_template, context


def build_single_slider_data(
    study: StudyContext,
    threshold: float,
    action: str = "move",
    stops: Array | None = None,
    reference_thresholds: Sequence[float] = (),
) -> list[dict[str, Any]]:
    """Return the browser's lookup table for a slider on `study` that starts at `threshold`.

    `action` names the event that the slider sends. `stops` defaults to the stops of the study's axis; marked
    thresholds, including `reference_thresholds`, are always added.
    """
    marked_thresholds = [
        threshold,
        *(marked_threshold for marked_threshold, _, _ in _list_marked_thresholds(study, reference_thresholds)),
    ]
    return [
        _build_slider_data(
            build_slider_table(study, marked_thresholds, stops),
            threshold,
            action,
            [*study.plan.at, *reference_thresholds],
        )
    ]


def build_grey_zone_slider_data(
    study: StudyContext, rule: GreyZoneRule, reference_thresholds: Sequence[float] = ()
) -> list[dict[str, Any]]:
    """Return the browser's lookup tables for the two thresholds of the grey-zone `rule` on `study`.

    Each threshold has its own table, in which the other is fixed. Marked thresholds, including `reference_thresholds`,
    are added to the stops.
    """
    marked_thresholds = [threshold for threshold, _, _ in _list_marked_thresholds(study, reference_thresholds)]
    return [
        _build_slider_data(
            build_grey_zone_columns(study, rule, moving_name, marked_thresholds),
            threshold_rule.threshold,
            action,
            [*study.plan.at, *reference_thresholds],
        )
        for moving_name, threshold_rule, action in (
            ("loose", rule.rule_out, "move"),
            ("strict", rule.rule_in, "move_in"),
        )
    ]


def _build_slider_data(
    columns: dict[str, list[Any]], threshold: float, action: str, pins: Sequence[float]
) -> dict[str, Any]:
    """Combine `columns` with the initial `threshold` and `action`, giving `pins` the highest priority.

    Of the stops within one pixel, a drag selects the one with the highest priority: a pin, or else the roundest number.
    """
    pinned_values = set(map(format_exact, pins))
    priorities = [
        MAX_ROUNDNESS + 1 if value in pinned_values else priority
        for value, priority in zip(columns["value"], columns["priority"], strict=True)
    ]
    return {"columns": columns | {"priority": priorities}, "threshold": format_exact(threshold), "action": action}
