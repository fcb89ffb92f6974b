"""Encode a plan, without data, as a URL query string. Names from the user's files appear only as short hashes."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any
from urllib.parse import parse_qs, urlencode

from cutline.exceptions import InputError, quote_value
from cutline.io.detection.groups import group_rows
from cutline.io.detection.prediction_columns import list_class_column_pairs
from cutline.io.options import ColumnOptions, ReadOptions
from cutline.io.tables.base import Table
from cutline.metrics.inputs.labels import normalize_label
from cutline.options import OptionFlag, get_options, get_public_options
from cutline.study.plan import Plan
from cutline.study.study_file import DataReference
from cutline.ui.state.examples import DEFAULT_EXAMPLE, EXAMPLES
from cutline.ui.state.snapshot import PORTABLE_OPTIONS, DatasetState
from cutline.utils.text import clean_text

QueryParameters = dict[str, list[str]]
USER_FILE_KEY = "own"
MAX_QUERY_VALUES = 500
_HASH_PREFIX = "~"
_PARAMETER_NAMES = {name: option.query_name or name for name, option in get_public_options(Plan).items()}


def to_query_parameters(plan: Plan) -> QueryParameters:
    """Convert `plan` to query parameters.

    `strategy` is always present, even if empty. It marks the link as complete: omitted options have their defaults.
    """
    # slider_strategy is omitted: it is derived from the slider's threshold, which the user may edit in the URL.
    parameters = {
        _PARAMETER_NAMES[name]: texts for name, texts in plan.without_options("slider_strategy").to_texts().items()
    }
    return parameters | {"strategy": parameters.get("strategy", [""])}


def parse_plan(parameters: QueryParameters, base_plan: Plan) -> Plan:
    """Return `base_plan` with the options in the query `parameters`.

    `base_plan` supplies the read options if the link names no column, and every option that an incomplete, manually
    typed link omits.
    """
    option_texts = {
        name: parameters[parameter_name]
        for name, parameter_name in _PARAMETER_NAMES.items()
        if parameter_name in parameters
    }
    if "strategy" in option_texts:
        option_texts["strategy"] = [text for text in option_texts["strategy"] if text]
        base_plan = Plan(slider=base_plan.slider).merge_options(base_plan.extract_options(ReadOptions))
    options = Plan.parse_options(option_texts, lambda option: f"Its {_PARAMETER_NAMES[option.name]}")
    if options.get("label"):
        base_plan = base_plan.without_options(*(get_options(ColumnOptions).keys() - {"score"}))
    if options.get("score", base_plan.score) != base_plan.score:
        base_plan = base_plan.without_options(
            *base_plan.get_values_with_flag(OptionFlag.SCORE_SPECIFIC)
        ).without_manual_thresholds()
    return replace(base_plan, **options)


def build_query(key: str, dataset_state: DatasetState) -> str:
    """Return the query string for `dataset_state`, which is stored under `key`.

    It is empty for the unmodified default example, and complete otherwise.
    """
    plan = dataset_state.plan
    if key not in EXAMPLES:
        file_parameters = {"data": [USER_FILE_KEY], "sha": [dataset_state.data.sha256[:12]]}
        return urlencode(file_parameters | to_query_parameters(_hash_private_names(plan)), doseq=True)
    if key == DEFAULT_EXAMPLE and plan == EXAMPLES[key].plan:
        return ""
    if plan.extract_options(ReadOptions) == EXAMPLES[key].plan.extract_options(ReadOptions) and not (
        plan.rivals or plan.pinned
    ):
        plan = plan.merge_options(ReadOptions())
    # An example's validation source is a user's file, so its names are hashed too.
    plan = replace(plan, **_hash_private_names(plan).get_values("validate", "validate_with"))
    return urlencode({"data": [key]} | to_query_parameters(plan), doseq=True)


def has_state_parameters(query: str) -> bool:
    """Return whether the query string `query` names a dataset or a plan option."""
    return bool(_parse_query(query).keys() & {"data", *_PARAMETER_NAMES.values()})


def parse_link(query: str) -> tuple[str, DatasetState]:
    """Parse the query string `query` into a key (an example's name or `USER_FILE_KEY`) and a dataset state."""
    parameters = _parse_query(query)
    if sum(map(len, parameters.values())) > MAX_QUERY_VALUES:
        raise InputError("It has too many pins or strategies.")
    dataset_key = parameters.get("data", [DEFAULT_EXAMPLE])[0]
    if dataset_key == USER_FILE_KEY:
        if "units" in parameters:  # a version 1 link holds only one hash, of the score and its direction
            parameters["score"] = [_HASH_PREFIX + parameters["units"][0]]
        return dataset_key, DatasetState(
            DataReference("", parameters.get("sha", [""])[0]), parse_plan(parameters, DatasetState.create_empty().plan)
        )
    if dataset_key not in EXAMPLES:
        raise InputError(f"There is no example called {quote_value(dataset_key)}.")
    dataset_state = DatasetState.from_example(dataset_key)
    plan = parse_plan(parameters, dataset_state.plan)
    user_options = {
        name
        for name in PORTABLE_OPTIONS
        if (getattr(plan, name) or None) != (getattr(dataset_state.plan, name) or None)
    }
    return dataset_key, replace(dataset_state, plan=plan, user_options=frozenset(user_options))


def _parse_query(query: str) -> QueryParameters:
    return parse_qs(query.removeprefix("?"), keep_blank_values=True)


def hash_name(name: str) -> str:
    """Return the short, prefixed hash that represents `name` in a link."""
    return _HASH_PREFIX + hashlib.sha256(name.encode(errors="replace")).hexdigest()[:8]


def is_hashed_name(name: str) -> bool:
    """Return whether `name` has the prefix and length of a result of `hash_name`."""
    return name.startswith(_HASH_PREFIX) and len(name) == len(hash_name(""))


def _map_names(value: Any, rename: Any) -> Any:
    return tuple(map(rename, value)) if isinstance(value, tuple) else value and rename(value)


def _hash_private_names(plan: Plan) -> Plan:
    def ensure_hashed(name: str) -> str:
        return name if is_hashed_name(name) or not name else hash_name(name)

    def hash_override(pair: str) -> str:
        name, _, value = pair.partition("=")
        return f"{name}={ensure_hashed(value)}" if name.replace("-", "_") in private_options else pair

    def hash_condition(pair: str) -> str:
        return "=".join(map(ensure_hashed, pair.partition("=")[::2]))

    private_options, hashers = (
        plan.get_values_with_flag(OptionFlag.PRIVATE),
        {"validate_with": hash_override, "where": hash_condition},
    )
    hashed_options = {
        name: _map_names(value, hashers.get(name, ensure_hashed)) for name, value in private_options.items()
    }
    return _rename_groups(replace(plan, **hashed_options), ensure_hashed)


def _rename_groups(plan: Plan, rename: Callable[[str], str]) -> Plan:
    """Apply `rename` to the group names in fixed per-group thresholds, and update the ids that contain them."""
    renamed_by_id = {
        strategy.id: replace(strategy, objective=strategy.objective.rename_groups(rename)) for strategy in plan.strategy
    }
    chosen, *trade = (
        renamed_by_id[cut_id].id if cut_id and cut_id in renamed_by_id else cut_id
        for cut_id in (plan.chosen, *plan.trade)
    )
    strategies = tuple(renamed_by_id.get(strategy.id, strategy) for strategy in plan.strategy)
    return replace(plan, strategy=strategies, chosen=chosen, trade=tuple(filter(None, trade)))


def resolve_hashes(plan: Plan, names: Iterable[str], *option_names: str) -> Plan:
    """Return `plan` with each hash in the options `option_names` replaced by its match in `names`, if any."""
    name_by_hash = {hash_name(name): name for name in names}
    return replace(
        plan,
        **{
            name: _map_names(value, lambda text: name_by_hash.get(text, text))
            for name, value in plan.get_values(*option_names).items()
        },
    )


def _resolve_condition(pair: str, table: Table) -> str:
    """Resolve the hashed COLUMN=VALUE `pair` against `table`. Return it unchanged if no column matches."""
    column, _, value = pair.partition("=")
    if not (name := next((name for name in table.column_names if hash_name(name.partition("=")[0]) == column), None)):
        return pair
    conditions = (f"{name}={clean_text(text)}" for text in table.read_categories(name).texts)
    return next((text for text in conditions if hash_name(text.partition("=")[2]) == value), f"{name}={value}")


def resolve_hashed_names(plan: Plan, table: Table) -> Plan:
    """Return a link's `plan` with its hashes replaced by the matching columns, labels and groups of `table`."""
    for name in table.column_names:
        for lower_is_positive in (False, True):
            if plan.score == hash_name(f"{name}{lower_is_positive}"):
                plan = replace(plan, score=name, lower_is_positive=lower_is_positive)
    plan = resolve_hashes(
        plan,
        table.column_names,
        *plan.get_values_with_flag(OptionFlag.COLUMN),
        *(["positive", "negative"] if plan.class_column else []),
    )
    plan = replace(plan, where=tuple(_resolve_condition(pair, table) for pair in plan.where))
    if plan.class_score and plan.label in table.column_names:
        plan = resolve_hashes(plan, list_class_column_pairs(table, plan.label), "class_score")
    for column, option_names in ((plan.label, ("positive", "negative")), (plan.split, ("test",))):
        if column and column in table.column_names:
            texts = list(map(clean_text, table.read_categories(column).texts))
            plan = resolve_hashes(plan, [*texts, *map(normalize_label, texts)], *option_names)
    group, bands = plan.rule_grouping
    if plan.needs_groups and group and group in table.column_names:
        group_names = group_rows(table, group, bands).grouping.names
        name_by_hash = {
            hash_name(spelling): name
            for name in group_names
            for spelling in (name, name.lower(), name.upper(), name.title())
        }
        plan = _rename_groups(plan, lambda name: name_by_hash.get(name, name))
    return plan
