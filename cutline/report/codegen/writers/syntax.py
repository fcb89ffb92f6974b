"""Helpers shared by the code generators: column headings and string literals."""

import re
from collections.abc import Callable

from cutline.exceptions import quote_value
from cutline.io.tables.base import Table
from cutline.report.codegen.expression import UnsupportedRuleError


def get_heading(table: Table, column: str) -> str:
    """Return the heading of `column` as the source of `table` spells it.

    Raise `UnsupportedRuleError` if several columns have that heading.
    """
    heading = table.metadata.original_names[column]
    if list(table.metadata.original_names.values()).count(heading) > 1:
        raise UnsupportedRuleError(f"The source has several columns named {quote_value(heading)}. Rename all but one.")
    return heading


def split_literal(text: str, quote: Callable[[str], str], write_character: Callable[[str], str]) -> list[str]:
    """Split `text` into expressions whose concatenation equals it.

    `quote` formats ordinary substrings. `write_character` formats by code point the characters that are unsafe in a
    literal: non-printing characters, which pasting may change; the backslash, whose meaning depends on server settings;
    and the $ of ${, which Spark substitutes even in a literal.
    """
    special_characters = {char for char in text if not char.isprintable()} | {"\\"}
    parts = re.split(f"([{re.escape(''.join(special_characters))}]|[$](?=[{{]))", text)
    return [(write_character if index % 2 else quote)(part) for index, part in enumerate(parts) if part] or [quote("")]
