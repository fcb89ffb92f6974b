"""A per-study LRU cache of function results."""

import threading
from collections import defaultdict
from collections.abc import Callable, Hashable
from typing import Any


class ResultCache:
    """A thread-safe cache of the most recently used results of each function.

    The key is the function's positional arguments, so the function must depend on nothing else. A pickled or copied
    cache is empty.
    """

    def __init__(self) -> None:
        self._results_by_function: defaultdict[object, dict[Hashable, Any]] = defaultdict(dict)
        self._lock = threading.Lock()  # a Streamlit script run can still be active when the next one starts

    def __reduce__(self) -> tuple[type[ResultCache], tuple[()]]:
        return ResultCache, ()

    def __call__[Result](
        self, function: Callable[..., Result], *arguments: Hashable, max_entries: int = 1, **unkeyed_arguments: Any
    ) -> Result:
        """Return `function(*arguments)`, from the cache if possible, and keep its latest `max_entries` results.

        `unkeyed_arguments` are passed to `function` but are not part of the key, so they must not affect the result. A
        progress callback is an example.
        """
        with self._lock:
            results = self._results_by_function[function]
            if arguments in results:
                cached_result: Result = results.pop(arguments)
                results[arguments] = cached_result
                return cached_result
        result = function(*arguments, **unkeyed_arguments)
        with self._lock:
            results[arguments] = result
            for stale_key in list(results)[:-max_entries]:
                del results[stale_key]
        return result
