"""`export.json`: what an export holds. Its presence means that the export is complete.

A record may come from anyone. It holds no paths: they are made here, from names that were checked.
"""

import json
import re
from pathlib import Path
from typing import Annotated, Self

from pydantic import BaseModel, Field, StringConstraints, ValidationError, model_validator

from hub.builder import SPLITS
from hub.errors import DataError
from hub.store.manifest import ArrayRecord, Manifest, NewerFormat, StoredFile, first_problem
from hub.store.table import is_bookkeeping

RECORD_FILE = "export.json"
CARD_FILE = "README.md"
CROISSANT_FILE = "croissant.json"
FORMAT = "blendednet-export"
FORMAT_VERSION = 1

_WORD = r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}"
DATA_FILE = re.compile(rf"index/{_WORD}\.parquet|data/{_WORD}/{_WORD}/[a-z]+-\d{{5,}}\.parquet")
_NUMBER_TYPE = re.compile(r"float(16|32|64)|u?int(8|16|32|64)")
_WIDEST_ARRAY = 1024

Word = Annotated[str, StringConstraints(pattern=f"^{_WORD}$")]
Split = Annotated[str, StringConstraints(pattern=f"^({'|'.join(SPLITS)})$")]
Document = Annotated[str, StringConstraints(pattern=r"^(README\.md|croissant\.json)$")]


class Part(BaseModel):
    """One Parquet file: the next `rows` rows of a split."""

    partition: Word
    split: Split
    number: int = Field(ge=0, lt=10**9)
    rows: int = Field(gt=0)
    file: StoredFile

    def path(self, config: str) -> str:
        return part_path(config, self.partition, self.split, self.number)


class ExportedView(BaseModel):
    index: StoredFile
    parts: list[Part]


class Record(BaseModel):
    format: str = FORMAT
    format_version: int = FORMAT_VERSION
    manifest: Manifest
    views: dict[Word, ExportedView]
    documents: dict[Document, StoredFile] = {}

    @property
    def data_files(self) -> dict[str, StoredFile]:
        files = {}
        for config, view in self.views.items():
            files[index_path(config)] = view.index
            files |= {part.path(config): part.file for part in view.parts}
        return files

    @model_validator(mode="after")
    def _check(self) -> Self:
        manifest = self.manifest
        if not re.fullmatch(_WORD, manifest.name) or not re.fullmatch(r"\d+\.\d+\.\d+", manifest.version):
            raise ValueError("the name or the version is malformed")
        if not self.views or self.views.keys() != manifest.views.keys():
            raise ValueError("the configs differ from the manifest's")
        for config, view in manifest.views.items():
            columns = [*view.scalars, *view.arrays]
            if len(set(columns)) < len(columns) or any(map(is_bookkeeping, columns)):
                raise ValueError(f"the column names of {config} clash")
            if not {"case_id", "geometry_id"} <= set(view.scalars):
                raise ValueError(f"{config} lacks case_id or geometry_id")
            if "default" not in view.partitions:
                raise ValueError(f"{config} has no default partition")
            for name, array in view.arrays.items():
                if not _is_storable(array):
                    raise ValueError(f"{name} is not an array of numbers with one or two dimensions")
            for name, partition in view.partitions.items():
                if not re.fullmatch(_WORD, name) or partition.rows.keys() != set(SPLITS):
                    raise ValueError(f"the partition {name!r} is malformed")
                for found in partition.statistics.values():
                    if not len(found.mean) == len(found.std) == len(found.min) == len(found.max):
                        raise ValueError(f"the statistics of {name} are malformed")
            if any(part.partition not in view.partitions for part in self.views[config].parts):
                raise ValueError(f"a file of {config} belongs to no partition")
        return self


def _is_storable(array: ArrayRecord) -> bool:
    widths_fit = all(width and 0 < width <= _WIDEST_ARRAY for width in array.shape[1:])
    return bool(_NUMBER_TYPE.fullmatch(array.dtype)) and len(array.shape) in (1, 2) and widths_fit


def index_path(config: str) -> str:
    return f"index/{config}.parquet"


def part_path(config: str, partition: str, split: str, number: int) -> str:
    return f"data/{config}/{partition}/{split}-{number:05d}.parquet"


def parse_record(content: bytes, origin: object) -> Record:
    """`origin` names the folder or repository in errors."""
    try:
        document = json.loads(content)
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise DataError(f"The {RECORD_FILE} of {origin} was not written by `blendednet export`")
        if isinstance(version := document.get("format_version"), int) and version > FORMAT_VERSION:
            raise NewerFormat(
                f"{origin} has export format {version}, and this release reads up to {FORMAT_VERSION}. "
                "Upgrade blendednet to open it."
            )
        return Record.model_validate(document)
    except (ValueError, RecursionError) as error:
        problem = first_problem(error) if isinstance(error, ValidationError) else error
        raise DataError(f"The {RECORD_FILE} of {origin} is damaged: {problem}") from error


def read_record(folder: Path) -> Record:
    return parse_record((folder / RECORD_FILE).read_bytes(), folder)
