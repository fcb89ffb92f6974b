"""Sections that show rows of the input data. Only the app displays them: a report never contains a row."""

from collections.abc import Mapping

from cutline.io.datasets.dataset import Dataset
from cutline.io.parsing.numeric import MAX_EXAMPLES
from cutline.io.tables.base import Table
from cutline.metrics.inputs.row_summary import Exclusion
from cutline.report.document.elements import Cell, ReportTable, Row, Section
from cutline.report.tasks import get_dataset_presenter
from cutline.utils.number_format import format_percent

_MAX_COLUMNS = 30
_MAX_CELL_LENGTH = 60


def _describe_exclusion(exclusion: Exclusion, unit: str) -> str:
    if not (row_numbers := ", ".join(map(str, exclusion.first_rows))):
        return exclusion.format_sentence(unit)
    return (
        f"{exclusion.format_sentence(unit)} See row "
        f"{row_numbers}{', …' if len(exclusion.first_rows) == MAX_EXAMPLES else '.'}"
    )


def build_row_summary_section(dataset: Dataset) -> Section:
    """Build the section that counts the rows of `dataset` by class and by reason for exclusion."""
    presenter, row_summary = get_dataset_presenter(dataset), dataset.row_summary
    rows = [
        Row([heading, f"{case_count:,}", format_percent(case_count / row_summary.used_count)])
        for heading, case_count in zip(presenter.build_class_headings(), row_summary.class_sizes, strict=True)
    ]
    rows += [
        Row([Cell("Left out", _describe_exclusion(exclusion, row_summary.unit)), f"{exclusion.case_count:,}", ""])
        for exclusion in row_summary.exclusions
    ]
    format_note = (
        f"Read as: {', '.join(dataset.table.metadata.format_details)}." if dataset.table.metadata.format_details else ""
    )
    table = ReportTable(["Class", f"{row_summary.unit.title()}s", "Share"], rows)
    return Section(
        "Account",
        f"{dataset.name}: {row_summary.summary}",
        [table],
        [presenter.describe_columns(), *row_summary.warnings, *row_summary.notes, *filter(None, [format_note])],
    )


def build_preview_section(
    table: Table, row_count: int, column_roles: Mapping[str | None, str] | None = None
) -> Section:
    """Build the section that shows the first `row_count` rows of `table`.

    `column_roles` maps column names to badges. Those columns are shown even if they are beyond the column limit.
    """
    column_roles = column_roles or {}
    column_names = [
        name for index, name in enumerate(table.column_names) if index < _MAX_COLUMNS or name in column_roles
    ]
    header = [Cell(name, badge=column_roles.get(name, "")) for name in column_names]
    rows = [
        Row([cell[:_MAX_CELL_LENGTH] for cell in row])
        for row in zip(*(table.sample[name][:row_count] for name in column_names), strict=True)
    ]
    hidden_count = len(table.column_names) - len(column_names)
    notes = [f"{hidden_count:,} more columns are not shown."] if hidden_count else []
    return Section("The first rows", tables=[ReportTable(header, rows)], notes=notes)
