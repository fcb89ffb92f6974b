"""The score axis shared by the charts and the slider, and the thresholds at which the slider stops."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cutline.metrics.curves.threshold_sweep import Sweep, merge_unique
from cutline.study.context import StudyContext
from cutline.utils.arrays import Array, Numeric
from cutline.utils.number_format import find_roundest_between, find_shortest_between, format_exact

MAX_DISTINCT_SCORES = 1_000  # up to this many distinct scores, the slider can reach every cut
_EVEN_STOP_COUNT = 820  # about one stop per pixel of the slider on a laptop screen
_ORDINAL_SCALE = "steps"
_MAX_ORDINAL_LEVELS = 40
_MARGIN = 0.012  # fraction of the axis left empty at each end
_OUTLIER_WIDTH = 0.04  # fraction of the axis reserved for the outliers at one end


@dataclass(frozen=True, eq=False)
class Axis:
    """A monotonically increasing, piecewise linear map between scores and axis positions from 0 to 1."""

    sweep: Sweep
    scale: str
    scores: Array
    positions: Array
    inlier_range: tuple[float, float]  # the scores that follow `scale`; outliers beyond this range are compressed

    def to_position(self, score: Numeric) -> Numeric:
        """Convert `score` to an axis position from 0 to 1."""
        # The result is clipped because a subnormal gap between knots gives an infinite slope.
        return np.interp(score, self.scores, self.positions).clip(0, 1)

    def to_score(self, position: Numeric) -> Numeric:
        """Convert an axis `position` to a score."""
        return np.interp(position, self.positions, self.scores)

    @property
    def scale_note(self) -> str:
        """The axis title's note on a nonlinear scale or compressed outliers; empty if neither applies."""
        has_outliers = (
            self.to_position(self.inlier_range[0]) > 2 * _MARGIN
            or self.to_position(self.inlier_range[1]) < 1 - 2 * _MARGIN
        )
        scale_text = "" if self.scale in ("linear", _ORDINAL_SCALE) else f"{self.scale} scale"
        return ", ".join(filter(None, [scale_text, "outliers squeezed" if has_outliers else ""]))

    @property
    def ordinal_edges(self) -> Array | None:
        """The edges of each level's interval on an ordinal axis, or None on any other axis."""
        return self.scores if self.scale == _ORDINAL_SCALE else None

    @cached_property
    def distinct_scores(self) -> Array | None:
        """The sorted distinct finite scores, or None if there are more than `MAX_DISTINCT_SCORES`."""
        sweep = self.sweep
        if len(sweep.list_oriented_scores(max(1, sweep.row_count // 5_000))) > MAX_DISTINCT_SCORES + 1:
            return None
        oriented_scores = sweep.list_oriented_scores()
        scores = np.sort(sweep.orient_scores(oriented_scores[np.isfinite(oriented_scores)])).astype(float)
        return scores if len(scores) <= MAX_DISTINCT_SCORES else None

    @cached_property
    def stops(self) -> Array:
        """The slider's thresholds: round numbers spaced evenly along the axis, plus more where the cases are dense."""
        sweep, class_samples = self.sweep, _sample_class_scores(self.sweep, 120)
        if self.scale == _ORDINAL_SCALE:
            return merge_unique(
                np.array(
                    [sweep.find_equivalent_threshold(oriented_score) for oriented_score in sweep.list_oriented_scores()]
                )
            )
        stops = self.compute_even_stops(_EVEN_STOP_COUNT)
        # Round values are unevenly spaced, and a pixel without a stop would not move the threshold.
        wide_gap_indices = np.flatnonzero(np.diff(self.to_position(stops)) > 1.05 / _EVEN_STOP_COUNT)
        extra_stops = map(
            find_shortest_between, stops[wide_gap_indices].tolist(), stops[wide_gap_indices + 1].tolist(), strict=True
        )
        stops = np.concatenate((stops, self._snap_stops(np.fromiter(extra_stops, float))))
        if self.distinct_scores is None:
            stops = np.concatenate((stops, self._find_round_stops_between(merge_unique(*class_samples))))
        oriented_scores = (
            sweep.list_oriented_scores()
            if self.distinct_scores is not None
            else sweep.list_oriented_scores(sweep.row_count)
        )
        is_unreached = ~np.isin(
            sweep.compute_counts(oriented_scores).predicted_positives, sweep.count_cells(stops).predicted_positives
        )
        return merge_unique(
            stops,
            np.array(
                [sweep.find_equivalent_threshold(oriented_score) for oriented_score in oriented_scores[is_unreached]]
            ),
        )

    def _find_round_stops_between(self, sorted_values: Array) -> Array:
        return self._snap_stops(
            np.array([find_roundest_between(*gap) for gap in itertools.pairwise(sorted_values.tolist())])
        )

    def _snap_stops(self, stops: Array) -> Array:
        """Move `stops` to integers if the scores are integers, and out of any unresolved score bin."""
        if all((scores == scores.round()).all() for scores in _sample_class_scores(self.sweep, 1_000)):
            stops = (np.floor if self.sweep.lower_is_positive else np.ceil)(stops)
        return self.sweep.snap_thresholds(stops)

    def compute_even_stops(self, count: int) -> Array:
        """Return up to `count` round thresholds spaced evenly along the axis, or every stop of an ordinal axis.

        Even spacing ensures that the thresholds disclose no individual case's score.
        """
        return (
            self.stops
            if self.scale == _ORDINAL_SCALE
            else merge_unique(self._find_round_stops_between(self.to_score(np.linspace(0, 1, count))))
        )

    @cached_property
    def ticks(self) -> dict[float, str]:
        """The tick labels, keyed by axis position."""
        low, high = self.inlier_range
        if self.scale == _ORDINAL_SCALE:
            midpoints, lower_is_positive = (self.positions[:-1] + self.positions[1:]) / 2, self.sweep.lower_is_positive
            steps = zip(midpoints.tolist(), self.scores[1:] if lower_is_positive else self.scores[:-1], strict=True)
            return {
                position: self.sweep.format_threshold(step)
                for position, step in steps
                if step in self.sweep.scale.levels
            }
        if self.scale == "linear" or (self.scale == "log" and high < 10 * low):
            raw_step = (high - low) / 9 or 1.0
            power = 10.0 ** math.floor(math.log10(raw_step))
            step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= raw_step)
            candidates = [float(f"{(math.ceil(low / step) + n) * step:.14g}") for n in range(11)]
        else:
            decades = [float(f"{digit}e{power}") for digit in (1, 5, 2) for power in range(-30, 31)]
            near_one = [0.5, *(round(1 - 10.0**-power, power) for power in range(1, 12))]
            candidates = [0.0, *(near_one if self.scale == "logit" else []), *decades, *(-value for value in decades)]
        outliers = [
            extreme
            for extreme in sorted(map(self.sweep.orient_scores, self.sweep.finite_range))
            if not low <= extreme <= high
        ]
        ticks = {float(self.to_position(extreme)): _format_tick(float(f"{extreme:.3g}")) for extreme in outliers}
        for value in candidates:
            position = float(self.to_position(value))
            if low <= value <= high and all(abs(position - tick_position) > 0.085 for tick_position in ticks):
                ticks[position] = _format_tick(value)
        return ticks


def _format_tick(value: float) -> str:
    if 0.99999 <= value < 1:
        return f"1−{_format_tick(float(f'{1 - value:.1g}'))}"
    scientific = np.format_float_scientific(value, trim="-", exp_digits=1)
    return min(format_exact(value).replace("e-0", "e-"), scientific, key=lambda text: max(6, len(text)))


def _sample_class_scores(sweep: Sweep, size: int) -> list[Array]:
    """Return up to `size` order statistics per class, without magnitudes that would overflow or underflow."""
    samples = (
        sweep.orient_scores(sorted_scores.compute_quantiles(size)).astype(float)
        for sorted_scores in (sweep.positive, sweep.negative)
    )
    return [np.where(np.abs(scores) > 1e-290, scores, 0)[np.abs(scores) < 1e300] for scores in samples]


def _build_scaled_axis(
    sweep: Sweep,
    samples: list[Array],
    scale: str,
    transform: Callable[[Array], Array],
    inverse_transform: Callable[[Array], Array],
) -> Axis | None:
    with np.errstate(all="ignore"):
        transformed_samples = [values[np.isfinite(values)] for values in map(transform, samples)]
    pooled_values = np.concatenate(transformed_samples)
    if not len(pooled_values) or (scale != "linear" and pooled_values.min() == pooled_values.max()):
        return None
    deciles = np.concatenate(
        [np.quantile(values, [0.1, 0.9], method="nearest") for values in transformed_samples if len(values)]
    )
    outlier_distance = 1.5 * np.ptp(deciles) or np.inf
    inliers = np.concatenate(samples)
    with np.errstate(all="ignore"):
        transformed_scores = transform(inliers)
    inliers = inliers[
        np.isfinite(transformed_scores)
        & (transformed_scores >= deciles.min() - outlier_distance)
        & (transformed_scores <= deciles.max() + outlier_distance)
    ]
    low, high = float(inliers.min()), float(inliers.max())
    start, stop = transform(np.array([low, high]))
    inlier_knots = inverse_transform(np.linspace(start, stop, 400)).clip(low, high)
    lowest, highest = np.clip(sorted(map(sweep.orient_scores, sweep.finite_range)), -1e300, 1e300)
    end_thresholds = (
        sweep.find_equivalent_threshold(sweep.to_oriented_score(sweep.orient_scores(end)))
        for end in (sweep.finite_range[0], np.inf)
    )
    first_threshold, last_threshold = np.clip(sorted(end_thresholds), -2e300, 2e300)
    inlier_positions = np.linspace(
        _MARGIN + _OUTLIER_WIDTH * (lowest < low), 1 - _MARGIN - _OUTLIER_WIDTH * (highest > high), len(inlier_knots)
    )
    if low == high:
        inlier_knots, inlier_positions = inlier_knots[:1], np.array([0.5])
    inlier_knots[0], inlier_knots[-1] = low, high
    # np.unique keeps the first of any duplicate knots, so the inlier knots are listed first.
    scores, unique_indices = np.unique(
        np.concatenate((inlier_knots, [lowest, highest, first_threshold, last_threshold])), return_index=True
    )
    return Axis(
        sweep,
        scale,
        scores,
        np.concatenate((inlier_positions, [_MARGIN, 1 - _MARGIN, 0, 1]))[unique_indices],
        (low, high),
    )


def _build_ordinal_axis(sweep: Sweep) -> Axis:
    """Build an axis that gives each ordinal level (a grade or a titre) the same width.

    A threshold is positioned at the near edge of the first level that it predicts positive.
    """
    edges = [
        float(sweep.orient_scores(sweep.find_equivalent_threshold(oriented_score)))
        for oriented_score in sweep.list_oriented_scores()
    ]
    if math.isinf(edges[0]):  # text levels that rank below or above every number also get an interval
        edges[0] = edges[1] - 1
    if max(sweep.positive.values[-1], sweep.negative.values[-1]) == np.inf:
        edges.append(edges[-1] + 1)
    scores = np.unique(sweep.orient_scores(np.array(edges)))
    return Axis(sweep, _ORDINAL_SCALE, scores, np.linspace(0, 1, len(scores)), (scores[0], scores[-1]))


def build_axis(sweep: Sweep) -> Axis:
    """Build the score axis for `sweep`: ordinal or linear, unless a log-like scale spreads the cases far better."""
    if 0 < len(sweep.scale.levels) <= _MAX_ORDINAL_LEVELS:
        return _build_ordinal_axis(sweep)
    samples = _sample_class_scores(sweep, 500)
    pooled_scores = np.concatenate(samples)
    if not len(pooled_scores):
        samples, pooled_scores = [np.zeros(1)], np.zeros(1)
    linear_width = float(np.quantile(np.abs(pooled_scores[pooled_scores != 0]), 0.1)) if pooled_scores.any() else 1.0
    scales: list[tuple[str, Callable[[Array], Array], Callable[[Array], Array]]] = [("linear", np.asarray, np.asarray)]
    if pooled_scores.min() < 0:
        scales.append(("signed log", lambda x: np.arcsinh(x / linear_width), lambda x: np.sinh(x) * linear_width))
    elif pooled_scores.max() <= 1 and pooled_scores.max() > 0.5:
        scales.append(("logit", lambda p: np.log(p / (1 - p)), lambda x: 1 / (1 + np.exp(-x))))
    else:
        scales.append(("log", np.log, np.exp))

    def count_effective_bins(axis: Axis) -> float:
        """Return the effective number of occupied bins (the exponential of the classes' mean entropy) on `axis`.

        A linear axis for binary data gets a 40% bonus.
        """
        class_fractions = [
            np.histogram(axis.to_position(scores), 40, (0, 1))[0] / len(scores) for scores in samples if len(scores)
        ]
        entropy = np.mean(
            [-(fractions[fractions > 0] * np.log(fractions[fractions > 0])).sum() for fractions in class_fractions]
        )
        return float(np.exp(entropy)) * (1.4 if axis.scale == "linear" and not sweep.class_names else 1)

    with np.errstate(over="ignore"):
        return max(
            filter(None, (_build_scaled_axis(sweep, samples, *scale) for scale in scales)), key=count_effective_bins
        )


def get_axis(study: StudyContext) -> Axis:
    """Return the cached score axis that the figures and the slider of `study` share."""
    return study.cache(build_axis, study.sweep)
