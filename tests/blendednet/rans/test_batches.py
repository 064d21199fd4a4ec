import numpy as np
import pyarrow.parquet as pq
import pytest

from benchmarks.outside_models import authors_coefficients
from blendednet.rans.batches import BATCH_CASES, FIRST_SEED, FOLDER, batch_file
from blendednet.rans.builder import BATCHES
from blendednet.sampling import sample_cases
from hub import load_dataset
from hub.resolve import open_view


@pytest.fixture(scope="module")
def table():
    splits = load_dataset("blendednet-rans", "scalars")
    return {
        name: np.concatenate([rows[name] for rows in splits.values()]) for name in splits["test"].features
    }


def test_the_package_holds_each_sampled_case_in_under_15_mb():
    assert sorted(FOLDER.iterdir()) == [batch_file(number) for number in range(BATCHES)]
    assert sum(file.stat().st_size for file in FOLDER.iterdir()) < 15e6
    for number in range(BATCHES):
        cases = sample_cases(BATCH_CASES, FIRST_SEED + number)
        assert pq.read_table(batch_file(number), columns=list(cases[0])).to_pylist() == cases


def test_most_cases_converged_and_the_card_names_the_others(table):
    manifest, sampled = open_view("blendednet-rans").manifest, BATCHES * BATCH_CASES
    assert len(table["cl"]) >= max(300, 0.85 * sampled)
    assert manifest.notes[-1].startswith(f"{sampled - len(table['cl'])} of the {sampled} sampled cases")
    assert (manifest.synthetic, manifest.rejected, len(manifest.notes)) == (False, [], 1)


def test_the_data_version_keeps_its_cases_and_splits():
    view = open_view("blendednet-rans", "scalars")
    assert (view.manifest.version, view.fingerprint) == ("1.0.0", "009ee1beeacec418b11758eec9d72b69")


def test_the_fields_integrate_to_the_solvers_own_forces(table):
    assert np.median(np.abs(table["cl_surface"] - table["cl"])) < 0.002
    assert np.median(np.abs(table["cd_surface"] - table["cd"])) < 0.0005


def test_lift_agrees_with_the_authors_regressor(table, reference_data):
    cases = [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]
    errors = authors_coefficients(reference_data, cases)["cl"] - table["cl"]
    assert np.median(np.abs(errors)) < 0.012
