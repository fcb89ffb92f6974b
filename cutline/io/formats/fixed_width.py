"""Convert printed tables, which are aligned with spaces or have borders, to delimited text."""

import re
from collections import Counter

from cutline.io import limits
from cutline.io.sources.base import Buffer, to_arrow_buffer

_BOX_DRAWING_PATTERN = "[\u2500-\u257f]"
_BORDER_PATTERN = re.compile(
    rf"^(?=.*(?:---|===|{_BOX_DRAWING_PATTERN}{{3}}))(?:[ \t|+:=-]|{_BOX_DRAWING_PATTERN})+(?=\r?$)", re.MULTILINE
)
_ROW_COUNT_PATTERN = re.compile(r"^[(\[]\d+ rows?(?: x \d+ columns)?[)\]](?=\s*\Z)", re.MULTILINE)
_VERTICAL_BAR_TRANSLATION = str.maketrans(dict.fromkeys("│┆┃║", "|"))


def _decode_without_footer(text: Buffer) -> str:
    limits.check_size(len(text), limits.MAX_JSON_BYTES, "for a printed table")
    return _ROW_COUNT_PATTERN.sub("", str(text, "utf-8"))


def strip_borders(text: Buffer, first_lines: list[bytes]) -> Buffer | None:
    """Return `text` without horizontal borders, or None if `first_lines` has none.

    Border lines become empty, so that row numbers are preserved. Vertical borders become "|".
    """
    if not _BORDER_PATTERN.search(b"".join(first_lines[:20]).decode("utf-8", "replace")):
        return None
    return to_arrow_buffer(
        _BORDER_PATTERN.sub("", _decode_without_footer(text)).translate(_VERTICAL_BAR_TRANSLATION).encode()
    )


def convert_padding_to_tabs(text: Buffer, first_lines: list[bytes]) -> Buffer | None:
    """Return the space-separated `text` with tabs as separators, or None if it needs no conversion.

    It is converted if `first_lines` shows that its columns are aligned, or that its header is a comment.
    """
    lines = [line.decode("utf-8", "replace").rstrip() for line in first_lines[:100] if line.strip()]
    if not any(line.startswith((" ", "# ")) or "  " in line for line in lines):
        return None
    # Single spaces are kept inside cells if splitting on wider gaps gives every line the same number of cells.
    cell_counts = Counter(len(re.split("  +", line.strip())) for line in lines[1:])
    header_cell_count = len(re.split("  +", lines[0].removeprefix("#").strip()))
    has_wide_gaps = len(cell_counts) == 1 and 1 < min(cell_counts) <= header_cell_count + 1 and header_cell_count > 1
    trimmed_text = re.sub(r"(?m)^(?:# )? *| +(?=\r?$)", "", _decode_without_footer(text))
    return to_arrow_buffer(re.sub("  +" if has_wide_gaps else " +", "\t", trimmed_text).encode())
