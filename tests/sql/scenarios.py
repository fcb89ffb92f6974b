"""Scenarios for testing generated code: each format of a score or group column, with each type of rule."""

import datetime
from dataclasses import dataclass, field, replace
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute
import pyarrow.csv
import pyarrow.parquet
import pyreadstat

from cutline import Study, explore

ROW_COUNT = 240
ROW_INDICES = np.arange(ROW_COUNT)
SQL_FORMS = {"postgresql", "duckdb", "sqlite", "mysql", "spark"}
SPREADSHEET_FORMS = {"Spreadsheet", "Spreadsheet with decimal commas"}
GREY_ZONE_STRATEGY = "rule out max specificity if recall >= 80%; rule in max recall if specificity >= 80%"
PER_GROUP_OPTIONS = {"strategy": "max youden per group", "group": "site"}

_rng = np.random.default_rng(0)
LABELS = _rng.permutation(ROW_INDICES % 2)
GROUP_CODES = ROW_INDICES % 4
# Integers from 1 to 99. Each group has a different offset, and therefore a different threshold.
PERCENTS = np.clip(_rng.normal(22 + 16 * LABELS + 13 * GROUP_CODES, 9), 1, 99).astype(int)
PERCENTS[-8:] = 70, 70, 70, 70, 10, 10, 90, 90
FRACTIONS = PERCENTS / 100


@dataclass(frozen=True)
class Column:
    stored_cells: object  # the cells as the source file stores them
    imported_cells: object = None  # the cells after an import that converts text to typed values
    options: dict = field(default_factory=dict)
    file_format: str = "csv"
    tied_thresholds: tuple = ()  # thresholds that equal a score
    withheld: frozenset = frozenset()  # the forms that must be withheld
    keeps_text: bool = False  # a spreadsheet must import the numerals as text
    sav_options: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Scenario:
    columns: dict
    rule: dict
    labels: object = field(default_factory=lambda: LABELS)

    @property
    def withheld(self):
        return {form for column in self.columns.values() for form in column.withheld}

    @property
    def file_format(self):
        return next((column.file_format for column in self.columns.values() if column.file_format != "csv"), "csv")

    def list_tables(self):
        """Return the table of stored cells, followed by the table of imported cells if any column has them."""
        tables = [{name: column.stored_cells for name, column in self.columns.items()}]
        imported_columns = {
            name: column.imported_cells for name, column in self.columns.items() if column.imported_cells is not None
        }
        if imported_columns:
            tables.append(tables[0] | imported_columns)
        return [pa.table(table | {"label": self.labels}) for table in tables]

    def create_study(self, directory):
        table, path = self.list_tables()[0], directory / f"data.{self.file_format}"
        if self.file_format == "csv":
            pyarrow.csv.write_csv(table, path)
        elif self.file_format == "parquet":
            pyarrow.parquet.write_table(table, path)
        elif self.file_format == "xlsx":
            table.to_pandas().to_excel(path, index=False)
        else:
            options = {
                key: {name: value} for name, column in self.columns.items() for key, value in column.sav_options.items()
            }
            pyreadstat.write_sav(table.to_pandas(), path, **options)
        options = {key: value for column in self.columns.values() for key, value in column.options.items()}
        score_option = {} if "class_score" in options else {"score": next(iter(self.columns))}
        return explore(path, label="label", **score_option, **options, **self.rule)


def substitute_cells(cells, *special_cells):
    """Return `cells` with the first items of every block of 29 replaced by `special_cells`."""
    return [
        special_cells[index % 29] if index % 29 < len(special_cells) else cell for index, cell in enumerate(list(cells))
    ]


def create_text_column(values, formatter, tied_threshold, *special_cells, **column_options):
    """Return a column of `values` formatted by `formatter`, with blanks and `special_cells` substituted.

    If there are no `special_cells`, the column also holds the numbers that an import would produce.
    """
    texts = substitute_cells(map(formatter, values.tolist()), "", *special_cells)
    imported_cells = None if special_cells else substitute_cells(values.tolist(), None)
    return Column(texts, imported_cells, tied_thresholds=(tied_threshold,), **column_options)


def create_typed_column(values, data_type=None, **column_options):
    return Column(pa.array(values, data_type), file_format="parquet", **column_options)


def swap_separators(text):
    return text.translate(str.maketrans(",.", ".,"))


ORDINAL_CODES = np.digitize(PERCENTS, [35, 50, 65])
FORMS_WITHHELD_FOR_LISTS = SQL_FORMS | SPREADSHEET_FORMS
SCORE_COLUMNS = {
    "plain": create_text_column(FRACTIONS, str, 0.7),
    "missing markers": create_text_column(FRACTIONS, str, 0.7, "NaN", "N/A", ".", "-", "#N/A", "-nan"),
    "lower is positive": create_text_column(-FRACTIONS, str, -0.7, options={"lower_is_positive": True}),
    "decimal commas": create_text_column(PERCENTS * 33 / 100, lambda value: swap_separators(str(value)), 23.1),
    "both decimal marks": create_text_column(FRACTIONS, lambda value: swap_separators(str(value)), 0.7, "0.71"),
    "thousands commas": create_text_column(PERCENTS * 45, "{:,}".format, 3150, options={"decimal": "."}),
    "thousands points": create_text_column(
        PERCENTS * 45.25,
        lambda value: swap_separators(f"{value:,}".removesuffix(".0")),
        3167.5,
        options={"decimal": ","},
        keeps_text=True,
    ),
    "typographic signs": create_text_column(
        (PERCENTS - 80) * 150.0, lambda value: f"{value:,}".replace(",", "\u202f").replace("-", "−"), -1500
    ),
    "percentages": create_text_column((PERCENTS * 10 + 3) / 1000, "{:.1%}".format, 0.703),
    "censored": create_text_column(FRACTIONS, str, 0.7, "<0.7", ">0.7", "≤ 0.01", "> 0.99"),
    "units": create_text_column(FRACTIONS, "{} mg/L".format, 0.7, "0.8mg/l", "<0.05 mg/L"),
    "units with digits": create_text_column(PERCENTS / 10, "{} x10^9/L".format, 7),
    "titres": create_text_column(10 * 2 ** (PERCENTS // 15), "1:{}".format, 160, "<1:10", withheld=SPREADSHEET_FORMS),
    "codes and words": create_text_column(
        FRACTIONS,
        str,
        0.7,
        "-999",
        "High",
        " LOW",
        "inf",
        options={"missing": "-999", "highest": "high", "lowest": "low"},
    ),
    "ranked blanks": create_text_column(
        FRACTIONS, str, 0.7, "N/A", "lost", options={"highest": "N/A", "missing": "lost"}
    ),
    "unreadable": create_text_column(
        FRACTIONS, str, 0.7, "1_0", "1d", "0x1", options={"skip_unreadable": True}, withheld=SPREADSHEET_FORMS
    ),
    "grades": Column(
        substitute_cells(np.array(["neg", "Trace", "1+", "Très"])[ORDINAL_CODES].tolist(), "", "NEG", "TRÈS"),
        options={"order": "neg,trace,1+,très"},
    ),
    "17 digits": create_typed_column(
        substitute_cells(FRACTIONS / 7 * 9.1, None, np.nan), tied_thresholds=(FRACTIONS[50] / 7 * 9.1,)
    ),
    "infinities": create_typed_column(substitute_cells(FRACTIONS, np.inf, -np.inf, None), tied_thresholds=(0.7,)),
    "float32": create_typed_column(
        substitute_cells(FRACTIONS, None, -9.9), pa.float32(), tied_thresholds=(0.7, 0.1), options={"missing": "-9.9"}
    ),
    "float32, lower is positive": create_typed_column(
        FRACTIONS, pa.float32(), tied_thresholds=(0.7, 0.1), options={"lower_is_positive": True}
    ),
    "decimal type": create_typed_column([Decimal(f"{fraction:.2f}") for fraction in FRACTIONS], tied_thresholds=(0.7,)),
    "boolean": create_typed_column(
        substitute_cells((PERCENTS > 30 + 13 * GROUP_CODES).tolist(), None), tied_thresholds=(1,)
    ),
    "numerals in a workbook": Column(
        substitute_cells(map(str, FRACTIONS), None), file_format="xlsx", tied_thresholds=(0.7,)
    ),
    "lists as text": create_text_column(
        FRACTIONS, lambda p: f"[{1 - p:.2f} {p}]", 0.7, "NA", withheld=FORMS_WITHHELD_FOR_LISTS
    ),
    "tensors": create_text_column(FRACTIONS, "tensor([{}], device='cuda:0')".format, 0.7),
    "lists of one number": create_typed_column(
        [[fraction] for fraction in FRACTIONS], tied_thresholds=(0.7,), withheld=FORMS_WITHHELD_FOR_LISTS
    ),
    "logit pairs": create_typed_column(
        [[-fraction, fraction] for fraction in FRACTIONS],
        tied_thresholds=(1.4,),
        options={"element": "2-1"},
        withheld=FORMS_WITHHELD_FOR_LISTS,
    ),
    "SPSS declared codes": Column(
        substitute_cells(FRACTIONS, 999.0, -5.0, -2.5),
        file_format="sav",
        tied_thresholds=(0.7,),
        sav_options={"missing_ranges": [999, {"lo": -9, "hi": -1}]},
    ),
    "SPSS labelled codes": Column(
        substitute_cells(ORDINAL_CODES + 1.0, 9.0),
        file_format="sav",
        sav_options={"variable_value_labels": {1: "a", 2: "b", 3: "c", 4: "d", 9: "refused"}, "missing_ranges": [9]},
    ),
    "SPSS string codes": Column(
        np.array(list("NLMH"))[ORDINAL_CODES].tolist(),
        file_format="sav",
        options={"order": "nil,low,medium,high"},
        sav_options={"variable_value_labels": {"N": "nil", "L": "low", "M": "medium", "H": "high"}},
    ),
}


def create_group_cells(*group_values, special_cells=("",)):
    return substitute_cells([group_values[group_code] for group_code in GROUP_CODES], *special_cells)


def create_date_column(formatter, bands):
    dates = substitute_cells(DATES, None)
    return Column([formatter(date) if date else "" for date in dates], dates, {"bands": bands})


DATES = [datetime.date(2024, 1 + 3 * (index % 4) + index // 4 % 3, 1 + index * 7 % 29) for index in range(ROW_COUNT)]
MIDNIGHTS = [datetime.datetime(2024, month, 13) for month in (1, 2, 11, 12)]
SHIFT_STARTS = [datetime.datetime(2024, 1, 13, hour, 30) for hour in (0, 6, 12, 18)]
QUARTER_STARTS = [datetime.datetime(2024, month, 1, 0, 30) for month in (1, 4, 7, 10)]
TOKYO_TIMESTAMP_TYPE = pa.timestamp("us", "Asia/Tokyo")
GROUP_COLUMNS = {
    "letter case": Column(create_group_cells("North", "South", "East", "#N/A", special_cells=("", "NORTH", " south "))),
    "accents": Column(
        create_group_cells("Hà", "Ha", "Côte d'Or", "Straße", special_cells=("HÀ", "Ha\u0300", "STRASSE"))
    ),
    "dotted I": Column(create_group_cells("İzmir", "Izmir", "ızmir", "ΟΔΟΣ", special_cells=("izmir",))),
    "whitespace": Column(create_group_cells("a\tb", "c\u00a0d", "e  f", "g\nh", special_cells=("a b", "\te f"))),
    "carriage return": Column(create_group_cells("a\rb", "c", "d", "e"), withheld=SPREADSHEET_FORMS),
    "categorical": create_typed_column(
        pa.array(create_group_cells("a", "b", "c", "d", special_cells=(None,))).dictionary_encode()
    ),
    "SPSS codes in two cases": Column(
        create_group_cells("a", "A", "b", "B", special_cells=()),
        file_format="sav",
        sav_options={"variable_value_labels": {"a": "North", "A": "South", "b": "East", "B": "West"}},
    ),
    "syntax": Column(create_group_cells("${x}", "a\\", "'; -- \"%s", "a*", special_cells=("${env:HOME}", "😀" * 130))),
    "numerals": Column(
        create_group_cells("0", "1.5", "02", "3"), create_group_cells(0.0, 1.5, 2.0, 3.0, special_cells=(None,))
    ),
    "numerals and words": Column(create_group_cells("01", "1d", "2", "other")),
    "equal numerals": Column(create_group_cells("1", "01", "1.1", "1.10"), keeps_text=True),
    "booleans": create_typed_column(create_group_cells(True, True, False, False, special_cells=(None,))),
    "booleans as text": Column(
        create_group_cells("TRUE", "True", "FALSE", "false"),
        create_group_cells(True, True, False, False, special_cells=(None,)),
    ),
    "float32": create_typed_column(create_group_cells(0.1, 0.7, 1e10, 0.0, special_cells=(None,)), pa.float32()),
    "datetimes": create_typed_column(create_group_cells(*MIDNIGHTS, special_cells=(None,))),
    "times of one day": create_typed_column(create_group_cells(*SHIFT_STARTS, special_cells=(None,))),
    "datetimes as text": Column(
        create_group_cells(*(shift.isoformat() for shift in SHIFT_STARTS)),
        create_group_cells(*SHIFT_STARTS, special_cells=(None,)),
    ),
    "datetimes in a workbook": Column(
        create_group_cells(*MIDNIGHTS[:2], *SHIFT_STARTS[2:], special_cells=(None,)), file_format="xlsx"
    ),
    "SPSS labelled codes": Column(
        create_group_cells(1.0, 2.0, 3.0, 4.0, special_cells=(9.0,)),
        file_format="sav",
        sav_options={"variable_value_labels": {1: "North", 2: "1", 3: "East", 9: "none"}, "missing_ranges": [9]},
    ),
    "bands": Column(
        create_group_cells("39", "40", "69,5", "70", special_cells=("", "<40", ">89")), options={"bands": "40,60,70"}
    ),
    "float32 bands": create_typed_column(
        create_group_cells(0.05, 0.1, 0.7, 0.9, special_cells=(None,)), pa.float32(), options={"bands": "0.1,0.7,0.9"}
    ),
    "SPSS bands": Column(
        create_group_cells(30.0, 40.0, 60.0, 80.0, special_cells=(999.0,)),
        options={"bands": "40,60,70"},
        file_format="sav",
        sav_options={"missing_ranges": [999]},
    ),
    "ISO dates": create_date_column(str, "month"),
    "weeks": create_date_column(str, "week"),
    "day-first dates": create_date_column(lambda date: f"{date:%d/%m/%Y} 23:59", "quarter"),
    "unpadded day-first dates": create_date_column(lambda date: f"{date.day}.{date.month}.{date.year}", "month"),
    "unpadded month-first dates": create_date_column(
        lambda date: f"{date.month}/{date.day}/{date.year} 8:00", "quarter"
    ),
    "time zone": create_typed_column(
        pa.compute.assume_timezone(
            pa.array(create_group_cells(*QUARTER_STARTS, special_cells=(None,))), TOKYO_TIMESTAMP_TYPE.tz
        ),
        options={"bands": "quarter"},
        withheld={"sqlite", "mysql"} | SPREADSHEET_FORMS,
    ),
}


def create_confidence_columns(values, data_type, class_labels=(1, 0)):
    predictions = substitute_cells(
        [class_labels[0] if percent >= 50 else class_labels[1] for percent in PERCENTS], None
    )
    return {
        "score": create_typed_column(values, data_type, options={"confidence_in": "call"}),
        "call": create_typed_column(predictions),
    }


def generate_multiclass_scenarios():
    class_names, rng = ["o'clock", "${x}", "Hà"], np.random.default_rng(1)
    scores = rng.dirichlet([1, 1, 1], ROW_COUNT).round(1)
    labels = [class_names[index] for index in rng.integers(0, 3, ROW_COUNT)]
    options = {
        "class_score": [f"{name}={column}" for name, column in zip(class_names, "abc", strict=True)],
        "missing": -999,
    }
    for title, formatter in {"numbers": str, "decimal commas": lambda value: swap_separators(str(value))}.items():
        columns = {
            name: Column(
                substitute_cells(map(formatter, scores[:, index]), *["0"] * index, missing_marker), options=options
            )
            for index, (name, missing_marker) in enumerate(zip("abc", ("", "-999", "NA"), strict=True))
        }
        yield f"class scores, {title}", Scenario(columns, {"at": 0.6}, labels)
    prediction_column = Column(
        substitute_cells([class_names[index].upper() for index in scores.argmax(axis=1)], "", "NA")
    )
    confidence_column = Column(list(map(str, scores.max(axis=1))), options={"confidence_in": "call"})
    yield (
        "classes with a confidence",
        Scenario({"score": confidence_column, "call": prediction_column}, {"at": 0.6}, labels),
    )


def generate_scenarios():
    for name, score_column in SCORE_COLUMNS.items():
        for threshold in score_column.tied_thresholds:
            yield f"{name}, at {threshold}", Scenario({"score": score_column}, {"at": threshold})
        if name != "boolean":
            yield f"{name}, grey zone", Scenario({"score": score_column}, {"strategy": GREY_ZONE_STRATEGY})
        yield (
            f"{name}, per group",
            Scenario({"score": score_column, "site": Column(create_group_cells(*"wxyz"))}, PER_GROUP_OPTIONS),
        )
    for name, group_column in GROUP_COLUMNS.items():
        score_column = SCORE_COLUMNS["plain"] if group_column.file_format == "csv" else Column(FRACTIONS)
        yield f"groups: {name}", Scenario({"score": score_column, "site": group_column}, PER_GROUP_OPTIONS)
    confidences = np.maximum(PERCENTS, 100 - PERCENTS) / 100
    for name, columns in {
        "confidence": create_confidence_columns(confidences, pa.float64()),
        "float32 confidence": create_confidence_columns(confidences, pa.float32(), (True, False)),
        "log confidence": create_confidence_columns(np.log(confidences), pa.float32(), ("yes", "no")),
    }.items():
        for threshold in (0.1, 0.3, 0.7):
            yield f"{name}, at {threshold}", Scenario(columns, {"at": threshold})
        yield f"{name}, grey zone", Scenario(columns, {"strategy": GREY_ZONE_STRATEGY})
        yield f"{name}, per group", Scenario(columns | {"site": GROUP_COLUMNS["bands"]}, PER_GROUP_OPTIONS)
    yield from generate_multiclass_scenarios()
    yield (
        "variable in a heading",
        Scenario({"${x} 'a\" `b": replace(SCORE_COLUMNS["plain"], withheld={"spark"})}, {"at": 0.7}),
    )
    for group_count, withheld_forms in ((130, set()), (200, SPREADSHEET_FORMS)):
        # Each group has four rows and its own threshold.
        row_indices = np.arange(4 * group_count)
        sites = [f"hospital {row_index // 4}" if withheld_forms else str(row_index // 4) for row_index in row_indices]
        columns = {"score": Column(list(map(str, row_indices * 10))), "site": Column(sites, withheld=withheld_forms)}
        yield f"{group_count} groups", Scenario(columns, PER_GROUP_OPTIONS, row_indices % 4 // 2)


SCENARIOS = dict(generate_scenarios())


def list_expected_decisions(study: Study):
    """Return the decision of `study` for each row, encoded as the generated code returns it."""
    cases = study.cases
    decisions = cases.compute_decisions(study.rule).tolist()
    if cases.predictions:
        predicted_classes = [cases.predictions.class_names[code] for code in cases.predictions.predicted_codes]
        return [
            {-1: None, 0: "undecided", 1: predicted_class}[code]
            for code, predicted_class in zip(decisions, predicted_classes, strict=True)
        ]
    decision_by_code = {0: "out", 1: "in", 2: "grey"} if "rule in" in study.rule.thresholds else {0: 0, 1: 1}
    return [decision_by_code.get(code) for code in decisions]


def assert_scenario_decisions(scenario, study: Study, engine):
    """Assert that `engine` reproduces the decisions of `study`, and return the number of rows compared.

    If `scenario` expects the engine's code form to be withheld, assert that instead and return 0.
    """
    is_sql = engine.code_form in SQL_FORMS
    code_forms = (replace(study, plan=replace(study.plan, dialect=engine.code_form)) if is_sql else study).code()
    [title] = (
        [title for title in (*code_forms, *code_forms.withheld) if title.startswith("SQL")]
        if is_sql
        else [engine.code_form]
    )
    assert (title in code_forms.withheld) == (engine.code_form in scenario.withheld), code_forms.withheld
    if title in code_forms.withheld:
        return 0
    expected, tables = list_expected_decisions(study), scenario.list_tables()
    assert len(set(expected) - {None}) >= 2, "The rule gives one decision for all rows."
    if "group" in scenario.rule:
        assert len(set(study.rule.thresholds.values())) >= 2 or pa.types.is_boolean(tables[0][0].type)
    for table in tables:
        actual = engine.run_code(code_forms[title], table, scenario)
        row_results = zip(table.to_pylist(), expected, actual, strict=True)
        mismatches = [
            (row, expected_decision, actual_decision)
            for row, expected_decision, actual_decision in row_results
            if expected_decision != actual_decision
        ]
        assert not mismatches, f"{len(mismatches)} rows (row, expected, actual): {mismatches[:3]}\n{code_forms[title]}"
    return sum(map(len, tables))
