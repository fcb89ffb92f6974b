"""Exceptions for input that the user can fix, and helpers that format their messages."""

import difflib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class SuggestedFix:
    """Option values that resolve an `InputError`: a button in the app, and options in the other interfaces."""

    text: str
    option_values: Mapping[str, Any]
    detail: str = ""
    is_former_default: bool = False  # whether older versions applied it without asking, so saved studies assume it


class InputError(ValueError):
    """Input that cannot be used. The message says what to change.

    `option` names the option that would resolve the error, and `fixes` suggest values, so that each interface can refer
    to its own controls.
    """

    def __init__(self, message: str, option: str | None = None, fixes: Sequence[SuggestedFix] = ()) -> None:
        super().__init__(message)
        self.option, self.fixes = option, tuple(fixes)

    @property
    def former_default(self) -> SuggestedFix | None:
        """The fix that older versions applied without asking, or None."""
        return next((fix for fix in self.fixes if fix.is_former_default), None)

    def describe_saved_fix(self, fix: SuggestedFix) -> str:
        """Return this message, followed by the `fix` that a saved study keeps."""
        return f"{self} The study was saved with this answer, which is kept: {fix.text}."

    def format_advice(self, format_option: Callable[[str, Any], str]) -> str:
        """Return a sentence that says which options resolve the error, or "" if there are none.

        `format_option(name, value)` writes an option in the interface's syntax, or only its name if the value is None.
        """
        needs_values = any(  # a list of values is long, or the message does not mention its last item
            isinstance(value, tuple) and (len(value) > 2 or any(str(item) not in str(self) for item in value[-1:]))
            for fix in self.fixes
            for value in fix.option_values.values()
        )
        if len({tuple(fix.option_values) for fix in self.fixes}) > 1 or len(self.fixes) == 1 or needs_values:
            alternatives = [
                f"{fix.text}: "
                f"{' '.join(format_option(*name_and_value) for name_and_value in fix.option_values.items())}"
                for fix in self.fixes
            ]
            return f"{'; '.join(alternatives)}."
        return f"Use {format_option(self.option, None)}." if self.option else ""


class AmbiguousInputError(InputError):
    """Valid input that has more than one interpretation, so the user must choose."""


def quote_value(value: object, max_length: int = 60) -> str:
    """Return `value` in double quotes, with whitespace collapsed, truncated to `max_length` characters."""
    text = " ".join(str(value)[: 4 * max_length].split())
    return f'"{text}"' if len(text) <= max_length else f'"{text[:max_length]}…"'


def join_truncated(items: Sequence[str], max_items: int = 8, total_count: int | None = None) -> str:
    """Join the first `max_items` of `items` with commas, and append how many more there are.

    Pass `total_count` if `items` holds only the first of the items.
    """
    total_count = len(items) if total_count is None else total_count
    suffix = f" and {total_count - max_items:,} more" if total_count > max_items else ""
    return ", ".join(items[:max_items]) + suffix


def suggest_close_match(word: str, candidates: Iterable[str]) -> str:
    """Return a "Did you mean" sentence for the closest of `candidates` to `word`, or "" if none is close."""
    matches = difflib.get_close_matches(word[:100], list(candidates), n=1)
    return f" Did you mean {quote_value(matches[0])}?" if matches else ""
