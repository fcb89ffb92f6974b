"""Build the JSON report of a study. docs/command-line.md lists the keys."""

from dataclasses import asdict, replace

from cutline.metrics.classification.registry import list_available_metrics
from cutline.metrics.strategies.base import StrategyOutcome
from cutline.report.analyses import get_presenter
from cutline.report.document import messages
from cutline.report.document.json_records import JsonObject, serialize_auc, to_json_safe
from cutline.report.document.reproduce_command import build_report_command
from cutline.report.tasks import get_task_presenter
from cutline.study.analyses import list_requested_analyses
from cutline.study.context import StudyContext
from cutline.tasks import Capability
from cutline.version import VERSION


def list_outcomes_in_report_order(study: StudyContext) -> list[StrategyOutcome]:
    """Return the outcomes of `study` in the order that consumers of the JSON and CSV output rely on.

    The order is each --at, each --strategy, then the slider's cut if it is the chosen one.
    """
    slider_outcomes = list(study.reported_outcomes.values())[len(study.listed_outcomes) :]
    return [*study.pinned_cuts, *study.strategy_outcomes, *slider_outcomes]


def build_json_report(study: StudyContext) -> JsonObject:
    """Return the report of `study` as a dictionary of JSON-safe values."""
    presenter = get_task_presenter(study)
    needs_presets = study.plan.chosen or study.plan.bootstrap or study.plan.trade or presenter.reports_presets
    if not needs_presets:
        study = replace(study, uses_presets=False)  # machine-readable output lists only the requested cuts
    cases, row_summary, sweep, setting = study.cases, study.cases.row_summary, study.sweep, study.setting
    report: JsonObject = {
        "version": VERSION,
        "file": {"name": cases.name, "sha256": None if cases.unresolved_bins else cases.source.sha256},
        "command": build_report_command(study),
        "chosen": study.chosen and study.chosen.name,
        "score": cases.score_name if cases.supports(Capability.SCORE) else None,
        "predicted": cases.column_options.predicted,
        "label": cases.label_name,
        "positive": cases.column_options.positive,
        "negative": cases.column_options.negative,
        "unit": cases.scale.unit or None,
        "grades": dict(zip(cases.scale.level_names, cases.scale.levels, strict=False)) or None,
        "rows": {
            "used": row_summary.used_count,
            **presenter.serialize_class_sizes(),
            "cluster": row_summary.cluster_column,
            "clusters": row_summary.cluster_count or None,
            "left_out": row_summary.excluded_count,
            "reasons": [
                {"reason": exclusion.reason, "class": exclusion.class_name, "cases": exclusion.case_count}
                for exclusion in row_summary.exclusions
            ],
        },
        "notes": [
            *study.notes,
            *row_summary.warnings,
            *row_summary.notes,
            *messages.build_unused_setting_notes(setting, study.plan.binary_setting),
            *filter(None, [presenter.build_direction_warning()]),
        ],
        "setting": asdict(setting),
        "auc": serialize_auc(study.auc),
        "average_precision": presenter.serialize_average_precision(),
        "baselines": {
            name: {
                metric.key: metric(counts, setting)
                for metric in list_available_metrics(setting)
                if metric.style != "count"
            }
            for name, counts in presenter.compute_baselines().items()
        },
        "cuts": [presenter.serialize_outcome(outcome, sweep) for outcome in list_outcomes_in_report_order(study)],
        "comparisons": [],
        **presenter.serialize_classes(),
    }
    for analysis in list_requested_analyses(study.plan):
        report |= get_presenter(analysis).to_json(study, analysis.compute_result(study))
    return dict(to_json_safe(report))
