"""Build a study from data, options and an optional study file, for both the command line and the library."""

from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from cutline.api.study import Study
from cutline.exceptions import InputError, quote_value
from cutline.io.count_matrix import MATRIX_SOURCE
from cutline.io.datasets.dataset import load_dataset, match_class_labels, read_dataset
from cutline.io.datasets.saved_data import read_saved_dataset
from cutline.io.formats.detection import open_table
from cutline.io.options import SCORE_PARSING_OPTIONS, ColumnOptions, FormatOptions, ReadOptions
from cutline.io.sources.base import FileSource, Source, to_source
from cutline.options import get_options
from cutline.study import study_file
from cutline.study.bin_refinement import register_group_columns
from cutline.study.derived_choices import recompute_derived_options
from cutline.study.plan import Plan
from cutline.study.study_file import StudyFile


def parse_saved_plan(saved_study: StudyFile, file_name: str) -> Plan:
    """Return the plan stored in `saved_study`. Error messages refer to the file as `file_name`."""
    try:
        return Plan(**Plan.parse_options(saved_study.options))
    except InputError as error:
        raise InputError(
            f"Cannot open {quote_value(file_name)}. Its plan is damaged, or from a newer Cutline. {error}"
        ) from None


def open_study(
    data: Any, options: Mapping[str, Any], study_path: str | PathLike[str] | None = None, validate: Any = None
) -> Study:
    """Build a study of `data`, which may itself be the path of a study file.

    `options` holds values for the fields of `Plan`. They override those in the study file at `study_path`. `validate`
    is optional validation data, of any type that `data` accepts.
    """
    if not isinstance(study_path, str | PathLike | None):
        raise InputError(f"study must be the path of a study file, not a {type(study_path).__name__}.")
    source = None if data is None else to_source(data)
    if options.get("matrix"):
        if source:
            raise InputError("The four counts of the option matrix replace a data file. Give one or the other.")
        source = MATRIX_SOURCE
    if options.get("prespecified") and not options.keys() & {"slider", "chosen"}:
        options = {**options, "at": tuple(dict.fromkeys((*options.get("at", ()), *options["prespecified"])))}
    validation_source = None if validate is None else to_source(validate, "second data")
    options = {**options, "validate": validation_source.name} if validation_source else options
    if isinstance(source, FileSource) and isinstance(data, str | PathLike) and study_file.is_study_file(source):
        if study_path:
            raise InputError(f"{quote_value(source.name)} is a study, not data. Give the data, and one study.")
        return _open_saved_study(None, source, Path(data).parent, options, validation_source)
    if study_path:
        return _open_saved_study(
            source, FileSource.from_path(Path(study_path)), Path(study_path).parent, options, validation_source
        )
    if source is None:
        raise InputError("Give the data: a file with scores and true labels.")
    plan = Plan(**options)
    register_group_columns(plan, source)
    cases = read_dataset(source, plan.extract_options(ReadOptions))
    study = Study.from_dataset(cases, plan, validation_source, explicit_options=get_options(Plan))[0]
    if plan.slider_strategy and not study.plan.slider_strategy:
        raise InputError(
            f"The slider cannot follow {quote_value(plan.slider_strategy)}: no such strategy has a threshold."
        )
    return study


def _open_saved_study(
    source: Source | None,
    file: FileSource,
    directory: Path,
    options: Mapping[str, Any],
    validation_source: Source | None,
) -> Study:
    saved_study = study_file.parse_study(file)
    saved_plan = parse_saved_plan(saved_study, file.name)
    source = source or (MATRIX_SOURCE if saved_plan.matrix else saved_study.data.find_in_directory(directory))
    if not source:
        raise InputError(
            f"{quote_value(file.name)} holds no data, and {quote_value(saved_study.data.name)} is not beside it "
            f"unchanged. Give both.",
            "study",
        )
    plan, notes = _apply_overrides(saved_plan, options)
    if plan.matrix and source is not MATRIX_SOURCE:
        raise InputError(f"{quote_value(file.name)} is a study of four typed counts, so it takes no data.")
    register_group_columns(plan, source)
    column_options, is_different_data = plan.extract_options(ColumnOptions), source.sha256 != saved_study.data.sha256
    if is_different_data:
        plan = plan if "picked_from" in options else plan.without_options("picked_from")
        notes.insert(
            0,
            f"The study was saved for other data, {quote_value(saved_study.data.name)}; its strategies choose "
            f"again here.",
        )
    try:
        if not (is_different_data or options.keys() & get_options(ReadOptions)):
            cases = read_saved_dataset(source, plan.extract_options(ReadOptions))
        elif plan.matrix or "positive" in options:
            cases = read_dataset(source, plan.extract_options(ReadOptions))
        else:
            table = open_table(source, plan.extract_options(FormatOptions))
            cases = load_dataset(table, match_class_labels(table, column_options))
    except InputError as error:
        message_prefix = (
            f"The study was saved for other data, {quote_value(saved_study.data.name)}. " if is_different_data else ""
        )
        raise InputError(f"{message_prefix}{error}", error.option, error.fixes) from None
    validation_source = validation_source or (
        saved_study.validation_data.find_in_directory(directory) if saved_study.validation_data else None
    )
    study, dropped_options = Study.from_dataset(cases, plan, validation_source, explicit_options=options)
    if options.keys() & {"label", "positive", "negative", "where"} and study.plan.outcome_key != saved_plan.outcome_key:
        updated_plan, change_notes = recompute_derived_options(study)
        if change_notes and not (options.get("rivals") or options.keys() & {"opposite", "group"}):
            study = Study.from_dataset(cases, updated_plan, validation_source, study.cache)[0]
            notes += change_notes
    return replace(study, notes=(*notes, *map(str, dropped_options)))


def _apply_overrides(saved_plan: Plan, options: Mapping[str, Any]) -> tuple[Plan, list[str]]:
    cost_options = {name for name in get_options(Plan) if name.startswith("cost_")}
    is_currency_changed = saved_plan.currency and options.get("currency", saved_plan.currency) != saved_plan.currency
    if (
        is_currency_changed
        and options.keys() & cost_options
        and (saved_plan.to_texts().keys() & cost_options) - options.keys()
    ):
        raise InputError(
            f"The study's costs are in {quote_value(saved_plan.currency)}. For another currency, give every cost."
        )
    column_options = (
        saved_plan.get_column_options_for_score(options["score"])
        if options.get("score")
        else saved_plan.extract_options(ColumnOptions)
    )
    if options.get("label", saved_plan.label) != saved_plan.label or "positive" in options:
        column_options = column_options.without_options("positive", "negative")
    if options.keys() & {"predicted", "class_score"} or (saved_plan.class_score and "positive" in options):
        column_options = column_options.without_options(
            "score", "predicted", *SCORE_PARSING_OPTIONS, *([] if "positive" in options else ["class_score"])
        )
    plan = saved_plan.with_column_options(
        replace(column_options, **{name: options[name] for name in get_options(ColumnOptions) if name in options})
    )
    if options.keys() & {"at", "strategy"}:
        # Otherwise the report would describe the slider's cut instead of the cuts in `options`.
        plan = plan.without_options("slider", "rule_in")
    if options.keys() & {"at", "strategy", "slider", "rule_in"}:
        plan = plan.without_options("slider_strategy")
    if "validate" in options and options["validate"] != saved_plan.validate:
        plan = plan.without_options("validate_with")
    if options.get("rivals"):
        plan = plan.with_compared_scores(
            {name: saved_plan.get_column_options_for_score(name).lower_is_positive for name in options["rivals"]}
        )
    # A single score (empty `rivals`) changes the main score and keeps the saved comparison.
    plan = replace(plan, **{name: value for name, value in options.items() if value or name != "rivals"})
    dropped_names = (
        saved_plan.to_texts().keys()
        - plan.to_texts().keys()
        - options.keys()
        - {"positive", "negative", "slider_strategy"}
    )
    return plan, [
        f"Dropped from the study, as the options replace them: {', '.join(sorted(dropped_names))}."
    ] if dropped_names else []
