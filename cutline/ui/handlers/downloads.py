"""Build the files that a page offers for download, each from the plan at the time of the request."""

import codecs
import re
from collections.abc import Callable, Iterable
from pathlib import PurePath

from cutline.api.study import Study
from cutline.metrics.classification.confusion_counts import CELLS, GREY_CELLS
from cutline.report.writers.output import render_output
from cutline.report.writers.row_decisions import select_cell_rows
from cutline.report.writers.tables import encode_csv
from cutline.study import study_file
from cutline.study.saved_rule import build_saved_rule
from cutline.ui.state.workspace import Workspace

ContentBuilder = Callable[[Study], Iterable[bytes]]


def _make_report_builder(output_format: str, table: str | None = None) -> ContentBuilder:
    return lambda study: render_output(study, output_format, table)


def _make_cell_builder(cell: str) -> ContentBuilder:
    return lambda study: encode_csv(
        [select_cell_rows(study.cases, study.rule, cell, closest_first=True, max_rows=None)]
    )


_REPORT_BUILDERS: dict[str, ContentBuilder] = {
    "report.html": _make_report_builder("html"),
    "report.json": _make_report_builder("json"),
    "cuts.csv": _make_report_builder("csv", "cuts"),
    "classes.csv": _make_report_builder("csv", "classes"),
    "thresholds.csv": _make_report_builder("csv", "thresholds"),
    "thresholds.json": _make_report_builder("json", "thresholds"),
    "decisions.csv": _make_report_builder("csv", "cases"),
    **{f"{cell}.csv": _make_cell_builder(cell) for cell in (*CELLS, *GREY_CELLS)},
}
_STUDY_INCLUDES_DATA = {"study": False, "study with data": True}
_MULTICLASS_CELL_PATTERN = re.compile(
    r"cell-(\d{1,3})-(\d{1,3})(-at-slider)?\.csv"
)  # true class code, predicted class code


def is_download_name(name: str) -> bool:
    """Return whether `name` identifies a supported download."""
    return name in _REPORT_BUILDERS or name in _STUDY_INCLUDES_DATA or bool(_MULTICLASS_CELL_PATTERN.fullmatch(name))


def build_download(workspace: Workspace, name: str) -> tuple[str, bytes]:
    """Return the file name and content of the download `name` for `workspace`.

    A CSV file starts with a byte order mark, without which Excel does not read it as UTF-8.
    """
    file_name, content = _build_file(workspace, name)
    return file_name, codecs.BOM_UTF8 + content if file_name.endswith(".csv") else content


def _build_file(workspace: Workspace, name: str) -> tuple[str, bytes]:
    with workspace.lock:
        dataset_state, study = workspace.app_state.dataset_state, workspace.study
    if cell_match := _MULTICLASS_CELL_PATTERN.fullmatch(name):
        rule = study.slider_cut.rule if cell_match[3] and study.slider_cut else study.rule
        return f"cutline-{name}", b"".join(
            encode_csv([select_cell_rows(study.cases, rule, f"{cell_match[1]},{cell_match[2]}", False, None)])
        )
    if name in _REPORT_BUILDERS:
        return f"cutline-{name}", b"".join(_REPORT_BUILDERS[name](study))
    inactive_options = tuple(plan.to_keywords() for plan in dataset_state.inactive_plans)
    saved_study = study_file.StudyFile(
        dataset_state.plan.to_keywords(),
        dataset_state.data,
        dataset_state.validation_file,
        inactive_options,
        build_saved_rule(study),
    )
    return PurePath(dataset_state.data.name).stem + study_file.STUDY_SUFFIX, study_file.serialize_study(
        saved_study, _STUDY_INCLUDES_DATA[name]
    )
