"""Generate Methods and Results paragraphs that describe only the analyses that were run."""

import math

from cutline.metrics.strategies.base import Cut
from cutline.report.analyses import get_presenter
from cutline.report.document.elements import format_estimate
from cutline.report.rules import get_rule_presenter
from cutline.report.rules.selection import describe_selection
from cutline.report.tasks import get_task_presenter
from cutline.study.analyses import list_requested_analyses
from cutline.study.context import StudyContext
from cutline.tasks import Capability
from cutline.utils.number_format import (
    format_count_with_noun,
    format_decimal,
    format_exact_money,
    format_exact_percent,
)
from cutline.version import VERSION

_CELL_NAMES = {"fn": "false negative", "fp": "false positive", "tp": "true positive", "tn": "true negative"}


def _describe_interval_methods(study: StudyContext) -> list[str]:
    column_options, row_summary = study.cases.column_options, study.cases.row_summary
    method = "Wilson" if study.setting.interval == "wilson" else "Clopper-Pearson"
    sentences = (
        [f"Only the first usable row of each {study.cases.cluster_column} was used."]
        if column_options.first_row_only and study.cases.cluster_column
        else []
    )
    if column_options.weight:
        sentences.append(f"Estimates were weighted by the sampling weights {column_options.weight}.")
    if row_summary.cluster_column:
        sentences.append(
            f"The rows came from {row_summary.cluster_count:,} patients ({row_summary.cluster_column}), who were "
            f"the units of "
            "every variance."
        )
    survey_design = study.sweep.design
    proportion_method = (
        f"the {method} method{' at the effective sample size, from the linearised variance,' if survey_design else ''}"
    )
    text = (
        f"95% confidence intervals (CI) {'are design-based:' if survey_design else 'use'} {proportion_method} "
        f"for proportions"
    )
    if not math.isnan(study.auc.value):
        variance = "Obuchowski's" if row_summary.cluster_column else "the linearised" if survey_design else "DeLong's"
        text += f" and, for the AUC, Newcombe's score method rescaled to {variance} variance"
    return [*sentences, f"{text}.", *get_task_presenter(study).interval_sentences]


def _count_examined_rules(study: StudyContext) -> int:
    """Count the distinct rules examined in `study`.

    Presets that the user neither edited nor chose are excluded, and a pin at a strategy's rule counts as the same rule.
    """
    plan = study.plan
    default_strategies = [
        *plan.task.default_strategies,
        *(strategy for strategy in plan.strategy if strategy.name in plan.suggested),
    ]
    examined_outcomes = [
        outcome
        for outcome in study.reported_outcomes.values()
        if outcome is study.chosen or outcome.strategy not in default_strategies
    ]
    return len({str(outcome.rule) if isinstance(outcome, Cut) else id(outcome) for outcome in examined_outcomes})


def _describe_rule_selection(study: StudyContext, cut: Cut) -> list[str]:
    rule_presenter = get_rule_presenter(cut.rule)
    if study.is_prespecified:
        subject = "thresholds were" if len(cut.rule.thresholds) > 1 else "threshold was"
        return rule_presenter.describe_methods(cut, f"The {subject} fixed in advance of this analysis.")
    objective = cut.strategy.objective if cut.strategy else rule_presenter.build_fixed_objective(cut)
    return rule_presenter.describe_methods(
        cut, describe_selection(objective, study, get_task_presenter(study).tie_breaker)
    )


def build_methods_paragraph(study: StudyContext) -> str:
    """Return the Methods paragraph for `study`."""
    cases, setting, presenter = study.cases, study.setting, get_task_presenter(study)
    cut = study.chosen if cases.supports(Capability.SCORE) else None
    sentences = [presenter.describe_index_test()]
    if cases.column_options.where:
        sentences.append(f"The analysis was restricted to rows with {', '.join(cases.column_options.where)}.")
    if cut:
        sentences += _describe_rule_selection(study, cut)
    if cut and (examined_count := _count_examined_rules(study)) > 1:
        other_rules_text = (
            f"{format_count_with_noun(examined_count - 1, 'other rule')} "
            f"{'was' if examined_count == 2 else 'were'} also examined."
        )
        sentences.append(
            other_rules_text if study.is_prespecified else f"In all, {examined_count} candidate rules were examined."
        )
    if study.plan.picked_from:
        sentences.append(
            f"The score was picked from {study.plan.picked_from} scores after their AUCs on these data were seen."
        )
    if cases.row_summary.censored:
        sentences.append("Results beyond a limit of measurement were ranked just beyond that limit.")
    sentences += cases.preprocessing_notes
    if setting.costs:
        cost_texts = [
            f"{cost} of the case's {cases.column_options.amount} per {cell_name}"
            if isinstance(cost, str)
            else f"{format_exact_money(cost, setting.currency)} per {cell_name}"
            for cell, cell_name in _CELL_NAMES.items()
            if (cost := getattr(setting.costs, cell))
        ]
        cost_texts += (
            [f"{format_exact_money(error_cost, setting.currency)} per wrong call"]
            if (error_cost := setting.costs.wrong)
            else []
        )
        if (grey_cost := setting.costs.grey) and presenter.deferred_case_name:
            cost_texts.append(f"{format_exact_money(grey_cost, setting.currency)} per {presenter.deferred_case_name}")
        sentences += [f"Costs were {', '.join(cost_texts)}."] if cost_texts else []
    sentences += _describe_interval_methods(study)
    if setting.prevalence:
        sentences.append(
            f"Predictive values were restated for a prevalence of {format_exact_percent(setting.prevalence)}, "
            "with intervals by the square-and-add method."
        )
    analysis_results = [(analysis, analysis.compute_result(study)) for analysis in list_requested_analyses(study.plan)]
    for analysis, result in analysis_results:
        sentences += get_presenter(analysis).describe_methods(study, result)
    if (
        cut
        and not study.is_prespecified
        and presenter.is_selected_on_data(cut)
        and not any(analysis.has_validated_chosen_cut(study, result) for analysis, result in analysis_results)
    ):
        sentences.append("The threshold was not validated on other data, so its performance may be optimistic.")
    return " ".join([*sentences, f"The analysis used Cutline {VERSION}."])


def build_results_paragraph(study: StudyContext) -> str:
    """Return the Results paragraph for `study`."""
    presenter, row_summary, cut = get_task_presenter(study), study.cases.row_summary, study.chosen
    exclusion_text = f"; {row_summary.excluded_count:,} more were excluded" if row_summary.exclusions else ""
    sentences = [f"{presenter.describe_sample()}{exclusion_text}.", *presenter.describe_weighting()]
    if row_summary.cluster_column:
        sentences.append(f"They came from {row_summary.cluster_count:,} patients.")
    if not math.isnan(study.auc.value):
        sentences.append(f"The {presenter.auc_name} was {format_estimate(study.auc, format_decimal)}.")
    if warning := presenter.build_direction_warning():
        sentences.append(warning)
    if cut:
        sentences.append(presenter.describe_results(study, cut))
    for analysis in list_requested_analyses(study.plan):
        sentences += get_presenter(analysis).describe_results(study, analysis.compute_result(study))
    if cut and cut.cells.grey_count and any(word in " ".join(sentences) for word in ("sensitivity", "specificity")):
        sentences.append("Sensitivities and specificities count grey cases as classified correctly by a further test.")
    return " ".join(sentences)
