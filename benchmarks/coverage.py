"""Simulate the coverage of intervals, tests and guarantees on synthetic data.

Usage: python -m benchmarks.coverage [--runs N]
"""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial

import click
import numpy as np
from tabulate import tabulate

from benchmarks.worlds import (
    SAMPLERS,
    Population,
    RandomGenerator,
    Sampler,
    make_populations,
    sample_with_class_sizes,
    sample_with_prevalence,
)
from cutline.metrics import (
    METRICS,
    Costs,
    Cut,
    Setting,
    auc_interval,
    bootstrap,
    calibration,
    choose,
    cut_at,
    delong_test,
    sweep,
)
from cutline.metrics.decision.confidence_intervals import Estimate

# (statistic name, scenario, value in one sample). The values are averaged within each scenario.
Trials = Iterator[tuple[str, object, float]]
CLASS_SIZES = ((10, 10), (10, 100), (20, 200), (100, 100))
SETTING = Setting(Costs(fn=10, fp=1))


def _contains_value(estimate: Estimate, true_value: float) -> bool:
    return estimate.low <= true_value <= estimate.high


def simulate_auc_coverage(sampler: Sampler, rng: RandomGenerator, run_count: int) -> Trials:
    """Yield whether each AUC interval covers the true AUC, in `run_count` samples from `sampler` and `rng`."""
    for scenario in itertools.product(make_populations(0.7, 0.9, 0.95, 0.99), CLASS_SIZES):
        population, class_sizes = scenario
        for _ in range(run_count):
            auc = auc_interval(sample_with_class_sizes(sampler, rng, *class_sizes).build_sweep(population))
            yield "AUC: covers", scenario, _contains_value(auc, population.true_auc)
            yield "AUC, DeLong's plain interval: covers", scenario, _contains_value(auc.delong, population.true_auc)


def simulate_auc_interval_width(sampler: Sampler, rng: RandomGenerator, run_count: int) -> Trials:
    """Yield the AUC interval's width relative to DeLong's, in `run_count` / 20 samples from `sampler` and `rng`."""
    for population in make_populations(0.7, 0.9, 0.95, 0.99):
        for _ in range(max(1, run_count // 20)):
            auc = auc_interval(sample_with_class_sizes(sampler, rng, 2000, 2000).build_sweep(population))
            width_ratio = (auc.high - auc.low) / (auc.delong.high - auc.delong.low)
            yield "AUC, 2,000 a class: width as a share of DeLong's", population, width_ratio


def simulate_paired_test(sampler: Sampler, rng: RandomGenerator, run_count: int) -> Trials:
    """Yield the paired test's type I errors and coverage, in `run_count` samples from `sampler` and `rng`."""
    for scenario in itertools.product(make_populations(0.7, 0.95, 0.99), CLASS_SIZES):
        population, class_sizes = scenario
        lower_auc_population = replace(population, auc=population.auc - 0.1)
        for _ in range(run_count):
            sample = sample_with_class_sizes(sampler, rng, *class_sizes)
            first_scores = population.compute_scores(sample.y_true, sample.noise[0])
            null_test, alternative_test = (
                delong_test(
                    sample.y_true,
                    first_scores,
                    second_population.compute_scores(sample.y_true, sample.noise[1]),
                    **sample.row_attributes,
                )
                for second_population in (population, lower_auc_population)
            )
            yield "Paired test, equal AUCs: p < 0.05", scenario, null_test.p < 0.05
            yield "Difference of AUCs: covers", (scenario, 0), _contains_value(null_test.difference, 0)
            yield (
                "Difference of AUCs: covers",
                (scenario, 1),
                _contains_value(alternative_test.difference, population.true_auc - lower_auc_population.true_auc),
            )


def simulate_metric_coverage(sampler: Sampler, rng: RandomGenerator, run_count: int) -> Trials:
    """Yield the coverage of metric intervals at a fixed cut, in `run_count` samples from `sampler` and `rng`."""
    for scenario in ((Population(0.85), 150, 0.3, 0.6), (Population(0.97), 600, 0.08, 1.5)):
        population, case_count, prevalence, threshold = scenario
        true_fractions = population.compute_true_counts(threshold, prevalence)
        for _ in range(run_count):
            sample_sweep = sample_with_prevalence(sampler, rng, case_count, prevalence).build_sweep(population)
            for target_prevalence in (None, 0.05):
                cut = cut_at(sample_sweep, threshold, replace(SETTING, prevalence=target_prevalence))
                for key, metric in METRICS.items():
                    if metric.style == "count" or key == "amount_recall":
                        continue
                    true_value = metric(true_fractions.map_cells(partial(np.multiply, sample_sweep.total)), cut.setting)
                    is_proportion = metric.fraction_terms and not metric.is_prevalence_adjusted(cut.setting)
                    metric_type = (
                        "Proportions" if is_proportion else "Ratios" if metric.log_variance else "Other metrics"
                    )
                    yield (
                        f"{metric_type} at a cut: cover",
                        (scenario, key, target_prevalence),
                        _contains_value(cut.estimate(key), float(true_value)),
                    )


def simulate_calibration_coverage(sampler: Sampler, rng: RandomGenerator, run_count: int) -> Trials:
    """Yield the coverage of calibration bin intervals, in `run_count` samples from `sampler` and `rng`."""
    population, prevalence = Population(0.8), 0.4
    population_labels = rng.random(2_000_000) < prevalence
    probabilities = population.compute_true_probabilities(
        population.compute_scores(population_labels, rng.normal(size=len(population_labels))), prevalence
    )
    true_rates = calibration(sweep(population_labels, probabilities)).predicted
    for _ in range(run_count):
        sample = sample_with_prevalence(sampler, rng, 400, prevalence)
        probabilities = population.compute_true_probabilities(
            population.compute_scores(sample.y_true, sample.noise[0]), prevalence
        )
        result = calibration(sweep(sample.y_true, probabilities, **sample.row_attributes))
        for bin_index, low, high in zip(
            (result.predicted * len(true_rates)).astype(int), result.low, result.high, strict=True
        ):
            yield "Calibration bins: cover", bin_index, low <= true_rates[bin_index] <= high


def simulate_guarantees(sampler: Sampler, rng: RandomGenerator, run_count: int) -> Trials:
    """Yield whether each guarantee holds in the population, in `run_count` samples from `sampler` and `rng`."""
    population = Population(0.9)
    for scenario in itertools.product(("recall", "specificity"), ((0.9, 60), (0.95, 200), (0.8, 300))):
        metric_name, (bound, class_size) = scenario
        for _ in range(run_count):
            cut = choose(
                sample_with_class_sizes(sampler, rng, class_size, class_size).build_sweep(population),
                f"guarantee {metric_name} >= {bound}",
            )
            if isinstance(cut, Cut):
                yield (
                    "95% guarantee: holds",
                    scenario,
                    bool(METRICS[metric_name](population.compute_true_counts(cut.threshold, 0.5)) >= bound),
                )


def simulate_constraint_forecasts(sampler: Sampler, rng: RandomGenerator, run_count: int) -> Trials:
    """Yield the coverage and error of recall forecasts, in `run_count` samples from `sampler` and `rng`."""
    population = Population(0.9)
    for scenario in itertools.product((0.95, 0.8), (20, 100)):
        bound, positive_count = scenario
        for _ in range(run_count):
            cut = choose(
                sample_with_class_sizes(sampler, rng, positive_count, 200).build_sweep(population),
                f"max specificity if recall >= {bound}",
            )
            for forecast in cut.forecasts if isinstance(cut, Cut) else ():
                assert isinstance(cut, Cut)
                true_recall = float(METRICS["recall"](population.compute_true_counts(cut.threshold, 0.5)))
                yield 'A floor\'s "at least": holds', scenario, true_recall >= forecast.lower_confidence_bound
                if not np.isnan(forecast.satisfaction_probability):
                    yield (
                        "A floor's chance, less the truth",
                        scenario,
                        forecast.satisfaction_probability - (true_recall >= bound),
                    )


def simulate_bootstrap_bias(sampler: Sampler, rng: RandomGenerator, run_count: int) -> Trials:
    """Yield the errors of bootstrap expected values, in `run_count` / 10 samples from `sampler` and `rng`."""
    strategies = ["max youden", "max f1", "max specificity if recall >= 95%", "max recall if precision >= 80%"]
    for scenario in itertools.product((Population(0.8), Population(0.95)), ((20, 80), (100, 200))):
        population, class_sizes = scenario
        for _ in range(max(1, run_count // 10)):
            for result in bootstrap(
                sample_with_class_sizes(sampler, rng, *class_sizes).build_sweep(population), strategies, 60
            ):
                for metric_name in ("recall", "specificity", "precision") if isinstance(result.apparent, Cut) else ():
                    assert isinstance(result.apparent, Cut)
                    true_value = METRICS[metric_name](
                        population.compute_true_counts(result.apparent.threshold, class_sizes[0] / sum(class_sizes))
                    )
                    if not np.isnan(error := result.compute_expected_value(metric_name) - float(true_value)):
                        yield '"Expected", less the truth', (scenario, result.strategy.id, metric_name), error


Simulation = Callable[[Sampler, RandomGenerator, int], Trials]
SIMULATIONS: list[Simulation] = [
    simulate_auc_coverage,
    simulate_auc_interval_width,
    simulate_paired_test,
    simulate_metric_coverage,
    simulate_calibration_coverage,
    simulate_guarantees,
    simulate_constraint_forecasts,
    simulate_bootstrap_bias,
]


def run_simulation(simulation: Simulation, design: str, run_count: int) -> dict[str, dict[object, float]]:
    """Return the mean of each statistic in each scenario, for `run_count` runs of `simulation` under `design`.

    A scenario is omitted if Cutline rarely reports the statistic in it.
    """
    trials: dict[str, dict[object, list[float]]] = defaultdict(lambda: defaultdict(list))
    for statistic, scenario, value in simulation(SAMPLERS[design], np.random.default_rng(0), run_count):
        trials[statistic][scenario].append(value)
    means = {}
    for statistic, scenarios in trials.items():
        min_trial_count = max(run_count / 40, max(map(len, scenarios.values())) / 4)
        means[statistic] = {
            key: float(np.mean(values)) for key, values in scenarios.items() if len(values) >= min_trial_count
        }
    return {statistic: scenarios for statistic, scenarios in means.items() if scenarios}


@click.command()
@click.option("--runs", default=2000, help="Samples in each setting.")
def main(runs: int) -> None:
    """Print the range of each statistic over the scenarios, with `runs` samples per scenario."""
    rows: dict[str, dict[str, str]] = defaultdict(dict)
    with ProcessPoolExecutor() as pool:
        futures = [
            (design, pool.submit(run_simulation, simulation, design, runs))
            for simulation in SIMULATIONS
            for design in SAMPLERS
        ]
        for design, future in futures:
            for statistic, means in future.result().items():
                rows[statistic][design] = f"{100 * min(means.values()):.1f} to {100 * max(means.values()):.1f}"
    table = [{"Lowest and highest setting, in %": statistic, **cells} for statistic, cells in rows.items()]
    click.echo(tabulate(table, "keys", "github", missingval="not shown"))


if __name__ == "__main__":
    main()
