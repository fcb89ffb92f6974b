"""`explore`, the library's entry point."""

from os import PathLike
from typing import Any

from cutline.api.loading import open_study
from cutline.api.study import Study
from cutline.exceptions import InputError
from cutline.report.writers.output import check_output_path
from cutline.study.plan import Plan

StrPath = str | PathLike[str]


def _format_keyword_argument(name: str, value: Any) -> str:
    return f"{name}=" if value is None else f"{name}={list(value) if isinstance(value, tuple) else value!r}"


def explore(
    data: Any = None,
    *,
    validate: Any = None,
    study: StrPath | None = None,
    save: StrPath | None = None,
    output: StrPath | None = None,
    format: str | None = None,
    table: str | None = None,
    **options: Any,
) -> Study:
    """Evaluate a score against the true labels in `data`, and return the `Study`.

    `data` and `validate` (the validation data) are each a path, a DataFrame or a mapping of arrays. `options` are the
    options of `cutline report`, with underscores, such as score=, label=, at=, strategy= and cost_fn=. A repeatable
    option takes a value or a list.

    `study` is the path of a study file to apply, and `save` the path of one to write. If `output` is set, the report is
    written to that path, with `format` and `table` as in `Study.write`.
    """
    check_output_path(output, data, study, save)
    check_output_path(save, data)
    try:
        result = open_study(data, Plan.parse_options(options), study, validate)
    except InputError as error:
        if not error.option:
            raise
        raise InputError(
            f"{error} {error.format_advice(_format_keyword_argument)}", error.option, error.fixes
        ) from None
    if output:
        result.write(output, format, table)
    if save:
        result.save(save)
    return result
