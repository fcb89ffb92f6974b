"""Progress reporting for long computations. A callback can cancel the computation by raising an exception."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

ProgressCallback = Callable[[str, float], object]  # takes the task's description and the fraction completed
_CALLBACK: ContextVar[ProgressCallback | None] = ContextVar("progress_callback", default=None)


def report_progress(description: str, fraction: float) -> None:
    """Send the task's `description` and completed `fraction` to the current progress callback, if there is one."""
    if callback := _CALLBACK.get():
        callback(description, fraction)


@contextmanager
def use_progress_callback(callback: ProgressCallback | None) -> Iterator[None]:
    """Send progress reports to `callback` within the `with` block. None disables reporting."""
    token = _CALLBACK.set(callback)
    try:
        yield
    finally:
        _CALLBACK.reset(token)
