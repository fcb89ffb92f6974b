"""Controlled Streamlit widgets: each displays a value from the workspace and reports changes to a callback.

Callbacks run through `run_callback`. Streamlit retains them, so they must capture the workspace and never a dataset.
"""

import secrets
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import streamlit as st

from cutline.ui.components.rendering import get_workspace
from cutline.ui.handlers.events import run_callback


def _bind_widget(name: str, value: object, on_change: Callable[[Any], object], labels: object = None) -> dict[str, Any]:
    """Return the `key` and `on_change` arguments for the widget `name`.

    If its state differs from `value`, as after an undo or a rejected edit, a new key makes Streamlit recreate it.
    """
    state, workspace = st.session_state, get_workspace()
    prefix = f"{name}_{hash(labels)}"
    key = state.setdefault(f"key_of_{name}", "")
    if not key.startswith(prefix) or key not in state or state[key] != value:
        key = state[f"key_of_{name}"] = f"{prefix}_{secrets.token_hex(4)}"
    return {"key": key, "on_change": lambda: run_callback(workspace, partial(on_change, state[key]))}


def make_plan_setter(option: str) -> Callable[[Any], None]:
    """Return a callback that sets `option` on the current workspace's plan."""
    workspace = get_workspace()
    return lambda value: workspace.set_options(**{option: value})


def make_view_setter(name: str) -> Callable[[Any], None]:
    """Return a callback that sets `name` in the current workspace's view state."""
    return partial(get_workspace().view_state.__setitem__, name)


def build_select_options(values: Sequence[str], *selected_values: str | None) -> dict[Any, str]:
    """Return select options that label each of `values` with itself.

    `selected_values` are in use, so they are included even if `values` lacks them. None is skipped.
    """
    return {value: value for value in (*values, *selected_values) if value is not None}


def draw_select(
    label: str,
    options: Mapping[Any, str],
    value: Any,
    on_change: Callable[[Any], object],
    name: str = "",
    **widget_options: Any,
) -> None:
    """Draw a select box with `label` and `options` that displays `value` and calls `on_change`.

    `name` identifies the widget, and defaults to `label`. `widget_options` are passed to Streamlit.
    """
    values = list(options)
    index = values.index(value) if value in values else None
    binding = _bind_widget(name or label, value if index is not None else None, on_change, tuple(options.items()))
    st.selectbox(label, values, index, options.__getitem__, **binding, **widget_options)


def draw_multiselect(
    label: str,
    options: Mapping[Any, str],
    values: Sequence[Any],
    on_change: Callable[[Any], object],
    **widget_options: Any,
) -> None:
    """Draw a multiselect with `label` and `options` that displays `values` and calls `on_change`.

    `widget_options` are passed to Streamlit.
    """
    selected_values = [value for value in values if value in options]
    st.multiselect(
        label,
        list(options),
        selected_values,
        options.__getitem__,
        **_bind_widget(label, selected_values, on_change, tuple(options.items())),
        **widget_options,
    )


def draw_segmented_control(
    label: str, options: Mapping[Any, str], value: Any, on_change: Callable[[Any], object], **widget_options: Any
) -> None:
    """Draw a segmented control with `label` and `options` that displays `value` and calls `on_change`.

    `widget_options` are passed to Streamlit.
    """
    binding = _bind_widget(label, value, on_change, tuple(options.items()))
    st.segmented_control(
        label, list(options), default=value, required=True, format_func=options.__getitem__, **binding, **widget_options
    )


def draw_toggle(label: str, value: bool, on_change: Callable[[Any], object]) -> None:
    """Draw a toggle with `label` that displays `value` and calls `on_change`."""
    st.toggle(label, value, **_bind_widget(label, value, on_change))


def draw_integer_input(
    label: str, value: int | None, minimum: int, maximum: int, on_change: Callable[[Any], object], **widget_options: Any
) -> None:
    """Draw an integer field with `label` that displays `value` and calls `on_change`.

    The range from `minimum` to `maximum` is widened to include `value`. `widget_options` are passed to Streamlit.
    """
    if value is not None:
        minimum, maximum = min(minimum, value), max(maximum, value)
    st.number_input(label, minimum, maximum, value, **_bind_widget(label, value, on_change), **widget_options)


def draw_button(label: str, on_click: Callable[[], object], **widget_options: Any) -> None:
    """Draw a button with `label` that calls `on_click`. `widget_options` are passed to Streamlit."""
    st.button(label, on_click=run_callback, args=(get_workspace(), on_click), **widget_options)


def draw_tabs(name: str, draw_by_title: Mapping[str, Callable[[], None]]) -> None:
    """Draw the tab group `name`. Only the open tab's function in `draw_by_title` is called."""
    titles, key = list(draw_by_title), f"{name}_tab"
    active_title = get_workspace().view_state.get(key) if get_workspace().view_state.get(key) in titles else titles[0]
    containers = st.tabs(
        titles, default=active_title, **_bind_widget(key, active_title, make_view_setter(key), tuple(titles))
    )
    with containers[titles.index(str(active_title))]:
        draw_by_title[str(active_title)]()


def draw_expander(title: str, draw_content: Callable[[], None]) -> None:
    """Draw an expander with `title`. `draw_content` is called only while it is open."""
    is_open = bool(get_workspace().view_state.get(title))
    with st.expander(title, is_open, type="compact", **_bind_widget(title, is_open, make_view_setter(title))):
        if is_open:
            draw_content()
