"""The folder that an export goes in, and whether a new export may replace the one that it holds."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
from pydantic import BaseModel, ValidationError

from hub.errors import DataError
from hub.exports.record import RECORD_FILE, WORK_FOLDER, index_path, read_record
from hub.files import write_atomically
from hub.folders import Output
from hub.store.manifest import StoredFile, ViewRecord
from hub.store.reading import StoredView
from hub.store.table import DIGEST_COLUMN, read_table, split_column

LISTING_FILE = ".export-files.json"
NAMED_CASES = 3
_KIND = "an export in this format"
_OR_OVERWRITE = "Choose another folder, or give --overwrite to replace it."

CaseContents = set[tuple[str, str]]
"""Pairs of a case id and something that the case holds, since two sets of runs may use the same ids."""


class Listing(BaseModel):
    """What an export holds, in a format that has no record of its own."""

    dataset: str
    cases: list[tuple[str, str]]
    files: dict[str, StoredFile]


def contents_of(table: pa.Table, view: ViewRecord) -> CaseContents:
    """Pair each case of a table or an index with its arrays' digest, or else with each of its numbers."""
    case_ids = table["case_id"].to_pylist()
    if DIGEST_COLUMN in table.column_names:
        return set(zip(case_ids, table[DIGEST_COLUMN].to_pylist(), strict=True))
    contents = {(case_id, "") for case_id in case_ids}
    # A number at a time, so that a table may gain columns and have its gaps filled.
    for name in view.source_columns:
        if not pa.types.is_floating(table[name].type):
            continue
        for case_id, value in zip(case_ids, table[name].to_pylist(), strict=True):
            if value is not None:
                contents.add((case_id, f"{name}={value}"))
    return contents


@contextmanager
def drafting_parquet(
    out: Path, dataset: str, contents: Mapping[str, CaseContents], overwrite: bool = False
) -> Iterator[Path]:
    """Give a folder in which to write a Parquet export, its record last. `contents` are each config's."""
    with Output(_KIND, RECORD_FILE, _parquet_files, WORK_FOLDER).replacing(out) as draft:
        if (out / RECORD_FILE).is_file() and not overwrite:
            _check_parquet_replaceable(out, dataset, contents)
        yield draft


@contextmanager
def drafting_with_listing(out: Path, view: StoredView, overwrite: bool = False) -> Iterator[Path]:
    """Give a folder in which to write the view's partition in any other format, and list what it gets."""
    in_partition = view.table[split_column(view.partition)].is_valid()
    contents = contents_of(view.table.filter(in_partition), view.record)
    with Output(_KIND, LISTING_FILE, _listed_files, WORK_FOLDER).replacing(out) as draft:
        if (out / LISTING_FILE).is_file() and not overwrite:
            earlier = _read_listing(out)
            _check_same_dataset(out, earlier.dataset, view.manifest.name)
            _check_nothing_lost(out, set(earlier.cases), contents, "cases")

        yield draft

        paths = sorted(path for path in draft.rglob("*") if path.is_file())
        files = {path.relative_to(draft).as_posix(): StoredFile.at(path) for path in paths}
        listing = Listing(dataset=view.manifest.name, cases=sorted(contents), files=files)
        write_atomically(draft / LISTING_FILE, listing.model_dump_json().encode())


def _parquet_files(folder: Path) -> dict[str, str | None]:
    """List the card first: stock `datasets` then fails on any file that is absent, and never loads a part."""
    record = read_record(folder)
    return {name: file.sha256 for name, file in record.documents.items()} | dict.fromkeys(record.data_files)


def _listed_files(folder: Path) -> dict[str, str | None]:
    return {name: file.sha256 for name, file in _read_listing(folder).files.items()}


def _read_listing(folder: Path) -> Listing:
    try:
        return Listing.model_validate_json((folder / LISTING_FILE).read_bytes())
    except ValidationError as error:
        raise DataError(f"{folder / LISTING_FILE} is damaged. Choose a new or empty folder.") from error


def _check_parquet_replaceable(out: Path, dataset: str, contents: Mapping[str, CaseContents]) -> None:
    earlier = read_record(out)
    _check_same_dataset(out, earlier.manifest.name, dataset)
    for config, view in earlier.views.items():
        index = out / index_path(config)
        if problem := view.index.problem(index):
            raise DataError(f"{index} {problem}, so it is unknown which cases would be lost. {_OR_OVERWRITE}")
        held = contents_of(read_table(index), earlier.manifest.views[config])
        _check_nothing_lost(out, held, contents.get(config, set()), f"cases of the config {config}")


def _check_same_dataset(out: Path, earlier: str, new: str) -> None:
    if earlier != new:
        raise DataError(f"{out} holds an export of {earlier}. {_OR_OVERWRITE}")


def _check_nothing_lost(out: Path, earlier: CaseContents, new: CaseContents, what: str) -> None:
    lost = sorted({case_id for case_id, _ in earlier - new})
    if lost:
        raise DataError(
            f"{out} holds {len(lost):,} {what} that this export lacks, or has other values for, "
            f"such as {', '.join(lost[:NAMED_CASES])}. {_OR_OVERWRITE}"
        )
