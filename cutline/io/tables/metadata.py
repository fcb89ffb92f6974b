"""What is known about a table's file, apart from its cells."""

from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class RaggedRow:
    """A row whose number of cells differs from the header's."""

    row_number: int
    cell_count: int


@dataclass(slots=True)
class TableMetadata:
    """The description of a file, which its reader fills in. A view of some rows shares its parent's instance."""

    original_names: dict[str, str]  # by column name, the heading as written in the file
    sheet_names: Sequence[str] = ()
    sheet_name: str | None = None  # the sheet that was read
    column_offset: int = 0  # the number of empty columns to the left of the table in its sheet
    is_decimal_point_default: bool = True  # whether an otherwise ambiguous "1.286" is read as a decimal
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    format_details: list[str] = field(default_factory=list)  # phrases for how the file was read, such as "semicolons"
    value_labels: dict[str, dict[float, str]] = field(default_factory=dict)  # by column, the label of each numeric code
    # By column, the inclusive ranges of codes that the file declares missing. A single code has equal ends.
    missing_ranges: dict[str, list[tuple[float, float] | tuple[str, str]]] = field(default_factory=dict)
    ragged_rows: list[RaggedRow] = field(default_factory=list)
