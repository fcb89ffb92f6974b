"""The abstract base class of all analyses."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from cutline.exceptions import InputError
from cutline.metrics.curves.score_bins import format_needs_rows_message
from cutline.options import get_options
from cutline.study.context import StudyContext
from cutline.study.plan import Plan
from cutline.tasks import Capability


@dataclass(frozen=True)
class DroppedOption:
    """A part of a plan that is incompatible with the data, with the reason."""

    description: str
    error: InputError
    changes: dict[str, Any]  # the field values that remove it from the plan

    def __str__(self) -> str:
        if fix := self.error.former_default:
            return self.error.describe_saved_fix(fix)
        return f"Dropped {self.description}. {self.error}"


class Analysis[Result](ABC):
    """An optional analysis that computes a `Result` from a study. `cutline.report.analyses` presents the result."""

    key: str  # its name in `Study.table`
    title: str  # a noun phrase that completes the message "Dropped ..."
    option_names: tuple[str, ...]  # setting any of these plan options requests the analysis
    required_capabilities: ClassVar[Capability]
    unsupported_reasons: ClassVar[Mapping[Capability, str]] = {}  # overrides the default reason for a capability

    def is_requested(self, plan: Plan) -> bool:
        """Return whether `plan` sets any of this analysis's options."""
        return any(plan.get_values(*self.option_names).values())

    def find_option_to_drop(self, study: StudyContext) -> DroppedOption | None:
        """Return the next option to drop if this analysis is requested but does not apply to `study`, or None."""
        try:
            if self.is_requested(study.plan):
                if reason := self.get_unsupported_reason(study):
                    raise InputError(reason)
                self.check_preconditions(study)
        except InputError as error:
            if fix := error.former_default:
                return DroppedOption(
                    self.title, error, study.plan.get_values(*self.option_names) | dict(fix.option_values)
                )
            plan_options = get_options(type(study.plan))
            return DroppedOption(self.title, error, {name: plan_options[name].default for name in self.option_names})
        return None

    def get_unsupported_reason(self, study: StudyContext) -> str:
        """Return a one-line reason for the first required capability that `study` lacks, or "" if it has them all."""
        name = self.title[0].upper() + self.title[1:]
        reasons = {
            Capability.SCORE: f"{name} needs a score, and these are predictions alone.",
            Capability.TWO_CLASSES: f"{name} is for two classes: take one class against the rest.",
            Capability.COLUMNS: "Four counts have no rows to test on. Pin them, and type the other sample's "
            "beside them.",
            Capability.SINGLE_ROWS: format_needs_rows_message(name),
            **self.unsupported_reasons,
        }
        for capability in self.required_capabilities:
            if not study.cases.supports(capability):
                return reasons[capability]
        return ""

    @abstractmethod
    def check_preconditions(self, study: StudyContext) -> None:
        """Raise `InputError` if this analysis cannot run on `study`. Repeated calls must be fast."""

    @abstractmethod
    def compute_result(self, study: StudyContext) -> Result:
        """Run the analysis on `study`. Expensive steps must use `study.cache`."""

    def has_validated_chosen_cut(self, study: StudyContext, result: Result) -> bool:
        """Return whether `result` evaluates the chosen cut of `study` on cases that were not used to select it."""
        return False
