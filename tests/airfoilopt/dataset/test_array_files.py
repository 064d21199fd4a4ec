import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from airfoilopt.dataset.array_files import load_arrays, load_frames, load_npy
from hub.errors import DataError
from tests.airfoilopt.made_up import npy, pickled

CONTENT = npy(np.asfortranarray([[1.5, 2], [3, 4]]))
CUBE = np.arange(24.0).reshape(2, 3, 4)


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


@pytest.mark.parametrize("protocol", [3, 4, 5])
def test_arrays_come_back_in_any_memory_layout(protocol):
    arrays = [CUBE, np.asfortranarray(CUBE), CUBE.transpose(0, 2, 1), CUBE[:, ::2], CUBE.astype(">i4")]
    for loaded, array in zip(load_arrays(pickle.dumps(arrays, protocol), "a.pkl"), arrays, strict=True):
        np.testing.assert_array_equal(loaded, array)


@pytest.mark.parametrize("protocol", [4, 5])
def test_a_frame_comes_back_by_column_however_pandas_grouped_them(protocol):
    columns = {"a": [1, 2], "b": [3, 4], "c": [0.5, 1.5], "d": [5, 6], "e": [True, False]}
    frame = pd.DataFrame(columns, index=[7, 30])
    [loaded] = load_frames(pickled([frame], protocol), "a.pkl")
    assert {name: values.tolist() for name, values in loaded.items()} == columns


def test_a_pickle_that_calls_anything_else_is_refused_before_the_call(tmp_path):
    class Toucher:
        def __reduce__(self):
            return Path.touch, (tmp_path / "touched",)

    with pytest.raises(DataError, match=r"a\.pkl .* asks for pathlib.*, which is not allowed"):
        load_arrays(pickle.dumps([Toucher()]), "a.pkl")
    assert not (tmp_path / "touched").exists()


def test_an_allowed_name_never_reaches_the_real_class():
    class Huge:
        def __reduce__(self):
            return np.ndarray, ((2**50,),)

    with pytest.raises(DataError, match="found ndarray in place of"):
        load_arrays(pickle.dumps([Huge()]), "a.pkl")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (pickle.dumps([np.array([None])]), "other than numbers"),
        (pickle.dumps(CUBE), "no list"),
        (pickle.dumps([None] * 30_000), "limit of 20,000"),
        (b"\x80\x05]" + pickle.LONG_BINPUT + b"\xff\xff\xff\x7f.", "limit of 20,000"),
        (b"\x80\x05" + pickle.BYTEARRAY8 + (2**50).to_bytes(8, "little") + b".", "only 1 remain"),
        (b"<html>Not found</html>", "download it again"),
    ],
    ids=["objects", "no list", "long", "huge memo", "huge length", "web page"],
)
def test_other_content_is_refused_with_its_cause(content, cause):
    with pytest.raises(DataError, match=cause):
        load_arrays(content, "a.pkl")


def test_a_pickle_cut_at_any_byte_is_refused():
    content = pickled([pd.DataFrame({"a": [1.0]})])
    for length in range(len(content)):
        with pytest.raises(DataError):
            load_frames(content[:length], "a.pkl")
