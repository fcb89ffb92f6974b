"""Synthetic populations with known metrics, and independent, clustered and weighted samplers."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit, ndtr, ndtri

from cutline.metrics import Counts, Sweep, sweep
from cutline.utils.arrays import Array, Numeric

RandomGenerator = np.random.Generator
INTRACLUSTER_CORRELATION = 0.6  # of the scores
MAX_CLUSTER_SIZE = 9
OVERSAMPLING_FACTOR = 4


@dataclass(frozen=True)
class Population:
    """A binormal population: negative scores are standard normal, and positive scores are shifted to give `auc`."""

    auc: float
    positive_std: float = 1.0
    is_ordinal: bool = False  # scores are binned to a 5-point scale, which slightly lowers the AUC

    @property
    def positive_mean(self) -> float:
        """The mean of the positive scores."""
        return float(ndtri(self.auc)) * math.hypot(1, self.positive_std)

    @cached_property
    def bin_edges(self) -> Array:
        """The four boundaries of the 5-point ordinal scale."""
        return np.linspace(0, max(self.positive_mean, 1), 4)

    @property
    def true_auc(self) -> float:
        """The population AUC, after any ordinal binning."""
        if not self.is_ordinal:
            return self.auc
        boundaries = np.array([-np.inf, *self.bin_edges, np.inf])
        positive_probabilities, negative_probabilities = (
            np.diff(ndtr((boundaries - self.positive_mean) / self.positive_std)),
            np.diff(ndtr(boundaries)),
        )
        return float(positive_probabilities @ (negative_probabilities.cumsum() - negative_probabilities / 2))

    def compute_scores(self, y_true: Array, noise: Array) -> Array:
        """Convert standard normal `noise` to scores for the classes in `y_true`."""
        scores = np.where(y_true, self.positive_mean + self.positive_std * noise, noise)
        return self.bin_edges.searchsorted(scores).astype(float) if self.is_ordinal else scores

    def compute_true_counts(self, threshold: Numeric, prevalence: float) -> Counts:
        """Return the population's confusion matrix at `threshold` and `prevalence`, as fractions.

        This is not valid for ordinal scores.
        """
        recall, false_positive_rate = ndtr((self.positive_mean - threshold) / self.positive_std), ndtr(-threshold)
        return Counts.from_totals(
            recall * prevalence, false_positive_rate * (1 - prevalence), prevalence, 1 - prevalence
        )

    def compute_true_probabilities(self, scores: Array, prevalence: float) -> Array:
        """Return the probability of the positive class given `scores` and `prevalence`. Assumes equal variances."""
        return np.asarray(
            expit(math.log(prevalence / (1 - prevalence)) + self.positive_mean * (scores - self.positive_mean / 2))
        )


@dataclass(frozen=True)
class Sample:
    """Labels and score noise drawn by a sampler, independent of any population."""

    y_true: Array
    noise: Array  # shape (2, rows), for two correlated scores; standard normal in the population
    row_attributes: dict[str, Any]  # the `weights` or `clusters` keyword argument of `sweep`

    def build_sweep(self, population: Population) -> Sweep:
        """Return the sweep of this sample's first score in `population`."""
        return sweep(self.y_true, population.compute_scores(self.y_true, self.noise[0]), **self.row_attributes)


def _draw_correlated_noise(rng: RandomGenerator, row_count: int) -> Array:
    """Return standard normal noise of shape (2, `row_count`), with a correlation of 0.5 between the two rows."""
    return np.asarray((rng.normal(size=row_count) + rng.normal(size=(2, row_count))) / math.sqrt(2))


def sample_independent(rng: RandomGenerator, y_true: Array, prevalence: float) -> Sample:
    """Draw one independent row from `rng` for each label in `y_true`. `prevalence` is unused."""
    return Sample(y_true, _draw_correlated_noise(rng, len(y_true)), {})


def sample_clustered(rng: RandomGenerator, y_true: Array, prevalence: float) -> Sample:
    """Draw a cluster of same-class rows from `rng` for each label in `y_true`. `prevalence` is unused."""
    cluster_ids = np.arange(len(y_true)).repeat(rng.integers(1, MAX_CLUSTER_SIZE + 1, len(y_true)))
    cluster_noise, row_noise = (
        _draw_correlated_noise(rng, len(y_true))[:, cluster_ids],
        _draw_correlated_noise(rng, len(cluster_ids)),
    )
    noise = math.sqrt(INTRACLUSTER_CORRELATION) * cluster_noise + math.sqrt(1 - INTRACLUSTER_CORRELATION) * row_noise
    return Sample(y_true[cluster_ids], noise, {"clusters": cluster_ids})


def sample_mixed_clusters(rng: RandomGenerator, y_true: Array, prevalence: float) -> Sample:
    """Draw a cluster from `rng` for each label in `y_true`, then redraw half of the labels at `prevalence`.

    The first row of each cluster keeps its label.
    """
    sample = sample_clustered(rng, y_true, prevalence)
    row_count = len(sample.y_true)
    is_label_unchanged = (rng.random(row_count) < 0.5) | (np.diff(sample.row_attributes["clusters"], prepend=-1) > 0)
    return Sample(
        np.where(is_label_unchanged, sample.y_true, rng.random(row_count) < prevalence),
        sample.noise,
        sample.row_attributes,
    )


def sample_weighted(rng: RandomGenerator, y_true: Array, prevalence: float) -> Sample:
    """Draw one weighted row from `rng` for each label in `y_true`. `prevalence` is unused.

    The half of the population with a positive covariate, which is correlated with the score, is oversampled.
    """
    row_count = len(y_true)
    is_oversampled = rng.random(row_count) < OVERSAMPLING_FACTOR / (OVERSAMPLING_FACTOR + 1)
    covariate = np.abs(rng.normal(size=row_count)) * np.where(is_oversampled, 1, -1)
    noise = (covariate + rng.normal(size=(2, row_count))) / math.sqrt(2)
    return Sample(y_true, noise, {"weights": np.where(is_oversampled, 1.0, OVERSAMPLING_FACTOR)})


Sampler = Callable[[RandomGenerator, Array, float], Sample]
SAMPLERS: dict[str, Sampler] = {
    "Independent": sample_independent,
    "Clustered": sample_clustered,
    "Clustered, class changes": sample_mixed_clusters,
    "Weighted": sample_weighted,
}


def sample_with_class_sizes(sampler: Sampler, rng: RandomGenerator, positive_count: int, negative_count: int) -> Sample:
    """Draw `positive_count` positive and `negative_count` negative units with `sampler` and `rng`."""
    return sampler(
        rng,
        np.arange(positive_count + negative_count) < positive_count,
        positive_count / (positive_count + negative_count),
    )


def sample_with_prevalence(sampler: Sampler, rng: RandomGenerator, unit_count: int, prevalence: float) -> Sample:
    """Draw `unit_count` units with `sampler` and `rng`, each positive with probability `prevalence`."""
    return sampler(rng, rng.random(unit_count) < prevalence, prevalence)


def make_populations(*aucs: float) -> list[Population]:
    """Return an equal-variance, an unequal-variance and an ordinal population for each of `aucs`."""
    variants = ((1.0, False), (2.0, False), (1.0, True))
    return [Population(auc, *variant) for auc, variant in itertools.product(aucs, variants)]
