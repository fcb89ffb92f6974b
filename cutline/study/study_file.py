"""Read and write study files: a plan, with the name and SHA-256 of its data.

A study file is parsed, never executed. Without data it is JSON. With data it is a zip archive of that JSON and the data
files.
"""

import io
import json
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath
from typing import Any

from cutline.exceptions import InputError, quote_value
from cutline.io import limits
from cutline.io.sources.base import FileSource, Source, matches_sha256, open_source_path
from cutline.study.saved_rule import SavedRule
from cutline.utils.scalars import ensure_list
from cutline.version import VERSION

STUDY_SUFFIX = ".cutline"
FORMAT, FORMAT_VERSION = "cutline study", 1
MAX_PLAN_BYTES = 2**20
_HEAD_BYTES = 200  # enough to recognise the format
_PLAN_MEMBER = "study.json"
DATA_KEYS = ("data", "second")  # the JSON keys and archive member names of the main data and the validation data


@dataclass(frozen=True)
class DataReference:
    """The name and SHA-256 of a data source, with the source itself if it is available."""

    name: str
    sha256: str
    source: Source | None = None

    @classmethod
    def from_source(cls, source: Source) -> DataReference:
        """Return a reference to `source`."""
        return cls(source.name, source.sha256, source)

    def find_in_directory(self, directory: Path) -> Source | None:
        """Return the attached source or the file of this name in `directory`, or None unless its SHA-256 matches.

        Requiring the hash prevents a study file from making Cutline display any other file.
        """
        path = directory / PureWindowsPath(self.name).name
        try:
            source = self.source or (open_source_path(path) if path.exists() and path.name == self.name else None)
        except InputError, OSError, ValueError:
            return None
        return source if source and matches_sha256(source, self.sha256) else None


@dataclass(frozen=True)
class StudyFile:
    """The contents of a study file."""

    options: Mapping[str, Any]  # the plan, in the form that `Plan.parse_options` accepts
    data: DataReference
    validation_data: DataReference | None = None
    other_plans: tuple[Mapping[str, Any], ...] = ()  # the app's plans for the scores or classes that were not displayed
    saved_rule: SavedRule | None = None


def to_record(saved_study: StudyFile) -> dict[str, Any]:
    """Convert `saved_study` to a JSON-serializable dictionary."""
    references = {
        data_key: {"name": reference.name, "sha256": reference.sha256}
        for data_key, reference in zip(DATA_KEYS, (saved_study.data, saved_study.validation_data), strict=True)
        if reference
    }
    plans: dict[str, Any] = {"plan": saved_study.options} | (
        {"others": saved_study.other_plans} if saved_study.other_plans else {}
    )
    if saved_rule := saved_study.saved_rule:
        plans["locked"] = {
            "rule": saved_rule.rule_text,
            "limits": saved_rule.constraints,
            "cases": saved_rule.case_count,
        }
    return {"format": FORMAT, "version": FORMAT_VERSION, "written_by": VERSION, **references, **plans}


def from_record(record: Any, files: Mapping[str, bytes] | None = None) -> StudyFile:
    """Validate the parsed JSON in `record` and return it as a `StudyFile`.

    `files` holds the bytes of any embedded data files, keyed as in `DATA_KEYS`.
    """
    if not isinstance(record, dict) or record.get("format") != FORMAT or type(record.get("version")) is not int:
        raise InputError("It is not a Cutline study.")
    if record["version"] > FORMAT_VERSION:
        raise InputError(f"It was saved by a newer Cutline than this one, {VERSION}. Upgrade to open it.")
    other_plans = record.get("others", [])
    if not (
        isinstance(other_plans, list) and all(isinstance(plan, dict) for plan in (record.get("plan"), *other_plans))
    ):
        raise InputError("It is damaged: it holds no plan.")

    def parse_reference(data_key: str) -> DataReference:
        match record.get(data_key):
            case {"name": str(name), "sha256": str(sha256)}:
                file = FileSource(name, files[data_key]) if files and data_key in files else None
                if file and file.sha256 != sha256:
                    raise InputError(f"It is damaged: its copy of {quote_value(name)} has been changed.")
                return DataReference(name, sha256, file)
        raise InputError("It is damaged: it does not say which data it is about.")

    validation_data = parse_reference("second") if "second" in record else None
    return StudyFile(
        record["plan"],
        parse_reference("data"),
        validation_data,
        tuple(other_plans),
        _parse_saved_rule(record.get("locked")),
    )


def _parse_saved_rule(record: Any) -> SavedRule | None:
    match record:
        case None:
            return None
        case {"rule": str(rule_text), "limits": dict(constraints), "cases": float(case_count) | int(case_count)} if (
            case_count > 0
        ):
            return SavedRule(
                rule_text,
                {threshold_name: list(map(str, ensure_list(texts))) for threshold_name, texts in constraints.items()},
                case_count,
            )
    raise InputError("It is damaged: its locked rule cannot be read.")


def serialize_study(saved_study: StudyFile, with_data: bool) -> bytes:
    """Return `saved_study` as JSON bytes or, if `with_data` is true, as a zip archive that includes its data."""
    if not with_data:
        return _encode_json(saved_study)
    references = dict(zip(DATA_KEYS, (saved_study.data, saved_study.validation_data), strict=True))
    files = {
        data_key: reference.source.to_file()
        for data_key, reference in references.items()
        if reference and reference.source
    }
    # An in-memory frame is embedded as a file, so its reference must have that file's name and hash.
    file_references = references | {data_key: DataReference.from_source(file) for data_key, file in files.items()}
    embedded_study = replace(
        saved_study, data=file_references["data"] or saved_study.data, validation_data=file_references["second"]
    )
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(_PLAN_MEMBER, _encode_json(embedded_study))
        for data_key, file in files.items():
            archive.writestr(data_key, bytes(file.data))
    return buffer.getvalue()


def _encode_json(saved_study: StudyFile) -> bytes:
    return (json.dumps(to_record(saved_study), indent=2) + "\n").encode()


def is_study_file(file: FileSource) -> bool:
    """Return whether `file` is a study file, judging by its first bytes or its extension."""
    head = bytes(file.data[:_HEAD_BYTES])
    has_signature = head[30:].startswith(_PLAN_MEMBER.encode()) or json.dumps({"format": FORMAT})[1:-1].encode() in head
    return has_signature or file.name.lower().endswith(STUDY_SUFFIX)


def check_overwrite(path: Path, is_saving_study: bool, with_data: bool = False) -> None:
    """Raise `InputError` if writing to `path` would replace a study file with a report, or lose its data.

    `is_saving_study` is whether the new content is a study file, and `with_data` whether it embeds its data.
    """
    try:
        if not path.is_file():  # reading from a pipe would block
            return
        with path.open("rb") as stream:
            head = FileSource("", stream.read(_HEAD_BYTES))
    except OSError:  # the subsequent write reports the error
        return
    if is_study_file(head) and not is_saving_study:
        raise InputError(f"The output would overwrite the study file {quote_value(path.name)}. Give it another path.")
    if is_study_file(head) and bytes(head.data[:2]) == b"PK" and not with_data:
        raise InputError(
            f"{quote_value(path.name)} holds its data, which saving over it would drop. Give another path or, in "
            f"Python, "
            "pass with_data=True."
        )


def parse_study(file: FileSource) -> StudyFile:
    """Parse `file` as a JSON or zip study file, and raise `InputError` if it is invalid."""
    try:
        members = (
            _read_archive_members(file)
            if bytes(file.data[:2]) == b"PK"
            else {_PLAN_MEMBER: bytes(file.data[: MAX_PLAN_BYTES + 1])}
        )
        if len(members[_PLAN_MEMBER]) > MAX_PLAN_BYTES:
            raise InputError("It is not a Cutline study.")
        return from_record(json.loads(members[_PLAN_MEMBER]), members)
    except InputError as error:
        raise InputError(f"Cannot open {quote_value(file.name)}. {error}") from None
    except ValueError, KeyError, RuntimeError, EOFError, OSError, zipfile.BadZipFile, zlib.error:
        raise InputError(
            f"Cannot open {quote_value(file.name)}. It is damaged or cut off, or is not a study."
        ) from None


def _read_archive_members(file: FileSource) -> dict[str, bytes]:
    with zipfile.ZipFile(io.BytesIO(file.data)) as archive:
        names = {_PLAN_MEMBER, *DATA_KEYS} & set(archive.namelist())
        for name in names:
            limits.check_size(archive.getinfo(name).file_size, limits.MAX_FILE_BYTES, "")
        return {name: archive.open(name).read(limits.MAX_FILE_BYTES) for name in names}
