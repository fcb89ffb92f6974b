"""The view of one score that separates two classes."""

from functools import partial
from typing import override

import streamlit as st

from cutline.metrics.classification.registry import METRICS
from cutline.metrics.decision.rules import GreyZoneRule
from cutline.report.interactive import panel
from cutline.report.sections.score_ranking import build_ranking_section
from cutline.study import score_ranking
from cutline.study.analyses.score_comparison import SCORE_COMPARISON
from cutline.ui.actions import Action, Button
from cutline.ui.components import rendering, widgets
from cutline.ui.components.strategy_form import StrategyFormOptions
from cutline.ui.components.tradeoff import draw_tradeoff
from cutline.ui.state.examples import get_landmarks
from cutline.ui.tasks.binary_base import BinaryBaseView
from cutline.ui.tasks.score_base import ScoreView

_ADD_SCORE_BUTTON = Button("Compare", Action.ADD_COMPARED_SCORE)
_REMOVE_SCORE_BUTTON = Button("Leave out", Action.REMOVE_COMPARED_SCORE)
_MAIN_SCORE_BUTTON = Button("Use", Action.SET_MAIN_SCORE)


class BinaryView(ScoreView, BinaryBaseView):
    """A slider with one threshold or a grey zone, and the comparison with other scores."""

    actions = (ScoreView.actions | BinaryBaseView.actions) | {
        Action.MOVE_RULE_IN_SLIDER,
        Action.SPLIT_SLIDER,
        Action.MERGE_SLIDERS,
        Action.SAVE_GREY_ZONE,
        Action.ADD_COMPARED_SCORE,
        Action.REMOVE_COMPARED_SCORE,
        Action.SET_MAIN_SCORE,
        Action.FLIP_DIRECTION,
    }

    @override
    def draw_explore_panel(self) -> None:
        study = self.study
        assert study.slider_cut
        rule, landmarks = study.slider_cut.rule, get_landmarks(self.workspace.app_state.active_key, study.plan)
        template, context = panel.select_explore_template(study, landmarks)
        if isinstance(rule, GreyZoneRule):
            template, slider_data = "explore_grey_zone.html", panel.build_grey_zone_slider_data(study, rule, landmarks)
        else:
            slider_data = panel.build_single_slider_data(study, rule.threshold, reference_thresholds=landmarks)
        rendering.mount_view("explore", rendering.render_template(template, **context), live=slider_data)

    @override
    def build_strategy_form_options(self) -> StrategyFormOptions:
        has_costs = bool(self.workspace.plan.setting.costs)
        return StrategyFormOptions(
            metrics=METRICS,
            supports_objective=lambda objective: objective.supports_binary,
            default_preset="Miss no one",
            missing_costs={} if has_costs else {"fn": ("A miss costs", "10"), "fp": ("A false alarm costs", "1")},
            supports_per_group=True,
        )

    @override
    def draw_strategy_settings(self) -> None:
        super().draw_strategy_settings()
        workspace, population_size = self.workspace, self.study.plan.per
        labels = {0: "This sample"} | {size: f"Per {size:,}" for size in (1000, population_size) if size}
        widgets.draw_segmented_control(
            "Counts",
            labels,
            population_size or 0,
            lambda size: workspace.set_options(per=size or None),
            label_visibility="collapsed",
        )

    @override
    def draw_strategy_controls(self) -> None:
        super().draw_strategy_controls()
        draw_tradeoff(self.workspace)

    @override
    def draw_scores_tab(self) -> None:
        study = self.study
        if SCORE_COMPARISON.get_unsupported_reason(study):
            super().draw_scores_tab()
        elif score_ranking.is_ranking_fast(study) or self.workspace.view_state.get("ranked") == study.cases.name:
            self._draw_score_ranking()
        else:
            rendering.draw_analysis(SCORE_COMPARISON)
            request_ranking = partial(widgets.make_view_setter("ranked"), study.cases.name)
            widgets.draw_button("Rank every score by its AUC", request_ranking, type="primary")

    def _draw_score_ranking(self) -> None:
        study, compared_scores = self.study, self.workspace.plan.rivals
        buttons = {
            candidate.name: (
                _REMOVE_SCORE_BUTTON if candidate.name in compared_scores else _ADD_SCORE_BUTTON,
                _MAIN_SCORE_BUTTON,
            )
            for candidate in score_ranking.rank_candidate_scores(study).candidates
            if candidate.name != study.cases.score_name
        }
        with st.expander("Add a score, or leave one out", type="compact") if compared_scores else st.container():
            rendering.draw_section(build_ranking_section(study), show_title=False, buttons=buttons)
        rendering.draw_analysis(SCORE_COMPARISON)
        if compared_scores:
            rendering.draw_notice("This comparison is in the report, until you leave the other scores out.", "note")

    @override
    def draw_row_order_selector(self, cell: str, closest_first: bool) -> None:
        labels = {True: "Closest calls", False: "Worst mistakes" if cell in ("fp", "fn") else "Farthest from the line"}
        widgets.draw_segmented_control("First", labels, closest_first, widgets.make_view_setter("closest"))
