"""User input and stored data are neither changed nor lost when they are written to a file and read back."""

import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from cutline import InputError, explore
from cutline.metrics.strategies.objectives import FixedGroupThresholds, Strategy
from cutline.metrics.strategies.parser import parse_strategy
from cutline.metrics.strategies.presets import PRESETS
from tests.support.helpers import CLINIC, extract_command

FRAGMENTS = st.sampled_from(
    ["rule out ", "Rule-out", "per group ", "Per group ", "max f1", ":", ": ", ";", " = 1; ", '"', "else 2", " ", "1:"]
)
TEXTS = st.lists(FRAGMENTS | st.text(st.characters(codec="utf-8"), max_size=3), max_size=6).map(
    lambda parts: " ".join("".join(parts).split())
)
OBJECTIVES = st.sampled_from(
    [
        *(preset.build_strategy().objective for preset in PRESETS.values()),
        parse_strategy("rule out 1; rule in 2").objective,
    ]
) | TEXTS.filter(bool).map(lambda group: FixedGroupThresholds(((group, 1.0),), 2.0))


@given(OBJECTIVES, TEXTS)
@example(parse_strategy("rule out 335; rule in 700").objective, "Rule-out pathway")
@example(parse_strategy("per group a = 1; else 2").objective, "Per group trial")
def test_any_strategy_name_round_trips_through_str_and_parse(objective, name):
    assert parse_strategy(str(Strategy(objective, name))) == Strategy(objective, name)


@pytest.mark.parametrize(
    "strategy", ["Rule-out pathway: rule out 335; rule in 700", "Per group trial: rule out 335; rule in 700"]
)
def test_a_name_that_resembles_an_objective_round_trips_through_study_file_and_cli(strategy, tmp_path, cli):
    study = explore(CLINIC, strategy=strategy)
    study.save(tmp_path / "s.cutline", with_data=True)
    assert explore(tmp_path / "s.cutline").chosen.name == study.chosen.name == strategy.partition(":")[0]
    assert cli(CLINIC, *extract_command(study.report("html"))[3:-3])[0] == 0


def test_a_study_file_with_embedded_data_is_not_overwritten_without_the_data(tmp_path):
    explore(CLINIC).save(path := tmp_path / "s.cutline", with_data=True)
    content, study = path.read_bytes(), explore(path, at=400)
    for write_file, expected_message in ((study.save, "holds its data"), (study.write, "overwrite the study")):
        with pytest.raises(InputError, match=expected_message):
            write_file(path)
    assert path.read_bytes() == content
    study.save(path, with_data=True)
    assert explore(path).plan.at == (400,)


@pytest.mark.parametrize(
    ("suffix", "name"), [("parquet", "a.parquet"), ("parquet", "new.parquet"), ("csv", "a.csv"), ("csv", "new.csv")]
)
def test_output_never_overwrites_or_adds_a_part_file_in_the_input_directory(cli, tmp_path, suffix, name):
    getattr(pd.read_csv(CLINIC), f"to_{suffix}")(part_path := tmp_path / f"a.{suffix}", index=False)
    content = part_path.read_bytes()
    assert cli(tmp_path, "-o", tmp_path / name)[0] == 2
    assert (list(tmp_path.iterdir()), part_path.read_bytes()) == ([part_path], content)
    assert cli(tmp_path, "-o", tmp_path / "report.json")[0] == 0


@pytest.mark.parametrize("text", ["1.000", "1,000", "1 000", "1000"])
def test_a_count_is_parsed_with_any_thousands_separator(text):
    assert str(parse_strategy(f"max recall if flagged <= {text}")) == "max recall if flagged <= 1000"
    assert explore(CLINIC, per=text).plan.per == 1000


@pytest.mark.parametrize(
    ("text", "expected"),
    [("$25,000", (25000, "$")), ("25.000 €", (25000, "€")), ("$1,250", (1250, "$")), ("1.125", (1.125, ""))],
)
def test_a_cost_is_read_with_its_currency(text, expected):
    plan = explore(CLINIC, cost_fn=text).plan
    assert (plan.cost_fn, plan.currency) == expected
    assert parse_strategy(f"max recall if cost <= {text}").objective.constraints[0].bound == expected[0]


@pytest.mark.parametrize("text", ["25.000", "25,000", "€1,250"])
def test_an_ambiguous_cost_is_rejected(text):
    with pytest.raises(InputError, match="two ways"):
        explore(CLINIC, cost_fn=text)


def test_changing_a_saved_currency_requires_every_cost(tmp_path):
    explore(CLINIC, cost_fn="€10", cost_fp="€1").save(path := tmp_path / "a.cutline", with_data=True)
    with pytest.raises(InputError, match="give every cost"):
        explore(path, cost_fn="$25,000")
    assert explore(path, cost_fn="$25,000", cost_fp="$2").plan.currency == "$"
