from pathlib import Path

import numpy as np
import pytest
import xarray
import zarr
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from hub.errors import DatasetError
from hub.resolve import open_view
from hub.store.chunks import ArrayLayout
from hub.store.encoding import encode_array
from hub.store.shards import ShardWriter, Slice, _open_array, take_together
from tests.support.toy import flip_bit, ramp


def write_shard(folder, cases, chunk_rows):
    writer = ShardWriter(folder)
    offsets = [writer.append("values", encode_array(case, chunk_rows)) for case in cases]
    writer.finish()
    return [
        Slice(str(folder / "values"), offset, len(case)) for offset, case in zip(offsets, cases, strict=True)
    ]


@st.composite
def ragged_cases(draw):
    dtype = np.dtype(draw(st.sampled_from(["float32", "float64", "int32"])))
    row_shape = draw(st.sampled_from([(), (1,), (3,)]))
    elements = arrays.from_dtype(dtype, min_value=-(2**20), max_value=2**20)
    lengths = draw(st.lists(st.integers(1, 40), min_size=1, max_size=4))
    return [draw(arrays.arrays(dtype, (length, *row_shape), elements=elements)) for length in lengths]


@given(cases=ragged_cases(), chunk_rows=st.integers(1, 50))
def test_we_and_stock_zarr_read_back_every_bit(tmp_path_factory, cases, chunk_rows):
    folder = tmp_path_factory.mktemp("shard")
    slices = write_shard(folder, cases, chunk_rows)
    stock = zarr.open_group(folder, mode="r")["values"][:]
    for case, piece in zip(cases, slices, strict=True):
        for found in (piece.read(), stock[piece.offset : piece.offset + piece.length]):
            assert (found.dtype, found.shape, found.tobytes()) == (case.dtype, case.shape, case.tobytes())


@given(start=st.integers(0, 10), rows=st.lists(st.integers(0, 11), max_size=30))
def test_take_gives_chosen_rows_of_a_slice_that_starts_anywhere(tmp_path_factory, start, rows):
    (whole,) = write_shard(tmp_path_factory.mktemp("shard"), [ramp(10)], chunk_rows=4)
    chosen = np.array(sorted(rows), int)
    taken = take_together([(Slice(whole.folder, start, 12), [1, 0])], chosen)
    np.testing.assert_array_equal(taken, ramp(10)[start + chosen][:, ::-1].T)


def test_slices_with_different_chunks_are_taken_together_into_a_batch(tmp_path):
    (wide,) = write_shard(tmp_path / "wide", [ramp(10)], chunk_rows=4)
    (flat,) = write_shard(tmp_path / "flat", [-ramp(10)[:, 0]], chunk_rows=5)
    batch = np.zeros((2, 4, 3), np.float32)
    take_together([(wide, [1]), (flat, [0]), (wide, [0, 1])], np.array([0, 4, 22]), out=batch[1])
    assert batch[1].tolist() == [
        [1001, 1009, 1045],
        [-1000, -1008, -1044],
        [1000, 1008, 1044],
        [1001, 1009, 1045],
    ]
    assert not batch[0].any()


def test_take_reads_only_the_chunks_with_a_chosen_row(tmp_path):
    (piece,) = write_shard(tmp_path, [ramp(10)], chunk_rows=4)
    flip_bit(tmp_path / "values" / "c.0.0", 0)
    assert take_together([(piece, [0])], np.array([4, 22])).tolist() == [[1008, 1044]]
    with pytest.raises(DatasetError, match="is damaged"):
        take_together([(piece, [0])], np.array([3, 22]))


@pytest.mark.parametrize(
    ("rows", "out", "error"),
    [
        ([-1, 2], None, IndexError),
        ([2, 9], None, IndexError),
        ([1, 2], np.empty((1, 3), np.float32), ValueError),
        ([1, 2], np.empty((1, 2), np.float64), TypeError),
    ],
)
def test_take_refuses_rows_outside_the_slice_and_an_unfit_output(tmp_path, rows, out, error):
    (piece,) = write_shard(tmp_path, [ramp(3)], chunk_rows=4)
    with pytest.raises(error):
        take_together([(piece, [0])], np.array(rows), out)


@pytest.mark.parametrize("form", ["small_demo", "exported"])
def test_xarray_opens_a_shard_and_lines_up_the_points(request, home, form):
    rows = open_view(request.getfixturevalue(form)).rows("test")
    points, cp, faces = (rows.slices(name)[1] for name in ("points", "cp", "faces"))
    shard = xarray.open_zarr(Path(cp.folder).parent, chunks=None)
    assert shard["cf"].dims == ("points_row", "cf_column")
    case = shard.isel(
        points_row=slice(cp.offset, cp.offset + cp.length),
        faces_row=slice(faces.offset, faces.offset + faces.length),
    )
    for name, piece in {"points": points, "cp": cp, "faces": faces}.items():
        np.testing.assert_array_equal(case[name].values, piece.read(), strict=True)


def test_an_arrays_metadata_is_byte_for_byte_what_the_first_release_insists_on():
    stored = sorted(Path(__file__).parents[2].glob("stored/format-1/store/arrays/*/*/zarr.json"))
    assert stored
    for path in stored:
        layout, chunks = ArrayLayout.from_metadata(path.read_bytes())
        assert layout.metadata(chunks) == path.read_bytes()


@pytest.mark.parametrize("name", ["c.0.0", "zarr.json"])
def test_a_flipped_bit_in_any_byte_is_never_read_as_other_values(tmp_path, name):
    (piece,) = write_shard(tmp_path, [ramp(3)], chunk_rows=4)
    path = tmp_path / "values" / name
    for position in range(path.stat().st_size):
        flip_bit(path, position)
        _open_array.cache_clear()
        with pytest.raises(DatasetError, match=r"values.* is (damaged|missing)"):
            piece.read()
        flip_bit(path, position)


def test_a_truncated_shard_is_refused(tmp_path):
    (piece,) = write_shard(tmp_path, [ramp(3)], chunk_rows=4)
    path = tmp_path / "values" / "c.0.0"
    whole = path.read_bytes()
    for size in range(len(whole)):
        path.write_bytes(whole[:size])
        with pytest.raises(DatasetError, match="is damaged"):
            piece.read()
