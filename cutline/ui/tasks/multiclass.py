"""The view of a predicted class with a confidence."""

from typing import override

from cutline.metrics.classification.registry import MULTICLASS_METRICS
from cutline.report.interactive import panel
from cutline.ui.actions import Action
from cutline.ui.components.settings_form import TextField
from cutline.ui.components.strategy_form import StrategyFormOptions
from cutline.ui.tasks.multiclass_base import MulticlassBaseView
from cutline.ui.tasks.score_base import ScoreView


class MulticlassView(ScoreView, MulticlassBaseView):
    """A confusion matrix with a slider for the confidence below which a case stays undecided."""

    actions = ScoreView.actions | MulticlassBaseView.actions
    cost_fields = (
        *MulticlassBaseView.cost_fields,
        TextField("An undecided one", Action.SET_COST_GREY, "0", "The cost of deciding it in another way."),
    )
    extra_predictions = ("undecided",)

    @override
    def draw_explore_panel(self) -> None:
        study = self.study
        assert study.slider_cut
        self.draw_matrix_panel(panel.build_single_slider_data(study, study.slider_cut.threshold))

    @override
    def build_strategy_form_options(self) -> StrategyFormOptions:
        plan, missing_costs = self.workspace.plan, {}
        if not plan.cost_wrong:
            missing_costs["wrong"] = ("A wrong call costs", "10")
        if plan.cost_grey is None:
            missing_costs["grey"] = ("An undecided case costs", "1")
        return StrategyFormOptions(
            metrics=MULTICLASS_METRICS,
            supports_objective=lambda objective: objective.supports_multiclass,
            default_preset="Sure calls only",
            missing_costs=missing_costs,
            supports_per_group=False,
        )
