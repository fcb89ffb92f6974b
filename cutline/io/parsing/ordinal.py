"""Order ordinal scores that are written as words, and assign numbers to their levels."""

import itertools
import re
from collections.abc import Sequence

import numpy as np

from cutline.exceptions import InputError
from cutline.metrics.inputs.labels import normalize_label
from cutline.metrics.inputs.score_scale import ScoreScale
from cutline.utils.text import normalize_name

MAX_ORDINAL_LEVELS = 30
_KNOWN_SCALES = [
    known_scale.split(",")
    for known_scale in (
        "neg,negative,nil,none,absent,normal,0,-,trace,tr,+/-,±,+,1+,small,++,2+,moderate,+++,3+,large,++++,4+",
        "none,absent,normal,very low,minimal,low,slight,mild,medium,intermediate,"
        "moderate,high,marked,severe,very high,critical",
        "negative,non-reactive,borderline,equivocal,indeterminate,"
        "weak,weakly positive,positive,reactive,strong,strongly positive",
        "never,rarely,sometimes,often,always",
        "0,i,ii,iii,iv,v,vi",
    )
]


def infer_level_order(levels: Sequence[str]) -> list[str] | None:
    """Return `levels` sorted from lowest to highest, or None if their order is unknown.

    The order is known if they all belong to one known scale, or all start with a number, as 3, 4a and 4b do.
    """
    for known_scale in _KNOWN_SCALES:
        if all(normalize_name(level) in known_scale for level in levels):
            return sorted(levels, key=lambda level: known_scale.index(normalize_name(level)))
    if all(re.fullmatch(r"\d{1,2}[a-d+]?", normalize_name(level)) for level in levels):
        return sorted(levels, key=lambda level: (int(level.rstrip("abcdABCD+")), normalize_name(level)))
    return None


def build_ordinal_scale(levels: Sequence[str]) -> ScoreScale:
    """Return a scale that numbers `levels` 0, 1, 2 and so on.

    A numeric level keeps its own value, so that a threshold of 2 is unambiguous. The other levels are shifted to fit.
    """
    numeral_by_index = {
        index: float(key)
        for index, key in enumerate(map(normalize_label, levels))
        if re.fullmatch(r"-?\d+(\.\d+)?", key)
    }
    if any(low >= high for low, high in itertools.pairwise(numeral_by_index.values())):
        raise InputError(
            f"Grades that are numbers must be in ascending order, but order is {','.join(levels)}. If low grades are "
            "positive, say that lower is positive."
        )
    indices = np.arange(len(levels))
    offsets = (
        np.interp(indices, list(numeral_by_index), [value - index for index, value in numeral_by_index.items()])
        if numeral_by_index
        else 0
    )
    steps = [
        numeral_by_index.get(index, step)
        for index, step in enumerate((indices + offsets).round(6).astype(float).tolist())
    ]
    return ScoreScale(levels=tuple(steps), level_names=tuple(levels))
