import numpy as np
import pytest

from hub.errors import DataError
from tests.airfoilopt.made_up import LFS_POINTER, SHAPES, TABLE


def test_full_data_is_preferred_and_never_borrows_the_thinned_shapes(release, read):
    changes = release.full_data() | {
        f"full_data/{SHAPES}": LFS_POINTER,
        f"biased_data/{SHAPES}": release.shapes(),
    }
    trajectory = read(changes).cases[0].trajectory
    assert (trajectory.steps.tolist(), trajectory.shapes) == (list(range(8)), None)


def test_lfs_pointers_are_noted_and_the_thinned_table_is_used(read):
    result = read({f"full_data/{TABLE}": LFS_POINTER, f"full_data/{SHAPES}": LFS_POINTER})
    assert result.cases[0].trajectory.steps.tolist() == [0, 1, 7]
    assert result.notes[0].startswith(f"full_data/{TABLE} is a Git LFS pointer")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("opt_params", None, "has no optimized_data/val/opt_params.npy"),
        ("opt_params", LFS_POINTER, "val/opt_params.npy is a Git LFS pointer"),
        ("opt_params", np.zeros((3, 10)), "val has 2 initial airfoils, 2 optimized ones and 3 rows"),
        ("opt_params", np.zeros((0, 10)), r"has the shape \(0, 10\)"),
        ("opt_airfoils", np.zeros((2, 192, 2)), r"opt_airfoils.npy has the shape \(2, 192, 2\)"),
    ],
)
def test_a_bad_file_of_optima_is_named(read, name, content, message):
    with pytest.raises(DataError, match=message):
        read({f"optimized_data/val/{name}.npy": content})
