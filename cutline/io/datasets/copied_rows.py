"""Detect rows copied between two datasets whose scores repeat too often to identify a row."""

from collections import Counter

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cutline.io.datasets.dataset import Dataset
from cutline.io.detection.score_and_label import IDENTIFIER_HINTS, infer_role_hint
from cutline.io.parsing.categorical import cast_to_text
from cutline.metrics.inference.holdout import compute_excess_fraction
from cutline.metrics.inputs.labels import normalize_group_name
from cutline.tasks import Capability
from cutline.utils.arrays import Array

_PROBE_COUNT = 500
_RUN_LENGTH = 6
_MAX_COLUMNS = 8
_MAX_CANDIDATES = 50_000  # rows whose cells are compared as text
_MAX_ROWS = 2_000_000  # above this, reading whole rows would double the time to load the file
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def estimate_copied_fraction(first_dataset: Dataset, second_dataset: Dataset) -> float:
    """Estimate the overlap of `first_dataset` and `second_dataset` as a fraction of the smaller one's rows.

    Return 0 if chance can explain the matches.
    """
    small_dataset, large_dataset = sorted((first_dataset, second_dataset), key=lambda dataset: len(dataset.class_codes))
    has_counts = any(dataset.row_attributes.counts is not None for dataset in (small_dataset, large_dataset))
    if has_counts or not small_dataset.supports(Capability.SCORE) or len(large_dataset.class_codes) > _MAX_ROWS:
        return 0.0
    small_hashes, large_hashes = _hash_cases(small_dataset), _hash_cases(large_dataset)
    # Two files that are sorted by score share runs without sharing cases.
    is_sorted = (
        min(np.mean(compare(small_dataset.scores[1:], small_dataset.scores[:-1])) for compare in (np.less, np.greater))
        < 0.1
    )
    return max(
        0.0 if is_sorted else _compare_runs(small_hashes, large_hashes),
        _compare_rows(small_dataset, large_dataset, small_hashes, large_hashes),
    )


def _hash_cases(dataset: Dataset) -> Array:
    """Hash each row's score and class. Scores are cast to float32, because a copy may have been rounded."""
    with np.errstate(over="ignore"):
        bits = dataset.scores.astype(np.float32).view(np.uint32).astype(np.uint64)
    return np.asarray((bits << np.uint64(8) | dataset.class_codes.astype(np.uint8)) * _HASH_MULTIPLIER)


def _select_probes(row_count: int) -> Array:
    return np.unique(np.linspace(0, row_count - 1, _PROBE_COUNT).astype(np.intp))


def _compare_runs(small_hashes: Array, large_hashes: Array) -> float:
    """Estimate the copied fraction from runs of consecutive rows with equal scores and classes."""
    if len(small_hashes) < _RUN_LENGTH:
        return 0.0
    multipliers = np.cumprod(np.full(_RUN_LENGTH, _HASH_MULTIPLIER))
    small_runs, large_runs = (
        sliding_window_view(hashes, _RUN_LENGTH) @ multipliers for hashes in (small_hashes, large_hashes)
    )
    probes = small_runs[::_RUN_LENGTH]
    large_runs.sort()
    repeat_count = np.count_nonzero(np.diff(large_runs) == 0)
    match_count = np.count_nonzero(large_runs.take(large_runs.searchsorted(probes), mode="clip") == probes)
    chance_rate = (2 * int(repeat_count) + 1) / (len(large_runs) + 1)
    return compute_excess_fraction(int(match_count), len(probes), chance_rate * len(probes))


def _compare_rows(small_dataset: Dataset, large_dataset: Dataset, small_hashes: Array, large_hashes: Array) -> float:
    """Estimate the copied fraction from rows that also match in their other columns.

    Identifier columns are ignored, because they may have been renumbered.
    """
    columns = [
        name
        for name in small_dataset.table.column_names
        if large_dataset.table.has_column(name)
        and name not in small_dataset.column_options.columns
        and infer_role_hint(small_dataset.table, name) not in IDENTIFIER_HINTS
    ]
    columns = [name for name in columns if len(set(small_dataset.table.sample[name])) > 1][:_MAX_COLUMNS]
    probes, controls = _select_probes(len(small_hashes)), _select_probes(len(large_hashes))
    candidates = np.flatnonzero(np.isin(large_hashes, np.union1d(small_hashes[probes], large_hashes[controls])))
    if (
        not columns
        or len(candidates) > _MAX_CANDIDATES
        or not np.isin(small_hashes[probes], large_hashes[candidates]).any()
    ):
        return 0.0
    large_rows = _read_row_keys(large_dataset, large_hashes, candidates, columns)
    occurrences = Counter(large_rows)
    # Good-Turing: a new row matches a known one about as often as the known rows match each other.
    repeat_count = sum(occurrences[large_rows[index]] > 1 for index in candidates.searchsorted(controls))
    small_rows = set(
        _read_row_keys(small_dataset, small_hashes, probes, columns)
    )  # a repeated row is no further evidence
    expected_count = len(small_rows) * (repeat_count + 1) / (len(controls) + 1)
    return compute_excess_fraction(len(small_rows & occurrences.keys()), len(small_rows), expected_count)


def _read_row_keys(dataset: Dataset, hashes: Array, row_indices: Array, columns: list[str]) -> list[tuple[object, ...]]:
    batches, keys = list(dataset.table.iter_selected_rows(row_indices)), []
    for position in map(dataset.table.get_column_index, columns):
        cells = [cell for batch in batches for cell in cast_to_text(batch.column(position)).to_pylist()]
        key_by_cell = {cell: normalize_group_name(cell) for cell in set(cells)}
        keys.append([key_by_cell[cell] for cell in cells])
    return list(zip(hashes[row_indices].tolist(), *keys, strict=True))
