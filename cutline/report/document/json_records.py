"""Serialize metrics and estimates to dictionaries, and to standard-compliant JSON."""

import json
import math
from dataclasses import asdict
from typing import Any

import numpy as np

from cutline.metrics.classification.registry import list_available_metrics
from cutline.metrics.inference.delong import AucEstimate
from cutline.metrics.strategies.base import Cut

JsonObject = dict[str, Any]


def to_json_safe(value: Any) -> Any:
    """Convert `value` recursively to built-in Python types, replacing NaN and infinity with None."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: to_json_safe(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json_safe(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def dump_json(value: Any, indent: int | None = 2) -> str:
    """Serialize `value` as standard-compliant JSON, indented by `indent` and ending in a newline."""
    return json.dumps(to_json_safe(value), indent=indent, allow_nan=False) + "\n"


def serialize_auc(auc: AucEstimate) -> JsonObject:
    """Serialize `auc` with its confidence intervals and its binning error bound."""
    return {
        "value": auc.value,
        "low": auc.low,
        "high": auc.high,
        "delong": asdict(auc.delong),
        "error_bound": auc.error_bound,
    }


def serialize_metrics(cut: Cut, metric_keys: tuple[str, ...] | None = None) -> JsonObject:
    """Serialize each available metric of `cut` with its interval, limited to `metric_keys` if given."""
    records = {}
    for metric in list_available_metrics(cut.setting):
        if metric_keys is None or metric.key in metric_keys:
            record = records[metric.key] = asdict(cut.estimate(metric.key))
            if math.isnan(record["value"]):
                record["undefined"] = metric.undefined_when
            if metric.is_prevalence_adjusted(cut.setting):
                record["restated"] = True
    return records
