import numpy as np
import pytest

from airfoilopt.npy import load_npy
from hub.errors import DataError
from tests.airfoilopt.made_up import npy

CONTENT = npy(np.asfortranarray([[1.5, 2], [3, 4]]))


def test_a_whole_file_is_read():
    assert load_npy(CONTENT, "a.npy").tolist() == [[1.5, 2], [3, 4]]


def test_a_file_cut_at_any_byte_is_refused():
    for length in range(len(CONTENT)):
        with pytest.raises(DataError, match=r"a\.npy is not a whole"):
            load_npy(CONTENT[:length], "a.npy")


def test_a_declared_size_is_checked_before_it_is_allocated():
    with pytest.raises(DataError, match="takes 16,000,000,000,000 bytes, but it has 32"):
        load_npy(CONTENT.replace(b"(2, 2), }" + b" " * 12, b"(1000000000000, 2), }"), "a.npy")


def test_pickled_objects_are_refused():
    with pytest.raises(DataError, match="it holds object"):
        load_npy(npy(np.array([None])), "a.npy")
