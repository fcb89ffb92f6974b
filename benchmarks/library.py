"""Benchmarks of `cutline.metrics` against scikit-learn and rapidstats."""

import subprocess
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from sklearn import metrics as sk

from benchmarks.tools import (
    RESAMPLE_COUNT,
    SHAPES,
    format_duration,
    format_relative_duration,
    make_binary_sample,
    make_weights,
    measure_seconds,
)
from cutline.metrics import Costs, Setting, auc_interval, bootstrap, choose, delong_test, sweep
from tests.support.helpers import ROOT

STRATEGIES = (
    "max f1",
    "max specificity if recall >= 95%",
    "max recall if precision >= 90%",
    "min cost",
    "max recall if flagged <= 5%",
)
PEER_PYTHON = ROOT / ".venv" / "peers" / "bin" / "python"


def time_rapidstats(task: str, row_count: int, shape: str) -> float:
    """Return the seconds that rapidstats takes for `task` on `row_count` rows of the distribution `shape`.

    The time is measured inside the separate interpreter in which rapidstats is installed.
    """
    command = [str(PEER_PYTHON), "-m", "benchmarks.rapidstats_peer", task, str(row_count), shape]
    return float(subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout)


def run_strategies(y_true: np.ndarray, scores: np.ndarray) -> list[object]:
    """Choose a cut of `scores` against `y_true` for each of `STRATEGIES`, including the sweep."""
    result = sweep(y_true, scores)
    return [choose(result, strategy, Setting(Costs(10, 1))) for strategy in STRATEGIES]


def choose_min_cost_grey_zone(y_true: np.ndarray, scores: np.ndarray) -> object:
    """Choose the minimum-cost zone of `scores` against `y_true` with at most 20% grey cases."""
    return choose(sweep(y_true, scores), "min cost with grey zone if grey <= 20%", Setting(Costs(10, 4, grey=1)))


def run_sklearn_bootstrap(y_true: np.ndarray, scores: np.ndarray) -> None:
    """Maximize Youden's J in each resample of `y_true` and `scores`.

    Like rapidstats, this omits the out-of-bag evaluation.
    """
    rng = np.random.default_rng(0)
    for _ in range(RESAMPLE_COUNT):
        indices = rng.integers(len(y_true), size=len(y_true))
        fpr, tpr, _ = sk.roc_curve(y_true[indices], scores[indices])
        np.argmax(tpr - fpr)


def measure_peak_allocation(function: Callable[[], object]) -> str:
    """Call `function` and return its peak traced memory, formatted in megabytes."""
    tracemalloc.start()
    function()
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{peak_bytes / 1e6:.1f} MB"


def benchmark_library(row_counts: list[int], _: Path) -> Iterator[dict[str, str]]:
    """Yield timings of the library's main functions at `row_counts`."""

    def build_result_row(
        task: str, row_count: int, shape: str, *functions: Callable[..., object], rapidstats_task: str = ""
    ) -> dict[str, str]:
        cutline_seconds, *peer_timings = (
            measure_seconds(partial(function, *make_binary_sample(row_count, shape))) for function in functions
        )
        if rapidstats_task:
            peer_timings.append(time_rapidstats(rapidstats_task, row_count, shape))
        peer_columns = dict(
            zip(
                ("scikit-learn", "rapidstats"),
                (format_relative_duration(cutline_seconds, peer_seconds) for peer_seconds in peer_timings),
                strict=False,
            )
        )
        return {
            "task": task,
            "rows": f"{row_count:,}",
            "shape": shape,
            "Cutline": format_duration(cutline_seconds),
            **peer_columns,
        }

    max_row_count, medium_row_count = row_counts[-1], min(row_counts[-1], 100_000)
    for row_count, shape in [
        *((row_count, SHAPES[0]) for row_count in row_counts),
        *((max_row_count, shape) for shape in SHAPES[1:]),
    ]:
        yield build_result_row(
            "AUC", row_count, shape, lambda y, s: sweep(y, s).auc, sk.roc_auc_score, rapidstats_task="auc"
        )
    for row_count in row_counts:
        yield build_result_row(
            "every count", row_count, SHAPES[0], lambda y, s: sweep(y, s).curve(), sk.confusion_matrix_at_thresholds
        )
    for shape in SHAPES:
        yield build_result_row(
            "five strategies; peer: one PR curve", max_row_count, shape, run_strategies, sk.precision_recall_curve
        )
    for row_count in (row_counts[0], max_row_count // 2, max_row_count):
        weights = make_weights(row_count)
        sklearn_weighted_auc = partial(sk.roc_auc_score, sample_weight=weights)
        yield build_result_row(
            "weighted AUC",
            row_count,
            SHAPES[0],
            lambda y, s, w=weights: sweep(y, s, weights=w).auc,
            sklearn_weighted_auc,
            rapidstats_task="weighted_auc",
        )
    yield build_result_row(
        "cheapest grey zone; peer: one PR curve",
        max_row_count,
        SHAPES[0],
        choose_min_cost_grey_zone,
        sk.precision_recall_curve,
    )
    for row_count in row_counts[-2:]:
        yield build_result_row("AUC's interval", row_count, SHAPES[0], lambda y, s: auc_interval(sweep(y, s)))
    for row_count in row_counts[-2:]:
        second_scores = make_binary_sample(row_count, seed=1)[1]
        yield build_result_row("paired DeLong test", row_count, SHAPES[0], partial(delong_test, second=second_scores))
    for row_count in dict.fromkeys((row_counts[0], medium_row_count)):
        yield build_result_row(
            f"{RESAMPLE_COUNT:,} resamples",
            row_count,
            SHAPES[0],
            lambda y, s: bootstrap(sweep(y, s), ["max youden"], RESAMPLE_COUNT),
            run_sklearn_bootstrap,
            rapidstats_task="bootstrap",
        )
    for case_count in (2_000, 20_000, 1_999_000, 2_001_000):
        count_sweep = sweep([1, 1, 0, 0], [1, 0, 1, 0], counts=np.array([3, 1, 1, 5]) * case_count // 10)
        duration_text = format_duration(
            measure_seconds(partial(bootstrap, count_sweep, ["max youden"], RESAMPLE_COUNT))
        )
        yield {
            "task": f"{RESAMPLE_COUNT:,} resamples",
            "rows": "4",
            "shape": f"{case_count:,} cases",
            "Cutline": duration_text,
        }
    for resample_count in (100, 10_000):
        memory = measure_peak_allocation(
            partial(bootstrap, sweep(*make_binary_sample(medium_row_count)), ["max youden"], resample_count)
        )
        yield {
            "task": f"memory, {resample_count:,} resamples",
            "rows": f"{medium_row_count:,}",
            "shape": SHAPES[0],
            "Cutline": memory,
        }
