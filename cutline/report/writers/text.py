"""Render a study as plain text for the terminal."""

import math
import re
import textwrap
from collections.abc import Sequence
from dataclasses import replace

lazy from tabulate import tabulate

from cutline.metrics.strategies.base import Cut
from cutline.report.document import messages
from cutline.report.document.elements import Cell, ReportTable, Section, format_estimate
from cutline.report.document.text_tables import flatten_table
from cutline.report.sections.outline import build_report_sections
from cutline.report.tasks import get_task_presenter
from cutline.study.analyses import list_requested_analyses
from cutline.study.context import StudyContext
from cutline.utils.number_format import format_decimal

LINE_WIDTH = 110


def replace_control_characters(text: str) -> str:
    """Replace each control character in `text`, except newline, with a space.

    This prevents a label in the data from injecting terminal escape sequences.
    """
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", text)


def _render_cell(cell: Cell | str) -> str:
    if isinstance(cell, str):
        return cell
    text = f"{cell.badge} {cell.text}{' ◂' if cell.is_best else ''}".strip()
    return "\n".join([text, *textwrap.wrap(cell.detail, 36)])


def _render_table(report_table: ReportTable, class_names: messages.ClassNames) -> str:
    header, *rows = ([_render_cell(cell) for cell in row] for row in flatten_table(report_table, class_names))
    table_text = tabulate(rows, header, disable_numparse=True)
    notes = [f"{_render_cell(row.cells[0]).splitlines()[0]}: {note}" for row in report_table.rows for note in row.notes]
    return "\n".join(
        filter(None, [report_table.caption, table_text, *(textwrap.fill(note, LINE_WIDTH) for note in notes)])
    )


def _render_section(section: Section, class_names: messages.ClassNames) -> str:
    parts = [
        f"{section.title}\n{'=' * len(section.title)}",
        textwrap.fill(section.lead, LINE_WIDTH),
        _render_table(section.heat_map.table, class_names) if section.heat_map else "",
        *(_render_table(table, class_names) for table in section.tables),
        f"{section.collapsed_tables[0].caption}: add --all-metrics." if section.collapsed_tables else "",
        "\n".join(textwrap.fill(note, LINE_WIDTH) for note in section.notes),
    ]
    return "\n\n".join(filter(None, parts))


def render_text_report(study: StudyContext) -> str:
    """Render the full report of `study` as plain text."""
    presenter, cases, cut = get_task_presenter(study), study.cases, study.chosen
    sections = [Section(presenter.describe_rule(cut), f"{presenter.format_headline(cut)}.")] if cut else []
    sections += [
        section for section in build_report_sections(study) if section.tables or section.lead or section.heat_map
    ]
    if study.plan.all_metrics:
        sections = [
            replace(section, tables=[*section.tables, *section.collapsed_tables], collapsed_tables=())
            for section in sections
        ]
    return render_sections(sections, cases.class_names)


def render_sections(sections: Sequence[Section], class_names: messages.ClassNames) -> str:
    """Render `sections` as plain text, using `class_names` to label confusion matrix cells."""
    return replace_control_characters("\n\n".join(_render_section(section, class_names) for section in sections)) + "\n"


def render_summary(study: StudyContext) -> str:
    """Summarize `study` in a few lines of text, for an interactive prompt or a notebook."""
    presenter, cases, cut = get_task_presenter(study), study.cases, study.chosen
    lines = [
        presenter.format_title(),
        cases.row_summary.summary
        + ("" if math.isnan(study.auc.value) else f" AUC {format_estimate(study.auc, format_decimal)}."),
        *study.notes,
        *cases.row_summary.warnings,
        presenter.build_direction_warning(),
    ]
    for outcome in study.reported_outcomes.values():
        description = (
            f"{outcome.rule}. {presenter.format_headline(outcome)}" if isinstance(outcome, Cut) else "impossible"
        )
        lines.append(f"{'*' if outcome is cut else ' '} {outcome.name}: {description}.")
    if analyses := list_requested_analyses(study.plan):
        lines.append(f"Analyses: {', '.join(analysis.key for analysis in analyses)}.")
    return replace_control_characters("\n".join(filter(None, lines)))
