"""The definition of groups: by a column's text, by numeric bands, or by calendar periods."""

from dataclasses import dataclass

from cutline.pickling import Picklable

NO_GROUP = "(blank)"
PERIODS = ("day", "week", "month", "quarter", "year")


@dataclass(frozen=True)
class Grouping(Picklable):
    """The column that assigns rows to groups, and the names and ranges of those groups."""

    column: str
    names: tuple[str, ...]  # indexed by group code
    bands: str | None = None  # the value of the `bands` option
    # For bands and periods: each group's half-open range [start, end). A date is a number such as 20240131.
    ranges: tuple[tuple[float, float], ...] = ()

    @property
    def is_by_period(self) -> bool:
        """Whether the groups are calendar periods."""
        return self.bands in PERIODS
