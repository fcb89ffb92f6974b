"""The tables and figures that compare rules agree with each other."""

import pytest

from cutline import explore
from cutline.report.document.text_tables import format_for_manuscript
from cutline.report.sections import overview
from cutline.report.tasks import get_task_presenter
from cutline.ui.state.workspace import Workspace

STUDY = Workspace().study  # the clinic example, whose last strategy is a grey zone


def get_best_rows(report_table):
    return [
        row.cells[0].text for row in report_table.rows if any(getattr(cell, "is_best", False) for cell in row.cells)
    ]


def test_no_cost_interval_is_undefined():
    assert "€undefined" not in STUDY.report()


def test_a_grey_zone_row_in_the_plain_table_has_both_thresholds_and_consistent_true_positives():
    cut = STUDY.listed_outcomes["D"]
    [report_table, *_] = get_task_presenter(STUDY).build_comparison_section(STUDY, STUDY.listed_outcomes).tables
    plain_row = format_for_manuscript(report_table, STUDY.cases.class_names, [])[4]
    assert plain_row[1:3] == ["out < 338.5; in >= 699.5", "969; and 417 grey"]
    assert cut.counts.score_only_cells["tp"] == 969


def test_a_grey_zone_is_excluded_from_the_lowest_cost_comparison():
    [report_table, *_] = get_task_presenter(STUDY).build_comparison_section(STUDY, STUDY.listed_outcomes).tables
    single_threshold_cuts = [cut for cut in STUDY.listed_outcomes.values() if not cut.zones]
    assert get_best_rows(report_table) == [min(single_threshold_cuts, key=lambda cut: cut.value("cost")).name]


def test_a_grey_zone_is_marked_on_the_roc_curve_at_both_thresholds():
    _, _, roc, _ = get_task_presenter(STUDY).build_charts_section(STUDY, {"D": STUDY.listed_outcomes["D"]}).figures()
    expected = [STUDY.sweep.at(threshold) for threshold in (338.5, 699.5)]
    assert roc.traces[2]["x"] == pytest.approx([counts.fp / 2600 for counts in expected], abs=1e-4)
    assert roc.traces[2]["y"] == pytest.approx([counts.tp / 1400 for counts in expected], abs=1e-4)
    assert "grey zone" in roc.legend_entries[0]


def test_matrices_with_different_totals_are_normalized_for_comparison():
    worse_matrix, better_matrix = "tp=5,fp=10,fn=5,tn=80", "tp=900,fp=100,fn=100,tn=8900"
    study = explore(matrix=[worse_matrix, better_matrix], cost_fn=10, cost_fp=1)
    assert get_best_rows(
        get_task_presenter(study).build_comparison_section(study, study.listed_outcomes).tables[0]
    ) == [study.pinned_cuts[1].name]
    assert study.pinned_cuts[0].name not in [
        row.cells[0]
        for row in get_task_presenter(study).build_cheapest_section(study, study.listed_outcomes).tables[0].rows
    ]
    assert "Cost" not in get_best_rows(overview.build_pinned_section(study).tables[0])
