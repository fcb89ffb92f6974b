"""Parse Hive partitions: a directory named `site=north` gives the value of a column that its files omit."""

from collections.abc import Collection
from urllib.parse import unquote

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def parse_partition_values(relative_path: str, stored_columns: Collection[str] = ()) -> dict[str, str]:
    """Return the partition columns and values in `relative_path`, with "" for null.

    Columns in `stored_columns` are omitted, so that their stored values take precedence.
    """
    stored_keys = {name.casefold() for name in stored_columns}
    pairs = (directory.split("=", 1) for directory in relative_path.split("/")[:-1] if "=" in directory)
    return {
        unquote(name): "" if value == _NULL_PARTITION else unquote(value)
        for name, value in pairs
        if name and unquote(name).casefold() not in stored_keys
    }
