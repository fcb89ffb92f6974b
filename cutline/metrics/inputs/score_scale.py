"""Format and parse a score's values: plain numbers, numbers with a unit, titres, or ordinal levels."""

from dataclasses import dataclass

from cutline.exceptions import InputError, join_truncated, quote_value
from cutline.pickling import Picklable
from cutline.utils.number_format import format_exact, parse_number
from cutline.utils.text import normalize_name

_BEYOND_PREFIX = "beyond "


@dataclass(frozen=True)
class ScoreScale(Picklable):
    """The notation of a score: its unit or prefix and, if it is discrete, its levels and their names."""

    unit: str = ""
    prefix: str = ""  # "1:" for titres
    levels: tuple[float, ...] = ()  # the possible values of a discrete score, ascending
    level_names: tuple[str, ...] = ()  # one for each level, if the levels are named

    def find_first_positive_level(self, threshold: float, lower_is_positive: bool) -> float | None:
        """Return the level nearest `threshold` that it predicts positive, given `lower_is_positive`, or None."""
        if lower_is_positive:
            return max((level for level in self.levels if level <= threshold), default=None)
        return min((level for level in self.levels if level >= threshold), default=None)

    def get_threshold_beyond_levels(self, lower_is_positive: bool) -> float:
        """Return a threshold that predicts every level negative, given the direction `lower_is_positive`."""
        return self.levels[0] - 1 if lower_is_positive else self.levels[-1] + 1

    def format_threshold(self, threshold: float, lower_is_positive: bool = False) -> str:
        """Format `threshold` as a number, or as the first named level that is positive given `lower_is_positive`."""
        if not self.level_names:
            return self.prefix + format_exact(threshold)
        level = self.find_first_positive_level(threshold, lower_is_positive)
        return (
            _BEYOND_PREFIX + self.level_names[0 if lower_is_positive else -1]
            if level is None
            else self.level_names[self.levels.index(level)]
        )

    def parse_threshold(self, text: str, lower_is_positive: bool = False) -> float:
        """Parse `text`, which is a number or the output of `format_threshold` for the same `lower_is_positive`."""
        levels_by_name = dict(zip(map(normalize_name, self.level_names), self.levels, strict=False))
        if levels_by_name and normalize_name(text).startswith(_BEYOND_PREFIX):
            return self.get_threshold_beyond_levels(lower_is_positive)
        if normalize_name(text) in levels_by_name:
            return levels_by_name[normalize_name(text)]
        try:
            return parse_number(text.strip().removeprefix(self.prefix).removesuffix(self.unit), "The threshold")
        except InputError:
            if not self.level_names:
                raise
            raise InputError(
                f"The threshold must be one of {join_truncated(self.level_names, 20)}, not {quote_value(text)}."
            ) from None


NUMERIC_SCALE = ScoreScale()
