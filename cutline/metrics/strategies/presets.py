"""Named strategy templates with adjustable parameters. To add a preset, add an entry to `PRESETS`."""

import re
from dataclasses import dataclass

from cutline.metrics.classification.registry import METRICS
from cutline.metrics.strategies.objectives import Objective, Strategy
from cutline.metrics.strategies.parser import parse_strategy


@dataclass(frozen=True)
class PresetParameter:
    """A placeholder in a preset's template: a percentage, one of `choices`, or free text."""

    label: str
    default: str
    choices: tuple[str, ...] = ()


@dataclass(frozen=True)
class Preset:
    """A named strategy whose syntax and description have a `{}` placeholder for each parameter."""

    name: str
    template: str
    description_template: str
    parameters: tuple[PresetParameter, ...] = ()

    def build_strategy(self, *values: str) -> Strategy:
        """Return the strategy for the parameter `values`, or for the defaults if none are passed."""
        arguments = values or [parameter.default for parameter in self.parameters]
        return Strategy(parse_strategy(self.template.format(*arguments)).objective, self.name)

    def extract_values(self, objective: Objective) -> tuple[str, ...] | None:
        """Return the parameter values that produce `objective`, or None if it does not match the template."""
        parameter_patterns = [f"({'|'.join(parameter.choices) or '[^ ]+'})" for parameter in self.parameters]
        match = re.fullmatch(self.template.format(*parameter_patterns), str(objective))
        return match.groups() if match else None


_CAPACITY_PARAMETER = PresetParameter("Flag at most (a number, or a share such as 5%)", "5%")
PRESETS = {
    preset.name: preset
    for preset in (
        Preset(
            "Miss no one",
            "max specificity if recall >= {}%",
            "Find at least {}% of the positive cases, with the fewest false alarms",
            (PresetParameter("Find at least (%)", "95"),),
        ),
        Preset(
            "Miss no one, guaranteed",
            "guarantee recall >= {}% with {}% confidence",
            "Find at least {}% of future positive cases, with {}% confidence",
            (PresetParameter("Find at least (%)", "95"), PresetParameter("Confidence (%)", "95")),
        ),
        Preset(
            "Waste no money",
            "max recall if precision >= {}%",
            "Find the most cases while at least {}% of flags are right",
            (PresetParameter("Flags that must be right (%)", "90"),),
        ),
        Preset(
            "Balanced",
            "max {}",
            "Weigh misses against false alarms: the best {}",
            (PresetParameter("Measured by", "f1", ("f1", "youden", "accuracy")),),
        ),
        Preset("Decide all", "max decided_share", "Give every case its top class"),
        Preset(
            "Sure calls only",
            "max decided_share if accuracy_decided >= {}%",
            "Decide the most cases while at least {}% of those are right",
            (PresetParameter("Decided cases that must be right (%)", "99"),),
        ),
        Preset(
            "Decide enough",
            "max accuracy_decided if decided >= {}%",
            "Be right most often while deciding at least {}% of the cases",
            (PresetParameter("Decide at least (%)", "90"),),
        ),
        Preset("Lowest cost", "min cost", "The lowest total cost"),
        Preset(
            "Limited capacity",
            "max recall if flagged <= {}",
            "Find the most cases while flagging at most {}",
            (_CAPACITY_PARAMETER,),
        ),
        Preset(
            "Cheapest within capacity",
            "min cost if flagged <= {}",
            "The lowest total cost while flagging at most {}",
            (_CAPACITY_PARAMETER,),
        ),
        Preset(
            "Grey zone",
            "rule out max specificity if recall >= {}%; rule in max recall if precision >= {}%",
            "Keep at least {}% of the positive cases, rule in with at least {}% right, and test the rest again",
            (
                PresetParameter("Positive cases not to rule out (%)", "95"),
                PresetParameter("Cases ruled in that must be right (%)", "90"),
            ),
        ),
        Preset(
            "Cheapest grey zone",
            "min cost with grey zone if grey <= {}",
            "The lowest total cost while testing at most {} again",
            (PresetParameter("Test again at most (a number, or a share such as 20%)", "20%"),),
        ),
    )
}
DEFAULT_STRATEGIES = tuple(PRESETS[name].build_strategy() for name in ("Miss no one", "Waste no money", "Balanced"))
PRIMARY_STRATEGY = DEFAULT_STRATEGIES[-1]  # selected initially in every interface, because it is always feasible
DEFAULT_MULTICLASS_STRATEGIES = tuple(
    PRESETS[name].build_strategy() for name in ("Decide all", "Sure calls only", "Decide enough")
)


def find_preset(objective: Objective) -> tuple[Preset, tuple[str, ...]] | None:
    """Return the first preset that matches `objective`, with its parameter values, or None."""
    matches = ((preset, preset.extract_values(objective)) for preset in PRESETS.values())
    return next(((preset, values) for preset, values in matches if values is not None), None)


def describe_objective(objective: Objective) -> str:
    """Return the description of the preset that matches `objective`, or else its strategy syntax."""
    if objective.pooled_objective is not objective and find_preset(objective.pooled_objective):
        return f"{describe_objective(objective.pooled_objective)}, in each group"
    if not (match := find_preset(objective)):
        return str(objective)
    preset, values = match
    return preset.description_template.format(
        *(METRICS[value].inline_name if value in METRICS else value for value in values)
    )
