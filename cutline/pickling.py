"""The pickle format: a type's stable name, a format version, and a record of plain values.

`unpickle` is the only function that a pickle refers to, so classes can move without breaking stored pickles.
"""

import dataclasses
import pkgutil
from typing import Any, Self, SupportsIndex, override

from cutline.exceptions import InputError
from cutline.version import VERSION

type Record = dict[str, Any]

FORMAT_VERSION = 2  # version 1 held module paths; cutline.migrations reads it

# The keys are stored in pickles and must never change. The values follow the code.
CLASS_PATHS = frozendict(
    {
        "study": "cutline.api.study:Study",
        "plan": "cutline.study.plan:Plan",
        "file": "cutline.io.sources.base:FileSource",
        "frame": "cutline.io.sources.base:FrameSource",
        "out-of-core files": "cutline.io.sources.lazy:LazySource",
        "rule": "cutline.metrics.decision.rules:Rule",
        "predicted label rule": "cutline.metrics.decision.rules:PredictedLabelRule",
        "grey zone rule": "cutline.metrics.decision.rules:GreyZoneRule",
        "group rule": "cutline.metrics.decision.rules:GroupRule",
        "grouping": "cutline.metrics.inputs.grouping:Grouping",
        "score scale": "cutline.metrics.inputs.score_scale:ScoreScale",
    }
)
_TYPE_NAMES = {path.partition(":")[2]: type_name for type_name, path in CLASS_PATHS.items()}


class Picklable:
    """Base class of the types in `CLASS_PATHS`. By default, the record holds the fields of a dataclass."""

    def to_record(self) -> Record:
        """Return the values from which `from_record` rebuilds this object."""
        assert dataclasses.is_dataclass(self)
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    @classmethod
    def from_record(cls, record: Record) -> Self:
        """Rebuild an object from the `record` that `to_record` returned."""
        return cls(**record)

    @override
    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        type_name = _TYPE_NAMES.get(type(self).__name__)
        if not type_name or pkgutil.resolve_name(CLASS_PATHS[type_name]) is not type(self):
            return super().__reduce_ex__(protocol)  # a user's subclass
        return unpickle, (type_name, FORMAT_VERSION, self.to_record())


def unpickle(type_name: str, version: int, record: Record) -> Any:
    """Rebuild an object of `type_name` from its `record`, which has the format `version`. `pickle.load` calls this."""
    if version > FORMAT_VERSION or type_name not in CLASS_PATHS:
        raise InputError(
            f"This {type_name} was pickled by a newer Cutline than this one, {VERSION}. Upgrade to load it."
        )
    return pkgutil.resolve_name(CLASS_PATHS[type_name]).from_record(record)
