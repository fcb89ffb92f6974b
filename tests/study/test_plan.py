"""The CLI, the library, URLs and study files all use the option definitions of `Plan`."""

import copy
import pickle
import shlex
from dataclasses import dataclass
from types import SimpleNamespace
from urllib.parse import parse_qs, urlencode

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cutline import InputError, Plan, cli, explore
from cutline.api import explore as explore_module
from cutline.api.loading import parse_saved_plan
from cutline.io.options import SEPARATORS, ReadOptions
from cutline.io.sources.base import FileSource
from cutline.metrics.strategies.presets import PRESETS
from cutline.options import declare_option, get_options, get_public_options, make_number_type
from cutline.report.document.reproduce_command import build_report_command
from cutline.study import study_file
from cutline.study.compatibility import drop_inapplicable_options
from cutline.ui.state import query_params
from tests.support.helpers import CLINIC, load_csv

NAMES = st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1, max_size=8)
NUMBERS = st.floats(allow_nan=False)
COSTS = st.floats(-1e15, 1e15)
OBJECTIVES = st.sampled_from(
    [str(preset.build_strategy().objective) for preset in PRESETS.values()]
    + [
        "max mcc if lr- <= 0.125",
        "rule out -1.5; rule in max f1",
        "max f1 per group",
        'per group "a: b;" = 1; C = 2; else 3',
    ]
)
OPTION_VALUES = {
    **dict.fromkeys(
        ["sheet", "encoding", "label", "count", "confidence_in", "validate", "split", "group", "chosen", "currency"],
        NAMES,
    ),
    **dict.fromkeys(["weight", "amount", "cluster", "rule_group", "predicted", "slider_strategy"], NAMES),
    **dict.fromkeys(["independent", "first_row_only", "other_people", "weights_by_class"], st.booleans()),
    **dict.fromkeys(
        [
            "positive",
            "negative",
            "test",
            "rivals",
            "opposite",
            "class_column",
            "class_score",
            "missing",
            "highest",
            "lowest",
            "as_is",
            "where",
            "suggested",
        ],
        st.lists(NAMES, max_size=3),
    ),
    **dict.fromkeys(
        [
            "lower_is_positive",
            "skip_unreadable",
            "probabilities",
            "percent",
            "all_metrics",
            "show_intervals",
        ],
        st.booleans(),
    ),
    **dict.fromkeys(["cost_fp", "cost_tp", "cost_tn"], COSTS),
    "picked_from": st.integers(2, 50),
    **dict.fromkeys(["header_row", "bootstrap"], st.integers(0, 1000)),
    "separator": st.sampled_from([*SEPARATORS, *SEPARATORS.values()]),
    "element": st.sampled_from(["1", "2-1"]),
    "order": st.sampled_from(["neg,trace,1+", '0,"a, b",2,3+']),
    "decimal": st.sampled_from(".,"),
    "at": st.lists(NUMBERS, max_size=3),
    "prespecified": st.lists(NUMBERS, max_size=2),
    "slider": NUMBERS,
    "strategy": st.lists(OBJECTIVES | st.builds("{}: {}".format, NAMES, OBJECTIVES), max_size=3),
    "prevalence": st.floats(0, 1, exclude_min=True, exclude_max=True),
    "interval": st.sampled_from(["wilson", "exact"]),
    "beta": st.floats(0.01, 1000),
    "seed": st.integers(0, 2**100),
    "validate_with": st.lists(st.sampled_from(["sheet=a=b", "decimal=,", "count=", "positive=x"]), unique=True),
    **dict.fromkeys(["bands", "rule_bands"], st.sampled_from(["50,75", "-0.5", "month"])),
    "dialect": st.sampled_from(["sqlite", "bigquery"]),
    "cost_wrong": st.floats(0, 1e15),
    "matrix": st.just("tp=1,fp=3,fn=1,tn=95"),
    "pinned": st.lists(st.just("tn=5, fn=0, fp=1 000, tp=2"), max_size=2),
    "per": st.integers(1, 10**6),
    "trade": st.tuples(NAMES, st.just("Treat no one")),
}
PLANS = st.fixed_dictionaries(
    {"score": NAMES, "cost_fn": COSTS, "cost_grey": st.floats(0, 1e15)}, optional=OPTION_VALUES
).map(
    lambda values: Plan(
        **values | ({} if "matrix" in values else {"pinned": ()}),
        rule_in=values.get("slider") if "per" in values else None,
    )
)


class PlanCaptured(Exception):
    pass


def capture_plan(module, invoke_interface):
    """Return the plan that `invoke_interface` passes to `open_study` in `module`."""

    def raise_with_plan(data, options, study_path, validate):
        raise PlanCaptured(Plan(**options, validate=validate))

    with pytest.MonkeyPatch.context() as patch, pytest.raises(PlanCaptured) as exception_info:
        patch.setattr(module, "open_study", raise_with_plan)
        invoke_interface()
    return exception_info.value.args[0]


def test_the_random_plans_cover_every_option():
    assert {"score", "cost_fn", "cost_grey", "rule_in", *OPTION_VALUES} == get_options(Plan).keys()


@given(PLANS)
def test_any_plan_round_trips_through_every_interface(plan):
    arguments = shlex.split(
        build_report_command(
            SimpleNamespace(plan=plan, cases=SimpleNamespace(name="data.csv", supports=plan.task.supports))
        )
    )
    assert capture_plan(cli, lambda: cli.main(arguments[1:])) == plan
    assert capture_plan(explore_module, lambda: explore("data.csv", **plan.to_keywords())) == plan
    query = urlencode(query_params.to_query_parameters(plan), doseq=True)
    assert query_params.parse_plan(parse_qs(query, keep_blank_values=True), Plan()) == plan.without_options(
        "slider_strategy"
    )
    saved_study = study_file.StudyFile(plan.to_keywords(), study_file.DataReference("data.csv", "0" * 64))
    assert (
        parse_saved_plan(
            study_file.parse_study(FileSource("s.cutline", study_file.serialize_study(saved_study, False))), "s"
        )
        == plan
    )
    assert pickle.loads(pickle.dumps(plan)) == copy.deepcopy(plan) == plan


def test_a_new_option_needs_only_one_field_declaration():
    @dataclass(frozen=True, kw_only=True, repr=False)
    class ExtendedPlan(Plan):
        cost_grey: float | None = declare_option(make_number_type("X"), "Cost of a grey case.")

    plan = ExtendedPlan(**ExtendedPlan.parse_options({"cost_grey": "2,5"}))
    assert (plan.cost_grey, plan.to_keywords(), get_public_options(ExtendedPlan)["cost_grey"].cli_flag) == (
        2.5,
        {"cost_grey": "2.5"},
        "--cost-grey",
    )


def test_values_may_be_python_numpy_or_text():
    plan = Plan(
        at=np.array([1, 2]), cost_fn=np.int64(5), cost_fp=np.float32(0.5), positive=1, prevalence="2%", seed=np.int8(3)
    )
    assert plan == Plan(at=(1.0, 2.0), cost_fn=5.0, cost_fp=0.5, positive=("1",), prevalence=0.02, seed=3)


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"stratgy": "max f1"}, 'Did you mean "strategy"'),
        ({"label": ["a", "b"]}, "takes one value"),
        ({"at": [float("nan")]}, "must be a number"),
        ({"strategy": 3}, "A strategy is text"),
        ({"bootstrap": 2.5}, "whole number"),
        ({"probabilities": "perhaps"}, "true or false"),
        ({"strategy": "min cost"}, "cost_fn="),
        ({"trade": "Balanced"}, "two cuts"),
        ({"group": "site", "split": "site"}, "test="),
        ({"validate_with": "sheet"}, "OPTION=VALUE"),
    ],
)
def test_an_invalid_keyword_gives_a_specific_error(options, expected_message):
    with pytest.raises(InputError, match=expected_message):
        explore(CLINIC, **options)


def test_only_inapplicable_options_are_dropped_each_with_a_reason():
    cases = load_csv("a,b,g,label\n1,2,x,0\n2,1,y,0\n3,4,x,1\n4,3,y,1\n", score="a", label="label")
    plan = Plan(
        score="a",
        rivals=("B", "gone"),
        opposite=("gone",),
        group="G",
        split="g",
        test=("z",),
        probabilities=True,
        validate="later.csv",
        strategy="Sure: guarantee recall >= 95%",
        chosen="Sure",
        at=2.5,
        bootstrap=10,
    )
    reduced_plan, dropped_options = drop_inapplicable_options(plan, cases)
    assert reduced_plan == Plan(
        score="a", rivals="b", group="g", strategy=plan.strategy, at=2.5, bootstrap=10
    ).merge_options(cases.read_options)
    expected_reasons = [
        'values of "g"',
        '"later.csv", is not at hand',
        'no column "gone"',
        "between 0 and 1",
        'meets "Sure"',
    ]
    assert [
        reason in str(dropped_option) for reason, dropped_option in zip(expected_reasons, dropped_options, strict=True)
    ] == [True] * 5
    assert drop_inapplicable_options(reduced_plan, cases) == (reduced_plan, [])
    assert reduced_plan.extract_options(ReadOptions) == cases.read_options
