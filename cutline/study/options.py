"""The option classes that `Plan` combines with `ReadOptions`. Declare a new option in one of them."""

from dataclasses import dataclass
from typing import Any

from cutline.exceptions import InputError, quote_value
from cutline.io.detection.groups import parse_bands
from cutline.io.options import MATRIX_TYPE, ReadOptions
from cutline.metrics.classification.settings import INTERVAL_METHODS, validate_cost, validate_fixed_cost
from cutline.metrics.inference.bootstrap import MAX_RESAMPLES, SEED_RANGE
from cutline.metrics.strategies.objectives import Strategy
from cutline.metrics.strategies.parser import to_strategy
from cutline.options import (
    BOOLEAN_TYPE,
    COLUMN_FLAGS,
    OptionFlag,
    OptionSet,
    OptionType,
    declare_option,
    make_choice_type,
    make_integer_type,
    make_number_type,
    make_text_type,
)
from cutline.utils.number_format import format_exact

DIALECT_NAMES = (
    "postgresql",
    "duckdb",
    "sqlite",
    "mysql",
    "spark",
    "bigquery",
)  # the SQL dialects that a rule can be exported in
PORTABLE, PRIVATE, SCORE_SPECIFIC = OptionFlag.PORTABLE, OptionFlag.PRIVATE, OptionFlag.SCORE_SPECIFIC
_STRATEGY_TYPE = OptionType("TEXT", lambda value, _: to_strategy(value))
_BANDS_TYPE = OptionType("A,B|PERIOD", parse_bands)
_COST_TYPE = OptionType("X", validate_cost, lambda cost: cost if isinstance(cost, str) else format_exact(cost))


@dataclass(frozen=True, kw_only=True, repr=False)
class CutOptions(OptionSet):
    """The cuts to evaluate, and the one that the report describes."""

    at: tuple[float, ...] = declare_option(
        make_number_type("T"), "A fixed threshold: a pin, in the app.", (), SCORE_SPECIFIC, "pin"
    )
    strategy: tuple[Strategy, ...] = declare_option(
        _STRATEGY_TYPE, 'Such as "max specificity if recall >= 95%".', (), PORTABLE
    )
    suggested: tuple[str, ...] = declare_option(
        make_text_type("NAME"), "A strategy that came with an example, and is untouched.", ()
    )
    slider: float | None = declare_option(
        make_number_type("T"), "Where the app's slider stands.", None, SCORE_SPECIFIC, "threshold"
    )
    slider_strategy: str | None = declare_option(
        make_text_type("NAME"), "The strategy that the slider follows.", flags=SCORE_SPECIFIC
    )
    rule_in: float | None = declare_option(
        make_number_type("T"), "A second line: the slider then rules out.", None, SCORE_SPECIFIC
    )
    prespecified: tuple[float, ...] = declare_option(
        make_number_type("T"), "A threshold that was fixed in advance.", (), SCORE_SPECIFIC
    )
    picked_from: int | None = declare_option(
        make_integer_type(2, 10**6), "The score was picked among N, on these data.", flags=SCORE_SPECIFIC
    )
    chosen: str | None = declare_option(
        make_text_type("NAME"), "The cut that the report is about.", flags=SCORE_SPECIFIC
    )  # holds its id

    pinned: tuple[str, ...] = declare_option(MATRIX_TYPE, "The compared matrices.", (), extends="matrix")


@dataclass(frozen=True, kw_only=True, repr=False)
class SettingOptions(OptionSet):
    """The costs, prevalence and confidence interval method with which cuts are evaluated."""

    cost_fn: float | str | None = declare_option(_COST_TYPE, "Cost of a miss.", flags=PORTABLE)
    cost_fp: float | str | None = declare_option(_COST_TYPE, "Cost of a false alarm.", flags=PORTABLE)
    cost_tp: float | str | None = declare_option(_COST_TYPE, "Cost of a case found.", flags=PORTABLE)
    cost_tn: float | str | None = declare_option(_COST_TYPE, "Cost of a case cleared.", flags=PORTABLE)
    cost_grey: float | None = declare_option(
        OptionType("X", validate_fixed_cost, format_exact), "Cost of a grey or undecided case.", flags=PORTABLE
    )
    cost_wrong: float | None = declare_option(
        OptionType("X", validate_fixed_cost, format_exact), "Of a wrong call among many classes.", flags=PORTABLE
    )
    currency: str = declare_option(make_text_type("TEXT"), "Shown with costs.", "", PORTABLE)
    prevalence: float | None = declare_option(
        make_number_type("P"), "Restate for this share of positives.", flags=PORTABLE
    )
    interval: str = declare_option(
        make_choice_type(*INTERVAL_METHODS), "For proportions; wilson by default.", "wilson", PORTABLE
    )
    beta: float = declare_option(make_number_type("B"), "For F-beta; 2 by default.", 2.0, PORTABLE)


@dataclass(frozen=True, kw_only=True, repr=False)
class AnalysisOptions(OptionSet):
    """The options that request and configure the analyses."""

    bootstrap: int = declare_option(
        make_integer_type(0, MAX_RESAMPLES), "Re-choose each strategy in N resamples.", 0, SCORE_SPECIFIC
    )
    seed: int = declare_option(make_integer_type(*SEED_RANGE), "For the bootstrap; 0 by default.", 0)
    validate: str | None = declare_option(
        make_text_type("FILE"), "Test the locked thresholds on this file.", flags=PRIVATE
    )
    validate_with: tuple[str, ...] = declare_option(
        make_text_type("OPTION=VALUE"), "Read that file so, as in sheet=2024.", (), PRIVATE
    )
    split: str | None = declare_option(
        make_text_type("COL"), "Test them on the rows where this has a --test value.", flags=COLUMN_FLAGS
    )
    test: tuple[str, ...] = declare_option(make_text_type("VALUE"), "A value of the --split column.", (), PRIVATE)
    rivals: tuple[str, ...] = declare_option(
        make_text_type("COL"), "The compared scores.", (), COLUMN_FLAGS, extends="score"
    )
    opposite: tuple[str, ...] = declare_option(
        make_text_type("COL"), "A compared score that runs against the main one.", (), COLUMN_FLAGS
    )
    group: str | None = declare_option(make_text_type("COL"), "Show subgroups.", flags=COLUMN_FLAGS)
    bands: str | None = declare_option(_BANDS_TYPE, "Cut --group's numbers at edges, or its dates into periods.")
    rule_group: str | None = declare_option(
        make_text_type("COL"), "The groups of strategies, if not those of --group.", flags=COLUMN_FLAGS
    )
    rule_bands: str | None = declare_option(_BANDS_TYPE, "As --bands, for --rule-group.")
    probabilities: bool = declare_option(
        BOOLEAN_TYPE, "The score is a probability: add calibration and net benefit.", False, SCORE_SPECIFIC
    )
    percent: bool = declare_option(BOOLEAN_TYPE, "As --probabilities, for a risk from 0 to 100.", False, SCORE_SPECIFIC)

    @property
    def rule_grouping(self) -> tuple[str | None, str | None]:
        """The (column, bands) that per-group strategies use: from `rule_group` if it is set, else from `group`."""
        return (self.rule_group, self.rule_bands) if self.rule_group else (self.group, self.bands)

    @property
    def validation_overrides(self) -> dict[str, Any]:
        """The read options, parsed from `validate_with`, in which the validation data differs from the main data."""
        raw_options: dict[str, list[str]] = {}
        for assignment in self.validate_with:
            name, has_value, value = assignment.partition("=")
            if not has_value:
                raise InputError(
                    f"Write {quote_value(assignment)} as OPTION=VALUE, such as sheet=2024.", "validate_with"
                )
            raw_options.setdefault(name.replace("-", "_"), []).extend([value] if value else [])
        if "lower_is_positive" in raw_options:
            raise InputError(
                "validate_with cannot set lower_is_positive: a locked rule keeps its direction in the second file."
            )
        return ReadOptions.parse_options(raw_options)


@dataclass(frozen=True, kw_only=True, repr=False)
class ViewOptions(OptionSet):
    """The view state: options that change what is shown, and no result."""

    all_metrics: bool = declare_option(BOOLEAN_TYPE, "Print every metric, and not only the main ones.", False, PORTABLE)
    per: int | None = declare_option(
        make_integer_type(1, 10**9), "Compare the strategies per N people.", flags=PORTABLE
    )
    trade: tuple[str, ...] = declare_option(
        make_text_type("NAME"), "Give two cuts, to see the trade between them.", (), SCORE_SPECIFIC
    )  # ids
    dialect: str = declare_option(
        make_choice_type(*DIALECT_NAMES), "For the rule as SQL; postgresql by default.", "postgresql", PORTABLE
    )
    show_intervals: bool = declare_option(
        BOOLEAN_TYPE, "Show the intervals on the app's Explore page.", False, PORTABLE
    )
