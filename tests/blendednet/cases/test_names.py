import pytest

from blendednet.cases.names import pair, stem


@pytest.mark.parametrize(
    ("name", "expected"), [("a/b.VTK", "b"), (r"C:\runs\m0.8.vtu", "m0.8"), ("m0.8", "m0.8")]
)
def test_only_a_surface_suffix_is_stripped(name, expected):
    assert stem(name) == expected


def test_exact_names_come_before_loose_ones():
    stems = {"x": "case_1", "y": "case_01", "z": "Wing", "w": "wing", "v": "CASE_0007"}
    found = pair(["case_01", "case_1", "wing", "Wing", "7", "8"], stems)
    assert found == {"case_01": ["y"], "case_1": ["x"], "wing": ["w"], "Wing": ["z"], "7": ["v"], "8": []}


def test_a_file_that_two_names_could_mean_goes_to_neither():
    assert pair(["1", "01"], {"x": "case_1"}) == {"1": [], "01": []}
