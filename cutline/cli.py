"""The `cutline` command."""

import gc
import runpy
import sys
from functools import partial
from pathlib import Path
from typing import Any

import click

from cutline.api.check import UNUSED_OPTIONS, run_check
from cutline.api.loading import open_study
from cutline.exceptions import InputError, join_truncated, quote_value
from cutline.metrics.inference.constraint_tests import BREACHED, MET
from cutline.options import Option, find_extending_option, get_public_options
from cutline.paths import APP_SCRIPT
from cutline.report.document.reproduce_command import quote_shell_argument
from cutline.report.writers import check as check_output
from cutline.report.writers.output import (
    FORMATS,
    TABLE_NAMES,
    check_output_path,
    infer_output_format,
    render_output,
    write_to_stdout,
)
from cutline.report.writers.text import replace_control_characters
from cutline.study.analyses import ANALYSES
from cutline.study.plan import Plan
from cutline.utils import progress
from cutline.utils.scalars import ensure_list
from cutline.version import VERSION

_CONTEXT_SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 110}
_HINTS_BY_OPTION = {
    "cost_fn": "Use --cost-fn and --cost-fp.",
    "decimal": "Use --decimal . or --decimal ,",
}
_FILE_PATH_TYPE = click.Path(dir_okay=False, path_type=Path)


class _SingleValueOption(click.Option):
    """An option that rejects a second, different value. By default, Click keeps the last one."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        keywords.update(multiple=True, callback=self._get_single_value)
        super().__init__(*arguments, **keywords)

    def _get_single_value(self, _context: click.Context, _parameter: click.Parameter, values: tuple[Any, ...]) -> Any:
        if len(set(values)) > 1:
            raise InputError(
                f"{self.opts[-1]} takes one value, but was given {join_truncated(list(map(quote_value, values)))}."
            )
        return values[0] if values else None


_single_value_option = partial(click.option, cls=_SingleValueOption)


def _to_click_option(option: Option) -> click.Option:
    if option.default is False:
        return click.Option([option.cli_flag], is_flag=True, default=None, help=option.help)
    description = f"{option.help} Repeatable." if option.is_repeatable else option.help
    if option.is_repeatable or find_extending_option(Plan, option.name):
        return click.Option([option.cli_flag], metavar=option.value_type.metavar, multiple=True, help=description)
    return _SingleValueOption([option.cli_flag], metavar=option.value_type.metavar, help=description)


@click.command(
    context_settings=_CONTEXT_SETTINGS,
    epilog="For the numbers without a browser, see: cutline report --help, and cutline check --help",
)
@click.argument("file", type=click.Path(exists=True, path_type=Path), required=False)
@click.option("--port", type=click.IntRange(1, 65535), help="By default 8501, or the next free one.")
@click.version_option(VERSION)
def launch_app(file: Path | None, port: int | None) -> None:
    """Open Cutline in the browser, on FILE (data or a study) or on the clinic example."""
    sys.argv = [
        "streamlit",
        "run",
        str(APP_SCRIPT),
        *([f"--server.port={port}"] if port else []),
    ]
    sys.argv += ["--", str(file.resolve())] if file else []
    runpy.run_module("streamlit", run_name="__main__")


def _parse_plan_options(options: dict[str, Any]) -> dict[str, Any]:
    return Plan.parse_options(
        {name: value for name, value in options.items() if value not in (None, ())}, lambda option: option.cli_flag
    )


@click.command(
    context_settings=_CONTEXT_SETTINGS,
    params=[
        _to_click_option(option)
        for name, option in get_public_options(Plan).items()
        if name not in (*UNUSED_OPTIONS, "matrix")
    ],
)
@click.argument("file", type=click.Path(path_type=Path))
@_single_value_option(
    "--study", "study_path", type=_FILE_PATH_TYPE, help="The study file whose rule is checked; else give --at."
)
@click.option(
    "--require", multiple=True, help='Such as "recall >= 80%". Repeatable. By default, the study\'s own limits.'
)
@click.option("--strict", is_flag=True, help="Fail what is inconclusive too.")
@_single_value_option("--format", "output_format", type=click.Choice(["text", "json"]), help="text by default.")
def check(
    file: Path,
    study_path: Path | None,
    require: tuple[str, ...],
    strict: bool,
    output_format: str | None,
    **options: Any,
) -> int:
    """Check that a locked rule still meets its requirements on FILE. The status is 1 if one is breached."""
    result = run_check(file, _parse_plan_options(options), study_path, require)
    write_to_stdout(
        [
            (check_output.render_check_json if output_format == "json" else check_output.render_check_text)(
                result
            ).encode(errors="replace")
        ]
    )
    return int(result.verdict != MET if strict else result.verdict == BREACHED)


@click.command(
    context_settings=_CONTEXT_SETTINGS,
    params=[_to_click_option(option) for option in get_public_options(Plan).values()],
)
@click.argument("file", type=click.Path(path_type=Path), required=False)
@_single_value_option(
    "--study", "study_path", type=_FILE_PATH_TYPE, help="Apply a study file to FILE. Other options override it."
)
@_single_value_option(
    "--save", type=_FILE_PATH_TYPE, help="Write the plan as a study file (.cutline). It holds no row."
)
@_single_value_option(
    "--format", "output_format", type=click.Choice(FORMATS), help="By default what --output ends in, or text."
)
@_single_value_option("--table", type=click.Choice(TABLE_NAMES), help="One table, as CSV or JSON.")
@_single_value_option("-o", "--output", type=_FILE_PATH_TYPE, help="Write here instead of to standard output.")
def report(
    file: Path | None,
    study_path: Path | None,
    save: Path | None,
    output_format: str | None,
    table: str | None,
    output: Path | None,
    **options: Any,
) -> None:
    """Print the app's numbers for FILE, which is data or a study file."""
    validate, output_format = options.pop("validate"), output_format or infer_output_format(output)
    check_output_path(output, file, study_path, save)
    check_output_path(save, file)
    plan_options = _parse_plan_options(options)
    if output_format == "csv" or table:
        _reject_analysis_options(plan_options | {"validate": validate})
    study = open_study(file, plan_options, study_path, validate)
    if save:
        study.save(save)
    if output:
        study.write(output, output_format, table)
    else:
        write_to_stdout(render_output(study, output_format, table))
    if output or output_format != "text":  # a text report on stdout already includes the notes
        for note in study.notes:
            click.echo(replace_control_characters(f"cutline: {note}"), err=True)


def _reject_analysis_options(plan_options: dict[str, Any]) -> None:
    for analysis in ANALYSES:
        if any(plan_options.get(name) for name in analysis.option_names):
            raise InputError(f"One table cannot hold {analysis.title}. Use text, JSON or HTML, without --table.")


def run() -> int:
    """Run the `cutline` console script and return its exit status."""
    status = main()
    gc.freeze()  # skip the garbage collection at exit, which takes a tenth of a small report's run time
    return status


def _show_progress(task: str, fraction: float) -> None:
    """Print the progress of `task`, then return the cursor to column 0 so that later output overwrites it."""
    click.echo(f"\033[K{f'{task}: {fraction:.0%}' if fraction < 1 else ''}\r", nl=False, err=True)


def _format_cli_option(name: str, value: Any) -> str:
    flag = f"--{name.replace('_', '-')}"
    return (
        flag
        if value is None or value is True
        else " ".join(f"{flag}={quote_shell_argument(str(item))}" for item in ensure_list(value))
    )


def main(arguments: list[str] | None = None) -> int:
    """Run the command in `arguments` (by default `sys.argv[1:]`), print any error, and return the exit status."""
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        if command := {"report": report, "check": check}.get("".join(arguments[:1])):
            with progress.use_progress_callback(_show_progress if sys.stderr.isatty() else None):
                return int(command.main(arguments[1:], f"cutline {arguments[0]}", standalone_mode=False) or 0)
        return int(launch_app.main(arguments, "cutline", standalone_mode=False) or 0)
    except InputError as error:
        message = f"{error} {_HINTS_BY_OPTION.get(error.option or '') or error.format_advice(_format_cli_option)}"
    except click.ClickException as error:
        message = error.format_message()
    except MemoryError:
        message = "There is not enough memory for this file. Keep only the columns that you need."
    except click.Abort:
        return 130
    click.echo(replace_control_characters(f"cutline: {message.strip()}"), err=True)
    return 2
