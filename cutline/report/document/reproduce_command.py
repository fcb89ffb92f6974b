"""Build the command line that reproduces a study."""

import re
import shlex
import shutil
import sys
from pathlib import Path

from cutline.options import get_options
from cutline.paths import APP_DIRECTORY, EXAMPLES_DIRECTORY
from cutline.study.context import StudyContext
from cutline.tasks import Capability


def quote_shell_argument(text: str) -> str:
    """Quote `text` as one shell argument, if it needs quoting.

    Double quotes are used wherever they are safe, because the Windows shell supports no other kind.
    """
    if re.fullmatch(r"[\w./:+-]+", text, re.ASCII):
        return text
    return shlex.quote(text) if re.search(r'["`\\!\n]|\$.', text) else f'"{text}"'


def build_reproduction_instructions(study: StudyContext) -> tuple[str, str]:
    """Return the command that reproduces `study`, and a sentence that says which directory to run it in.

    `make run` does not put `cutline` on the PATH, so in a checkout the command may use .venv/bin/cutline.
    """
    has_data_file = study.cases.supports(Capability.COLUMNS)
    if shutil.which("cutline") or Path(sys.prefix) != APP_DIRECTORY / ".venv":
        return build_report_command(study), "Run it in the folder that holds the data." if has_data_file else ""
    is_example = getattr(study.cases.source, "path", None) == EXAMPLES_DIRECTORY / study.cases.name
    command_line = build_report_command(study, ".venv/bin/cutline", "data/" if is_example else "")
    return command_line, "Run it in Cutline's own folder" + (
        "." if is_example or not has_data_file else ", with the data's whole path."
    )


def build_report_command(study: StudyContext, program: str = "cutline", directory_prefix: str = "") -> str:
    """Return the `cutline report` command line for `study`.

    `program` is the executable, and `directory_prefix` is prepended to the name of the data file.
    """
    data_path, options = directory_prefix + study.cases.name, get_options(type(study.plan))
    arguments = [program, "report"]
    if study.cases.supports(Capability.COLUMNS):
        arguments.append(quote_shell_argument(f"./{data_path}" if data_path.startswith("-") else data_path))
    for key, texts in study.plan.to_texts().items():
        option = options[key]
        arguments += [
            option.cli_flag if option.default is False else f"{option.cli_flag}={quote_shell_argument(text)}"
            for text in texts
        ]
    return " ".join(arguments)
