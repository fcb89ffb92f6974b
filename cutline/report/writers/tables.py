"""Export a study's tables as CSV or JSON."""

import io
from collections.abc import Iterable, Iterator
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from cutline.exceptions import InputError
from cutline.io.parsing.categorical import cast_to_text
from cutline.metrics.classification.registry import list_available_metrics, metric
from cutline.metrics.strategies.base import Cut
from cutline.report.document.json_records import dump_json
from cutline.report.rules import get_rule_presenter
from cutline.report.tasks import get_task_presenter
from cutline.report.writers.json import list_outcomes_in_report_order
from cutline.report.writers.row_decisions import iter_decision_batches
from cutline.study.compatibility import SCORE_REQUIRED_MESSAGE
from cutline.study.context import StudyContext
from cutline.tasks import Capability
from cutline.utils import progress
from cutline.utils.arrays import MIN_THREADED_ROWS, split_into_blocks

_CURVE_METRICS = (
    "recall",
    "specificity",
    "precision",
    "npv",
    "f1",
    "accuracy",
    "amount_recall",
    "cost",
    "decided_share",
    "accuracy_decided",
)


def _get_column_name(metric_key: str, study: StudyContext) -> str:
    return f"{metric_key}_restated" if metric(metric_key).is_prevalence_adjusted(study.setting) else metric_key


def _get_column_metadata(study: StudyContext) -> dict[str, str]:
    cases = study.cases
    return {
        "score": cases.score_name,
        "label": cases.label_name,
        "positive": " or ".join(cases.column_options.positive),
    }


def iter_cut_table(study: StudyContext) -> Iterator[Any]:
    """Yield one Arrow table with a row for each outcome of `study`: its rule, counts and metrics."""
    presenter, row_summary = get_task_presenter(study), study.cases.row_summary
    records = []
    for outcome in list_outcomes_in_report_order(study):
        record: dict[str, Any] = {
            "name": outcome.name,
            "feasible": outcome.feasible,
            "rule": study.sweep.comparison_operator,
        }
        if isinstance(outcome, Cut):
            record |= outcome.rule.to_dict() | presenter.serialize_cut_counts(outcome.cells)
            record |= get_rule_presenter(outcome.rule).build_table_fields(outcome)
            for key in (
                available_metric.key
                for available_metric in list_available_metrics(study.setting)
                if available_metric.style != "count"
            ):
                column_name, estimate = _get_column_name(key, study), outcome.estimate(key)
                record |= {
                    column_name: estimate.value,
                    f"{column_name}_low": estimate.low,
                    f"{column_name}_high": estimate.high,
                }
        notes = " ".join([*presenter.build_cut_notes(outcome), *study.notes, *row_summary.details])
        records.append(record | {"left_out": row_summary.excluded_count, "notes": notes} | _get_column_metadata(study))
    column_names = dict.fromkeys(key for record in sorted(records, key=len, reverse=True) for key in record) or ["name"]
    yield pa.table({key: pa.array([record.get(key) for record in records], from_pandas=True) for key in column_names})


def _report_write_progress(written_count: int, row_count: int) -> None:
    if row_count > MIN_THREADED_ROWS:
        progress.report_progress("Writing the table", min(1, written_count / row_count))


def iter_threshold_table(study: StudyContext) -> Iterator[Any]:
    """Yield Arrow tables with the counts and metrics of `study` at every distinct score as the threshold."""
    if not study.cases.supports(Capability.SCORE):
        raise InputError(SCORE_REQUIRED_MESSAGE)
    thresholds, counts = study.sweep.compute_cell_curve()
    metrics = [metric for metric in list_available_metrics(study.setting) if metric.key in _CURVE_METRICS]
    for block in split_into_blocks(len(thresholds)):
        _report_write_progress(block.stop, len(thresholds))
        block_counts = counts.map_cells(itemgetter(block))
        metric_values = {_get_column_name(metric.key, study): metric(block_counts, study.setting) for metric in metrics}
        count_columns = get_task_presenter(study).serialize_counts(block_counts)
        rule_column = pa.repeat(study.sweep.comparison_operator, len(thresholds[block]))
        metadata_columns = {key: pa.repeat(text, len(rule_column)) for key, text in _get_column_metadata(study).items()}
        metric_columns = {key: pa.array(column, mask=np.isnan(column)) for key, column in metric_values.items()}
        yield pa.table(
            {"rule": rule_column, "threshold": thresholds[block], **count_columns, **metric_columns, **metadata_columns}
        )


def iter_case_table(study: StudyContext) -> Iterator[Any]:
    """Yield Arrow tables with every input row of `study`, and the chosen rule's decision for it."""
    written_count = 0
    for batch in iter_decision_batches(study.cases, study.rule):
        _report_write_progress(written_count := written_count + len(batch), len(study.cases.class_codes))
        yield batch


def iter_class_table(study: StudyContext) -> Iterator[Any]:
    """Yield one Arrow table with each true class's metrics and confusion matrix row at the chosen cut of `study`."""
    yield pa.table(get_task_presenter(study).build_class_columns(study.chosen))


TABLE_BUILDERS = {
    "cuts": iter_cut_table,
    "classes": iter_class_table,
    "thresholds": iter_threshold_table,
    "cases": iter_case_table,
}


def _to_writable_column(column: Any) -> Any:
    """Convert `column` to strings unless it is integer, floating-point or boolean."""
    data_type = column.type
    return (
        column
        if pa.types.is_integer(data_type) or pa.types.is_floating(data_type) or pa.types.is_boolean(data_type)
        else cast_to_text(column)
    )


def _escape_formulas(column: Any) -> Any:
    """Prefix an apostrophe to each string in `column` that a spreadsheet could run as a formula, except numbers."""
    if not pa.types.is_string(column.type):
        return column
    is_formula_like = pc.match_substring_regex(column, r"^(\s*[=+\-@]|[\t\r])")
    if not pc.any(is_formula_like).as_py():
        return column
    is_number = pc.match_substring_regex(column, r"^ *[+-]?[0-9.,]*([0-9][eE][+-]?[0-9]+)?%? *$")
    return pc.if_else(pc.and_not(is_formula_like, is_number), pc.binary_join_element_wise("'", column, ""), column)


def encode_csv(batches: Iterable[Any]) -> Iterator[bytes]:
    """Yield the Arrow tables `batches` as the chunks of one CSV file, with spreadsheet formulas escaped."""
    for batch_index, batch in enumerate(batches):
        column_names = _escape_formulas(pa.array(batch.column_names)).to_pylist()
        sink = io.BytesIO()
        options = arrow_csv.WriteOptions(include_header=not batch_index)
        arrow_csv.write_csv(
            pa.table([_escape_formulas(_to_writable_column(column)) for column in batch.columns], column_names),
            sink,
            options,
        )
        yield sink.getvalue()


def encode_json_records(batches: Iterable[Any]) -> Iterator[bytes]:
    """Yield the Arrow tables `batches` as the chunks of one JSON array, with an object for each row."""
    separator = b"["
    for batch in batches:
        if len(batch):
            records = pa.table(list(map(_to_writable_column, batch.columns)), batch.column_names).to_pylist()
            yield separator + dump_json(records, indent=None).strip()[1:-1].encode()
            separator = b",\n"
    yield b"[]\n" if separator == b"[" else b"]\n"
