"""The abstract base class of all presenters."""

from abc import ABC, abstractmethod

from cutline.report.document.elements import Section
from cutline.report.document.json_records import JsonObject
from cutline.study.context import StudyContext


class Presenter[Result](ABC):
    """The rendering of one analysis's `Result` in each output format."""

    @abstractmethod
    def build_section(self, study: StudyContext, result: Result) -> Section | None:
        """Build the section that presents `result` for `study`, starting with its conclusion.

        The app, the terminal output and the HTML report all render this section.
        """

    @abstractmethod
    def to_json(self, study: StudyContext, result: Result) -> JsonObject:
        """Return the keys that `result` adds to the JSON report of `study`."""

    @abstractmethod
    def to_records(self, study: StudyContext, result: Result) -> list[JsonObject]:
        """Return `result` as the rows of the analysis's table for `study`."""

    @abstractmethod
    def describe_methods(self, study: StudyContext, result: Result) -> list[str]:
        """Return the sentences about `result` for the Methods paragraph of `study`."""

    @abstractmethod
    def describe_results(self, study: StudyContext, result: Result) -> list[str]:
        """Return the sentences about `result` for the Results paragraph of `study`."""
