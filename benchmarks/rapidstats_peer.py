"""Print the seconds that rapidstats takes for one task.

Usage: python -m benchmarks.rapidstats_peer TASK ROW_COUNT SHAPE

This module runs on Python 3.14, and must not import Cutline.
"""

import sys
from functools import partial

import rapidstats

from benchmarks.tools import RESAMPLE_COUNT, make_binary_sample, make_weights, measure_seconds

task, row_count, shape = sys.argv[1], int(sys.argv[2]), sys.argv[3]
functions = {
    "auc": rapidstats.metrics.roc_auc,
    "weighted_auc": partial(rapidstats.metrics.roc_auc, sample_weight=make_weights(row_count)),
    "bootstrap": rapidstats.Bootstrap(RESAMPLE_COUNT, seed=0).max_ks,
}
print(measure_seconds(partial(functions[task], *make_binary_sample(row_count, shape))))
