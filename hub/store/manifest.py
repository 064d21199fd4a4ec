"""`manifest.json`: what a built dataset holds. Its presence means that the build is complete."""

import hashlib
import json
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, StringConstraints, ValidationError, computed_field

from hub.builder import Finding, SourceFile
from hub.errors import DataError
from hub.files import sha256_of

MANIFEST_FILE = "manifest.json"
FORMAT = "blendednet-store"
FORMAT_VERSION = 1
# Row counts, statistics and the reference values: no other file vouches for them.
CHECKED_KEYS = ("attributes", "views")

# No piece starts with a dot, so a manifest from elsewhere cannot point outside its folder.
InnerPath = Annotated[str, StringConstraints(pattern=r"^\w[\w.-]*(/\w[\w.-]*)*$")]
ArrayName = Annotated[str, StringConstraints(pattern=r"^\w+$")]


class StoredFile(BaseModel):
    size: int
    sha256: str

    @classmethod
    def of(cls, content: bytes) -> Self:
        return cls(size=len(content), sha256=hashlib.sha256(content).hexdigest())

    def problem(self, path: Path) -> str | None:
        """How the file at `path` differs from this record, if it does."""
        if not path.is_file():
            return "is missing"
        if (size := path.stat().st_size) != self.size:
            return f"has {size} bytes, not {self.size}"
        if (sha256 := sha256_of(path)) != self.sha256:
            return f"has SHA-256 {sha256}, not {self.sha256}"
        return None


class Statistics(BaseModel):
    """Over the training split, with one entry for each component of the column."""

    mean: list[float]
    std: list[float]
    min: list[float]
    max: list[float]


class PartitionRecord(BaseModel):
    fingerprint: str
    rows: dict[str, int]
    statistics: dict[str, Statistics]


class ArrayRecord(BaseModel):
    dtype: str
    shape: list[int | None]


class ViewRecord(BaseModel):
    table: InnerPath
    scalars: list[str]
    derived: list[str]
    arrays: dict[ArrayName, ArrayRecord]
    partitions: dict[str, PartitionRecord]


class Upstream(BaseModel):
    origin: str
    version: str


class Manifest(BaseModel):
    format: str = FORMAT
    format_version: int = FORMAT_VERSION
    name: str
    version: str
    summary: str
    licence: str
    licence_id: str | None = None
    citation: str
    columns: dict[str, str] = {}
    faults: list[str] = []
    synthetic: bool
    upstream: Upstream | None
    """Set when the source was downloaded from the dataset's host and checked against its checksums."""
    attributes: dict[str, Any]
    views: dict[str, ViewRecord]
    overlapping: list[str]
    rejected: list[Finding]
    flagged: list[Finding]
    notes: list[str]
    build_key: str
    sources: list[SourceFile]
    files: dict[InnerPath, StoredFile]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def checksum(self) -> str:
        return _checksum(self.model_dump(mode="json", include=set(CHECKED_KEYS)))

    @property
    def label(self) -> str:
        """The name to show beside anything measured on this dataset."""
        return f"{self.name} (synthetic data, not CFD)" if self.synthetic else self.name

    def rejected_from(self, config: str) -> list[Finding]:
        return [case for case in self.rejected if not case.configs or config in case.configs]


def _checksum(document: dict[str, Any]) -> str:
    checked = json.dumps([document[key] for key in CHECKED_KEYS], sort_keys=True)
    return hashlib.sha256(checked.encode()).hexdigest()


class NewerFormat(DataError):
    """The store is sound, but a later release wrote it."""


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST_FILE
    if not path.is_file():
        raise DataError(
            f"{folder} is not a built dataset: it has no {MANIFEST_FILE}. "
            "`blendednet convert` builds one, and finishes a build that was interrupted."
        )
    try:
        document = json.loads(path.read_bytes())
    except ValueError as error:
        raise DataError(f"{path} is damaged: {error}") from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise DataError(f"{path} is not the manifest of a blendednet dataset")
    version = document.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise NewerFormat(
            f"{folder} has format version {version}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade blendednet to open it."
        )
    try:
        manifest = Manifest.model_validate(document)
    except ValidationError as error:
        raise DataError(f"{path} is damaged: {first_problem(error)}") from error
    if document.get("checksum") != _checksum(document):
        raise DataError(f"{path} is damaged: its checksum does not match. Convert the dataset again.")
    return manifest


def first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    place = ".".join(map(str, problem["loc"]))
    return f"{place}: {problem['msg']}" if place else problem["msg"]
