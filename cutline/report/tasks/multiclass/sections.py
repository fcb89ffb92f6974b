"""Report sections for multiclass data."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from cutline.metrics.classification.confusion_counts import Counts
from cutline.metrics.classification.multiclass import compute_multiclass_baselines
from cutline.metrics.classification.registry import MULTICLASS_METRICS, list_available_metrics
from cutline.metrics.curves.threshold_sweep import Sweep
from cutline.metrics.decision.multiclass_matrix import compute_class_sizes, compute_confusion_matrices
from cutline.metrics.strategies.base import Cut, StrategyOutcome
from cutline.report.document.elements import (
    Cell,
    HeatMapView,
    ReportTable,
    Row,
    Section,
    build_estimate_cell,
    build_metric_cell,
    build_strategy_cell,
)
from cutline.report.tasks.multiclass.heatmap import MAX_DISPLAYED_CLASSES, PER_CLASS_METRICS, HeatMap
from cutline.study.context import StudyContext
from cutline.tasks import Capability
from cutline.utils.arrays import Array
from cutline.utils.number_format import format_count, format_decimal


def get_matrix(cut: Cut) -> Array:
    """Return the confusion matrix of `cut`, whose last column holds the undecided cases."""
    assert cut.confusion
    return cut.confusion.matrix


def _build_heat_map(sweep: Sweep, has_undecided: bool) -> HeatMap:
    full_matrix = compute_confusion_matrices(sweep, np.array([-np.inf], sweep.positive.values.dtype))[0]
    return HeatMap(sweep.class_names, full_matrix, has_undecided)


def get_heat_map(study: StudyContext) -> HeatMap:
    """Return the cached heat map layout of `study`."""
    return study.cache(_build_heat_map, study.sweep, study.cases.supports(Capability.SCORE))


def build_heat_map_notes(study: StudyContext) -> list[str]:
    """Return a note if the heat map of `study` omits some classes, otherwise an empty list."""
    if not get_heat_map(study).hidden_codes:
        return []
    return [
        f"The map has the {MAX_DISPLAYED_CLASSES} classes that are most often confused. The table of classes, as "
        "CSV, has every cell."
    ]


def build_matrix_section(study: StudyContext, cut: Cut) -> Section:
    """Build the section that shows the confusion matrix of `study` at `cut` as a heat map."""
    note = "Rows are true classes, and columns predicted ones."
    note += " An undecided case counts against its class's recall." if cut.cells.predicted_negatives else ""
    heat_map, matrix = get_heat_map(study), get_matrix(cut)
    view = HeatMapView(heat_map.build_table(matrix), heat_map, partial(heat_map.format_matrix, matrix, cut.setting))
    return Section("The matrix", notes=[note, *build_heat_map_notes(study)], heat_map=view)


def build_one_vs_rest_section(study: StudyContext, cut: Cut) -> Section:
    """Build the section with each class's one-vs-rest metrics, and their averages, for `study` at `cut`."""
    assert study.cases.predictions
    class_aucs, rows = study.cases.predictions.auc_estimates, []
    for name, class_cut in cut.classes.items():
        auc_cells = (
            [build_estimate_cell(class_aucs[name], format_decimal) if name in class_aucs else ""] if class_aucs else []
        )
        rows.append(
            Row(
                [
                    name,
                    *(build_metric_cell(class_cut, metric) for metric in PER_CLASS_METRICS),
                    *auc_cells,
                    format_count(class_cut.cells.positives),
                ]
            )
        )
    for average in ("macro", "weighted"):
        mean_cells = [
            build_metric_cell(cut, MULTICLASS_METRICS[f"{average}_{metric.key}"]) for metric in PER_CLASS_METRICS
        ]
        auc_cells = [build_estimate_cell(study.auc, format_decimal) if average == "macro" else ""] if class_aucs else []
        rows.append(Row([f"{average} mean", *mean_cells, *auc_cells, format_count(cut.cells.total)], is_muted=True))
    header = ["Class", *(metric.name for metric in PER_CLASS_METRICS), *(["AUC"] if class_aucs else []), "Cases"]
    return Section(
        "Each class against the rest",
        tables=[ReportTable(header, rows)],
        notes=["Under each value is its 95% interval."],
    )


def compute_baseline_counts(sweep: Sweep) -> dict[str, Counts]:
    """Return the counts of each baseline classifier for the class sizes of `sweep`, keyed by baseline."""
    return compute_multiclass_baselines(compute_class_sizes(sweep))


def find_majority_class(sweep: Sweep) -> str:
    """Return the name of the largest class in `sweep`."""
    return sweep.class_names[int(compute_class_sizes(sweep).argmax())]


def build_baseline_section(study: StudyContext) -> Section:
    """Build the section with the metrics of the majority-class and random baselines for `study`."""
    labels = {"commonest": f"Always {find_majority_class(study.sweep)}", "random": "Random"}
    metrics = [MULTICLASS_METRICS[key] for key in ("accuracy", "macro_recall", "macro_f1", "weighted_f1")]
    rows = [
        Row([labels[key], *(metric.format_value(metric(counts, study.setting)) for metric in metrics)])
        for key, counts in compute_baseline_counts(study.sweep).items()
    ]
    note = "A dummy ignores the data. The random one answers each class as often as it occurs."
    return Section(
        "Dummies to beat", tables=[ReportTable(["Dummy", *(metric.name for metric in metrics)], rows)], notes=[note]
    )


def build_comparison_section(
    study: StudyContext, outcomes: Mapping[str, StrategyOutcome], build_notes: Callable[[StrategyOutcome], list[str]]
) -> Section:
    """Build the section that compares `outcomes`, keyed by letter, with the majority-class baseline of `study`.

    `build_notes` returns the notes under an outcome's row.
    """
    setting = study.setting
    metric_keys = ("decided_share", "accuracy_decided", "wrong", "undecided", "cost")
    metrics = [metric for metric in list_available_metrics(setting) if metric.key in metric_keys]
    costs = [outcome.value("cost") for outcome in outcomes.values() if isinstance(outcome, Cut) and setting.costs]

    def build_value_cells(counts: Counts) -> list[Cell | str]:
        cells: list[Cell | str] = []
        for metric in metrics:
            value = float(metric(counts, setting))
            is_best = metric.needs_costs and len(set(costs)) > 1 and value == min(costs)
            cells.append(
                Cell(metric.format_value(int(value) if value.is_integer() else value, setting), is_best=is_best)
            )
        return cells

    def build_row(letter: str, outcome: StrategyOutcome) -> Row:
        cells = [str(outcome.rule), *build_value_cells(outcome.cells)] if isinstance(outcome, Cut) else ["impossible"]
        return Row([build_strategy_cell(letter, outcome), *cells], build_notes(outcome), outcome.id)

    rows = [build_row(letter, outcome) for letter, outcome in outcomes.items()]
    rows.append(
        Row(
            [
                f"Always {find_majority_class(study.sweep)}",
                "",
                *build_value_cells(compute_baseline_counts(study.sweep)["commonest"]),
            ],
            is_muted=True,
        )
    )
    header = ["Strategy", "Confidence", *(metric.name for metric in metrics)]
    return Section("Strategies side by side", tables=[ReportTable(header, rows)])
