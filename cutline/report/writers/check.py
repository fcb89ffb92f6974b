"""Render the output of `cutline check`."""

import math
from dataclasses import asdict
from functools import partial

from cutline.report.document import messages
from cutline.report.document.elements import RESTATED_MARKER, ReportTable, Row, Section, format_interval
from cutline.report.document.json_records import dump_json
from cutline.report.rules import get_rule_presenter
from cutline.report.tasks import get_task_presenter
from cutline.report.writers.text import render_sections
from cutline.study.check import CheckResult


def render_check_text(check: CheckResult) -> str:
    """Render `check` as plain text: the overall verdict, and a table row for each requirement."""
    presenter, cases, setting = get_task_presenter(check.study), check.study.cases, check.study.setting
    rows = []
    for finding in check.constraint_results:
        constraint, estimate = finding.constraint_test.constraint, finding.constraint_test.estimate
        format_value = partial(constraint.metric.format_value, setting=setting)
        requirement_text = (
            messages.format_constraint(constraint, setting)
            + (RESTATED_MARKER if constraint.metric.is_prevalence_adjusted(setting) else "")
            + (f" ({finding.threshold_name})" if finding.threshold_name else "")
        )
        bounds_text = format_interval(estimate, format_value) or ("" if math.isnan(estimate.value) else "not known")
        rows.append(
            Row(
                [
                    finding.group or "all rows",
                    f"{finding.case_count:,}",
                    requirement_text,
                    format_value(estimate.value),
                    bounds_text,
                    finding.constraint_test.status,
                ]
            )
        )
    table = ReportTable(["Rows", "Cases", "Requirement", "Value", "One-sided bounds", "Verdict"], rows)
    title = f"{str(check.verdict).capitalize()}: {presenter.describe_rule(check.cut)}"
    lead = f"{presenter.format_headline(check.cut)}. {cases.row_summary.summary}"
    notes = [
        messages.VERDICT_NOTE,
        *check.notes,
        *cases.row_summary.details,
        *presenter.build_cut_notes(check.cut),
        *get_rule_presenter(check.cut.rule).build_fallback_notes(check.cut),
    ]
    return render_sections(
        [Section(title, lead, [table], [*notes, *messages.build_restated_notes(setting)])], cases.class_names
    )


def render_check_json(check: CheckResult) -> str:
    """Render `check` as a JSON string."""
    row_summary = check.study.cases.row_summary
    requirements = [
        {
            "group": finding.group,
            "line": finding.threshold_name or None,
            "cases": finding.case_count,
            "requirement": str(finding.constraint_test.constraint),
        }
        | asdict(finding.constraint_test.estimate)
        | {"verdict": finding.constraint_test.status}
        for finding in check.constraint_results
    ]
    row_counts = {"used": row_summary.used_count, "left_out": row_summary.excluded_count}
    record = {
        "verdict": check.verdict,
        "requirements": requirements,
        "rows": row_counts,
        "notes": [*check.notes, *row_summary.details],
    }
    return dump_json(record | {"cut": get_task_presenter(check.study).serialize_cut(check.cut)})
