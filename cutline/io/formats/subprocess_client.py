"""Run a native parser in a subprocess, so that a crash or memory exhaustion cannot end the main process."""

import os
import pickle
import subprocess
import sys
from pathlib import Path
from typing import Any

from cutline.exceptions import InputError, quote_value
from cutline.io import limits


def run_in_subprocess(
    parser_name: str, uncompressed_size: int, file_description: str, *arguments: object
) -> dict[str, Any]:
    """Run the parser `parser_name` on `arguments` in a subprocess, and return its result.

    `uncompressed_size`, in bytes, determines the memory limit. `file_description` names the input in error messages.
    """
    memory_limit = min(limits.BASE_PARSER_BYTES + 40 * uncompressed_size, limits.MAX_PARSER_BYTES)
    process = subprocess.run(
        [sys.executable, "-P", Path(__file__).with_name("subprocess_worker.py")],
        input=pickle.dumps((parser_name, memory_limit, arguments)),
        capture_output=True,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        check=False,
    )
    if process.returncode:
        raise InputError(
            f"The {file_description} is damaged, or expands past the limit of {memory_limit / 2**20:,.0f} MB when "
            f"opened. Save it as CSV."
        )
    result: dict[str, Any] = pickle.loads(process.stdout)
    if "error" in result:
        raise InputError(
            f"The {file_description} cannot be opened: {quote_value(result['error'], 200)}. Save it again, or as CSV."
        )
    return result
