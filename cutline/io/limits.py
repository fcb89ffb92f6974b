"""Size limits above which a file is rejected. They are documented in docs/files.md."""

from cutline.exceptions import InputError

MAX_FILE_BYTES = 2**30
MAX_DECOMPRESSED_BYTES = 2**31
MAX_JSON_BYTES = 2**28  # for text that must be parsed into Python objects
MAX_ROWS = 100_000_000
MAX_COLUMNS = 5_000
MAX_SHEET_ROWS = 1_048_576
MAX_SHEET_CELLS = 25_000_000
# Memory of the subprocess that parses a workbook or an SPSS, Stata or SAS file.
BASE_PARSER_BYTES, MAX_PARSER_BYTES = 2**29, 2**32
MAX_JSON_DEPTH = 100
MAX_RAGGED_ROWS = 10_000


def check_size(size: int, limit: int, suffix: str) -> None:
    """Raise `InputError` if `size` exceeds `limit`. In the message, `suffix` (such as "rows") follows the limit."""
    if size > limit:
        limit_text = (
            f"{limit / 2**20:,.0f} MB {suffix}" if limit > 2**20 and limit % 2**20 == 0 else f"{limit:,} {suffix}"
        )
        raise InputError(
            f"The file is past the limit of {limit_text.strip()}. Keep only the columns that you need, "
            "or save it as Parquet or CSV and give its path to the cutline command, which can aggregate it from disk."
        )
