"""Multiclass benchmarks: the library and CLI against scikit-learn, and slider dragging in the app."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright
from sklearn import metrics as sk

from benchmarks.files import REPORT_COMMAND, run_command
from benchmarks.page import measure_drag_rate, open_page, time_slider_release, time_upload
from benchmarks.tools import (
    format_duration,
    format_relative_duration,
    make_multiclass_sample,
    measure_seconds,
    write_multiclass_csv,
)
from cutline.metrics import cut_at, top_calls
from tests.browser.driver import launch_browser, run_server, wait_until_idle

SKLEARN_SCRIPT = """
import sys, pandas as pd, sklearn.metrics as sk
frame = pd.read_csv(sys.argv[1])
truth, scores = frame.pop("label"), frame.to_numpy()
print(sk.confusion_matrix(truth, scores.argmax(1)), sk.classification_report(truth, scores.argmax(1)))
print([sk.roc_auc_score(truth == code, column) for code, column in enumerate(scores.T)])
"""


def evaluate_with_cutline(y_true: np.ndarray, scores: np.ndarray) -> object:
    """Compute the confusion matrix, per-class and averaged metrics and AUCs of `scores` for `y_true`."""
    predictions = top_calls(y_true, scores)
    cut = cut_at(predictions.sweep, 0)
    metric_keys = ("precision", "recall", "f1")
    averages = [cut.value(f"{average}_{key}") for average in ("macro", "weighted") for key in metric_keys]
    return (
        cut.confusion.matrix,
        [class_cut.value(key) for class_cut in cut.classes.values() for key in metric_keys],
        averages,
        predictions.aucs,
    )


def evaluate_with_sklearn(y_true: np.ndarray, scores: np.ndarray) -> object:
    """Compute the confusion matrix, classification report and AUCs of `scores` for `y_true`."""
    y_pred = scores.argmax(axis=1)
    aucs = sk.roc_auc_score(y_true, scores, multi_class="ovr", average=None)
    return sk.confusion_matrix(y_true, y_pred), sk.classification_report(y_true, y_pred), aucs


def benchmark_multiclass(row_counts: list[int], data_directory: Path) -> Iterator[dict[str, str]]:
    """Yield multiclass timings at sizes derived from `row_counts`, writing the inputs to `data_directory`."""
    max_row_count = min(row_counts[-1], 1_000_000)
    with sync_playwright() as playwright, run_server() as (url, _):
        browser = launch_browser(playwright)
        for row_count, class_count in (
            (row_counts[0], 10),
            (max_row_count, 10),
            (max_row_count // 10, 30),
            (max_row_count // 10, 100),
        ):
            sample, path = (
                make_multiclass_sample(row_count, class_count),
                write_multiclass_csv(data_directory, row_count, class_count),
            )
            library_seconds, command_seconds = (
                measure_seconds(partial(evaluate_with_cutline, *sample)),
                measure_seconds(partial(run_command, *REPORT_COMMAND[:2], path), 3),
            )
            row = {
                "rows": f"{row_count:,}",
                "classes": str(class_count),
                "library": format_duration(library_seconds),
                "scikit-learn": format_relative_duration(
                    library_seconds, measure_seconds(partial(evaluate_with_sklearn, *sample))
                ),
                "command": format_duration(command_seconds),
                "pandas + scikit-learn": format_relative_duration(
                    command_seconds,
                    measure_seconds(partial(run_command, sys.executable, "-c", SKLEARN_SCRIPT, path), 3),
                ),
            }
            page = open_page(browser, url)
            row["upload"] = format_duration(time_upload(page, path, "Decides all cases"))
            wait_until_idle(page)
            update_rate = measure_drag_rate(page, ".heat")
            yield row | {
                "drag": f"{update_rate:.0f} updates/s",
                "release": format_duration(time_slider_release(page, 0.4)[0]),
            }
            page.context.close()
