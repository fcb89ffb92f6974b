"""The fields for costs and prevalence."""

from collections.abc import Sequence
from dataclasses import dataclass

from cutline.metrics.classification.confusion_counts import CELLS
from cutline.metrics.classification.settings import INTERVAL_METHODS
from cutline.study.plan import Plan
from cutline.ui.actions import Action
from cutline.ui.components import rendering
from cutline.utils.number_format import format_exact, format_exact_percent


@dataclass(frozen=True)
class TextField:
    """A text input that sends its value with `action`."""

    label: str
    action: Action
    placeholder: str = ""
    tooltip: str = ""


def draw_setting_fields(plan: Plan, fields: Sequence[TextField], menu_fields: Sequence[TextField] = ()) -> None:
    """Draw `fields` with the values of `plan`, and a menu with `menu_fields`, the currency and the interval method."""
    costs = plan.get_values(*(f"cost_{cell}" for cell in (*CELLS, "grey", "wrong")))
    field_values = {
        name: cost if isinstance(cost, str) else "" if cost is None else format_exact(cost)
        for name, cost in costs.items()
    } | plan.get_values("currency", "interval")
    field_values["prevalence"] = format_exact_percent(plan.prevalence).removesuffix("%") if plan.prevalence else ""
    rendering.draw_control(
        "render_settings_form",
        "setting",
        fields,
        menu_fields,
        INTERVAL_METHODS,
        width="stretch",
        fields=rendering.build_field_state(field_values),
    )
